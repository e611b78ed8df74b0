"""The shrinker's moves that take a knowledge of traces: those that change several things."""

from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from typing import Any

from batching_conformance._contracts.scheduler.case import (
    ADD,
    FLUSH_DUE,
    METHODS,
    WALL_MOVES,
    Call,
    Loop,
    Trace,
    first_calls,
    has_loop,
    ids_in,
    spell_out,
    work_in,
    written_calls,
)
from batching_conformance._contracts.scheduler.events import events
from batching_conformance._contracts.scheduler.ids import Id, Odd
from batching_conformance._core.contract import Counterexample
from batching_conformance._core.moves import reductions, replaced
from batching_conformance._text import plain_ids

_USUAL_WAIT = 10
# In calls. The finer moves wait until the coarser ones have cut a trace down to this.
_SHORT = 240
_LONGEST_TO_WALK = 5000


def complexity(trace: Trace) -> tuple[Any, ...]:
    """Traces that are easier to read sort first."""
    readings = [trace.start_ms, *(call[0] for call in written_calls(trace))]
    ids = ids_in(trace)
    return (
        len(trace.limits),
        work_in(trace),
        has_loop(trace),
        trace.shared_clock,
        abs(trace.skew_ms),
        sum(isinstance(request_id, Odd) for request_id in ids),
        [(size == 1, size) for size, _ in trace.limits],
        [(wait != _USUAL_WAIT, len(repr(wait))) for _, wait in trace.limits],
        sum(len(repr(at)) for at in readings if type(at) is not int),
        trace.start_ms != readings[1],
        sum(map(abs, readings)),
        [(len(str(request_id)), str(request_id)) for request_id in ids],
    )


def is_well_formed(trace: Trace) -> bool:
    """A test to paste asserts every result, so each must have one right answer."""
    if any(call[1] in WALL_MOVES and not call[2] for call in written_calls(trace)):
        return False
    if work_in(trace) > _LONGEST_TO_WALK:
        return True
    return not any(event.is_left_free for event in events(trace))


def simplify(found: Counterexample[Trace]) -> Iterator[Trace]:
    trace = found.case
    yield first_calls(trace, found.mismatch.index + 1)
    yield Trace(((3, _USUAL_WAIT),), ((0, ADD, "a", 0),))
    if len(trace.limits) > 1:
        yield from _with_fewer_schedulers(trace)
    if has_loop(trace):
        yield from _with_shorter_loops(trace)
        return
    yield from _renamed(trace)
    if len(trace.calls) <= _SHORT:
        yield from _retimed(trace)
        yield from _with_a_smaller_batch(trace)
    if len(trace.calls) <= 12:
        yield from _with_shorter_pauses(trace)


def _with_fewer_schedulers(trace: Trace) -> Iterator[Trace]:
    """Each one alone, with its own clock's readings; then only those that are called."""
    calls = written_calls(trace)
    used = sorted({call[3] for call in calls})
    for one in used:
        own = tuple(
            (at + on * trace.skew_ms, method, argument, 0)
            for at, method, argument, on in calls
            if on == one
        )
        yield trace._replace(limits=(trace.limits[one],), calls=own, shared_clock=False, skew_ms=0)
    renumbered = tuple((*call[:3], used.index(call[3])) for call in calls)
    yield trace._replace(limits=tuple(trace.limits[on] for on in used), calls=renumbered)


def _with_shorter_loops(trace: Trace) -> Iterator[Trace]:
    if work_in(trace) <= 60:
        yield trace._replace(calls=tuple(spell_out(trace)))
    size, wait = trace.limits[0]
    for index, loop in enumerate(trace.calls):
        if isinstance(loop, Loop) and loop.rounds < size:
            # A batch that a loop fills has to get smaller with it.
            for rounds in reductions(loop.rounds, 1):
                calls = replaced(trace.calls, index, loop._replace(rounds=rounds))
                yield trace._replace(limits=((size - loop.rounds + rounds, wait),), calls=calls)


def _with_a_smaller_batch(trace: Trace) -> Iterator[Trace]:
    """A smaller batch fills with fewer requests."""
    adds = [index for index, call in enumerate(trace.calls) if call[1] == ADD]
    for on, (size, wait) in enumerate(trace.limits):
        for fewer in reductions(min(size, len(adds)), 1):
            limits = replaced(trace.limits, on, (size - fewer, wait))
            for first in range(0, len(adds) - fewer + 1, fewer):
                gone = set(adds[first : first + fewer])
                calls = tuple(call for index, call in enumerate(trace.calls) if index not in gone)
                yield trace._replace(limits=limits, calls=calls)


def _renamed(trace: Trace) -> Iterator[Trace]:
    """Plain IDs: first all different, then keeping what is equal, and how they sort."""
    ids = ids_in(trace)

    def with_ids(names: Iterator[Id]) -> Trace:
        calls = [
            (at, method, next(names) if method == ADD else argument, on)
            for at, method, argument, on in spell_out(trace)
        ]
        return trace._replace(calls=tuple(calls))

    yield with_ids(plain_ids())
    if len(trace.calls) > _SHORT:
        return
    for order in (ids, sorted(ids, key=str), ids[::-1]):
        letters = dict(zip(dict.fromkeys(order), plain_ids(), strict=False))
        yield with_ids(letters[name] for name in ids)
    yield with_ids("x" if isinstance(name, Odd) else name for name in ids)
    unused = next(name for name in plain_ids() if name not in ids)
    for index in range(len(ids)):
        yield with_ids(iter(replaced(tuple(ids), index, unused)))


def _retimed(trace: Trace) -> Iterator[Trace]:
    """The same story in small whole numbers."""
    calls = spell_out(trace)
    readings = sorted({trace.start_ms, *(call[0] for call in calls)})
    waits = dict.fromkeys(wait for _, wait in trace.limits)
    yield _with_wait(_with_readings(trace, lambda at: 0), _USUAL_WAIT)
    for wait in filter(None, waits):
        for new_wait, new_readings in _whole_readings(readings, calls[0][0], wait):
            yield _with_wait(_with_readings(trace, new_readings.__getitem__), new_wait)
    if 0 in waits:
        # With a wait of 0 everything is due, so let a whole wait pass before each call, or poll.
        for methods in (METHODS, (FLUSH_DUE,)):
            now, spaced = 0, list[Call]()
            for _, method, argument, on in calls:
                if spaced and method in methods:
                    now += _USUAL_WAIT
                spaced.append((now, method, argument, on))
            yield _with_wait(trace._replace(calls=tuple(spaced), start_ms=0), _USUAL_WAIT)


def _whole_readings(
    readings: list[float], origin: float, wait: float
) -> Iterator[tuple[int, Mapping[float, int]]]:
    """A whole wait, and a small whole number for each reading.

    All that a scheduler may notice of two readings is how many whole waits lie between them. That
    is kept if each reading keeps its whole waits, and the remainders keep their order.
    """
    parts = {at: divmod(Fraction(at) - Fraction(origin), Fraction(wait)) for at in readings}
    remainders = sorted({remainder for _, remainder in parts.values()})
    unit = max(_USUAL_WAIT, len(remainders))
    for low in dict.fromkeys((len(remainders), 1, sum(r < wait / 2 for r in remainders))):
        # The lowest few remainders come just after a boundary, and the rest just before one.
        places = [*range(low), *range(unit - len(remainders) + low, unit)]
        place_of = dict(zip(remainders, places, strict=True))
        new, waits, before = {}, 0, parts[readings[0]][0]
        for at, (waits_so_far, remainder) in parts.items():
            waits, before = waits + min(waits_so_far - before, 3), waits_so_far
            new[at] = waits * unit + place_of[remainder]
        yield unit, new


def _with_shorter_pauses(trace: Trace) -> Iterator[Trace]:
    """One call sooner, and all later ones by as much."""
    calls, previous = spell_out(trace), trace.start_ms
    yield trace._replace(start_ms=calls[0][0])
    yield _with_readings(trace, lambda at: at - trace.start_ms)
    for index, (at, *_) in enumerate(calls):
        for pause in (0, *reductions(min(int(at - previous), 2**32), 1)):
            sooner = [(previous + pause + (call[0] - at), *call[1:]) for call in calls[index:]]
            yield trace._replace(calls=(*calls[:index], *sooner))
        previous = at


def _with_readings(trace: Trace, convert: Callable[[float], float]) -> Trace:
    calls = tuple((convert(call[0]), *call[1:]) for call in spell_out(trace))
    return trace._replace(calls=calls, start_ms=convert(trace.start_ms))


def _with_wait(trace: Trace, wait: int) -> Trace:
    return trace._replace(limits=tuple((size, wait) for size, _ in trace.limits))
