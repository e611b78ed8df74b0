"""The callers and the handler of one run, and the record that they keep."""

import asyncio
import inspect
from collections.abc import Callable, Iterable
from typing import Any

from batching_conformance._abort import abort_from
from batching_conformance._async.scenario import Emission, Fate, Scenario
from batching_conformance._text import describe


def resolve(future: "asyncio.Future[Any]", result: object = None) -> None:
    if not future.done():
        future.set_result(result)


class _Repeated(str):
    """An ID that equals another, but can be told from it by identity."""

    __slots__ = ()


class Recorder:
    """``unit`` is the loop's seconds to a scenario's millisecond. ``notify`` hears of events."""

    def __init__(
        self,
        scenario: Scenario,
        loop: asyncio.AbstractEventLoop,
        unit: float,
        notify: Callable[[bool], None],
    ) -> None:
        self._scenario, self._loop, self.unit, self._notify = scenario, loop, unit, notify
        self.origin = loop.time()
        self.emissions: list[Emission] = []
        self.fates = [Fate("waiting")] * len(scenario.requests)
        self.ambiguous = False
        self._places: dict[str, list[int]] = {}
        for place, request in enumerate(scenario.requests):
            self._places.setdefault(request.id, []).append(place)
        self._items = [
            _Repeated(r.id) if len(self._places[r.id]) > 1 else r.id for r in scenario.requests
        ]
        self._callers: dict[int, asyncio.Task[None]] = {}
        self._unemitted = set(range(len(scenario.requests)))
        self._unanswered = set(self._unemitted)

    @property
    def now(self) -> float:
        return (self._loop.time() - self.origin) / self.unit

    @property
    def is_settled(self) -> bool:
        """Each caller is done, and each request is emitted unless its caller was turned away."""
        excused = ("gave up", "error")
        return not self._unanswered and all(self.fates[n].kind in excused for n in self._unemitted)

    def emit(self, items: Iterable[Any]) -> "asyncio.Future[list[str]]":
        before = len(self._unemitted)
        members = tuple(map(self._identify, items))
        delay = self._scenario.handling_time(len(self.emissions))
        # A batcher stuck in a loop can emit without end, and the first few tell the story.
        if len(self.emissions) < 2 * len(self.fates) + 20 or len(self._unemitted) < before:
            self.emissions.append(Emission(self.now, members))
        self._notify(len(self._unemitted) < before)
        handled, results = self._loop.create_future(), list(map(self._result_for, members))
        if delay:
            self._loop.call_later(delay * self.unit, resolve, handled, results)
        else:
            handled.set_result(results)
        return handled

    def submit(self, submit: Callable[[str], Any], place: int) -> None:
        self._callers[place] = self._loop.create_task(self._call(submit, place))

    def give_up(self, place: int) -> None:
        if self._callers[place].cancel():
            self._seal(place, "gave up")

    async def _call(self, submit: Callable[[str], Any], place: int) -> None:
        self._notify(True)
        try:
            answer = submit(self._items[place])
            if inspect.isawaitable(answer):
                answer = await answer
        except GeneratorExit:
            raise
        except BaseException as error:
            return self._seal(place, "error", abort_from(error).what)
        if type(answer) is str and answer == self._result_for(place):
            return self._seal(place, "own result")
        return self._seal(
            place, "no result" if answer is None else "wrong result", describe(answer)
        )

    def _seal(self, place: int, kind: Any, detail: str = "") -> None:
        if place in self._unanswered:
            self._unanswered.remove(place)
            self.fates[place] = Fate(kind, self.now, detail)
            self._notify(True)

    def _result_for(self, member: int | str) -> str:
        if isinstance(member, str):
            return "result of a stranger"
        name = self._scenario.requests[member].id
        nth = self._places[name].index(member)
        return f"result of {name}" + (f" #{nth + 1}" if nth else "")

    def _identify(self, item: object) -> int | str:
        is_text = type(item) is str or type(item) is _Repeated
        places = self._places.get(item, []) if is_text else []  # type: ignore[call-overload]
        if not places:
            return describe(item)
        open_places = [n for n in places if n in self._unemitted] or places
        place = next((n for n in open_places if self._items[n] is item), None)
        if place is None:
            place = open_places[0]
            self.ambiguous |= len(places) > 1 and any(
                self.fates[n].kind == "gave up" for n in places
            )
        self._unemitted.discard(place)
        return int(place)
