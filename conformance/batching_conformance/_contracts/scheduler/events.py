"""Each call of a trace with what came before it. The rules' situations are asked about these."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from batching_conformance._contracts.scheduler.case import (
    ADD,
    DROP,
    FLUSH_ALL,
    FLUSH_DUE,
    Call,
    Loop,
    Trace,
    each_call,
)
from batching_conformance._contracts.scheduler.ids import Id, Odd, are_equal


def is_due(arrival: float, wait: float, now: float) -> bool | None:
    """None where the usual ways to compare disagree, through rounding. That is never judged."""
    due = now >= arrival + wait
    if type(now) is type(arrival) is type(wait) is int:
        return due
    exactly = math.fsum((now, -arrival, -wait)) >= 0
    if due == (now - arrival >= wait) == (now - wait >= arrival) == exactly:
        return due
    return None


class Event:
    """A call that is about to be made, and the state of a valid scheduler before it.

    There is one for each scheduler, which moves from call to call: copy what you keep.
    """

    def __init__(self, trace: Trace, on: int) -> None:
        self.trace, self.on = trace, on
        self.size, self.wait = trace.limits[on]
        self.index = 0
        self.at = trace.start_ms
        self.method = ""
        self.argument: Any = None
        self.pending: list[Id] = []
        self.arrivals: list[float] = []
        self.deadline = math.inf
        # Whether it is a flush_due with something pending, and whether it adds an odd ID.
        self.is_poll = self.has_odd_id = False
        # The methods that have emitted a batch so far.
        self.emitters: set[str] = set()
        self._plain_ids: set[str] = set()
        self._odd_ids: set[Odd] = set()

    @property
    def meets_deadline(self) -> list[bool]:
        """Whether the reading equals the deadline, by each usual sum. In floats they can differ."""
        at, arrival, wait = self.at, self.arrivals[0], self.wait
        return [at == arrival + wait, at - arrival == wait, at - wait == arrival]

    @property
    def is_left_free(self) -> bool:
        return self.is_poll and is_due(self.arrivals[0], self.wait, self.at) is None

    @property
    def repeats_an_id(self) -> bool:
        if self.method != ADD:
            return False
        rivals = [*self._odd_ids, *self._plain_ids] if self.has_odd_id else self._odd_ids
        if rivals and any(are_equal(self.argument, rival) for rival in rivals):
            return True
        return self.argument in self._plain_ids

    def happen(self) -> None:
        """Move on to the state after the call."""
        if self.method == ADD:
            if not self.pending:
                self.deadline = self.at + self.wait
            self.pending.append(self.argument)
            self.arrivals.append(self.at)
            (self._odd_ids if self.has_odd_id else self._plain_ids).add(self.argument)
            emits = len(self.pending) >= self.size
        else:
            is_flush = self.method in (FLUSH_ALL, DROP)
            emits = is_flush or (self.method == FLUSH_DUE and self.at >= self.deadline)
        if emits and self.pending:
            self.pending, self.arrivals, self.deadline = [], [], math.inf
            self.emitters.add(self.method)


class Walk:
    """Follows a trace call by call. A call counts only once it is made to `happen`."""

    def __init__(self, trace: Trace) -> None:
        self.schedulers = [Event(trace, on) for on in range(len(trace.limits))]
        self.length = 0

    def next(self, call: Call) -> Event:
        event = self.schedulers[call[3]]
        event.at, event.method, event.argument, _ = call
        event.index = self.length
        event.is_poll = event.method == FLUSH_DUE and bool(event.pending)
        event.has_odd_id = type(event.argument) is Odd
        return event

    def happen(self, event: Event) -> None:
        event.happen()
        self.length += 1


def events(trace: Trace) -> Iterator[Event]:
    walk = Walk(trace)
    for call in each_call(trace):
        event = walk.next(call)
        yield event
        walk.happen(event)


def drop_events(trace: Trace, is_unwanted: Callable[[Event], bool]) -> Trace | None:
    walk = Walk(trace)
    kept: list[Call | Loop] = []
    for place, part in enumerate(trace.calls):
        if not isinstance(part, Loop):
            if not is_unwanted(event := walk.next(part)):
                walk.happen(event)
                kept.append(part)
            continue
        for number, call in enumerate(part.each_call()):
            if is_unwanted(event := walk.next(call)):
                # A loop stays a loop: the call leaves all its rounds, and the walk starts again.
                calls = (*kept, *_less_one(part, number), *trace.calls[place + 1 :])
                return drop_events(trace._replace(calls=calls), is_unwanted)
            walk.happen(event)
        kept.append(part)
    if not kept:
        return None
    return trace if len(kept) == len(trace.calls) else trace._replace(calls=tuple(kept))


def _less_one(loop: Loop, number: int) -> list[Loop]:
    """The loop without its call of this number: cut short there, if that is its only call."""
    done, place = divmod(number, len(loop.calls))
    if len(loop.calls) > 1:
        return [loop._replace(calls=loop.calls[:place] + loop.calls[place + 1 :])]
    return [loop._replace(rounds=done)] if done else []
