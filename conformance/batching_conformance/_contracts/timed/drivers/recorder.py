"""The record of one run: what the handler was given, and what became of each caller."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from batching_conformance._adapter import Rejected
from batching_conformance._contracts.timed.case import Emission, Fate, FateKind, Scenario
from batching_conformance._core.abort import abort_from
from batching_conformance._text import describe

_RESULT = "result of "


class HandlerError(Exception):
    """What the handler raises where a scenario says so."""


class _Repeated(str):
    """An ID that equals another, but can be told from it by identity."""

    __slots__ = ()


class Recorder:
    """Both drivers report to it. Requests go by their index in the scenario.

    ``now`` gives the scenario's time. ``on_change`` hears of each event, and whether it brought
    the run closer to its end.
    """

    def __init__(
        self, scenario: Scenario, now: Callable[[], float], on_change: Callable[[bool], None]
    ) -> None:
        self._scenario, self._now, self._on_change = scenario, now, on_change
        self.emissions: list[Emission] = []
        self.fates = [Fate()] * len(scenario.requests)
        self.ambiguous = False
        self._failures = dict(scenario.failures)
        self._calls = 0
        self._indexes: dict[str, list[int]] = {}
        for index, request in enumerate(scenario.requests):
            self._indexes.setdefault(request.id, []).append(index)
        self._items = [
            _Repeated(r.id) if len(self._indexes[r.id]) > 1 else r.id for r in scenario.requests
        ]
        self._unemitted = set(range(len(scenario.requests)))
        self._unanswered = set(self._unemitted)

    @property
    def is_settled(self) -> bool:
        """Each caller is done, and each request is emitted unless its caller was turned away."""
        excused = ("gave up", "error", "rejected")
        return not self._unanswered and all(self.fates[n].kind in excused for n in self._unemitted)

    def emit(self, items: Iterable[Any]) -> tuple[int, float, list[str] | HandlerError]:
        """Record a batch. Returns its number, how long the handler takes, and how that ends."""
        before = len(self._unemitted)
        members = tuple(map(self._identify, items))
        call, now = self._calls, self._now()
        self._calls += 1
        duration, failure = self._scenario.handling_time(call), self._failures.get(call)
        is_new = len(self._unemitted) < before
        # A batcher stuck in a loop can emit without end, and the first few tell the story.
        if is_new or call < 2 * len(self.fates) + len(self._failures) + 20:
            self.emissions.append(Emission(now, members, now + duration, failure=failure))
        number = len(self.emissions) - 1
        self._on_change(is_new or failure is not None)
        if failure == "raises":
            return number, duration, HandlerError("the scenario has the handler fail here")
        results = list(map(self._result_for, members))
        if failure == "too few":
            return number, duration, results[:-1]
        return number, duration, [*results, f"{_RESULT}nobody"] if failure else results

    def note_cancelled(self, emission: int) -> None:
        self.emissions[emission] = self.emissions[emission]._replace(cancelled_at=self._now())

    def send(self, request: int, overlaps_from: int | None = None) -> str:
        """Note that a caller is about to submit, and give it its item."""
        if request in self._unanswered:
            self.fates[request] = Fate("hangs", sent_at=self._now(), overlaps_from=overlaps_from)
        self._on_change(True)
        return self._items[request]

    def note_return(self, request: int, has_returned: bool) -> None:
        at = self._now() if has_returned else math.inf
        self.fates[request] = self.fates[request]._replace(returned_at=at)

    def answer(self, request: int, answer: object) -> None:
        kind: FateKind = "no result" if answer is None else "wrong result"
        if type(answer) is str and answer.startswith(_RESULT):
            kind = "own result" if answer == self._result_for(request) else "another's result"
        self._seal(request, kind, "" if kind == "own result" else describe(answer))

    def fail(self, request: int, error: BaseException) -> None:
        kind: FateKind = "rejected" if isinstance(error, Rejected) else "error"
        self._seal(request, kind, abort_from(error).what)

    def give_up(self, request: int) -> None:
        self._seal(request, "gave up")

    def _seal(self, request: int, kind: FateKind, detail: str = "") -> None:
        if request in self._unanswered:
            self._unanswered.remove(request)
            self.fates[request] = self.fates[request]._replace(
                kind=kind, at=self._now(), detail=detail
            )
            self._on_change(True)

    def _result_for(self, member: int | str) -> str:
        if isinstance(member, str):
            return f"{_RESULT}an unknown item"
        name = self._scenario.requests[member].id
        nth = self._indexes[name].index(member)
        return f"{_RESULT}{name}" + (f" #{nth + 1}" if nth else "")

    def _identify(self, item: Any) -> int | str:
        is_text = type(item) is str or type(item) is _Repeated
        indexes = self._indexes.get(item, []) if is_text else []
        if not indexes:
            return describe(item)
        open_ones = [n for n in indexes if n in self._unemitted] or indexes
        index = next((n for n in open_ones if self._items[n] is item), None)
        if index is None:
            # It is a copy, so take it for the oldest request with that ID that can still come.
            index = next((n for n in open_ones if self.fates[n].kind != "rejected"), open_ones[0])
            is_unclear = any(self.fates[n].kind == "gave up" for n in indexes)
            self.ambiguous |= len(indexes) > 1 and is_unclear
        self._unemitted.discard(index)
        return index
