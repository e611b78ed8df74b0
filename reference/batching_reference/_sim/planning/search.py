"""Find the smallest batch size, the fewest replicas or the highest rate that meets the targets.

None of the three is sure to be better as it grows. A larger batch slows the step, and dealing to
one more replica can put two long requests together. So values are tried in turn, not bisected.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal, get_args

from batching_reference._arguments import require_finite
from batching_reference._sim.planning.configuration import MAX_RATE, Configuration
from batching_reference._sim.planning.forecast import PERCENTS, Forecast, split_figure, summarise
from batching_reference._sim.planning.traffic import Outcome, Traffic, peak_overlap, replica_shares
from batching_reference._sim.traces.model import Trace
from batching_reference._timeline import DECIMALS

Variable = Literal["max_batch_size", "replicas", "rate"]
Targets = Mapping[str, float]

MIN_SEARCHED_RATE = 0.001

# Every count is tried up to 128, and on from there until two million requests have been played.
# Later counts are 5% apart.
_ALWAYS_TRIED = 128
_REQUESTS_TO_PLAY = 2_000_000
_LATER_STRIDE = 1.05
# For each pass: the ratio of one rate to the next, and how far above the last answer it starts.
_RATE_PASSES = ((2.0, math.inf), (1.05, 2.0), (1.005, 1.1))
# The parts of a trace that are played first, since most values fail early on.
_EARLY_SHARES = (1 / 64, 1 / 16, 1 / 4)


def find_configuration(
    trace: Trace, configuration: Configuration, vary: Variable, targets: Targets
) -> Forecast | None:
    """Return the run with the best value of ``vary`` that meets ``targets``, or None if none does.

    ``targets`` gives upper limits in seconds, as in ``{"ttft.p99": 0.5}``. The best value is the
    smallest ``max_batch_size``, the fewest ``replicas`` or the highest ``rate``.
    """
    forecast = Search(Traffic(trace, configuration), configuration, vary, targets).run()
    return forecast if meets(forecast, targets) else None


def meets(forecast: Forecast, targets: Targets) -> bool:
    """Return whether no figure, as it is printed, is over its limit."""
    return all(forecast.figure(name) <= limit for name, limit in targets.items())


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
        self.skipped_above: int | None = None
        """The count above which some were left untried, if any were."""

    def run(self) -> Forecast:
        """Return the best run that meets the targets, or else the one at the end of the search."""
        # With a replica to itself, each request is as fast as it can be.
        alone = self._forecast(replace(self._configuration, replicas=len(self._traffic)))
        is_rate = self._vary == "rate"
        end = MIN_SEARCHED_RATE if is_rate else self._saturation()
        found = None
        if meets(alone, self._targets):
            found = self._highest_rate() if is_rate else self._smallest_count(int(end))
        return found or self._forecast(self._with(end))

    def _saturation(self) -> int:
        """Return a count beyond which nothing changes, because no request waits for more."""
        unlimited = self._with(len(self._traffic))
        timeline = self._play(unlimited).timeline
        if self._vary == "replicas":
            # Enough that each request has ended before the next is dealt to its replica.
            arrived_by_end = [bisect_right(timeline.arrivals, end) for end in timeline.finishes]
            return max(1, *(arrived - index for index, arrived in enumerate(arrived_by_end)))
        shares = replica_shares(unlimited.replicas, len(self._traffic))
        return max(peak_overlap(timeline.starts[each], timeline.finishes[each]) for each in shares)

    def _smallest_count(self, limit: int) -> Forecast | None:
        failed = 0
        while failed < limit:
            count = failed + 1
            if failed >= _ALWAYS_TRIED and self._requests_played > _REQUESTS_TO_PLAY:
                self.skipped_above = self.skipped_above or failed
                count = min(int(failed * _LATER_STRIDE), limit)
            if found := self._try(count):
                return next(filter(None, map(self._try, range(failed + 1, count))), found)
            failed = count
        return None

    def _highest_rate(self) -> Forecast | None:
        best = None
        for stride, headroom in _RATE_PASSES:
            floor = best.configuration.rate if best else 0.0
            top = min(floor * headroom, MAX_RATE) if best else MAX_RATE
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
        return forecast if meets(forecast, self._targets) else None

    def _fails_early(self, configuration: Configuration, count: int) -> bool:
        """Return whether the first ``count`` requests alone make a target impossible.

        Until the next request arrives, all goes as in the whole run. So each time, counted only up
        to then, is a lower bound.
        """
        horizon = self._traffic.arrivals[count] / configuration.rate
        outcome = self._play(configuration, count).cut_at(horizon)
        for name, limit in self._targets.items():
            time, statistic = split_figure(name)
            beyond_rounding = limit + 10**-DECIMALS
            if _is_sure_to_exceed(
                beyond_rounding, statistic, outcome.times(time), len(self._traffic)
            ):
                return True
        return False

    def _with(self, value: float) -> Configuration:
        return varied(self._configuration, self._vary, value)

    def _forecast(self, configuration: Configuration) -> Forecast:
        return summarise(self._traffic, self._play(configuration))

    def _play(self, configuration: Configuration, count: int | None = None) -> Outcome:
        outcome = self._traffic.play(configuration, count)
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
    while top > max(floor, MIN_SEARCHED_RATE):
        rates.append(float(f"{top:.3g}"))
        top /= stride
    return (rate for rate in dict.fromkeys([*rates, MIN_SEARCHED_RATE]) if rate > floor)
