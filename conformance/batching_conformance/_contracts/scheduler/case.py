"""A case for a scheduler, and what can come back from a call."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, count, repeat
from typing import Any, NamedTuple

from batching_conformance._contracts.scheduler.ids import Id, UnknownId
from batching_conformance._core.abort import Abort

ADD, FLUSH_DUE, FLUSH_ALL = METHODS = "add", "flush_due", "flush_all"
# Both leave the injected clock where it is: the wall clocks leap, or real time passes.
LEAP, SLEEP = WALL_MOVES = "leap", "sleep"
# The caller lets go of the scheduler. A later call to it would build a new one.
DROP = "drop"
BUILDS = ("usual", "position", "keyword")
TAMPERINGS = (None, "append", "clear")

# (clock reading, method or other event, its ID or seconds, which scheduler). A plain tuple, since a
# run has hundreds of thousands, and a named one takes several times as long to make and to send.
Call = tuple[float, str, Any, int]


class Loop(NamedTuple):
    """``calls`` again and again, each round ``period`` later and with its number after each ID."""

    rounds: int
    period: int
    calls: tuple[Call, ...]

    def each_call(self, first: int = 0) -> Iterator[Call]:
        # Column by column, which keeps the work in C.
        columns = [
            zip(
                count(at + first * self.period, self.period),
                repeat(method),
                _numbered(name, first, self.rounds) if name else repeat(None, self.rounds - first),
                repeat(on),
                strict=False,
            )
            for at, method, name, on in self.calls
        ]
        return chain.from_iterable(zip(*columns, strict=True))


@lru_cache(maxsize=16)
def _numbered(name: str, first: int, end: int) -> list[str]:
    """The IDs of a loop. They are kept, since the judge needs them right after the driver."""
    return [f"{name}{number}" for number in range(first, end)]


class Trace(NamedTuple):
    """A case: calls to one or more schedulers. ``limits`` has each one's size and wait.

    The first is built at ``start_ms``, and any other just before its first call. ``tamper`` is
    what the caller does to each list it is given. Unless ``abandoned``, each scheduler is
    flushed before it is dropped, so that a queue shared by mistake does not spoil later cases.
    """

    limits: tuple[tuple[int, float], ...]
    calls: tuple[Call | Loop, ...]
    start_ms: float = 0
    build: str = "usual"
    tamper: str | None = None
    shared_clock: bool = False
    abandoned: bool = False
    # How far each scheduler's own clock is ahead of the one before. Only with whole times.
    skew_ms: int = 0
    # Whether the calls come from a coroutine, so that an event loop's clock is there to be read.
    in_event_loop: bool = False


def has_loop(trace: Trace) -> bool:
    return Loop in map(type, trace.calls)


def each_call(trace: Trace) -> Iterable[Call]:
    """One at a time, since a list of all the calls of a long trace is slow to allocate."""
    if not has_loop(trace):
        return trace.calls  # type: ignore[return-value]
    parts = (part.each_call() if isinstance(part, Loop) else [part] for part in trace.calls)
    return chain.from_iterable(parts)


def spell_out(trace: Trace) -> Sequence[Call]:
    return list(each_call(trace))


def written_calls(trace: Trace) -> Sequence[Call]:
    """The calls, with only the first round of each loop."""
    if not has_loop(trace):
        return trace.calls  # type: ignore[return-value]
    return [
        call for part in trace.calls for call in (part.calls if isinstance(part, Loop) else [part])
    ]


def ids_in(trace: Trace) -> list[Id]:
    """The IDs that are added outside loops."""
    return [call[2] for call in trace.calls if not isinstance(call, Loop) and call[1] == ADD]


def work_in(trace: Trace) -> int:
    if not has_loop(trace):
        return len(trace.calls)
    return sum(p.rounds * len(p.calls) if isinstance(p, Loop) else 1 for p in trace.calls)


def add(at: float, request_id: object, on: int = 0) -> Call:
    return at, ADD, request_id, on


def flush_due(at: float, on: int = 0) -> Call:
    return at, FLUSH_DUE, None, on


def flush_all(at: float, on: int = 0) -> Call:
    return at, FLUSH_ALL, None, on


def first_calls(trace: Trace, count: int) -> Trace:
    """Cut the trace short. The round in which it ends is spelt out, so a test can assert on it."""
    calls: list[Call | Loop] = []
    for part in trace.calls:
        if count <= 0:
            break
        if isinstance(part, Loop) and count <= part.rounds * len(part.calls):
            whole = (count - 1) // len(part.calls)
            calls += [part._replace(rounds=whole)] if whole else []
            last_round = list(part._replace(rounds=whole + 1).each_call(first=whole))
            calls += last_round[: count - whole * len(part.calls)]
            break
        calls.append(part)
        count -= part.rounds * len(part.calls) if isinstance(part, Loop) else 1
    return trace._replace(calls=tuple(calls))


Batch = list[Id | UnknownId]


class NotABatch(NamedTuple):
    """Neither None nor a list with something in it. ``ids`` is what it holds, if that is clear."""

    description: str
    ids: Batch | None
    # It is an empty list that the scheduler still holds: likely its queue, emitted and cleared.
    is_own_list: bool = False


class Unbuilt(NamedTuple):
    """Takes the place of a result if the scheduler for that call could not be built."""

    abort: Abort


class Changed(NamedTuple):
    """Follows the last result if the list that call number ``call`` returned changed afterwards."""

    call: int
    ids: Batch


Result = Batch | NotABatch | Abort | Unbuilt | Changed | None
