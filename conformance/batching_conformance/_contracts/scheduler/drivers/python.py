"""Playing a trace on a scheduler, and writing down its answers as plain data."""

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterable
from itertools import chain, islice
from operator import itemgetter
from types import CoroutineType, FunctionType
from typing import Any

from batching_conformance._contracts.scheduler.case import (
    ADD,
    DROP,
    FLUSH_ALL,
    FLUSH_DUE,
    LEAP,
    METHODS,
    WALL_MOVES,
    Batch,
    Call,
    Changed,
    NotABatch,
    Result,
    Trace,
    Unbuilt,
    each_call,
    written_calls,
)
from batching_conformance._contracts.scheduler.ids import (
    OBJECTS,
    VALUE_TYPES,
    Id,
    Odd,
    UnknownId,
    make,
)
from batching_conformance._core.abort import Abort, abort_from, what_was_raised
from batching_conformance._core.runner import STEP, Driver, Heartbeat
from batching_conformance._text import describe
from batching_conformance._virtual.leaps import clocks_in_hand, leaping_clocks, own_threads
from batching_conformance._virtual.stand_ins import real_sleep

JUNK = "junk"
# A thread may be in the middle of a sleep that began before its timers were hurried.
SLEEP_FACTOR_WITH_THREADS = 10
_AFTER_THE_LAST_CALL = 2**62
_WALL_MOVES = frozenset(WALL_MOVES)
_METHOD_OF = itemgetter(1)
_ONLY_STR = frozenset([str])
_EMPTY_LIST = NotABatch("[]", [])
_USE_ASYNC = "for an asyncio batcher, use --batching-async"
# The classes whose methods were found to take the right arguments.
_WELL_FORMED: set[type] = set()

Leap = Callable[[float], None]


def play(implementation: Any, trace: Trace, heartbeat: Heartbeat) -> list[Result]:
    if trace.in_event_loop:
        return _in_event_loop(implementation, trace._replace(in_event_loop=False), heartbeat)
    calls = each_call(trace)
    if _WALL_MOVES.isdisjoint(map(_METHOD_OF, written_calls(trace))):
        return _Player(implementation, trace).run(calls, heartbeat, real_sleep)
    with leaping_clocks() as leap:
        return _Player(implementation, trace).run(calls, heartbeat, leap)


def _in_event_loop(implementation: Any, trace: Trace, heartbeat: Heartbeat) -> list[Result]:
    import asyncio  # slow to import, and few traces need it

    async def caller() -> list[Result]:
        return play(implementation, trace, heartbeat)

    # With a factory, the runner leaves the thread's current loop as it was.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(caller())


class _Ids:
    """Makes odd IDs and knows them again, with no help from an ``__eq__`` that could lie."""

    def __init__(self) -> None:
        self._values: dict[tuple[type, str], Odd] = {}
        self._objects: dict[Odd, object] = {}
        self._by_identity: dict[int, tuple[Odd, str]] = {}

    def make(self, odd: Odd) -> object:
        if odd.source not in OBJECTS:
            value = make(odd)
            self._values[type(value), repr(value)] = odd
            return value
        if odd not in self._objects:
            value = self._objects[odd] = make(odd)
            self._by_identity[id(value)] = odd, describe(value, 200)
        return self._objects[odd]

    def name(self, item: object) -> Id | UnknownId:
        if id(item) in self._by_identity:
            odd, before = self._by_identity[id(item)]
            return odd if describe(item, 200) == before else UnknownId(f"altered {describe(item)}")
        if any(type(item) is kind for kind in VALUE_TYPES):
            with contextlib.suppress(Exception):
                return self._values[type(item), repr(item)]
        if type(item) is str:
            return item
        lookalike = any(type(item) is type(value) for value in self._objects.values())
        return UnknownId(f"another {describe(item)}" if lookalike else describe(item))


class _Player:
    def __init__(self, implementation: Any, trace: Trace) -> None:
        self._implementation, self._trace = implementation, trace
        self._now = [trace.start_ms] * len(trace.limits)
        self._shared_clock: Callable[[], float] | None = None
        self._schedulers: dict[int, Any] = {}
        self._ids: _Ids | None = None
        # By the call's index, each list that was emitted, and what it should go on holding.
        self._emitted: dict[int, list[Any]] = {}
        self._contents: dict[int, list[Any]] = {}

    def run(self, calls: Iterable[Call], heartbeat: Heartbeat, leap: Leap) -> list[Result]:
        results = self._play(calls, heartbeat, leap)
        items = chain.from_iterable(filter(None, results))
        if self._ids is None and _ONLY_STR.issuperset(map(type, items)):
            return results
        return [self._name_all(result) if type(result) is list else result for result in results]

    def _play(self, calls: Iterable[Call], heartbeat: Heartbeat, leap: Leap) -> list[Result]:
        """The batches that it returns still hold the scheduler's own objects."""
        # Locals, because this loop makes most of the gate's calls.
        emitted, contents, tampers = self._emitted, self._contents, self._trace.tamper
        results: list[Result] = []
        has_odd_results = False
        now, schedulers, shared = self._now, self._schedulers, self._trace.shared_clock
        if unbuilt := self._build(0):
            return [unbuilt]
        try:
            for step, (at, method, argument, on) in enumerate(calls):
                heartbeat[STEP] = step
                now[0 if shared else on] = at
                if on not in schedulers and (unbuilt := self._build(on)):
                    return [*results, unbuilt]
                if method == ADD:
                    answer = schedulers[on].add(
                        argument if type(argument) is str else self._make(argument)
                    )
                elif method == FLUSH_DUE:
                    answer = schedulers[on].flush_due()
                elif method == FLUSH_ALL:
                    answer = schedulers[on].flush_all()
                elif method == DROP:
                    del schedulers[on]
                    answer = None
                else:
                    (leap if method == LEAP else _let_time_pass)(argument)
                    answer = None
                if answer is None:
                    results.append(None)
                elif type(answer) is list and answer and not tampers:
                    emitted[step], contents[step] = answer, (copy := answer.copy())
                    results.append(copy)
                else:
                    results.append(self._take(step, answer))
                    has_odd_results = True
            if has_odd_results:
                del answer  # or it would count as a reference
                self._mark_own_lists(results)
        except BaseException as error:
            return [*results, abort_from(error)]
        finally:
            heartbeat[STEP] = _AFTER_THE_LAST_CALL
            self._drop_schedulers()
        if not _are_equal(emitted.values(), contents.values()):
            results.append(self._first_change())
        return results

    def _build(self, on: int) -> Unbuilt | None:
        now, slot = self._now, 0 if self._trace.shared_clock else on
        skew = on * self._trace.skew_ms
        clock = self._shared_clock or (lambda: now[slot] + skew)
        self._shared_clock = clock if self._trace.shared_clock else None
        (size, wait), build = self._trace.limits[on], self._implementation
        try:
            if self._trace.build == "usual":
                scheduler = build(size, wait, now_ms=clock)
            elif self._trace.build == "position":
                scheduler = build(size, wait, clock)
            else:
                scheduler = build(now_ms=clock, max_wait_ms=wait, max_batch_size=size)
            if complaint := _wrong_methods(scheduler):
                return Unbuilt(Abort(f"gave a {type(scheduler).__name__}, {complaint}"))
        except BaseException as error:
            return Unbuilt(abort_from(error))
        self._schedulers[on] = scheduler
        return None

    def _make(self, odd: Odd) -> object:
        self._ids = self._ids or _Ids()
        return self._ids.make(odd)

    def _name_all(self, items: list[Any]) -> Batch:
        return list(map((self._ids or _Ids()).name, items))

    def _take(self, index: int, answer: Any) -> Result:
        # Through list's own methods throughout, since a subclass may override any of them.
        if not issubclass(type(answer), list):
            return self._not_a_batch(answer)
        contents = after = list.copy(answer)
        # Changing a list that was emitted before would cover up that the scheduler has reused it.
        if self._trace.tamper and not any(answer is old for old in self._emitted.values()):
            after = [*contents, JUNK] if self._trace.tamper == "append" else []
            list.__setitem__(answer, slice(None), after)
        self._emitted[index], self._contents[index] = answer, after
        return contents or _EMPTY_LIST

    def _mark_own_lists(self, results: list[Result]) -> None:
        """The scheduler still holds a list if it has more references than our copy of it has."""
        for index, result in enumerate(results):
            if result is _EMPTY_LIST:
                references = sys.getrefcount(self._emitted[index])
                if references > sys.getrefcount(self._contents[index]):
                    results[index] = _EMPTY_LIST._replace(is_own_list=True)

    def _not_a_batch(self, answer: Any) -> NotABatch:
        description, ids = f"{describe(answer, 40)}, of type {type(answer).__name__}", None
        if type(answer) is CoroutineType:
            answer.close()
            return NotABatch(f"a coroutine ({_USE_ASYNC})", None)
        with contextlib.suppress(Exception):
            if isinstance(answer, Iterable) and not isinstance(answer, str):
                ids = self._name_all(list(islice(answer, 200_000)))
            elif not answer:
                ids = []
        return NotABatch(description, ids)

    def _drop_schedulers(self) -> None:
        if self._trace.abandoned:
            self._schedulers.clear()
        while self._schedulers:
            try:
                self._schedulers.popitem()[1].flush_all()
            except BaseException as error:
                what_was_raised(error)  # It raises Ctrl-C again. No rule is about other errors.

    def _first_change(self) -> Changed:
        index = next(
            n for n, now in self._emitted.items() if not _are_equal([now], [self._contents[n]])
        )
        return Changed(index, self._name_all(list.copy(self._emitted[index])))


def _wrong_methods(scheduler: object) -> str | None:
    for name in METHODS:
        method = getattr(scheduler, name, None)
        if not callable(method):
            return f"which has no method {name}"
        if type(scheduler) in _WELL_FORMED:
            continue
        # What a compiled method says of its own signature may be wrong.
        if not isinstance(getattr(method, "__func__", method), FunctionType):
            continue
        if inspect.iscoroutinefunction(method):
            return f"whose {name} is a coroutine function ({_USE_ASYNC})"
        try:
            inspect.signature(method, follow_wrapped=False).bind(*(["id"] if name == ADD else []))
        except TypeError as error:
            return f"whose {name} cannot be called as the rules call it: {error}"
    _WELL_FORMED.add(type(scheduler))
    return None


def _are_equal(batches: Iterable[list[Any]], copies: Iterable[list[Any]]) -> bool:
    """A list compares by identity first, so only an ID that was replaced gets to object."""
    try:
        return all(map(list.__eq__, batches, copies))
    except Exception:
        return False


def _let_time_pass(seconds: float) -> None:
    real_sleep(seconds * (SLEEP_FACTOR_WITH_THREADS if own_threads() else 1))


DRIVER = Driver(play, clocks_in_hand)
