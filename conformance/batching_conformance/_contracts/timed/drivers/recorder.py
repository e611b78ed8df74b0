"""The record of one run: what the handler was given, and what became of each caller."""

import ast
import math
import pkgutil
from collections.abc import Callable, Iterable
from typing import Any

from batching_conformance._adapter import Rejected
from batching_conformance._contracts.timed.case import HANDLER_ERROR, Scenario
from batching_conformance._contracts.timed.run import CallerOutcome, Emission, OutcomeKind
from batching_conformance._core.abort import what_was_raised
from batching_conformance._declaration import Declaration
from batching_conformance._text import describe

_RESULT = "result of "


class HandlerError(Exception):
    """What the handler raises, unless the scenario names another error."""


class Item(str):
    """An ID that has a weight and a key, or must be told by identity from an equal one."""

    weight: int
    key: str


def is_the_handlers(error: BaseException | None) -> bool:
    """Whether the kit's handler raised it, or else all that it was raised from."""
    if isinstance(error, BaseExceptionGroup):
        return all(map(is_the_handlers, error.exceptions))
    return error is not None and (
        error.args == (HANDLER_ERROR,) or is_the_handlers(error.__cause__)
    )


class Recorder:
    """Both drivers report to it. Requests go by their index in the scenario.

    ``now`` gives the scenario's time. ``on_progress`` is given the time of each event that brings
    the run closer to its end.
    """

    def __init__(
        self,
        scenario: Scenario,
        declaration: Declaration,
        now: Callable[[], float],
        on_progress: Callable[[float], None],
    ) -> None:
        self._scenario, self._now, self._on_progress = scenario, now, on_progress
        self.emissions: list[Emission] = []
        self.outcomes = [CallerOutcome()] * len(scenario.requests)
        self.blurs_repeated_ids = False
        self._failures = dict(scenario.failures)
        self._calls = 0
        self._indexes: dict[str, list[int]] = {}
        self._results: list[str] = []
        for index, request in enumerate(scenario.requests):
            twins = self._indexes.setdefault(request.id, [])
            nth = f" #{len(twins) + 1}" if twins else ""
            self._results.append(f"{_RESULT}{request.id}{nth}")
            twins.append(index)
        self._has_attributes = bool(declaration.weights or declaration.keys)
        self._items = list(map(self._item, range(len(scenario.requests))))
        self._unemitted = set(range(len(scenario.requests)))
        self._unanswered = set(self._unemitted)
        # Those whose last batch failed. One of them that comes again is not its twin.
        self._may_be_retried: set[int | str] = set()

    @property
    def is_settled(self) -> bool:
        """Each caller is done, and each request is emitted unless its caller was turned away."""
        excused = ("gave up", "error", "rejected", "not sent")
        return not self._unanswered and all(
            self.outcomes[n].kind in excused for n in self._unemitted
        )

    def emit(self, items: Iterable[Any]) -> tuple[int, float, list[Any] | Exception]:
        """Record a batch. Returns its number, how long the handler takes, and how that ends."""
        before = len(self._unemitted)
        members = tuple(map(self._identify, items))
        call, now = self._calls, self._now()
        self._calls += 1
        duration, failure = self._scenario.handling_time(call), self._failures.get(call)
        if failure is None:
            self._may_be_retried.difference_update(members)
        else:
            self._may_be_retried.update(members)
        is_new = len(self._unemitted) < before
        # A batcher stuck in a loop can emit without end, and the first few tell the story.
        if is_new or call < 2 * len(self.outcomes) + len(self._failures) + 20:
            self.emissions.append(Emission(now, members, now + duration, failure=failure))
        number = len(self.emissions) - 1
        if is_new or failure is not None:
            self._on_progress(now)
        results = list(map(self._result_for, members))
        if failure is None:
            return number, duration, results
        if failure == "too few":
            return number, duration, results[:-1]
        if failure == "too many":
            return number, duration, [*results, f"{_RESULT}nobody"]
        named = failure.removeprefix("raises").strip()
        if not named:
            return number, duration, HandlerError(HANDLER_ERROR)
        error_class = pkgutil.resolve_name(named if "." in named else f"builtins.{named}")
        return number, duration, error_class(HANDLER_ERROR)

    def note_cancelled(self, emission: int) -> None:
        self.emissions[emission] = self.emissions[emission]._replace(cancelled_at=self._now())

    def send(self, request: int) -> str:
        """Note that a caller is about to submit, and give it its item."""
        now = self._now()
        if request in self._unanswered:
            self.outcomes[request] = CallerOutcome("hangs", math.inf, "", now)
        self._on_progress(now)
        return self._items[request]

    def withhold(self, request: int) -> None:
        """It will not be sent, so nothing waits for it."""
        self._unanswered.discard(request)

    def answer(self, request: int, answer: object) -> None:
        own = self._result_for(request)
        if type(answer) is type(own) and answer == own:
            self._seal(request, "own result")
        elif type(answer) is str and answer.startswith(_RESULT):
            self._seal(request, "another's result", describe(answer))
        else:
            self._seal(request, "no result" if answer is None else "wrong result", describe(answer))

    def fail(self, request: int, error: BaseException) -> None:
        kind: OutcomeKind = "rejected" if isinstance(error, Rejected) else "error"
        self._seal(request, kind, what_was_raised(error))

    def give_up(self, request: int) -> None:
        self._seal(request, "gave up")

    def _seal(self, request: int, kind: OutcomeKind, detail: str = "") -> None:
        if request in self._unanswered:
            self._unanswered.remove(request)
            now, sent_at = self._now(), self.outcomes[request].sent_at
            self.outcomes[request] = CallerOutcome(kind, now, detail, sent_at)
            self._on_progress(now)

    def _item(self, index: int) -> str:
        request = self._scenario.requests[index]
        if not self._has_attributes and len(self._indexes[request.id]) == 1:
            return request.id
        item = Item(request.id)
        if self._has_attributes:
            # A copy of the key, as from a parsed request: equal keys need not be one object.
            item.weight, item.key = request.weight, "".join(list(request.key))
        return item

    def _result_for(self, member: int | str) -> Any:
        if self._scenario.result is not None:
            return ast.literal_eval(self._scenario.result)
        if isinstance(member, str):
            return f"{_RESULT}an unknown item"
        return self._results[member]

    def _identify(self, item: Any) -> int | str:
        is_text = type(item) is str or type(item) is Item
        indexes = self._indexes.get(item, []) if is_text else []
        if not indexes:
            return describe(item)
        index = indexes[0] if len(indexes) == 1 else self._which_twin(item, indexes)
        self._unemitted.discard(index)
        return index

    def _which_twin(self, item: str, indexes: list[int]) -> int:
        open_ones = [n for n in indexes if n in self._unemitted] or indexes
        retries = [n for n in indexes if n in self._may_be_retried]
        index = next((n for n in open_ones + retries if self._items[n] is item), None)
        if index is None:
            # It is a copy, so take it for the oldest request with that ID that can still come.
            kinds = {n: self.outcomes[n].kind for n in indexes}
            index = next((n for n in open_ones if kinds[n] != "rejected"), open_ones[0])
            self.blurs_repeated_ids |= bool(retries) or "gave up" in kinds.values()
        return index
