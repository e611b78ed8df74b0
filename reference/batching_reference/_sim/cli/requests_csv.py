"""Each request's times as CSV.

No cell comes from the trace's text, so there is nothing to quote and no formula to defuse.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

from batching_reference._sim.planning.configuration import Configuration
from batching_reference._sim.planning.traffic import Outcome, Traffic
from batching_reference._simulator import RequestResult

_ROWS_PER_WRITE = 10_000


def header(configuration: Configuration) -> str:
    """Return the first line."""
    names = ["batching", "max_batch_size", "row", *RequestResult._fields[1:]]
    if configuration.models_engine:
        names.append("prompt_tokens")
    return ",".join(names) + "\n"


def rows(traffic: Traffic, outcome: Outcome) -> Iterator[str]:
    """Yield the lines of one run, many at a time."""
    configuration = outcome.configuration
    template = f"{configuration.batching},{configuration.max_batch_size},%d,%r,%d" + ",%.6f" * 5
    results: Iterable[tuple[object, ...]] = traffic.request_results(outcome)
    if configuration.models_engine:
        template += ",%d"
        in_file_order = sorted(zip(traffic.indexes, traffic.prompts, strict=True))
        pairs = zip(results, in_file_order, strict=True)
        results = ((*result, prompt) for result, (_, prompt) in pairs)
    lines = map(f"{template}\n".__mod__, results)
    while text := "".join(islice(lines, _ROWS_PER_WRITE)):
        yield text
