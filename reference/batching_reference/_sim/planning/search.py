"""Find the smallest batch size, the fewest replicas or the highest rate that meets the targets.

None of the three is sure to be better as it grows. A larger batch slows the step, and dealing to
one more replica can put two long requests together. So values are tried in turn, not bisected.
One is taken if it meets the targets on the trace, and in the long run too.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple, get_args

from batching_reference._arguments import require_finite
from batching_reference._sim.planning.configuration import MAX_RATE, Configuration
from batching_reference._sim.planning.forecast import (
    PERCENTS,
    Forecast,
    Targets,
    split_figure,
    summarise,
)
from batching_reference._sim.planning.long_run import LongRun
from batching_reference._sim.planning.traffic import (
    Outcome,
    PlanningError,
    Traffic,
    peak_overlap,
    replica_shares,
)
from batching_reference._sim.traces.model import Trace
from batching_reference._timeline import DECIMALS

Variable = Literal["max_batch_size", "replicas", "rate"]

_NOUNS = {"max_batch_size": "max batch size", "replicas": "number of replicas", "rate": "rate"}
_MIN_RATE = 0.001

# Every count is tried up to 128, and on from there until two million requests have been played.
# Later counts are 5% apart.
_ALWAYS_TRIED = 128
_REQUESTS_TO_PLAY = 2_000_000
_LATER_STRIDE = 1.05
# For each pass: the ratio of one rate to the next, and how far above the last answer it starts.
_RATE_PASSES = ((2.0, math.inf), (1.05, 2.0), (1.005, 1.1))
# The parts of a trace that are played first, since most values fail early on.
_EARLY_SHARES = (1 / 64, 1 / 16, 1 / 4)


class Answer(NamedTuple):
    """The end of a search. If it found nothing, ``forecast`` is the run at which it gave up."""

    vary: Variable
    forecast: Forecast
    sentence: str
    value: float | None = None
    is_undecided: bool = False


def find_configuration(
    trace: Trace, configuration: Configuration, vary: Variable, targets: Targets
) -> Forecast | None:
    """Return the run with the best value of ``vary`` that meets ``targets``, or None if none does.

    ``targets`` gives upper limits in seconds, as in ``{"ttft.p99": 0.5}``. The best value is the
    smallest ``max_batch_size``, the fewest ``replicas`` or the highest ``rate`` that would meet
    them for as long as the traffic lasts. A trace that is too short to tell raises ValueError.
    """
    answer = Search(Traffic(trace, configuration), configuration, vary, targets).run()
    if answer.is_undecided:
        raise PlanningError(answer.sentence)
    return None if answer.value is None else answer.forecast


def varied(configuration: Configuration, vary: Variable, value: float) -> Configuration:
    """Return ``configuration`` with another value of ``vary``."""
    change: dict[str, Any] = {vary: value}
    return replace(configuration, **change)


class Search:
    """One question about one trace. ``on_try`` is called for each value that is tried."""

    def __init__(
        self,
        traffic: Traffic,
        configuration: Configuration,
        vary: Variable,
        targets: Targets,
        on_try: Callable[[], object] = lambda: None,
    ) -> None:
        if vary not in get_args(Variable):
            raise ValueError(f"vary must be one of {', '.join(get_args(Variable))}, not {vary!r}")
        if configuration.batching == "static":
            raise ValueError("only continuous batching can be searched")
        if not targets:
            raise ValueError("a search needs a target, such as {'ttft.p99': 0.5}")
        for name, limit in targets.items():
            split_figure(name)
            require_finite(name, limit, minimum=0)
        self._traffic, self._configuration, self._vary = traffic, configuration, vary
        self._targets, self._on_try = targets, on_try
        self._requests_played = 0
        self._long_run: LongRun | None = LongRun(traffic, self._play)
        self._notes: list[str] = []
        self._warnings: list[str] = []
        # The values that met the targets on the trace, but not in the long run.
        self._short_lived: list[float] = []

    def run(self) -> Answer:
        """Search, and say what was found."""
        noun, traffic = _NOUNS[self._vary], self._traffic
        goal = " and ".join(f"{name} <= {limit:g} s" for name, limit in self._targets.items())
        if traffic.never_fit:
            sentence = f"No {noun} meets {goal}, since some requests never fit the KV cache."
            return Answer(self._vary, self._forecast(self._configuration), sentence)
        # With a replica to itself, each request is as fast as it can be.
        alone = self._forecast(replace(self._configuration, replicas=len(traffic)))
        if self._vary == "rate":
            return self._answer_rate(goal, alone)
        # A higher rate stands for heavier steady traffic, so it does not make a trace a burst.
        if traffic.period / min(self._configuration.rate, 1) <= alone.latency.mean:
            self._long_run = None
            self._notes.append("The trace is one burst, so the answer is not for steady traffic.")
        limit = self._saturation()
        if found := alone.meets(self._targets) and self._smallest_count(limit):
            value = getattr(found.configuration, self._vary)
            return self._answer(found, f"The smallest {noun} that meets {goal} is {value}.", value)
        sentence = f"No {noun} meets {goal}. Beyond {limit}, nothing changes."
        if self._short_lived:
            sentence = f"No {noun} meets {goal} for longer than this trace lasts."
        return self._answer(self._forecast(self._with(limit)), sentence)

    def _answer_rate(self, goal: str, alone: Forecast) -> Answer:
        traffic = self._traffic
        if self._forecast(self._with(MAX_RATE)).meets(self._targets):
            sentence = f"The trace is too short to tell a rate: even all at once, it meets {goal}."
            given = self._forecast(self._configuration)
            return Answer(self._vary, given, sentence, is_undecided=True)
        if found := alone.meets(self._targets) and self._highest_rate():
            rate = found.configuration.rate
            pace = f"{rate * len(traffic) / traffic.period:.4g} requests a second"
            sentence = f"The highest rate that meets {goal} is {rate:g} ({pace})."
            return self._answer(found, sentence, rate)
        slowest = self._forecast(self._with(_MIN_RATE))
        return self._answer(slowest, f"No rate down to {_MIN_RATE:g} meets {goal}.")

    def _answer(self, forecast: Forecast, sentence: str, value: float | None = None) -> Answer:
        if self._short_lived:
            best = max(self._short_lived) if self._vary == "rate" else min(self._short_lived)
            self._notes.append(
                f"A {_NOUNS[self._vary]} of {best:g} would do for this trace, but is not safe "
                "for more such traffic."
            )
        notes, warnings = (*forecast.notes, *self._notes), (*forecast.warnings, *self._warnings)
        forecast = replace(forecast, notes=notes, warnings=warnings)
        return Answer(self._vary, forecast, sentence, value)

    def _saturation(self) -> int:
        """Return a count beyond which nothing changes, because no request waits for more."""
        traffic, headroom = self._traffic, 1.0
        if self._long_run:
            traffic = self._long_run.traffic_for(self._with(1))
            headroom = self._long_run.headroom
        unlimited = self._with(len(traffic))
        timeline = self._play(traffic, unlimited).timeline
        if self._vary == "replicas":
            # Enough that each request has ended before the next is dealt to its replica.
            arrived_by_end = [bisect_right(timeline.arrivals, end) for end in timeline.finishes]
            peak = max(1, *(arrived - index for index, arrived in enumerate(arrived_by_end)))
        else:
            shares = replica_shares(unlimited.replicas, len(traffic))
            peak = max(peak_overlap(timeline.starts[at], timeline.finishes[at]) for at in shares)
        return math.ceil(peak * headroom)

    def _smallest_count(self, limit: int) -> Forecast | None:
        failed = 0
        while failed < limit:
            count = failed + 1
            if failed >= _ALWAYS_TRIED and self._requests_played > _REQUESTS_TO_PLAY:
                if not self._warnings:
                    self._warnings.append(f"above {failed}, the search tried only values 5% apart")
                count = min(int(failed * _LATER_STRIDE), limit)
            if found := self._try(count):
                return next(filter(None, map(self._try, range(failed + 1, count))), found)
            failed = count
        return None

    def _highest_rate(self) -> Forecast | None:
        best = None
        for stride, reach in _RATE_PASSES:
            floor = best.configuration.rate if best else 0.0
            top = min(floor * reach, MAX_RATE) if best else MAX_RATE
            rates = _rates_down_from(top, floor, stride)
            best = next(filter(None, map(self._try, rates)), best)
            if best is None:
                break
        return best

    def _try(self, value: float) -> Forecast | None:
        self._on_try()
        configuration = self._with(value)
        for share in _EARLY_SHARES:
            if self._fails_early(configuration, int(share * len(self._traffic))):
                return None
        forecast = self._forecast(configuration)
        if not forecast.meets(self._targets):
            return None
        long_run, is_rate = self._long_run, self._vary == "rate"
        if long_run and not long_run.holds(configuration, self._targets, is_at_the_edge=is_rate):
            self._short_lived.append(value)
            return None
        return forecast

    def _fails_early(self, configuration: Configuration, count: int) -> bool:
        """Return whether the first ``count`` requests alone make a target impossible.

        Until the next request arrives, all goes as in the whole run. So each time, counted only up
        to then, is a lower bound.
        """
        horizon = self._traffic.arrivals[count] / configuration.rate
        outcome = self._play(self._traffic, configuration, count).cut_at(horizon)
        for name, limit in self._targets.items():
            time, statistic = split_figure(name)
            beyond_rounding = limit + 10**-DECIMALS
            known = outcome.times(time)
            if _is_sure_to_exceed(beyond_rounding, statistic, known, len(self._traffic)):
                return True
        return False

    def _with(self, value: float) -> Configuration:
        return varied(self._configuration, self._vary, value)

    def _forecast(self, configuration: Configuration) -> Forecast:
        return summarise(self._traffic, self._play(self._traffic, configuration))

    def _play(
        self, traffic: Traffic, configuration: Configuration, count: int | None = None
    ) -> Outcome:
        outcome = traffic.play(configuration, count)
        self._requests_played += len(outcome.timeline.arrivals)
        return outcome


def _is_sure_to_exceed(limit: float, statistic: str, known: Iterable[float], total: int) -> bool:
    """Return whether a statistic of ``total`` times is over ``limit``, even if the rest are 0."""
    if statistic == "mean":
        return sum(known) / total > limit
    rank = PERCENTS[statistic] * (total - 1) // 100
    return sum(time > limit for time in known) >= total - rank


def _rates_down_from(top: float, floor: float, stride: float) -> Iterator[float]:
    """Yield rates above ``floor`` with three digits, which a user can type to get the same run."""
    rates = []
    while top > max(floor, _MIN_RATE):
        rates.append(float(f"{top:.3g}"))
        top /= stride
    return (rate for rate in dict.fromkeys([*rates, _MIN_RATE]) if rate > floor)
