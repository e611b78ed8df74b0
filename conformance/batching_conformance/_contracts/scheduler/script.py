"""A trace as Python source that needs nothing but the implementation."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from batching_conformance._contracts.scheduler.case import (
    ADD,
    DROP,
    LEAP,
    SLEEP,
    WALL_MOVES,
    Call,
    Loop,
    Trace,
    ids_in,
    written_calls,
)
from batching_conformance._contracts.scheduler.drivers.python import JUNK, SLEEP_FACTOR_WITH_THREADS
from batching_conformance._contracts.scheduler.ids import DEFINITIONS, OBJECTS, Id, Odd
from batching_conformance._contracts.scheduler.judge import expected_results
from batching_conformance._core.contract import Counterexample, Script

# Neither relies on an __eq__ of the implementation's: not the list's, and not an item's.
_CHECK = """\
def check(batch, *ids):
    assert isinstance(batch, list)
    assert [(type(x), x) for x in batch] == [(type(x), x) for x in ids]"""
_CHECK_ODD = """\
def check(batch, *ids):
    def key(x):  # an immutable built-in may come back as an equal value
        by_value = type(x) in (str, bytes, int, float, complex, tuple, frozenset)
        return (type(x), repr(x)) if by_value else id(x)

    assert isinstance(batch, list)
    assert [key(x) for x in batch] == [key(x) for x in ids]"""
_KEEP = """\
def keep(batch):
    if batch is None:
        return None
    contents = list(batch)
{tamper}    kept.append((batch, [id(x) for x in batch], contents))
    return contents"""
_TAMPER = {
    None: "",
    "append": f"    list.append(batch, {JUNK!r})\n",
    "clear": "    list.clear(batch)\n",
}


def script(earlier: Sequence[Trace], found: Counterexample[Trace], implementation: str) -> Script:
    traces = [*earlier, found.case]
    watches_lists = found.mismatch.kind == "changed"
    body: list[str] = []
    for number, trace in enumerate(traces):
        is_last = number == len(earlier)
        first = sum(len(before.limits) for before in traces[:number])
        numbered = bool(earlier) or len(trace.limits) > 1
        writer = _Writer(trace, implementation, first if numbered else None)
        writer.is_strict = not _shows_in_plain_lists(found)
        writer.keeps = is_last and (watches_lists or trace.tamper is not None)
        body += writer.lines(drop=watches_lists or found.mismatch.kind == "closing" or not is_last)
    if found.mismatch.kind == "unbuilt":
        scheduler = writer.scheduler(found.mismatch.call[3])
        # A method may be missing. The flush goes first, since with a wait of 0 the poll would emit.
        body.append(f"{scheduler}.flush_all()")
        body.append(f"assert {scheduler}.flush_due() is None")
    if watches_lists:
        body.append("assert all([id(x) for x in batch] == ids for batch, ids, _ in kept)")
    imports = []
    if any(call[1] in WALL_MOVES for trace in traces for call in written_calls(trace)):
        imports.append("from batching_conformance import leaping_clocks")
        body = ["with leaping_clocks() as leap:", *(f"    {line}" for line in body)]
    if any(trace.in_event_loop for trace in traces):
        imports.append("import asyncio")
        body = ["async def caller():", *(f"    {line}" for line in body), "asyncio.run(caller())"]
    source = "\n".join(body)
    helpers = [definition for name, definition in DEFINITIONS.items() if f"= {name}(" in source]
    if "check(" in source:
        has_odd_ids = any(isinstance(name, Odd) for trace in traces for name in ids_in(trace))
        helpers.append(_CHECK_ODD if has_odd_ids else _CHECK)
    if "keep(" in source:
        helpers += ["kept = []", _KEEP.format(tamper=_TAMPER[found.case.tamper])]
    if "time.sleep(" in source:
        imports.append("import time")
    return Script(imports, helpers, body)


def _shows_in_plain_lists(found: Counterexample[Trace]) -> bool:
    ids = [*ids_in(found.case), *(found.mismatch.ids or ())]
    return found.mismatch.kind != "type" and all(type(name) is str for name in ids)


class _Writer:
    """Writes one trace as statements.

    ``first`` is how many schedulers came before in the test, or None if there is only this one.
    """

    def __init__(self, trace: Trace, implementation: str, first: int | None) -> None:
        self._trace, self._implementation, self._first = trace, implementation, first
        self._readings: dict[str, float | None] = {}
        self._built: list[int] = []
        objects = (i for i in ids_in(trace) if isinstance(i, Odd) and i.source in OBJECTS)
        self._objects = {odd: f"id{n}" for n, odd in enumerate(dict.fromkeys(objects), 1)}
        # Whether to compare types and identities too, and whether to keep the emitted lists.
        self.is_strict = self.keeps = False

    def lines(self, drop: bool) -> Iterator[str]:
        held = f"[{', '.join(self._objects.values())}]"
        yield from (f"{name} = {odd.source}" for odd, name in self._objects.items())
        if self._objects:
            yield f"before = repr({held})"
        yield from self._prepare(0, self._trace.start_ms)
        results = iter(expected_results(self._trace))
        for part in self._trace.calls:
            if isinstance(part, Loop):
                yield from self._loop(
                    part, [next(results) for _ in range(part.rounds * len(part.calls))]
                )
            else:
                yield from self._prepare(part[3], part[0])
                yield self._asserted(part, next(results))
        if self._objects:
            yield f"assert repr({held}) == before"
        for on in reversed(self._built) if drop else ():
            if not self._trace.abandoned:
                yield f"{self.scheduler(on)}.flush_all()"
            yield f"del {self.scheduler(on)}"

    def _suffix(self, on: int) -> str:
        return "" if self._first is None else str(self._first + on + 1)

    def scheduler(self, on: int) -> str:
        return f"s{self._suffix(on)}"

    def _prepare(self, on: int, at: float) -> Iterator[str]:
        """Set the scheduler's clock, and build it if this is its first turn."""
        shared = self._trace.shared_clock
        now = f"now{self._suffix(0 if shared else on)}"
        if repr(self._readings.get(now)) != repr(at):
            self._readings[now] = at
            yield f"{now} = {at + on * self._trace.skew_ms!r}"
        if on in self._built:
            return
        if shared and not self._built:
            yield f"clock = lambda: {now}"
        self._built.append(on)
        (size, wait), clock = self._trace.limits[on], "clock" if shared else f"lambda: {now}"
        arguments = {
            "usual": f"{size}, {wait!r}, now_ms={clock}",
            "position": f"{size}, {wait!r}, {clock}",
            "keyword": f"now_ms={clock}, max_wait_ms={wait!r}, max_batch_size={size}",
        }[self._trace.build]
        yield f"{self.scheduler(on)} = {self._implementation}({arguments})"

    def _loop(self, loop: Loop, results: list[Any]) -> Iterator[str]:
        now, previous = f"now{self._suffix(0)}", None
        yield f"for n in range({loop.rounds:_}):"
        for place, (at, method, name, on) in enumerate(loop.calls):
            if at != previous:
                yield f"    {now} = {f'{loop.period!r} * n + ' if loop.period else ''}{at!r}"
            call = self._call(method, f'f"{name}{{n}}"' if name else "", on)
            never_emits = not any(results[place :: len(loop.calls)])
            yield f"    assert {call} is None" if never_emits else f"    {call}"
            previous = at
        self._readings[now] = None

    def _call(self, method: str, argument: str, on: int) -> str:
        call = f"{self.scheduler(on)}.{method}({argument})"
        return f"keep({call})" if self.keeps else call

    def _asserted(self, call: Call, right: Any) -> str:
        _, method, argument, on = call
        if method == DROP:
            self._built.remove(on)
            return f"del {self.scheduler(on)}"
        if method == LEAP:
            return f"leap({argument!r})"
        if method == SLEEP:
            return f"time.sleep({argument * SLEEP_FACTOR_WITH_THREADS:g})"
        text = self._call(method, self._source(argument) if method == ADD else "", on)
        if right is None:
            return f"assert {text} is None"
        ids = ", ".join(self._compact(right))
        if self.is_strict:
            return f"check({text}, {ids})"
        # Through list(), since a subclass is free to have an __eq__ of its own.
        return f"assert list({text} or []) == [{ids}]"

    def _source(self, request_id: Id) -> str:
        if isinstance(request_id, Odd):
            return self._objects.get(request_id, request_id.source)
        return f'"{request_id}"' if request_id.isalnum() else repr(request_id)

    def _compact(self, ids: list[Id]) -> Iterator[str]:
        """The IDs as arguments, with each long run such as a0, a1, ... as one generator."""

        def run_of(pair: tuple[int, Id]) -> object:
            place, name = pair
            if isinstance(name, str) and name[1:].isdigit():
                return name[0], int(name[1:]) - place
            return place

        for key, pairs in groupby(enumerate(ids), run_of):
            run = list(pairs)
            if isinstance(key, tuple) and len(run) > 4:
                start = key[1] + run[0][0]
                yield f'*(f"{key[0]}{{n}}" for n in range({start}, {start + len(run)}))'
            else:
                yield from (self._source(name) for _, name in run)
