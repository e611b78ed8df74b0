"""What is unusual about a trace. The shrinker removes what it can; what remains names the rule."""

from collections.abc import Callable

from batching_conformance._scheduler.ids import Odd, are_equal
from batching_conformance._scheduler.trace import (
    ADD,
    WALL_MOVES,
    Call,
    Loop,
    Trace,
    weigh,
    written_calls,
)
from batching_conformance._text import plain_ids

MOST_ORDINARY_CALLS = 12
LARGEST_ORDINARY_SIZE = 8


def ids_in(trace: Trace) -> list[str | Odd]:
    return [call[2] for call in trace.calls if not isinstance(call, Loop) and call[1] == ADD]


def has_odd_ids(trace: Trace) -> bool:
    return any(isinstance(request_id, Odd) for request_id in ids_in(trace))


def has_equal_ids(trace: Trace) -> bool:
    ids = ids_in(trace)
    distinct = set(ids)
    odd = [request_id for request_id in distinct if isinstance(request_id, Odd)]
    pairs = ((one, other) for one in odd for other in distinct if one != other)
    return len(distinct) < len(ids) or any(are_equal(*pair) for pair in pairs)


def moves_wall_clocks(trace: Trace) -> bool:
    return any(call[1] in WALL_MOVES for call in written_calls(trace))


def has_zero_wait(trace: Trace) -> bool:
    return any(wait == 0 for _, wait in trace.limits)


def has_odd_times(trace: Trace) -> bool:
    """Anything but small whole numbers, with room for the clock to get on in a long trace."""
    latest = 1000 + 200 * weigh(trace)
    readings = [trace.start_ms, *(call[0] for call in written_calls(trace))]
    return not (
        all(type(at) is int and 0 <= at <= latest for at in readings)
        and all(type(wait) is int and wait <= 100 for _, wait in trace.limits)
    )


def is_large(trace: Trace) -> bool:
    largest = max(size for size, _ in trace.limits)
    return weigh(trace) > MOST_ORDINARY_CALLS or largest > LARGEST_ORDINARY_SIZE


def without(trace: Trace, unwanted: Callable[[Call], bool]) -> Trace | None:
    """The trace less some calls, also inside its loops. None if no call is left."""
    calls: list[Call | Loop] = []
    for part in trace.calls:
        if not isinstance(part, Loop):
            calls += [] if unwanted(part) else [part]
        elif kept := tuple(call for call in part.calls if not unwanted(call)):
            calls.append(part._replace(calls=kept))
    return trace._replace(calls=tuple(calls)) if calls else None


def with_plain_ids(trace: Trace, unwanted: Callable[[str | Odd], bool]) -> Trace:
    """Give each unwanted ID a new plain name. ``unwanted`` is asked once an arrival, in order."""
    replace = [
        not isinstance(call, Loop) and call[1] == ADD and unwanted(call[2]) for call in trace.calls
    ]
    if not any(replace):
        return trace
    pairs = list(zip(trace.calls, replace, strict=True))
    taken = {call[2] for call, new in pairs if not new and not isinstance(call, Loop)}
    names = (name for name in plain_ids() if name not in taken)
    calls = ((call[0], ADD, next(names), call[-1]) if new else call for call, new in pairs)
    return trace._replace(calls=tuple(calls))  # type: ignore[arg-type]


def alone(trace: Trace, scheduler: int) -> Trace | None:
    """Only what happens to one of the schedulers."""
    if len(trace.limits) == 1:
        return trace
    skew = scheduler * trace.skew_ms
    calls = tuple(
        (call[0] + skew, *call[1:3], 0)
        for call in written_calls(trace)
        if call[3] == scheduler or call[1] in WALL_MOVES
    )
    limits = (trace.limits[scheduler],)
    return (
        trace._replace(limits=limits, calls=calls, shared_clock=False, skew_ms=0) if calls else None
    )
