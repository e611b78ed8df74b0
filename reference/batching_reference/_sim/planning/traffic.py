"""Play a trace on one configuration: pick the model, scale the times, and deal to the replicas."""

import copy
import math
from array import array
from collections.abc import Iterable, Iterator, MutableSequence, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, repeat
from operator import add, truediv

from batching_reference._arguments import require_count
from batching_reference._sim.planning.configuration import BLOCK_TOKENS, Configuration
from batching_reference._sim.planning.engine_model import EngineModel, final_length
from batching_reference._sim.planning.static import run_static
from batching_reference._sim.traces.errors import TraceError
from batching_reference._sim.traces.model import Trace, row_numbers
from batching_reference._simulator import RequestResult, request_result, run_continuous
from batching_reference._timeline import Timeline, arrival_order
from batching_reference._workload import split_requests

# The engine model takes every step, so its time grows with the tokens.
MAX_REQUEST_TOKENS = 10**7


class PlanningError(ValueError):
    """A trace and a configuration that are each in order cannot be used together."""


@dataclass(slots=True)
class Outcome:
    """When each request was served, in order of arrival, and the totals of all replicas."""

    configuration: Configuration
    timeline: Timeline
    # None under constant steps, where each comes one step after its start.
    engine_first_tokens: MutableSequence[float] | None = None
    slot_seconds: float = 0.0
    preemptions: int = 0
    peak_blocks: int = 0
    engine_steps: int = 0

    @property
    def mean_batch_size(self) -> float | None:
        """How many requests got a token in a step of the engine model, on average."""
        return sum(self.timeline.tokens) / self.engine_steps if self.engine_steps else None

    @property
    def first_tokens(self) -> Sequence[float]:
        if self.engine_first_tokens is not None:
            return self.engine_first_tokens
        step = self.configuration.time_per_token
        return _new_column(map(add, self.timeline.starts, repeat(step)))

    def times(self, name: str) -> Iterator[float]:
        """Return each request's ``queue_time``, ``ttft``, ``latency`` or ``tpot``."""
        timeline = self.timeline
        if name == "tpot":
            each = zip(self.first_tokens, timeline.finishes, timeline.tokens, strict=True)
            return ((last - first) / (tokens - 1) for first, last, tokens in each if tokens > 1)
        if name == "ttft":
            return timeline.waits_until(self.first_tokens)
        return timeline.waits_until(timeline.starts if name == "queue_time" else timeline.finishes)

    def cut_at(self, moment: float) -> "Outcome":
        """Return the times as if all that was unfinished had ended at ``moment``."""
        timeline = Timeline(self.timeline.arrivals, self.timeline.tokens)
        timeline.starts = [min(start, moment) for start in self.timeline.starts]
        timeline.finishes = [min(finish, moment) for finish in self.timeline.finishes]
        first_tokens = [min(first, moment) for first in self.first_tokens]
        return Outcome(self.configuration, timeline, first_tokens)


class Traffic:
    """The requests of a trace that fit a KV cache, put in order of arrival once for many runs.

    ``indexes`` has the place in the trace of each.
    """

    def __init__(self, trace: Trace, configuration: Configuration) -> None:
        self.trace = trace = _as_arrays(trace)
        self.indexes = arrival_order(trace.arrival_times)
        prompts: Sequence[int] = ()
        if configuration.models_engine:
            if "prompt_tokens" in trace.unreadable:
                raise TraceError(trace.unreadable["prompt_tokens"])
            prompts = trace.prompt_tokens or [1] * len(trace.num_tokens)
            self._keep_those_that_fit(prompts, configuration.kv_tokens)
        self.never_fit = len(trace.num_tokens) - len(self.indexes)
        self.arrivals, self.tokens, self.prompts = trace.arrival_times, trace.num_tokens, prompts
        if not isinstance(self.indexes, range):
            self.arrivals = array("d", map(trace.arrival_times.__getitem__, self.indexes))
            self.tokens = array("q", map(trace.num_tokens.__getitem__, self.indexes))
            self.prompts = [prompts[index] for index in self.indexes] if prompts else ()

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def period(self) -> float:
        """The seconds from the first arrival to one mean gap after the last."""
        return (self.arrivals[-1] - self.arrivals[0]) * len(self) / max(len(self) - 1, 1)

    def repeated(self, copies: int) -> "Traffic":
        """Return this traffic several times in a row, for :meth:`play` only."""
        longer = copy.copy(self)
        shifts = [each * self.period for each in range(copies)]
        longer.arrivals = _new_column(at + shift for shift in shifts for at in self.arrivals)
        longer.tokens, longer.prompts = [*self.tokens] * copies, [*self.prompts] * copies
        return longer

    def _keep_those_that_fit(self, prompts: Sequence[int], kv_tokens: int | None) -> None:
        lengths = [final_length(prompts[i], self.trace.num_tokens[i]) for i in self.indexes]
        room = kv_tokens - kv_tokens % BLOCK_TOKENS if kv_tokens else math.inf
        fits = [length <= room for length in lengths]
        if not any(fits):
            raise PlanningError(
                f"no request fits {room:,} tokens of cache; the smallest needs {min(lengths):,}"
            )
        if (longest := max(compress(lengths, fits))) > MAX_REQUEST_TOKENS:
            raise PlanningError(
                f"a request has {longest:,} tokens with its prompt, over the limit of "
                f"{MAX_REQUEST_TOKENS:,} for modelling prompts and memory"
            )
        self.indexes = array("q", compress(self.indexes, fits))

    def play(self, configuration: Configuration, count: int | None = None) -> Outcome:
        """Serve the first ``count`` requests, or all."""
        arrivals, tokens, prompts = self.arrivals, self.tokens, self.prompts
        if count is not None:
            arrivals, tokens, prompts = arrivals[:count], tokens[:count], prompts[:count]
        if configuration.rate != 1:
            arrivals = _new_column(map(truediv, arrivals, repeat(configuration.rate)))
        if configuration.replicas == 1:
            return _play_replica(arrivals, tokens, prompts, configuration)

        blank = partial(_new_column, [0.0] * len(tokens))
        whole = Outcome(configuration, Timeline(arrivals, tokens, blank))
        if configuration.models_engine:
            whole.engine_first_tokens = blank()
        for share in replica_shares(configuration.replicas, len(tokens)):
            part = _play_replica(arrivals[share], tokens[share], prompts[share], configuration)
            whole.timeline.starts[share] = part.timeline.starts
            whole.timeline.finishes[share] = part.timeline.finishes
            if whole.engine_first_tokens is not None:
                whole.engine_first_tokens[share] = part.first_tokens
            whole.slot_seconds += part.slot_seconds
            whole.preemptions += part.preemptions
            whole.engine_steps += part.engine_steps
            whole.peak_blocks = max(whole.peak_blocks, part.peak_blocks)
        return whole

    def request_results(self, outcome: Outcome) -> Iterator[RequestResult]:
        """Yield each request's times in the file's order, with the number of its row as ID."""
        positions = array("q", [-1]) * len(self.trace.num_tokens)
        for position, index in enumerate(self.indexes):
            positions[index] = position
        timeline, first_tokens = outcome.timeline, outcome.first_tokens
        for row, position in zip(row_numbers(self.trace), positions, strict=True):
            if position >= 0:
                yield request_result(row, timeline, position, first_tokens[position])


def _new_column(values: Iterable[float] = ()) -> "array[float]":
    return array("d", values)  # A list would take four times the memory.


def _play_replica(
    arrivals: Sequence[float],
    tokens: Sequence[int],
    prompts: Sequence[int],
    configuration: Configuration,
) -> Outcome:
    timeline = Timeline(arrivals, tokens, _new_column)
    if configuration.models_engine:
        engine = EngineModel(arrivals, prompts, tokens, configuration)
        engine.run()
        timeline.starts.extend(engine.starts)
        timeline.finishes.extend(engine.finishes)
        totals = engine.slot_seconds, engine.preemptions, engine.peak_blocks, engine.steps
        return Outcome(configuration, timeline, _new_column(engine.first_tokens), *totals)
    size, step = configuration.max_batch_size, configuration.time_per_token
    if configuration.max_wait_ms is None:
        run_continuous(timeline, size, step)
    else:
        run_static(timeline, size, step, configuration.max_wait_ms / 1000)
    return Outcome(configuration, timeline, slot_seconds=(sum(tokens) + tokens.count(0)) * step)


def replica_shares(replicas: int, requests: int) -> list[slice]:
    """Deal requests out in turn, and return the share of each replica that gets any."""
    return [slice(first, None, replicas) for first in range(min(replicas, requests))]


def peak_overlap(starts: Sequence[float], ends: Sequence[float]) -> int:
    """Return the most intervals that are open at once. Two that touch count as open together."""
    ends, closed, peak = sorted(ends), 0, 0
    for opened, start in enumerate(sorted(starts), start=1):
        while ends[closed] < start:
            closed += 1
        peak = max(peak, opened - closed)
    return peak


def _as_arrays(trace: Trace) -> Trace:
    """Check and convert a trace that was built by hand. One that was read has arrays already."""
    if not isinstance(trace, Trace):
        raise TypeError(f"expected a Trace, as from read_trace(), not a {type(trace).__name__}")
    columns = trace.num_tokens, trace.prompt_tokens, trace.ttfts, trace.latencies
    if any(each is not None and len(each) != len(trace.arrival_times) for each in columns):
        raise ValueError("the columns of the trace differ in length")
    if len(trace.num_tokens) == 0:
        raise ValueError("the trace has no requests")
    if not isinstance(trace.arrival_times, array) or not isinstance(trace.num_tokens, array):
        _, arrivals, tokens = split_requests(trace.requests())
        trace = replace(trace, arrival_times=array("d", arrivals), num_tokens=array("q", tokens))
    if trace.prompt_tokens is not None and not isinstance(trace.prompt_tokens, array):
        prompts = [require_count("a prompt's length", n, minimum=0) for n in trace.prompt_tokens]
        trace = replace(trace, prompt_tokens=array("q", prompts))
    return trace
