"""What a scheduler must do, in the plainest terms."""

from collections.abc import Iterator
from math import fsum
from typing import Any

from batching_conformance._scheduler.ids import Id
from batching_conformance._scheduler.trace import ADD, DROP, FLUSH_ALL, FLUSH_DUE, Trace, spell_out


def is_due(arrival: float, wait: float, now: float) -> bool | None:
    """None where honest ways to ask disagree, through rounding. Such a poll is never judged."""
    due = now >= arrival + wait
    if type(now) is type(arrival) is type(wait) is int:
        return due
    exactly = fsum((now, -arrival, -wait)) >= 0
    return due if due == (now - arrival >= wait) == (now - wait >= arrival) == exactly else None


class Model:
    __slots__ = ("arrivals", "pending", "size", "wait")

    def __init__(self, size: int, wait: float) -> None:
        self.size, self.wait = size, wait
        self.pending: list[Id] = []
        self.arrivals: list[float] = []

    def must_emit(self, at: float, method: str, request_id: Any) -> bool | None:
        """Take a call, and say whether it emits all that is pending."""
        if method == ADD:
            self.pending.append(request_id)
            self.arrivals.append(at)
            return len(self.pending) >= self.size
        if not self.pending:
            return False
        if method == FLUSH_DUE:
            return is_due(self.arrivals[0], self.wait, at)
        if method == DROP:
            self.emit()
        return method == FLUSH_ALL

    def emit(self) -> list[Id]:
        batch, self.pending, self.arrivals = self.pending, [], []
        return batch


def right_results(trace: Trace) -> Iterator[list[Id] | None]:
    """The result of each call, up to the first poll that is left free."""
    models = [Model(*limits) for limits in trace.limits]
    for at, method, argument, on in spell_out(trace):
        emits = models[on].must_emit(at, method, argument)
        if emits is None:
            return
        yield models[on].emit() if emits else None
