"""What one call of the command found, which every output is made from."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from batching_reference._sim.planning.caveats import count
from batching_reference._sim.planning.configuration import BLOCK_TOKENS
from batching_reference._sim.planning.forecast import Forecast, Targets
from batching_reference._sim.traces.model import Trace

if TYPE_CHECKING:
    from batching_reference._sim.planning.fit import Fit
    from batching_reference._sim.planning.search import Answer


class Findings(NamedTuple):
    """The runs, and where they came from. After a search there is one run."""

    name: str
    trace: Trace
    runs: Sequence[Forecast]
    targets: Targets
    answer: "Answer | None"
    recording_name: str
    fit: "Fit | None"

    @property
    def notes(self) -> list[str]:
        notes = Counter(note for run in self.runs for note in run.notes)
        return sorted(notes, key=notes.__getitem__)  # Those that all runs share come last.

    @property
    def warnings(self) -> list[str]:
        of_fit = (
            [f"{self.recording_name}: {each}" for each in self.fit.warnings] if self.fit else []
        )
        return of_fit + list(dict.fromkeys(each for run in self.runs for each in run.warnings))

    def describe_requests(self, name: str) -> str:
        """Return what the file turned out to be."""
        requests = count(len(self.trace.num_tokens), "request")
        return f"{name}: {requests}, {self.trace.format} format."

    def describe_server(self) -> Iterator[str]:
        """Yield the settings that all runs share."""
        server = self.runs[-1].configuration
        terms = [f"{server.time_per_token:g} s"]
        if server.prefill_time_per_token:
            terms.append(f"{server.prefill_time_per_token:g} s a prompt token")
        if server.context_time_per_token:
            terms.append(f"{server.context_time_per_token:g} s a context token")
        step = f"A step takes {' + '.join(terms)}."
        if server.max_wait_ms is not None:
            step += f" A static batch waits up to {server.max_wait_ms:g} ms to fill."
        yield step
        if server.max_step_tokens:
            yield f"A step computes up to {count(server.max_step_tokens, 'token')}."
        if server.kv_tokens:
            tokens = server.kv_tokens - server.kv_tokens % BLOCK_TOKENS
            yield f"A replica's KV cache holds {tokens} tokens."
