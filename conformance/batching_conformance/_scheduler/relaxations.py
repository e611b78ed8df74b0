"""What the other checks give up when a scheduler rule is a known failure."""

from collections.abc import Iterator
from functools import partial
from itertools import islice, product

from batching_conformance._engine.contract import Counterexample, Lab, Relaxation
from batching_conformance._scheduler import traits
from batching_conformance._scheduler.blame import why_it_compares_ids
from batching_conformance._scheduler.ids import Odd, are_equal
from batching_conformance._scheduler.judge import Mismatch
from batching_conformance._scheduler.model import Model, is_due
from batching_conformance._scheduler.trace import (
    ADD,
    FLUSH_ALL,
    FLUSH_DUE,
    LEAP,
    WALL_MOVES,
    Loop,
    Trace,
    add,
    first_calls,
    flush_due,
    spell_out,
    written_calls,
)

Found = Counterexample[Trace]

_ADDS_WHEN_OVERDUE = Trace(((8, 10),), (add(0, "a"), add(10, "b"), add(400, "c")))
_WAITS_IN_REAL_TIME = Trace(((2, 10),), (add(0, "a"), (0, LEAP, 1.0, 0), flush_due(0)))


def _is_mistimed_poll(mismatch: Mismatch) -> bool:
    return mismatch.method == FLUSH_DUE and mismatch.is_timing


def _is_overdue(found: Found) -> bool:
    at, _, _, on = found.mismatch.call
    return is_due(found.mismatch.arrivals[0], found.case.limits[on][1], at) is not False


def _is_short_batch(mismatch: Mismatch) -> bool:
    got = mismatch.got
    return isinstance(got, list) and tuple(got) == mismatch.pending[: len(got)]


def _a_lone_request_fares_alike(found: Found, lab: Lab[Trace]) -> bool:
    return any(map(lab.test, _lone_requests(found)))


def _lone_requests(found: Found) -> Iterator[Trace]:
    """The poll with only the oldest request before it, and with nothing unusual about its times."""
    arrival, (at, _, _, on) = found.mismatch.arrivals[0], found.mismatch.call
    size, wait = found.case.limits[on]
    skew = on * found.case.skew_ms
    calls = add(arrival + skew, "a"), flush_due(at + skew)
    lone = Trace(((max(size, 2), wait),), calls, found.case.start_ms)
    if wait and not traits.has_odd_times(lone):
        yield lone
        return
    ages = (10, 11) if at == arrival + wait or at - arrival == wait else (11, 400)
    for arrival, age in product((0, 7), (0, 5, 9) if found.mismatch.aspect == "early" else ages):
        yield Trace(((2, 10),), (add(arrival, "a"), flush_due(arrival + age)))


def _excuse_size(found: Found, lab: Lab[Trace]) -> bool:
    mismatch: Mismatch = found.mismatch
    if mismatch.method != ADD or not (mismatch.is_timing or _is_short_batch(mismatch)):
        return False
    nearly_full = len(mismatch.pending) >= found.case.limits[mismatch.call[3]][0] - 1
    return nearly_full or not _is_overdue(found) or not lab.test(_ADDS_WHEN_OVERDUE)


def _excuse_timed_add(found: Found, lab: Lab[Trace]) -> bool:
    mismatch: Mismatch = found.mismatch
    too_soon = mismatch.aspect == "early" or (_is_short_batch(mismatch) and not mismatch.emits)
    cut_short = mismatch.aspect == "contents" and _is_short_batch(mismatch)
    return mismatch.method == ADD and (too_soon or cut_short) and _is_overdue(found)


def _excuse_deadline(found: Found, lab: Lab[Trace]) -> bool:
    if not _is_mistimed_poll(found.mismatch):
        return False
    return _a_lone_request_fares_alike(found, lab) or _is_upset_by_earlier_polls(found, lab)


def _is_upset_by_earlier_polls(found: Found, lab: Lab[Trace]) -> bool:
    polls = (call for call in written_calls(found.case) if call[1] == FLUSH_DUE)
    if len(list(islice(polls, 2))) < 2:
        return False
    *single, repeated = (
        lab.test(Trace(((2, 10),), (add(0, "a"), *map(flush_due, readings))))
        for readings in ((5,), (9,), (10,), (5, 5, 9, 10))
    )
    return repeated is not None and not any(single)


def _excuse_wall_clock(found: Found, lab: Lab[Trace]) -> bool:
    """A wait that is counted in real time ends early or late, at the machine's pace."""
    if not _is_mistimed_poll(found.mismatch) or not lab.test(_WAITS_IN_REAL_TIME):
        return False
    return found.mismatch.aspect == "early" or _a_lone_request_fares_alike(found, lab)


def _excuse_later_arrivals(found: Found, lab: Lab[Trace]) -> bool:
    return _is_mistimed_poll(found.mismatch) and len(found.mismatch.pending) > 1


def _excuse_short_due_batch(found: Found, lab: Lab[Trace]) -> bool:
    mismatch: Mismatch = found.mismatch
    return (mismatch.method, mismatch.aspect) == (FLUSH_DUE, "contents") and _is_short_batch(
        mismatch
    )


def _excuse_later_batches(found: Found, lab: Lab[Trace]) -> bool:
    index = found.mismatch.index
    return _is_mistimed_poll(found.mismatch) and any(found.observed[n] for n in range(index))


def _trips_while_breaking(rule: str, found: Found, lab: Lab[Trace]) -> bool:
    cause = why_it_compares_ids(found, lab)
    return cause is not None and cause[0] == rule


def _excuse_order(found: Found, lab: Lab[Trace]) -> bool:
    return found.mismatch.aspect == "order" or _trips_while_breaking("fifo", found, lab)


def _without_empty_flushes(trace: Trace) -> Trace | None:
    models, calls = [Model(*limits) for limits in trace.limits], []
    for call in (all_calls := spell_out(trace)):
        model = models[call[3]]
        if model.pending or call[1] not in (FLUSH_DUE, FLUSH_ALL):
            calls.append(call)
        if model.must_emit(*call[:3]):
            model.emit()
    if len(calls) == len(all_calls):
        return trace
    return trace._replace(calls=tuple(calls)) if calls else None


def _without_equal_ids(trace: Trace) -> Trace:
    seen: set[str | Odd] = set()
    odd: list[Odd] = []

    def was_seen(request_id: str | Odd) -> bool:
        rivals = seen if isinstance(request_id, Odd) else odd
        if request_id in seen or any(are_equal(request_id, rival) for rival in rivals):
            return True
        seen.add(request_id)
        odd.extend([request_id] if isinstance(request_id, Odd) else [])
        return False

    return traits.with_plain_ids(trace, was_seen)


def _only_small(trace: Trace) -> Trace | None:
    if any(size > traits.LARGEST_ORDINARY_SIZE for size, _ in trace.limits):
        return None
    return (
        None if Loop in map(type, trace.calls) else first_calls(trace, traits.MOST_ORDINARY_CALLS)
    )


RETURNS_LIST = Relaxation[Trace](
    "any container counts as a batch, and anything empty as None",
    excuses=lambda found, lab: found.mismatch.aspect == "type",
)
SIZE_LIMIT = Relaxation[Trace]("the count at which add emits is not judged", excuses=_excuse_size)
SIZE_ONLY_ADD = Relaxation[Trace]("add may emit a batch that is due", excuses=_excuse_timed_add)
DEADLINE = Relaxation[Trace](
    "a mistimed poll is excused if the same happens with only one request in play",
    excuses=_excuse_deadline,
)
OLDEST_DEADLINE = Relaxation[Trace](
    "polls are timed only while one request is pending", excuses=_excuse_later_arrivals
)
LATE_ARRIVALS = Relaxation[Trace](
    "a due batch may leave later requests behind", excuses=_excuse_short_due_batch
)
DEADLINE_RESET = Relaxation[Trace](
    "polls are timed only up to the first emission", excuses=_excuse_later_batches
)
ZERO_WAIT = Relaxation[Trace](
    "a wait of 0 is left out", narrow=lambda trace: None if traits.has_zero_wait(trace) else trace
)
NO_FLUSH_ALL = Relaxation[Trace](
    "flush_all is not judged",
    narrow=lambda trace: traits.without(trace, lambda call: call[1] == FLUSH_ALL),
)
EMPTY_FLUSH = Relaxation[Trace](
    "no flush is called with nothing pending", narrow=_without_empty_flushes
)
FIFO = Relaxation[Trace]("batches compare without order", excuses=_excuse_order)
NO_DEDUPE = Relaxation[Trace](
    "no two IDs are equal",
    narrow=_without_equal_ids,
    excuses=partial(_trips_while_breaking, "no-dedupe"),
)
OPAQUE_IDS = Relaxation[Trace](
    "IDs are short strings",
    narrow=lambda trace: traits.with_plain_ids(trace, lambda name: isinstance(name, Odd)),
)
INJECTED_CLOCK = Relaxation[Trace](
    "wall clocks do not leap, and a wait that is counted in real time is not judged",
    excuses=_excuse_wall_clock,
    narrow=lambda trace: traits.without(trace, lambda call: call[1] in WALL_MOVES),
)
BATCH_OWNERSHIP = Relaxation[Trace](
    "a batch is read once, when it is returned",
    narrow=lambda trace: trace._replace(tamper=None) if trace.tamper else trace,
    excuses=lambda found, lab: found.mismatch.aspect == "changed",
)
INDEPENDENT_INSTANCES = Relaxation[Trace](
    "one scheduler lives at a time, and is flushed before the next",
    narrow=lambda trace: None if trace.abandoned else traits.alone(trace, 0),
)
TIME_VALUES = Relaxation[Trace](
    "times are small whole numbers",
    narrow=lambda trace: None if traits.has_odd_times(trace) else trace,
)
NO_HIDDEN_LIMITS = Relaxation[Trace](
    f"sizes go up to {traits.LARGEST_ORDINARY_SIZE}, and traces up to "
    f"{traits.MOST_ORDINARY_CALLS} calls",
    narrow=_only_small,
)
