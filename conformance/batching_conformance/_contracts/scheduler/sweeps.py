"""Traces that are listed, not drawn: all short ones, each odd ID, each size, long histories."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

from batching_conformance._contracts.scheduler.case import (
    DROP,
    LEAP,
    SLEEP,
    TAMPERINGS,
    Call,
    Loop,
    Trace,
    add,
    flush_all,
    flush_due,
)
from batching_conformance._contracts.scheduler.events import Walk, is_due
from batching_conformance._contracts.scheduler.generate import (
    ODD_GAPS,
    ODD_STARTS,
    ODD_WAITS,
    WAITS,
    as_reading,
)
from batching_conformance._contracts.scheduler.ids import CATALOGUE, HUGE, INTEGERS, TWINS, Odd
from batching_conformance._contracts.scheduler.tolerance import just_beyond
from batching_conformance._core.sampling import Arrival, Sampler

_SMALL_SIZES = (1, 2, 3)
_SMALL_WAITS = (0, 2)


def _exhaustive_length(sampler: Sampler) -> int:
    return sampler.by_effort(3, 6, 8)


def exhaustive_claim(sampler: Sampler) -> str:
    return (
        f"every sequence of up to {_exhaustive_length(sampler)} calls and clock moves "
        "(by 1 ms, or to the deadline), at sizes 2 and 3 and waits of 0 and 2 ms"
    )


def exhaustive(sampler: Sampler) -> Iterator[Trace]:
    for size, wait in product(_SMALL_SIZES, _SMALL_WAITS):
        # At size 1 nothing is ever pending, so length buys little.
        limits, length = ((size, wait),), _exhaustive_length(sampler) - (2 if size == 1 else 0)
        for calls in _sequences(size, wait, length):
            yield Trace(limits, calls)


def _sequences(size: int, wait: int, length: int) -> list[tuple[Call, ...]]:
    """The longest sequences only: each shorter one is the start of one of these."""
    # calls so far, clock, number pending, deadline of the latest batch
    states: dict[tuple[tuple[Call, ...], int, int, int], None] = {((), 0, 0, 0): None}
    for step in range(length):
        successors = []
        for calls, now, pending, deadline in states:
            arrival = (*calls, add(now, "abcdefgh"[len(calls)]))
            due = now >= deadline
            successors += [
                (arrival, now, (pending + 1) % size, deadline if pending else now + wait),
                ((*calls, flush_due(now)), now, 0 if due else pending, deadline),
                ((*calls, flush_all(now)), now, 0, deadline),
            ]
            if step < length - 1:
                successors.append((calls, now + 1, pending, deadline))
                successors += [] if due else [(calls, deadline, pending, deadline)]
        states = dict.fromkeys(successors)
    starts = {calls[:-1] for calls, *_ in states}
    return [calls for calls, *_ in states if calls not in starts]


def each_deadline(sampler: Sampler) -> Iterator[Trace]:
    """Each count of requests polled around its deadline, and a lone one at many readings."""
    beyond = just_beyond(sampler.tolerance_ms, 1)
    settings = [(8, count, 0, 10) for count in range(1, 7)]
    settings += product([3], [1], range(sampler.by_effort(2, 30, 300)), sorted(set(WAITS)))
    for size, count, start, wait in settings:
        arrivals = [add(start, name) for name in "abcdef"[:count]]
        early = flush_due(max(start + wait - beyond, start))
        due = flush_due(start + wait), flush_due(start + wait + beyond)
        yield Trace(((size, wait),), (*arrivals, early, *due), start)
    yield Trace(((3, 10),), (add(0, "a"), *map(flush_due, range(11))))


def each_way_out(sampler: Sampler) -> Iterator[Trace]:
    """A batch leaves by each way, on time or overdue. Two more follow, by time and by size."""
    for at, next_poll in product((10, 25), (9, 10)):
        first_batches = (
            (add(0, "a"), add(0, "b"), add(at, "c")),
            (add(0, "a"), flush_due(at)),
            (add(0, "a"), flush_all(at)),
        )
        by_time = add(at + 1, "d"), flush_due(at + 1 + next_poll), flush_due(at + 12)
        by_size = tuple(add(at + 12, name) for name in "efg")
        for first in first_batches:
            yield Trace(((3, 10),), (*first, *by_time, *by_size))


def each_odd_id(sampler: Sampler) -> Iterator[Trace]:
    """Each ID leaves by each way out, alone, first and last."""
    yield Trace(((4, 10),), (add(0, HUGE), add(0, "a"), flush_due(11)))
    for odd in CATALOGUE:
        yield Trace(((3, 10),), (add(0, odd), flush_due(9), flush_due(11), flush_all(11)))
        yield Trace(((2, 10),), (add(0, "a"), add(0, odd), flush_all(0)))
        yield Trace(((3, 10),), (add(0, odd), add(5, "a"), flush_due(10)))
        yield Trace(((3, 10),), (add(0, odd), flush_all(0)))
        if sampler.effort != "quick":
            yield Trace(((1, 10),), (add(0, odd),))
            yield Trace(((2, 10),), (add(0, odd), add(0, "a")))
            for way_out in (add(10, "c"), flush_due(10), flush_all(10)):
                yield Trace(((3, 10),), (add(0, "a"), add(0, odd), way_out))


def large_batches(sampler: Sampler) -> Iterator[Trace]:
    """A large batch may be treated apart if it is all numbers, or one ID over and over."""
    many = sampler.by_effort(110, 1100, 1100)
    yield from (Trace(((size, 10),), (add(0, "x"),) * many) for size in (2, many))
    strays = (Odd("True"), Odd("10**30"), Odd("0.5"))
    for ids in (CATALOGUE, INTEGERS, INTEGERS[::-1], *((*INTEGERS[2:], odd) for odd in strays)):
        yield Trace(((len(ids), 10),), tuple(add(0, odd) for odd in ids))


def equal_ids(sampler: Sampler) -> Iterator[Trace]:
    for (one, other), way_out in product(TWINS, (add(10, "c"), flush_due(10), flush_all(10))):
        yield Trace(((3, 10),), (add(0, one), add(1, other), way_out))


def each_odd_time(sampler: Sampler) -> Iterator[Trace]:
    """A lone request, polled one float before its deadline and at it; or only long after."""
    pairs = sampler.by_effort(
        [*product(ODD_STARTS, [10]), *product([0], ODD_WAITS)],
        *[[*product(ODD_STARTS, (0, *ODD_WAITS)), *product(range(1, 60), (0.1, 3, 10))]] * 2,
    )
    for start, wait in dict.fromkeys(pairs):
        deadline = as_reading(start + wait)
        ulp = math.ulp(max(abs(start), abs(deadline), wait))
        step = just_beyond(sampler.tolerance_ms, ulp, start, deadline)
        readings = (start, deadline - step, deadline, deadline + step)
        polls = (at for at in readings if at >= start and is_due(start, wait, at) is not None)
        yield Trace(((3, wait),), (add(start, "a"), *map(flush_due, polls)), start)
    for gap in ODD_GAPS:
        yield Trace(((3, 10),), (add(0, "a"), flush_due(gap)))


def crowds_and_leftovers(sampler: Sampler) -> Iterator[Trace]:
    """Many schedulers at once; one dropped beside another; then a row of them, left unflushed."""
    crowd = range(sampler.by_effort(20, 130, 1100))
    calls = (*(add(0, f"r{on}", on) for on in crowd), *(flush_due(10, on) for on in crowd))
    yield Trace(((3, 10),) * len(crowd), calls)
    for way_out in (flush_due(10), flush_all(10), add(10, "c")):
        calls = add(0, "a"), add(1, "b", on=1), (5, DROP, None, 1), flush_due(9), way_out
        yield Trace(((2, 10),) * 2, calls)
    for _ in range(20):
        yield Trace(((3, 10),), (add(0, "a"), flush_all(0), add(0, "b")), abandoned=True)


def real_time_passes(sampler: Sampler) -> Iterator[Trace]:
    """Sleeps are slow, so there are few, and the wait is far shorter than they are."""
    for seconds in sampler.by_effort([0.015], [0.015], [0.015, 0.3, 1.2]):
        calls = add(0, "a"), (0, SLEEP, seconds, 0), flush_due(0), add(0, "b"), flush_due(1)
        yield Trace(((4, 1),), calls)
    for seconds, after in product((4e7, -4e7), (flush_due(0), flush_due(10), add(0, "b"))):
        yield Trace(((4, 10),), (add(0, "a"), (0, LEAP, seconds, 0), after, flush_all(10)))


def each_size(sampler: Sampler) -> Iterator[Trace]:
    """Fill a batch, idle, fill another, then let a nearly full one out by each flush."""
    round_sizes = [n + extra for n in (100, 128, 256, 512, 1000, 1024) for extra in (0, 1)]
    every = [*range(6, 66), *round_sizes]
    for size in sampler.by_effort([9, 17, 65], every, [*every, *range(66, 300), 4096, 4097]):
        calls = (
            _adds(size, 0, "a"),
            Loop(12, 0, (flush_due(0),)),
            _adds(size, 0, "d"),
            add(5, "x"),
            _adds(size - 2, 6, "b"),
            flush_due(14),
            flush_due(15),
            flush_due(16),
            _adds(size - 1, 20, "c"),
            flush_all(20),
        )
        yield Trace(((size, 10),), calls)
    # A size that is cut to 8, 16 or 20 bits becomes 2.
    for size in (2**8 + 2, 2**16 + 2, 2**20 + 2):
        yield Trace(((size, 10),), (_adds(4, 0, "a"), flush_due(9), flush_due(10)))
    for size in sampler.by_effort([300], [10_100], [10_100, 70_000]):
        for ending in (
            (add(10, "y"), add(10, "z")),
            (flush_due(10), flush_due(11)),
            (flush_all(10),),
        ):
            start = add(0, "x"), _adds(size - 2, 1, "a"), flush_due(9)
            yield Trace(((size, 10),), (*start, *ending, flush_all(11)))


def _large_sizes(sampler: Sampler) -> list[int]:
    """Each lies past a round number, at which a scheduler may change its ways."""
    return sampler.by_effort([70], [20, 70, 300, 1100], [20, 70, 300, 1100, 10_100])


def large_and_overdue(sampler: Sampler) -> Iterator[Trace]:
    """A large batch gathers at its deadline, after it, or between polls; and leaves by each way."""
    for size in _large_sizes(sampler):
        for at in (10, 25):
            start = add(0, "x"), _adds(size - 2, at, "a")
            for way_out in (add(25, "y"), flush_due(25), flush_all(25)):
                yield Trace(((size, 10),), (*start, way_out))
        polled = Loop(size - 2, 0, (add(5, "a"), flush_due(5)))
        yield Trace(((size, 10),), (add(0, "x"), polled, flush_due(9), flush_due(10)))


def large_at_odd_times(sampler: Sampler) -> Iterator[Trace]:
    """A large batch under a wait of 0, and at readings that are fractions, negative or huge."""
    for size in _large_sizes(sampler):
        yield Trace(((size, 0),), (Loop(2 * size - 1, 1, (add(0, "a"),)), flush_due(3 * size)))
        for start in (0.25, -1000.25, 1.7e12 + 0.25):
            calls = add(start, "x"), _adds(size - 2, start + 0.5, "a")
            polls = (flush_due(start + after) for after in (2.25, 2.5, 50))
            yield Trace(((size, 2.5),), (*calls, *polls), start)


def large_and_tampered_with(sampler: Sampler) -> Iterator[Trace]:
    for size, tamper in product(_large_sizes(sampler), TAMPERINGS[1:]):
        calls = _adds(2 * size - 1, 0, "a"), flush_due(50), add(50, "b"), flush_all(50)
        yield Trace(((size, 10),), calls, tamper=tamper)


def large_side_by_side(sampler: Sampler) -> Iterator[Trace]:
    for size in _large_sizes(sampler):
        calls = (add(0, f"r{number}", on=number % 2) for number in range(2 * size - 1))
        yield Trace(((size, 10),) * 2, (*calls, flush_due(10, on=1)))


def _adds(count: int, at: float, name: str) -> Loop:
    return Loop(count, 0, (add(at, name),))


# Thirteen requests, in batches of 5, 4 and 4. Thirteen is prime, so a counter that wraps at a
# round number mostly does so inside a batch, where it shows.
_ROUND = (
    *(add(at, name) for at, name in zip((0, 0, 0, 1, 1), "abcde", strict=True)),
    *(add(at, name) for at, name in zip((2, 2, 3, 4), "fghi", strict=True)),
    flush_due(11),
    flush_due(12),
    *(add(at, name) for at, name in zip((13, 13, 14, 14), "jklm", strict=True)),
    flush_all(14),
)
# Thirteen again, in one batch, so that nearly any request that moves the deadline is seen to.
_TIMED_ROUND = (add(0, "a"), *(add(1, name) for name in "bcdefghijklm"), flush_due(10))


def long_histories(sampler: Sampler) -> Iterator[Trace]:
    """One way out, or one idle call, many times over; then all ways mixed, for longest."""
    # The second poll lets the batch out if the one at the very deadline is left out.
    patterns = (
        (add(0, "a"), flush_due(10), flush_due(11)),
        (add(0, "a"), flush_all(0)),
        (add(0, "a"), add(1, "b")),
        (flush_due(0), flush_all(0)),
    )
    # Stale state may affect only the first poll, so that comes both early and on time.
    for calls, first_poll in product(patterns, (9, 10)):
        rounds = sampler.by_effort(35, 1100, 70_000)
        end = 11 * rounds
        after = add(end, "x"), flush_due(end + first_poll), flush_due(end + 10), add(end + 10, "y")
        yield Trace(((2, 10),), (Loop(rounds, 11, calls), *after, add(end + 10, "z")))
    # A burst within one wait leaves many old deadlines that are still to come.
    for way_out in (flush_all(0), add(0, "b")):
        burst = Loop(sampler.by_effort(20, 1100, 70_000), 0, (add(0, "a"), way_out))
        yield Trace(((2, 10),), (burst, add(5, "x"), flush_due(10), flush_due(15)))
    polls = Loop(sampler.by_effort(300, 10_100, 140_000), 0, (flush_due(5),))
    yield Trace(((2, 10),), (add(0, "a"), polls, flush_due(10)))
    yield Trace(((5, 10),), (Loop(sampler.by_effort(21, 10_100, 81_000), 15, _ROUND),))
    yield Trace(((1, 10),), (_adds(sampler.by_effort(300, 66_000, 300_000), 0, "a"),))
    yield Trace(((16, 10),), (Loop(sampler.by_effort(2, 7_800, 81_000), 11, _TIMED_ROUND),))


def from_traffic(sampler: Sampler) -> Iterator[Trace]:
    """The user's arrivals, on a grid of 1/8 ms, polled at each deadline or only at each arrival."""
    arrivals = [round(request.seconds * 8000) / 8 for request in _traffic(sampler)]
    gap = round((arrivals[-1] - arrivals[0]) / len(arrivals) * 8) / 8
    for size, wait, on_time in ((8, 50, True), (32, max(16 * gap, 1), False)):
        empty = Trace(((size, wait),), (), arrivals[0])
        walk, calls = Walk(empty), list[Call]()
        for number, at in enumerate(arrivals):
            poll = min(at, walk.schedulers[0].deadline) if on_time else at
            for call in (flush_due(poll), add(at, f"r{number}")):
                calls.append(call)
                walk.happen(walk.next(call))
        yield empty._replace(calls=(*calls, flush_all(arrivals[-1])))


def traffic_claim(sampler: Sampler) -> str:
    return sampler.traffic_claim(len(_traffic(sampler)))


def _traffic(sampler: Sampler) -> Sequence[Arrival]:
    return sampler.traffic[: sampler.by_effort(250, 100_000, 1_000_000)]
