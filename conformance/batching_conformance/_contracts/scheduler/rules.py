"""The rules for a scheduler, from plain to unusual.

``When`` is a situation of one call, ``With`` one of a whole trace, and ``Wrong`` an aspect.
"""

from typing import Any

from batching_conformance._contracts.scheduler import generate, sweeps
from batching_conformance._contracts.scheduler.case import (
    ADD,
    FLUSH_ALL,
    FLUSH_DUE,
    LEAP,
    SLEEP,
    Call,
    Loop,
    Trace,
    add,
    flush_all,
    flush_due,
)
from batching_conformance._contracts.scheduler.events import Event
from batching_conformance._contracts.scheduler.generate import MOST_PLAIN_CALLS, random_traces
from batching_conformance._contracts.scheduler.ids import Odd, is_hashable
from batching_conformance._contracts.scheduler.judge import Mismatch
from batching_conformance._contracts.scheduler.tolerance import stretched
from batching_conformance._core.rules import Aspect, Example, Rule, Setting, Situation, all_of

When = Situation[Event]
With = Setting[Trace]
Wrong = Aspect[Mismatch]


def example(size: int, wait: float, *steps: Any, **options: Any) -> Example[Trace]:
    """A call that emits is followed by its batch. Every other call returns None."""
    calls: list[Call | Loop] = []
    results: list[object] = []
    for step in steps:
        if isinstance(step, list):
            results[-1] = step
        else:
            calls.append(step)
            results += [None] * (step.rounds if isinstance(step, Loop) else 1)
    limits = ((size, wait), *options.pop("others", ()))
    return Example(Trace(limits, tuple(calls), **options), results)


def _lets_a_moment_pass(event: Event) -> bool:
    return event.method == SLEEP or (event.method == LEAP and abs(event.argument) <= 1)


def _adds_beside_an_odd_id(event: Event) -> bool:
    if event.method != ADD or not event.pending:
        return False
    # Only the new ID and the oldest: any other odd one already matched when it was added.
    return event.has_odd_id or type(event.pending[0]) is Odd


def _has_odd_times(event: Event) -> bool:
    """Anything but small whole numbers, with room for the clock to get on in a long trace."""
    start = event.trace.start_ms
    is_whole = type(start) is type(event.at) is type(event.wait) is int
    return not (
        is_whole and event.wait <= 100 and 0 <= start <= event.at < 1200 + 200 * event.index
    )


def _leaves_some_behind(mismatch: Mismatch) -> bool:
    ids = tuple(mismatch.ids or ())
    is_short = mismatch.kind == "contents" and ids == mismatch.pending[: len(ids)]
    return mismatch.method == FLUSH_DUE and is_short


def _is_wrong_add(mismatch: Mismatch) -> bool:
    return mismatch.method == ADD and mismatch.kind in ("early", "late", "contents")


def _add_goes_by_time(mismatch: Mismatch) -> bool:
    return _is_wrong_add(mismatch) and mismatch.arrivals[0] < mismatch.arrivals[-1]


def _add_mishandles_a_due_batch(mismatch: Mismatch) -> bool:
    """Under a wait of 0, or one too short for the clock to resolve, no time needs to pass."""
    return _is_wrong_add(mismatch) and mismatch.arrivals[-1] >= mismatch.arrivals[0] + mismatch.wait


def _add_fails_below_the_limit(mismatch: Mismatch) -> bool:
    if mismatch.method != ADD or mismatch.expected:
        return False
    return mismatch.kind == "early" or (mismatch.kind == "aborted" and len(mismatch.pending) > 1)


def _poll_after(method: str, words: str) -> When:
    return When(f"a poll after {words}", lambda e: e.is_poll and method in e.emitters)


# The parts that other parts build on, or that the contract refers to.
FLUSHING = When("flush_all with requests pending", lambda e: e.method == FLUSH_ALL and e.pending)
REAL_TIME = When("a moment of real time", _lets_a_moment_pass)
ORDER = Wrong("the order within a batch", lambda m: m.kind == "order")
REPEAT = When("an ID that equals an earlier one", lambda e: e.repeats_an_id)
ABANDONED = With("a scheduler that is dropped unflushed", lambda trace: trace.abandoned)

# fmt: off
RULES = [
    Rule(
        "flush-all",
        sentence="flush_all emits all that is pending as one batch; the scheduler stays usable.",
        parts=[FLUSHING, Wrong("a crash in the last flush_all", lambda m: m.kind == "closing")],
        examples=[
            example(4, 10, add(0, "a"), add(1, "b"), flush_all(1), ["a", "b"],
                    add(1, "c"), flush_all(1), ["c"]),
            example(3, 10, add(0, "a"), flush_all(99), ["a"]),
        ],
        generate=random_traces(generate.FLUSHES),
    ),
    Rule(
        "deadline",
        sentence="flush_due emits once the oldest request has waited at least max_wait_ms, and "
        "not before. A poll that is not due changes nothing.",
        # If the wait is counted on a wall clock, no poll can be judged.
        parts=[
            When("a poll after the deadline",
                 lambda e: e.is_poll and e.at >= e.deadline and not all(e.meets_deadline),
                 builds_on=[REAL_TIME]),
            When("a poll at the deadline", lambda e: e.is_poll and any(e.meets_deadline),
                 builds_on=[REAL_TIME]),
            When("a poll before the deadline", lambda e: e.is_poll and e.at < e.deadline,
                 builds_on=[REAL_TIME]),
        ],
        overlaps=["oldest-deadline", "late-arrivals", "deadline-reset"],
        examples=[
            example(4, 10, add(0, "a"), flush_due(0), flush_due(9), flush_due(10), ["a"]),
            example(4, 10, add(7, "a"), flush_due(16), flush_due(17), ["a"]),
            example(4, 10, add(7, "a"), flush_due(500), ["a"]),
        ],
        generate=all_of(sweeps.each_deadline, random_traces(generate.POLLS)),
    ),
    # After deadline, since a clock that is passed to the wrong parameter shows only in a poll.
    Rule(
        "signature",
        sentence="It can be built by position or by the keywords max_batch_size, max_wait_ms and "
        "now_ms, and has add, flush_due and flush_all.",
        parts=[
            With("building by position", lambda trace: trace.build == "position"),
            With("building by keyword", lambda trace: trace.build == "keyword"),
        ],
        can_be_accepted=False,
        examples=[
            example(3, 10, add(0, "a"), flush_due(10), ["a"], add(10, "b"), flush_all(10), ["b"],
                    build=build)
            for build in ("usual", "position", "keyword")
        ],
        generate=random_traces(generate.EVEN, "builds"),
    ),
    Rule(
        "injected-clock",
        sentence="Results depend on now_ms alone: never on a wall clock, an event loop's clock or "
        "a background timer, however much real time passes.",
        parts=[
            REAL_TIME,
            When("a long leap of the wall clocks",
                 lambda e: e.method == LEAP and abs(e.argument) > 1, builds_on=[REAL_TIME]),
            With("a running event loop", lambda trace: trace.in_event_loop),
        ],
        examples=[
            example(3, 10, add(0, "a"), (0, LEAP, 0.2, 0), flush_due(0)),
            example(3, 1, add(0, "a"), (0, LEAP, 1.0, 0), flush_due(0)),
            example(3, 10, add(0, "a"), (0, LEAP, 3600.0, 0), flush_due(0), flush_due(10), ["a"]),
            example(3, 10, add(0, "a"), flush_due(500), ["a"], in_event_loop=True),
        ],
        generate=all_of(
            sweeps.real_time_passes,
            random_traces(generate.EVEN, "leaps", count=40),
            random_traces(generate.EVEN, "event-loop", count=16),
        ),
    ),
    Rule(
        "size-limit",
        sentence="add emits all that is pending exactly when the count reaches max_batch_size.",
        parts=[
            Wrong("an add that emits below the limit", _add_fails_below_the_limit),
            When("an add that fills the batch or all but one place",
                 lambda e: e.method == ADD and len(e.pending) + 2 >= e.size),
            When("a size of 1", lambda e: e.size == 1),
        ],
        overlaps=["size-only-add"],
        examples=[
            example(2, 50, add(0, "a"), add(0, "b"), ["a", "b"]),
            example(1, 10, add(0, "a"), ["a"], add(0, "b"), ["b"]),
            example(2, 10, add(0, "a"), add(0, "b"), ["a", "b"],
                    add(0, "c"), add(0, "d"), ["c", "d"]),
        ],
        generate=random_traces(generate.ADDS),
    ),
    Rule(
        "oldest-deadline",
        sentence="Later arrivals don't move the deadline.",
        parts=[
            When("a poll while requests of different ages are pending",
                 lambda e: e.is_poll and e.arrivals[0] < e.arrivals[-1]),
        ],
        examples=[
            example(4, 10, add(0, "a"), add(5, "b"), flush_due(10), ["a", "b"]),
            example(4, 10, add(0, "a"), add(3, "b"), add(6, "c"),
                    flush_due(9), flush_due(10), ["a", "b", "c"]),
            example(4, 10, add(0, "a"), add(9, "b"), flush_due(11), ["a", "b"]),
        ],
        generate=random_traces(generate.NO_FLUSHES),
    ),
    Rule(
        "late-arrivals",
        sentence="A due batch holds everything pending, also what came at or after the deadline.",
        parts=[
            When("an add at or after the deadline",
                 lambda e: e.method == ADD and e.at >= e.deadline),
            Wrong("a due batch that leaves requests behind", _leaves_some_behind),
        ],
        examples=[
            example(4, 10, add(0, "a"), add(10, "b"), flush_due(10), ["a", "b"]),
            example(4, 10, add(0, "a"), add(25, "b"), flush_due(25), ["a", "b"]),
        ],
        generate=random_traces(generate.LATE_ADDS),
    ),
    Rule(
        "size-only-add",
        sentence="add never emits because of time.",
        parts=[
            Wrong("what add does while older requests are pending", _add_goes_by_time,
                  relaxes=_add_mishandles_a_due_batch),
        ],
        examples=[example(4, 10, add(0, "a"), add(10, "b"), add(99, "c"))],
        generate=random_traces(generate.LATE_ADDS),
    ),
    Rule(
        "deadline-reset",
        sentence="After an emission of any kind, the wait starts anew at the next arrival.",
        parts=[
            _poll_after(ADD, "a full batch"),
            _poll_after(FLUSH_DUE, "a due batch"),
            _poll_after(FLUSH_ALL, "a flushed batch"),
        ],
        examples=[
            example(2, 10, add(0, "a"), add(0, "b"), ["a", "b"],
                    add(9, "c"), flush_due(10), flush_due(18), flush_due(19), ["c"]),
            example(3, 10, add(0, "a"), flush_due(10), ["a"],
                    add(15, "b"), flush_due(24), flush_due(25), ["b"]),
            example(3, 10, add(0, "a"), flush_all(1), ["a"],
                    add(9, "b"), flush_due(10), flush_due(18), flush_due(19), ["b"]),
        ],
        generate=all_of(stretched(sweeps.each_way_out), random_traces(generate.EVEN, count=200)),
    ),
    Rule(
        "returns-list",
        sentence="An emission is a list. A call that emits nothing returns None.",
        parts=[Wrong("the type of a result", lambda m: m.kind == "type")],
        examples=[
            example(2, 10, add(0, "a"), flush_due(0), add(0, "b"), ["a", "b"]),
            example(2, 10, add(0, "a"), flush_due(20), ["a"], add(20, "b"), flush_all(20), ["b"]),
        ],
        generate=random_traces(generate.EVEN, count=20),
    ),
    Rule(
        "fifo",
        sentence="IDs leave in arrival order.",
        parts=[ORDER],
        examples=[
            example(3, 10, add(0, "b"), add(0, "c"), add(1, "a"), ["b", "c", "a"]),
            example(5, 10, add(0, "b"), add(0, "c"), add(1, "a"), flush_due(20), ["b", "c", "a"]),
            example(5, 10, add(0, "b"), add(0, "c"), add(1, "a"), flush_all(1), ["b", "c", "a"]),
        ],
        generate=random_traces(generate.ADDS, "unsorted-ids"),
    ),
    Rule(
        "empty-flush",
        sentence="Either flush, with nothing pending, returns None and changes nothing.",
        parts=[
            When("flush_due with nothing pending",
                 lambda e: e.method == FLUSH_DUE and not e.pending),
            When("flush_all with nothing pending",
                 lambda e: e.method == FLUSH_ALL and not e.pending, builds_on=[FLUSHING]),
        ],
        examples=[
            example(3, 10, flush_all(0), flush_due(20), add(25, "a"),
                    flush_due(34), flush_due(35), ["a"], flush_due(50), flush_all(50)),
        ],
        generate=random_traces(generate.FLUSHES),
    ),
    Rule(
        "zero-wait",
        sentence="With a wait of 0 a partial batch is due at once, and add still goes by size "
        "alone.",
        parts=[When("a wait of 0", lambda e: e.wait == 0)],
        examples=[
            example(3, 0, add(5, "a"), flush_due(5), ["a"]),
            example(3, 0, add(5, "a"), flush_due(6), ["a"]),
            example(3, 0, add(0, "a"), flush_due(0), ["a"], add(0, "b"), flush_due(0), ["b"]),
            example(3, 0, add(0, "a"), add(1, "b"), add(1, "c"), ["a", "b", "c"]),
        ],
        generate=random_traces(generate.EVEN, "zero-wait"),
    ),
    Rule(
        "time-values",
        sentence="The rules hold for every finite clock reading and wait, at full float precision.",
        parts=[When("times other than small whole numbers", _has_odd_times)],
        examples=[
            example(3, 0.5, add(0.25, "a"), flush_due(0.625), flush_due(0.875), ["a"]),
            example(3, 10, add(-10, "a"), flush_due(-1), flush_due(0), ["a"], start_ms=-10),
            example(3, 10, add(-1, "a"), flush_due(8), flush_due(9), ["a"], start_ms=-1),
            example(3, 1, add(1.7e12, "a"), flush_due(1.7e12 + 0.75), flush_due(1.7e12 + 1), ["a"]),
        ],
        generate=all_of(sweeps.each_odd_time, random_traces(generate.EVEN, "odd-times", count=250)),
    ),
    Rule(
        "opaque-ids",
        sentence="Any object is an ID and comes back as it went in; nothing about it matters to "
        "the scheduler.",
        # Sorting IDs, or looking them up, trips over those that cannot be compared or hashed.
        parts=[
            When("an ID other than a short string", lambda e: e.has_odd_id),
            When("such an ID beside others", _adds_beside_an_odd_id, builds_on=[ORDER]),
            When("an ID that cannot be hashed",
                 lambda e: e.has_odd_id and not is_hashable(e.argument), builds_on=[REPEAT]),
        ],
        examples=[
            example(3, 10, add(0, Odd("None")), add(0, Odd("''")), add(0, Odd("[]")),
                    [Odd("None"), Odd("''"), Odd("[]")]),
        ],
        generate=all_of(stretched(sweeps.each_odd_id), random_traces(generate.EVEN, "odd-ids")),
    ),
    Rule(
        "no-dedupe",
        sentence="A repeated or equal ID is a separate arrival.",
        parts=[REPEAT],
        examples=[
            example(2, 10, add(0, "a"), add(0, "a"), ["a", "a"], add(0, "a"), flush_all(0), ["a"]),
            example(5, 10, add(0, "a"), add(1, "b"), add(5, "a"), flush_due(10), ["a", "b", "a"]),
        ],
        generate=all_of(random_traces(generate.EVEN, "equal-ids"), stretched(sweeps.equal_ids)),
    ),
    Rule(
        "no-hidden-limits",
        sentence="The rules hold at any batch size and after any length of history.",
        parts=[
            When(f"a size above 8, or more than {MOST_PLAIN_CALLS} calls",
                 lambda e: e.size > 8 or e.index >= MOST_PLAIN_CALLS),
        ],
        examples=[
            example(300, 10, Loop(299, 0, (add(0, "r"),)), add(0, "z"),
                    [*(f"r{n}" for n in range(299)), "z"]),
        ],
        generate=all_of(
            stretched(sweeps.each_size),
            stretched(sweeps.large_and_overdue),
            sweeps.large_at_odd_times,
            generate.long_traces,
            sweeps.large_batches,
            stretched(sweeps.long_histories),
        ),
    ),
    Rule(
        "batch-ownership",
        sentence="An emitted list is the caller's: it never changes later, and changing it "
        "affects nothing.",
        parts=[
            Wrong("what a list holds later on", lambda m: m.kind in ("changed", "emptied")),
            With("a caller that changes its lists", lambda trace: trace.tamper),
        ],
        examples=[
            example(2, 10, add(0, "a"), add(0, "b"), ["a", "b"], add(0, "c"),
                    flush_all(0), ["c"], add(0, "d"), flush_due(10), ["d"], tamper=tamper)
            for tamper in (None, "append", "clear")
        ],
        generate=all_of(
            random_traces(generate.EVEN, "tampering", count=30, longest=48),
            sweeps.large_and_tampered_with,
        ),
    ),
    Rule(
        "independent-instances",
        sentence="Schedulers that live side by side share no state.",
        parts=[
            With("several schedulers at once", lambda trace: len(trace.limits) > 1),
            ABANDONED,
        ],
        examples=[
            example(2, 10, add(0, "a"), add(5, "b", on=1), flush_due(10, on=1),
                    flush_due(10), ["a"], flush_due(55, on=1), ["b"], others=[(3, 50)]),
            example(2, 10, add(0, "a"), add(0, "b", on=1), add(0, "c"), ["a", "c"],
                    others=[(2, 10)], shared_clock=True),
        ],
        generate=all_of(
            random_traces(generate.EVEN, "instances", count=60, longest=48),
            stretched(sweeps.large_side_by_side),
            stretched(sweeps.crowds_and_leftovers),
        ),
    ),
]
# fmt: on
