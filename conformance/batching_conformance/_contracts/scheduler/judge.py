"""Comparing a scheduler's results with the right ones."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from batching_conformance._contracts.scheduler.case import (
    ADD,
    DROP,
    FLUSH_ALL,
    FLUSH_DUE,
    Batch,
    Call,
    Changed,
    NotABatch,
    Result,
    Trace,
    Unbuilt,
    each_call,
    spell_out,
    work_in,
)
from batching_conformance._contracts.scheduler.events import events
from batching_conformance._contracts.scheduler.ids import Id
from batching_conformance._core.abort import Abort
from batching_conformance._core.contract import Counterexample

Kind = Literal[
    "unbuilt",  # it could not be built, or lacks a method
    "aborted",  # a call raised, crashed or hung
    "closing",  # the flush_all that follows every trace crashed or hung
    "type",  # neither a list nor None
    "early",  # a batch where there should be none
    "late",  # no batch where there should be one
    "contents",  # other IDs than those pending
    "order",
    "emptied",  # the scheduler's own list, cleared, in place of the batch
    "changed",  # a list that was emitted changed afterwards
]


@dataclass(frozen=True)
class Mismatch:
    """A wrong result. ``pending`` and ``arrivals`` include the request that the call adds."""

    kind: Kind
    index: int
    call: Call
    got: Result
    expected: list[Id] | None = None
    pending: tuple[Id, ...] = ()
    arrivals: tuple[float, ...] = ()
    wait: float = 0

    @property
    def method(self) -> str:
        return self.call[1]

    @property
    def abort(self) -> Abort | None:
        got = self.got.abort if isinstance(self.got, Unbuilt) else self.got
        return got if isinstance(got, Abort) else None

    @property
    def ids(self) -> Batch | None:
        """What the result holds, if that is clear."""
        if isinstance(self.got, NotABatch):
            return self.got.ids
        if self.got is None:
            return []
        return self.got if isinstance(self.got, list) else None

    @property
    def ends_case(self) -> bool:
        """After any other mismatch, the scheduler no longer holds what a valid one does."""
        if self.kind == "type":
            return self.ids is None
        return self.kind not in ("order", "changed")


Found = Counterexample[Trace]


def expected_results(trace: Trace) -> list[list[Id] | None]:
    """What a valid scheduler returns for each call.

    The judge shares no code with the reference, which an implementation may build on or patch.
    """
    results: list[list[Id] | None] = []
    queues: list[list[Id]] = [[] for _ in trace.limits]
    deadlines = [math.inf] * len(queues)
    for now, method, argument, on in each_call(trace):
        pending = queues[on]
        if method == ADD:
            size, wait = trace.limits[on]
            if not pending:
                deadlines[on] = now + wait
            pending.append(argument)
            empties = len(pending) >= size
        elif method == FLUSH_DUE:
            empties = now >= deadlines[on]
        else:
            empties = method in (FLUSH_ALL, DROP)
        if empties and pending:
            queues[on] = []
            results.append(None if method == DROP else pending)
        else:
            results.append(None)
    return results


def results_of(trace: Trace, observed: list[Result] | Abort) -> list[Any]:
    """When only the end of a run is known, take the results before it to have been right."""
    if not isinstance(observed, Abort):
        return observed
    step = work_in(trace) - 1 if observed.step is None else observed.step
    return [*expected_results(trace)[:step], observed]


def judge(trace: Trace, observed: list[Result] | Abort) -> Iterator[Mismatch]:
    results = results_of(trace, observed)
    expected = expected_results(trace)
    if results == expected:
        return
    for event, got, right in zip(events(trace), results, expected, strict=False):
        if event.is_left_free:
            return
        if got == right:
            continue
        pending, arrivals = tuple(event.pending), tuple(event.arrivals)
        if event.method == ADD:
            pending, arrivals = (*pending, event.argument), (*arrivals, event.at)
        call = event.at, event.method, event.argument, event.on
        for kind in _compare(got, right, has_pending=bool(pending)):
            mismatch = Mismatch(kind, event.index, call, got, right, pending, arrivals, event.wait)
            yield mismatch
            if mismatch.ends_case:
                return
    if len(results) > len(expected):
        kind = "changed" if isinstance(results[-1], Changed) else "closing"
        yield Mismatch(kind, len(expected) - 1, spell_out(trace)[-1], results[-1])


def _compare(got: Any, right: list[Id] | None, has_pending: bool) -> Iterator[Kind]:
    if isinstance(got, Unbuilt):
        yield "unbuilt"
    elif isinstance(got, Abort):
        yield "aborted"
    elif isinstance(got, NotABatch):
        if got.is_own_list and right:
            yield "emptied"
            return
        if got.ids != [] or right is None:
            yield "type"
        yield from _compare(got.ids or None, right, has_pending)
    elif got is None and right is not None:
        yield "late"
    elif got is not None and right is None:
        yield "early" if has_pending else "contents"
    elif got != right:
        yield "order" if Counter(got) == Counter(right) else "contents"
