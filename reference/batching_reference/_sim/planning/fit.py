"""Find the three step costs with which the engine model best repeats a recorded run."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import sub
from statistics import fmean, median
from typing import Any, NamedTuple

from batching_reference._arguments import require_count
from batching_reference._sim.extras import require_extra
from batching_reference._sim.planning.caveats import count
from batching_reference._sim.planning.configuration import Configuration
from batching_reference._sim.planning.traffic import PlanningError, Traffic, peak_overlap
from batching_reference._sim.traces.errors import TraceError
from batching_reference._sim.traces.model import Trace, row_numbers

MIN_FITTED = 3
MAX_FITTED = 2_000

# First guesses of the three costs, in units of their scales.
_GUESSES = ((0.5, 0.5, 0.3), (0.2, 2.0, 0.1), (0.9, 0.1, 0.05))
# A request joins one step earlier or later as the costs change, so the error is jagged. Its slope
# is first taken over a wide interval to see past that, and then over narrower ones.
_WIDE = 0.05
_NARROWER = (0.02, 0.005, 0.001)
# Another server is tried if the error is over this share of the mean latency.
_GOOD_ENOUGH = 0.005
# It is taken if it leaves less than this share of the error. Replicas that step together can fit
# better as one, so it takes more to overrule their number than the batch size.
_TO_OVERRULE_SIZE = 0.7
_TO_OVERRULE_REPLICAS = 0.4
_DIGITS = 4
# As shares of the recorded mean. On four real runs, fits that forecast well had each latency off
# by up to 6% and the mean TTFT by up to 22%. One with a wrong cache size had a latency off by 19%.
_MAX_LATENCY_ERROR = 0.1
_MAX_TTFT_ERROR = 0.25
_DOUBTFUL_TTFT_ERROR = 0.1
# The model has no network, which may add this many seconds to a TTFT.
_NETWORK_DELAY = 0.05
# A client that reads its clock twice for a request's only token can put the first after the last.
_CLOCK_SLACK = 0.001


class Comparison(NamedTuple):
    """One kind of time over the fitted requests, in seconds."""

    recorded_mean: float
    simulated_mean: float
    rms_error: float
    """The root mean square of each request's own error."""

    @property
    def mean_error(self) -> float:
        return abs(self.simulated_mean - self.recorded_mean)


@dataclass(frozen=True, slots=True, kw_only=True)
class Fit:
    """The recorded server with its fitted step costs, and how well that repeats the recording."""

    configuration: Configuration
    fitted_requests: int
    mean_batch_size: float
    """How many requests were in a recorded step, on average. The costs hold best near that."""
    ttft: Comparison
    latency: Comparison
    warnings: Sequence[str] = ()
    """The reasons to doubt the fit or the recording."""


def fit_step_costs(
    recording: Trace,
    *,
    max_batch_size: int | None = None,
    max_step_tokens: int | None = None,
    kv_tokens: int | None = None,
    replicas: int = 1,
) -> Fit:
    """Fit the engine model to a trace that has recorded times. It needs SciPy.

    The keywords describe the server that was recorded. Its batch size is also read from the
    recording, and that one is used if ``max_batch_size`` is None or fits clearly worse. If no
    costs repeat the recording, it raises ValueError.
    """
    return Fitter(recording, max_step_tokens, kv_tokens).run(max_batch_size, replicas)


class _Server(NamedTuple):
    replicas: int
    max_batch_size: int


class _Attempt(NamedTuple):
    error: float
    server: _Server
    scaled_costs: Sequence[float]


class Fitter:
    """Least squares on each request's TTFT, and on the time from its first token to its last.

    Requests without recorded times are simulated too, because they slow the others. ``on_try`` is
    called for each simulation.
    """

    def __init__(
        self,
        recording: Trace,
        max_step_tokens: int | None,
        kv_tokens: int | None,
        on_try: Callable[[], object] = lambda: None,
    ) -> None:
        require_extra("fit", "fitting")
        self._on_try = on_try
        self._limits = Configuration(
            1, 0, prefill_time_per_token=0, max_step_tokens=max_step_tokens, kv_tokens=kv_tokens
        )
        self._traffic = traffic = Traffic(recording, self._limits)
        timed = _timed_requests(traffic)[:MAX_FITTED]
        self._positions, self._ttfts, self._latencies = zip(*timed, strict=True)
        first_tokens = [traffic.arrivals[position] + ttft for position, ttft, _ in timed]
        last_tokens = [traffic.arrivals[position] + latency for position, _, latency in timed]
        # Those that came after the last fitted token cannot have slowed it.
        self._count = bisect_right(traffic.arrivals, max(last_tokens))
        self._peak = peak_overlap(first_tokens, last_tokens)
        steps = [(last - first) / max(traffic.tokens[at] - 1, 1) for at, first, last in timed]
        self._step = median(steps) or fmean(self._latencies)
        self._prompt = fmean(traffic.prompts) or 1
        self._context = self._prompt + fmean(traffic.tokens) / 2

    def run(self, max_batch_size: int | None, replicas: int, *, may_be_one: bool = False) -> Fit:
        """Return the best fit over the servers that may have been recorded.

        With ``may_be_one``, ``replicas`` is only a guess, and a single replica is the other.
        """
        require_count("replicas", replicas, minimum=1)
        if max_batch_size is not None:
            require_count("max_batch_size", max_batch_size, minimum=1)
        servers = self._likely_servers(max_batch_size, replicas)
        if may_be_one and replicas > 1:
            stated = self._solve(servers[0])
            single = self._best_of(self._likely_servers(max_batch_size, 1))
            best = single if single.error < stated.error * _TO_OVERRULE_REPLICAS else stated
        else:
            best = self._best_of(servers)
        for interval in _NARROWER:
            best = min(best, self._descend(best.server, best.scaled_costs, interval))
        configuration = self._configuration(best.server, best.scaled_costs, _DIGITS)
        ttfts, latencies = self._simulate(configuration)
        ttft, latency = _compare(self._ttfts, ttfts), _compare(self._latencies, latencies)
        _require_match(ttft, latency)
        size = self._traffic.play(configuration, self._count).mean_batch_size or 0.0
        guess = best.server.replicas if may_be_one and replicas > 1 else None
        return Fit(
            configuration=replace(configuration, fitted_batch_size=size),
            fitted_requests=len(self._positions),
            mean_batch_size=size,
            ttft=ttft,
            latency=latency,
            warnings=(*self._traffic.trace.warnings, *_doubts(ttft, guess)),
        )

    def _likely_servers(self, stated_size: int | None, replicas: int) -> list[_Server]:
        """Return the likeliest first. None has fewer slots than were seen in use."""
        peak = math.ceil(self._peak / replicas)
        # A server that was never full, or not in the rows that are timed, had more than the peak.
        sizes = [stated_size or 0, 1 << (peak - 1).bit_length(), peak]
        return [_Server(replicas, size) for size in dict.fromkeys(sizes) if size >= peak]

    def _best_of(self, servers: Sequence[_Server]) -> _Attempt:
        best = self._solve(servers[0])
        for server in servers[1:]:
            if best.error > _GOOD_ENOUGH * fmean(self._latencies):
                other = self._solve(server)
                if other.error < best.error * _TO_OVERRULE_SIZE:
                    best = other
        return best

    def _solve(self, server: _Server) -> _Attempt:
        return min(self._descend(server, guess, _WIDE) for guess in _GUESSES)

    def _descend(self, server: _Server, start: Sequence[float], interval: float) -> _Attempt:
        from scipy.optimize import least_squares

        # SciPy's interval is relative, and would vanish near a cost of 0. So it sees each plus 1.
        def errors(shifted: Any) -> list[float]:
            ttfts, latencies = self._simulate(self._configuration(server, (shifted - 1).tolist()))
            at_first = list(map(sub, ttfts, self._ttfts))
            at_last = map(sub, latencies, self._latencies)
            return [*at_first, *map(sub, at_last, at_first)]

        found = least_squares(
            errors,
            [cost + 1 for cost in start],
            jac="3-point",
            bounds=(1, math.inf),
            diff_step=[interval] * len(start),
            xtol=interval / 50,
            max_nfev=15,
        )
        return _Attempt(math.sqrt(fmean(found.fun**2)), server, (found.x - 1).tolist())

    def _configuration(
        self, server: _Server, scaled_costs: Sequence[float], digits: int = 17
    ) -> Configuration:
        # The solver needs unknowns of like size: each is 1 where its term alone fills a step.
        full_context = self._context * math.ceil(self._peak / server.replicas)
        scales = self._step, self._step / self._prompt, self._step / full_context
        costs = zip(scaled_costs, scales, strict=True)
        step, prefill, context = (float(f"{cost * scale:.{digits}g}") for cost, scale in costs)
        return replace(
            self._limits,
            max_batch_size=server.max_batch_size,
            replicas=server.replicas,
            time_per_token=step,
            prefill_time_per_token=prefill,
            context_time_per_token=context,
        )

    def _simulate(self, configuration: Configuration) -> tuple[list[float], list[float]]:
        self._on_try()
        outcome = self._traffic.play(configuration, self._count)
        ttfts, latencies = list(outcome.times("ttft")), list(outcome.times("latency"))
        return [ttfts[at] for at in self._positions], [latencies[at] for at in self._positions]


def _timed_requests(traffic: Traffic) -> list[tuple[int, float, float]]:
    """Return the place in the order of arrival, the TTFT and the latency of each that has both."""
    trace = traffic.trace
    for name, reason in trace.unreadable.items():
        if getattr(trace, name) is None:
            raise TraceError(reason)
    if trace.ttfts is None or trace.latencies is None:
        raise PlanningError(
            "a recording needs the times of each request's first and last token, in "
            "first_token_time and last_token_time, or as durations in ttft and latency"
        )
    if trace.prompt_tokens is None:
        raise PlanningError("a recording needs each request's prompt length, in prompt_tokens")
    if traffic.never_fit:
        raise PlanningError(
            f"{traffic.never_fit:,} of the recorded requests cannot fit that KV cache, so the "
            "recorded server had a larger one"
        )
    timed = []
    for position, index in enumerate(traffic.indexes):
        ttft, latency = trace.ttfts[index], trace.latencies[index]
        if math.isnan(ttft) or math.isnan(latency):
            continue
        if not 0 <= ttft <= latency + _CLOCK_SLACK < math.inf:
            raise PlanningError(
                f"row {list(row_numbers(trace))[index]} has its first token {ttft:g} s and its "
                f"last {latency:g} s after its arrival; check the units and the clocks"
            )
        timed.append((position, ttft, max(ttft, latency)))
    if len(timed) < MIN_FITTED:
        raise PlanningError(
            f"a recording needs {MIN_FITTED} or more requests with both times, not {len(timed)}"
        )
    return timed


def _require_match(ttft: Comparison, latency: Comparison) -> None:
    ttft_is_off = ttft.mean_error > max(_MAX_TTFT_ERROR * ttft.recorded_mean, _NETWORK_DELAY)
    if ttft_is_off or latency.rms_error > _MAX_LATENCY_ERROR * latency.recorded_mean:
        raise PlanningError(
            f"no step costs repeat this recording: the best give a mean TTFT of "
            f"{ttft.simulated_mean:.3g} s for {ttft.recorded_mean:.3g} s, and a mean latency of "
            f"{latency.simulated_mean:.3g} s for {latency.recorded_mean:.3g} s, with each off by "
            f"{latency.rms_error:.3g} s; check its units, and that --max-batch-size, "
            "--max-step-tokens, --kv-tokens and --fit-replicas are those of its server"
        )


def _doubts(ttft: Comparison, guessed_replicas: int | None) -> Iterator[str]:
    if guessed_replicas:
        yield (
            f"the recording was taken to come from {count(guessed_replicas, 'replica')}; "
            "say how many it came from with --fit-replicas"
        )
    if ttft.mean_error > _DOUBTFUL_TTFT_ERROR * ttft.recorded_mean:
        yield (
            f"the fit gives a mean TTFT of {ttft.simulated_mean:.3g} s where the recording has "
            f"{ttft.recorded_mean:.3g} s, so do not plan with its TTFT; the model has no "
            "delay outside the steps, such as a network's"
        )


def _compare(recorded: Sequence[float], simulated: Sequence[float]) -> Comparison:
    rms_error = math.dist(recorded, simulated) / math.sqrt(len(recorded))
    return Comparison(fmean(recorded), fmean(simulated), rms_error)
