"""Simpler traces to try in place of a failing one."""

from collections.abc import Callable, Collection, Iterator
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
from batching_conformance._core.moves import deletions, reductions, replaced
from batching_conformance._text import plain_ids

_USUAL_WAIT = 10
_LONGEST_TO_POLISH = 60
_LONGEST_TO_SEARCH = 5000


def complexity(trace: Trace) -> tuple[Any, ...]:
    readings = [trace.start_ms, *(call[0] for call in written_calls(trace))]
    ids = ids_in(trace)
    return (
        len(trace.limits),
        work_in(trace),
        has_loop(trace),
        trace.shared_clock,
        trace.skew_ms,
        sum(isinstance(request_id, Odd) for request_id in ids),
        tuple((size == 1, size) for size, _ in trace.limits),
        tuple((wait != _USUAL_WAIT, len(repr(wait))) for _, wait in trace.limits),
        sum(len(repr(at)) for at in readings if type(at) is not int),
        trace.start_ms != readings[1],
        sum(map(abs, readings)),
        tuple((len(str(request_id)), str(request_id)) for request_id in ids),
    )


def simplify(found: Counterexample[Trace]) -> Iterator[Trace]:
    yield first_calls(found.case, found.mismatch.index + 1)
    yield from filter(_has_no_free_poll, _candidates(found.case))


def _has_no_free_poll(trace: Trace) -> bool:
    """A test to paste asserts every result, so each must have one right answer."""
    return work_in(trace) > _LONGEST_TO_SEARCH or not any(e.is_left_free for e in events(trace))


def _candidates(trace: Trace) -> Iterator[Trace]:
    yield Trace(((3, _USUAL_WAIT),), ((0, ADD, "a", 0),))
    yield from filter(None, _plainer(trace))
    if has_loop(trace):
        yield from filter(None, _shorter_loops(trace))
    elif len(trace.calls) <= 4 * _LONGEST_TO_POLISH:
        yield from _retimed(trace)
    for calls in deletions(trace.calls):
        yield trace._replace(calls=calls)
    yield from _smaller_sizes(trace)
    if len(trace.calls) <= _LONGEST_TO_POLISH and not has_loop(trace):
        yield from _plainer_ids(trace)
        yield from _plainer_times(trace)


def _plainer(trace: Trace) -> Iterator[Trace | None]:
    for scheduler in range(len(trace.limits)):
        yield _alone(trace, scheduler)
    if len(trace.limits) > 2:
        yield from (_less_one_scheduler(trace, gone) for gone in range(len(trace.limits)))
    yield trace._replace(tamper=None)
    yield trace._replace(build="usual")
    yield trace._replace(shared_clock=False)
    yield trace._replace(skew_ms=0)
    yield trace._replace(abandoned=False)
    if work_in(trace) < _LONGEST_TO_SEARCH:
        yield _with_plain_ids(trace, set(ids_in(trace)))


def _alone(trace: Trace, scheduler: int) -> Trace | None:
    """Only what happens to one of several schedulers."""
    skew = scheduler * trace.skew_ms
    calls = tuple(
        (at + skew, method, argument, 0)
        for at, method, argument, on in written_calls(trace)
        if on == scheduler or method in WALL_MOVES
    )
    if len(trace.limits) == 1 or not calls:
        return None
    limits = (trace.limits[scheduler],)
    return trace._replace(limits=limits, calls=calls, shared_clock=False, skew_ms=0)


def _with_plain_ids(trace: Trace, unwanted: Collection[Id]) -> Trace:
    """Give each arrival of an unwanted ID a plain name of its own."""
    taken = set(ids_in(trace)).difference(unwanted)
    names = (name for name in plain_ids() if name not in taken)
    calls = list(trace.calls)
    for place, call in enumerate(calls):
        if not isinstance(call, Loop) and call[1] == ADD and call[2] in unwanted:
            calls[place] = (call[0], ADD, next(names), call[3])
    return trace._replace(calls=tuple(calls))


def _less_one_scheduler(trace: Trace, gone: int) -> Trace | None:
    calls = tuple(
        (at, method, argument, on - (on > gone))
        for at, method, argument, on in written_calls(trace)
        if on != gone
    )
    limits = trace.limits[:gone] + trace.limits[gone + 1 :]
    return trace._replace(limits=limits, calls=calls) if calls else None


def _shorter_loops(trace: Trace) -> Iterator[Trace | None]:
    (size, wait), *_ = trace.limits
    if work_in(trace) <= _LONGEST_TO_POLISH:
        yield trace._replace(calls=tuple(spell_out(trace)))
    for index, loop in enumerate(trace.calls):
        if isinstance(loop, Loop):
            yield trace._replace(calls=trace.calls[:index] + trace.calls[index + 1 :] or loop.calls)
    for index, loop in enumerate(trace.calls):
        if not isinstance(loop, Loop):
            continue
        for rounds in reductions(loop.rounds, 1):
            shorter = trace._replace(
                calls=replaced(trace.calls, index, loop._replace(rounds=rounds))
            )
            if size > loop.rounds:
                yield shorter._replace(limits=((size - loop.rounds + rounds, wait),))
            # Slow on a long trace, and it rarely helps: that was cut where it first failed.
            if size > loop.rounds or rounds == 1 or work_in(trace) < _LONGEST_TO_SEARCH:
                yield shorter


def _smaller_sizes(trace: Trace) -> Iterator[Trace]:
    adds = [n for n, call in enumerate(trace.calls) if call[1] == ADD]
    for on, (size, wait) in enumerate(trace.limits):

        def sized(new: int, on: int = on, wait: float = wait) -> Trace:
            return trace._replace(limits=replaced(trace.limits, on, (new, wait)))

        yield from map(sized, (2, 3, 4, 5, 8, 1))
        yield from map(sized, reductions(size, 4) if work_in(trace) < _LONGEST_TO_SEARCH else ())
        # A smaller batch fills with fewer requests.
        for fewer in reductions(min(size - 1, len(adds) - 1) + 1, 1) if len(adds) < 200 else ():
            for first in range(0, len(adds) - fewer + 1, fewer):
                gone = set(adds[first : first + fewer])
                calls = tuple(call for n, call in enumerate(trace.calls) if n not in gone)
                yield sized(size - fewer)._replace(calls=calls)


def _plainer_ids(trace: Trace) -> Iterator[Trace]:
    calls, ids = spell_out(trace), ids_in(trace)

    def renamed(names: dict[Any, str]) -> Trace:
        new = ((at, m, names.get(arg, arg) if m == ADD else arg, on) for at, m, arg, on in calls)
        return trace._replace(calls=tuple(new))

    if len(set(ids)) <= 26:
        letters = "abcdefghijklmnopqrstuvwxyz"
        yield renamed(dict(zip(dict.fromkeys(ids), letters, strict=False)))
        yield renamed(dict(zip(sorted(set(ids), key=str), letters, strict=False)))
        yield renamed(dict(zip(dict.fromkeys(reversed(ids)), letters, strict=False)))
    yield renamed({request_id: "x" for request_id in ids if isinstance(request_id, Odd)})
    for request_id in dict.fromkeys(ids):
        yield _with_plain_ids(trace, {request_id})


def _mapped(trace: Trace, convert: Callable[[float], float], waits: list[float]) -> Trace:
    calls = tuple((convert(call[0]), *call[1:]) for call in spell_out(trace))
    limits = tuple((size, wait) for (size, _), wait in zip(trace.limits, waits, strict=True))
    return trace._replace(limits=limits, calls=calls, start_ms=convert(trace.start_ms))


def _retimed(trace: Trace) -> Iterator[Trace]:
    """The same story in small whole numbers.

    All that a scheduler may notice of two readings is how many whole waits lie between them. That
    is kept if each reading keeps its whole waits, and the remainders keep their order.
    """
    calls, usual = spell_out(trace), list[float]([_USUAL_WAIT]) * len(trace.limits)
    readings = sorted({trace.start_ms, *(call[0] for call in calls)})
    origin = Fraction(calls[0][0])
    yield _mapped(trace, lambda at: 0, usual)
    for wait in dict.fromkeys(Fraction(wait) for _, wait in trace.limits if wait):
        parts = {at: divmod(Fraction(at) - origin, wait) for at in readings}
        remainders = sorted({remainder for _, remainder in parts.values()})
        unit = max(_USUAL_WAIT, len(remainders))
        for low in dict.fromkeys((len(remainders), 1, sum(r < wait / 2 for r in remainders))):
            # The lowest few remainders come just after a boundary, and the rest just before one.
            place = {
                r: n if n < low else unit - len(remainders) + n for n, r in enumerate(remainders)
            }
            new, whole, before = {}, 0, parts[readings[0]][0]
            for at in readings:
                whole, before = whole + min(parts[at][0] - before, 3), parts[at][0]
                new[at] = whole * unit + place[parts[at][1]]
            yield _mapped(trace, new.__getitem__, [unit] * len(trace.limits))
    if any(wait == 0 for _, wait in trace.limits):
        yield from _with_a_wait(trace)


def _with_a_wait(trace: Trace) -> Iterator[Trace]:
    """With a wait of 0 everything is due, so let a whole wait pass before each call, or poll."""
    limits = tuple((size, _USUAL_WAIT) for size, _ in trace.limits)
    for methods in (METHODS, (FLUSH_DUE,)):
        now, calls = 0, list[Call]()
        for _, method, argument, on in spell_out(trace):
            now += _USUAL_WAIT if calls and method in methods else 0
            calls.append((now, method, argument, on))
        yield trace._replace(limits=limits, calls=tuple(calls), start_ms=0)


def _plainer_times(trace: Trace) -> Iterator[Trace]:
    calls, waits = spell_out(trace), [wait for _, wait in trace.limits]
    first = calls[0][0]
    yield trace._replace(start_ms=first)
    yield _mapped(trace, lambda at: at - trace.start_ms, waits)
    yield _mapped(trace, _whole, list(map(_whole, waits)))
    yield _mapped(trace, lambda at: at, [_USUAL_WAIT] * len(waits))
    for index, (at, *_) in enumerate(calls):
        previous = calls[index - 1][0] if index else trace.start_ms
        whole = type(at) is type(previous) is int
        options = reductions(int(at), int(previous)) if whole else (previous, *_rounded(at))
        for new in options:
            if previous <= new <= at:
                yield trace._replace(calls=replaced(trace.calls, index, (new, *calls[index][1:])))
                later = ((new + (call[0] - at), *call[1:]) for call in calls[index:])
                yield trace._replace(calls=(*calls[:index], *later))


def _whole(value: float) -> float:
    return int(value) if value == int(value) and abs(value) < 2**51 else value


def _rounded(value: float) -> Iterator[float]:
    """The same reading with fewer digits, never later."""
    if abs(value) < 2**51:
        yield from (_whole(value * 2**bits // 1 / 2**bits) for bits in (0, 1, 2, 4, 10))
