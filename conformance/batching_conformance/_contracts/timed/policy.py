"""What a declaration promises: when a batch may leave, and which requests fit into one."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from batching_conformance._contracts.timed.case import Scenario

_STALL_WAITS, _LEAST_STALL_MS = 100, 10_000


class Window(NamedTuple):
    """When a batch may leave, both ends included."""

    not_before: float = -math.inf
    not_after: float = math.inf


class Policy:
    """The promises for one run. The judge asks it, and knows no design itself.

    ``arrivals`` has a time for each request, and ``tolerance`` is how far timing may be off.
    """

    def __init__(self, scenario: Scenario, arrivals: Sequence[float], tolerance: float) -> None:
        self._scenario, self._design = scenario, scenario.design
        self._arrivals, self._tolerance = arrivals, tolerance
        # The longest that a batcher of any design may sit idle on a request.
        self.stall_ms = max(_STALL_WAITS * scenario.wait, _LEAST_STALL_MS)
        self.sends_full_batch_at_once = not self._design.full_batch_waits
        # If it does not promise to wait, it may also send some requests and keep others.
        self.waits_for_more = self._design.timer not in ("adaptive", "none")
        # A partial batch stays for a whole wait after its first request, or longer.
        self._waits_in_full = self._design.timer in ("oldest", "idle")
        self.keeps_exact_fit_whole = self._waits_in_full
        self.goes_by_previous_batch = self._design.timer == "periodic"

    def not_before(self, oldest: int, previous_partial_at: float | None) -> float:
        """The earliest time for a partial batch, given its first request."""
        if self._waits_in_full:
            return self._arrivals[oldest] + self._scenario.wait
        if self.goes_by_previous_batch and previous_partial_at is not None:
            return previous_partial_at + self._scenario.wait
        return -math.inf

    def not_after(self, request: int, left_at: float) -> float:
        """The latest time for a request. ``left_at`` says which arrivals could prolong that."""
        start = self._arrivals[request]
        if self._design.timer == "none":
            return start
        if self._design.timer == "idle":
            newest = self._in_order[bisect_right(self._in_order, left_at + self._tolerance) - 1]
            start = max(start, min(newest, self._last_restarts[start]))
        return start + self._scenario.wait

    def weight(self, requests: Sequence[int]) -> int:
        return self._total([self._scenario.requests[request].weight for request in requests])

    def fit(self, requests: Sequence[int]) -> bool:
        """Whether they may share a batch, as far as the budget goes."""
        budget = self._scenario.budget
        return budget is None or len(requests) < 2 or self.weight(requests) <= budget

    def may_force_a_batch(self, pending: Sequence[int]) -> bool:
        """Whether a budget or a second key may send a batch off early. Batchers differ in that."""
        budget = self._scenario.budget
        if budget is not None and self._weight_with_one_more(pending) > budget:
            return True
        return len({self._scenario.requests[request].key for request in pending}) > 1

    def _weight_with_one_more(self, requests: Sequence[int]) -> int:
        """With the lightest request there can be. If that does not fit, the batch is complete."""
        return self._total([1, *(self._scenario.requests[request].weight for request in requests)])

    def _total(self, weights: list[int]) -> int:
        if self._design.weights == "padded":
            return len(weights) * max(weights, default=0)
        return sum(weights)

    @cached_property
    def _in_order(self) -> list[float]:
        return sorted(self._arrivals)

    @cached_property
    def _last_restarts(self) -> dict[float, float]:
        """For each arrival, the last of the following ones that each come within a wait."""
        last_restarts: dict[float, float] = {}
        following = last = math.inf
        for arrival in reversed(self._in_order):
            if following > arrival + self._scenario.wait + self._tolerance:
                last = arrival
            last_restarts[arrival], following = last, arrival
        return last_restarts
