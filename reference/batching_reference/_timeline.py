"""When each request starts and ends, and the six values that follow from that."""

import sys
from array import array
from collections.abc import Callable, Iterable, Iterator, MutableSequence, Sequence
from itertools import islice
from operator import le, sub
from typing import TypedDict

DECIMALS = 4


class SimulationResult(TypedDict):
    """What :func:`continuous_batching_sim` returns. Times and the rate have four decimals."""

    completed: int
    total_tokens_generated: int
    total_time: float
    throughput_tps: float
    avg_latency: float
    avg_queue_time: float


class Timeline:
    """Parallel columns in order of arrival. A batching policy fills the last three."""

    def __init__(
        self,
        arrivals: Sequence[float],
        tokens: Sequence[int],
        new_column: Callable[[], MutableSequence[float]] = list,
    ) -> None:
        self.arrivals = arrivals
        self.tokens = tokens
        self.starts = new_column()
        self.finishes = new_column()
        # The order of completion. Times cannot tell it when a step is too small to move the clock.
        self.finish_steps = new_column()

    def waits_until(self, moments: Iterable[float]) -> Iterator[float]:
        """Return the time from each arrival to its moment: ``starts`` or ``finishes``."""
        return map(sub, moments, self.arrivals)

    def result(self, *, settle_ties: bool = True) -> SimulationResult:
        """Return the six values.

        Without ``settle_ties``, a mean at a rounding tie may differ in its last digit.
        """
        total_tokens = sum(self.tokens)
        total_time = max(self.finishes, default=0) or 1
        return {
            "completed": len(self.finishes),
            "total_tokens_generated": total_tokens,
            "total_time": round(total_time, DECIMALS),
            "throughput_tps": round(total_tokens / total_time, DECIMALS),
            "avg_latency": self._mean_wait_until(self.finishes, settle_ties),
            "avg_queue_time": self._mean_wait_until(self.starts, settle_ties),
        }

    def _mean_wait_until(self, moments: Sequence[float], settle_ties: bool) -> float:
        """Return the rounded mean that adding up the waits in order of completion gives."""
        count = len(moments)
        if not count:
            return 0
        mean = sum(self.waits_until(moments)) / count
        # Adding in another order moves the mean by less than this. Sort only if that could show.
        margin = mean * count * 2 * sys.float_info.epsilon
        if settle_ties and round(mean - margin, DECIMALS) != round(mean + margin, DECIMALS):
            order = sorted(range(count), key=self.finish_steps.__getitem__)
            mean = sum(moments[index] - self.arrivals[index] for index in order) / count
        return round(mean, DECIMALS)


def arrival_order(arrivals: Sequence[float]) -> Sequence[int]:
    """Return the indexes by arrival time, ties as given: a ``range`` if nothing has to move."""
    indexes = range(len(arrivals))
    if all(map(le, arrivals, islice(arrivals, 1, None))):
        return indexes
    return array("q", sorted(indexes, key=arrivals.__getitem__))


def positions_in(order: Sequence[int]) -> Sequence[int]:
    """Return where each index stands in ``order``."""
    positions = array("q", order)
    for position, index in enumerate(order):
        positions[index] = position
    return positions
