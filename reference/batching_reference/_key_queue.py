"""The pending requests of one key, in an `AsyncBatcher`."""

import asyncio
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

# An item, its deadline and its weight. Not a named tuple, which is slow to make.
Request = tuple[Any, float, float]
Batch = list[tuple[asyncio.Future[Any], Request]]


class KeyQueue:
    """From each request's answer to the request, oldest first."""

    __slots__ = ("is_due", "key", "requests", "timer", "weight")

    def __init__(self, key: Hashable) -> None:
        self.key = key
        self.requests: OrderedDict[asyncio.Future[Any], Request] = OrderedDict()
        self.weight: float = 0
        # The timer for the oldest request, and whether it has fired.
        self.timer: asyncio.TimerHandle | None = None
        self.is_due = False

    def cut(self, max_size: int, max_weight: float) -> Batch:
        """Take out the oldest request, and as many of the next as fit."""
        self.reset_timer()
        count = min(len(self.requests), max_size)
        if self.weight:
            count, weight = self._fitting(count, max_weight)
            self.weight -= weight
        return list(map(self.requests.popitem, [False] * count))  # False takes the oldest.

    def remove(self, answer: asyncio.Future[Any]) -> None:
        if answer is next(iter(self.requests)):
            self.reset_timer()
        _, _, weight = self.requests.pop(answer)
        self.weight -= weight

    def reset_timer(self) -> None:
        if self.timer is not None:
            self.timer.cancel()
        self.timer, self.is_due = None, False

    def _fitting(self, most: int, max_weight: float) -> tuple[int, float]:
        """How many of the oldest requests fit the budget, but at least one, and their weight."""
        count = 0
        total: float = 0
        for _, _, weight in self.requests.values():
            if count == most or (count > 0 and total + weight > max_weight):
                break
            count, total = count + 1, total + weight
        return count, total
