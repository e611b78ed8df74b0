"""The rules for a scheduler."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from batching_conformance._engine.contract import Example, Rule
from batching_conformance._engine.sampling import Sampler
from batching_conformance._scheduler import relaxations, sweeps
from batching_conformance._scheduler.compose import MIXES, compose
from batching_conformance._scheduler.ids import Odd
from batching_conformance._scheduler.trace import LEAP, Call, Loop, Trace, add, flush_all, flush_due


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


def drawn(
    *features: str, mix: str | None = None, times: int = 1
) -> Callable[[Sampler], Iterator[Trace]]:
    def generate(sampler: Sampler) -> Iterator[Trace]:
        for dice in sampler.dice(times * sampler.by_effort(4, 30, 600), size=200):
            yield compose(dice, features, mix, longest=48)

    return generate


def _no_hidden_limits(sampler: Sampler) -> Iterable[Trace]:
    length = sampler.by_effort(60, 1600, 20_000)
    dice = sampler.dice(len(MIXES), size=2 * length)
    skewed = (compose(next(dice), (), mix, length) for mix in MIXES)
    return chain(sweeps.each_size(sampler), skewed, sweeps.long_histories(sampler))


# fmt: off
RULES = [
    Rule(
        "signature",
        sentence="It can be built by position or by the keywords max_batch_size, max_wait_ms and "
        "now_ms, and has add, flush_due and flush_all.",
        examples=[
            example(2, 10, add(0, "a"), flush_all(0), ["a"], build=build)
            for build in ("usual", "position", "keyword")
        ],
        generate=drawn("builds"),
    ),
    Rule(
        "returns-list",
        sentence="An emission is a list. A call that emits nothing returns None.",
        examples=[
            example(2, 10, add(0, "a"), flush_due(0), add(0, "b"), ["a", "b"]),
            example(2, 10, add(0, "a"), flush_due(20), ["a"], add(20, "b"), flush_all(20), ["b"]),
        ],
        generate=drawn(),
        relaxation=relaxations.RETURNS_LIST,
    ),
    Rule(
        "size-limit",
        sentence="add emits all that is pending exactly when the count reaches max_batch_size.",
        examples=[
            example(2, 50, add(0, "a"), add(0, "b"), ["a", "b"]),
            example(1, 10, add(0, "a"), ["a"], add(0, "b"), ["b"]),
            example(2, 10, add(0, "a"), add(0, "b"), ["a", "b"],
                    add(0, "c"), add(0, "d"), ["c", "d"]),
        ],
        generate=drawn(mix="adds"),
        relaxation=relaxations.SIZE_LIMIT,
    ),
    Rule(
        "size-only-add",
        sentence="add never emits because of time.",
        examples=[example(4, 10, add(0, "a"), add(10, "b"), add(99, "c"))],
        generate=drawn(mix="late-adds"),
        relaxation=relaxations.SIZE_ONLY_ADD,
    ),
    Rule(
        "deadline",
        sentence="flush_due emits once the oldest request has waited at least max_wait_ms, and "
        "not before. A poll that is not due changes nothing.",
        examples=[
            example(4, 10, add(0, "a"), flush_due(0), flush_due(9), flush_due(10), ["a"]),
            example(4, 10, add(7, "a"), flush_due(16), flush_due(17), ["a"]),
            example(4, 10, add(7, "a"), flush_due(500), ["a"]),
        ],
        generate=drawn(mix="polls"),
        relaxation=relaxations.DEADLINE,
    ),
    Rule(
        "oldest-deadline",
        sentence="Later arrivals don't move the deadline.",
        examples=[
            example(4, 10, add(0, "a"), add(5, "b"), flush_due(10), ["a", "b"], flush_due(10)),
            example(4, 10, add(0, "a"), add(3, "b"), add(6, "c"),
                    flush_due(9), flush_due(10), ["a", "b", "c"]),
        ],
        generate=drawn(mix="no-flushes"),
        relaxation=relaxations.OLDEST_DEADLINE,
    ),
    Rule(
        "late-arrivals",
        sentence="A due batch holds everything pending, also what came at or after the deadline.",
        examples=[
            example(4, 10, add(0, "a"), add(10, "b"), flush_due(10), ["a", "b"]),
            example(4, 10, add(0, "a"), add(25, "b"), flush_due(25), ["a", "b"]),
        ],
        generate=drawn(mix="late-adds"),
        relaxation=relaxations.LATE_ARRIVALS,
    ),
    Rule(
        "deadline-reset",
        sentence="After an emission of any kind, the wait starts anew at the next arrival.",
        examples=[
            example(2, 10, add(0, "a"), add(0, "b"), ["a", "b"],
                    add(9, "c"), flush_due(10), flush_due(18), flush_due(19), ["c"]),
            example(2, 10, add(0, "a"), flush_due(10), ["a"],
                    add(15, "b"), flush_due(24), flush_due(25), ["b"]),
            example(2, 10, add(0, "a"), flush_all(1), ["a"],
                    add(9, "b"), flush_due(10), flush_due(18), flush_due(19), ["b"]),
        ],
        generate=drawn(mix="even"),
        relaxation=relaxations.DEADLINE_RESET,
    ),
    Rule(
        "zero-wait",
        sentence="With a wait of 0 a partial batch is due at once, and add still goes by size "
        "alone.",
        examples=[
            example(3, 0, add(5, "a"), flush_due(5), ["a"]),
            example(3, 0, add(0, "a"), add(1, "b"), add(1, "c"), ["a", "b", "c"]),
        ],
        generate=drawn("zero-wait"),
        relaxation=relaxations.ZERO_WAIT,
    ),
    Rule(
        "flush-all",
        sentence="flush_all emits all that is pending as one batch; the scheduler stays usable.",
        examples=[
            example(3, 10, add(0, "a"), add(1, "b"), flush_all(1), ["a", "b"],
                    add(1, "c"), add(1, "d"), add(1, "e"), ["c", "d", "e"]),
        ],
        generate=drawn(mix="flushes"),
        relaxation=relaxations.NO_FLUSH_ALL,
    ),
    Rule(
        "empty-flush",
        sentence="Either flush, with nothing pending, returns None and changes nothing.",
        examples=[
            example(2, 10, flush_all(0), flush_due(20), add(25, "a"),
                    flush_due(34), flush_due(35), ["a"], flush_due(50), flush_all(50)),
        ],
        generate=drawn(mix="flushes"),
        relaxation=relaxations.EMPTY_FLUSH,
    ),
    Rule(
        "fifo",
        sentence="IDs leave in arrival order.",
        examples=[
            example(3, 10, add(0, "b"), add(0, "c"), add(1, "a"), ["b", "c", "a"]),
            example(4, 10, add(0, "b"), add(0, "c"), add(1, "a"), flush_due(20), ["b", "c", "a"]),
            example(4, 10, add(0, "b"), add(0, "c"), add(1, "a"), flush_all(1), ["b", "c", "a"]),
        ],
        generate=drawn("unsorted-ids", mix="adds"),
        relaxation=relaxations.FIFO,
    ),
    Rule(
        "no-dedupe",
        sentence="A repeated or equal ID is a separate arrival.",
        examples=[
            example(2, 10, add(0, "a"), add(0, "a"), ["a", "a"], add(0, "a"), flush_all(0), ["a"]),
            example(4, 10, add(0, "a"), add(1, "b"), add(5, "a"), flush_due(10), ["a", "b", "a"]),
        ],
        generate=lambda sampler: chain(drawn("equal-ids")(sampler), sweeps.equal_ids(sampler)),
        relaxation=relaxations.NO_DEDUPE,
    ),
    Rule(
        "opaque-ids",
        sentence="Any object is an ID and comes back as it went in; nothing about it matters to "
        "the scheduler.",
        examples=[
            example(3, 10, add(0, Odd("None")), add(0, Odd("''")), add(0, Odd("[]")),
                    [Odd("None"), Odd("''"), Odd("[]")]),
        ],
        generate=lambda sampler: chain(sweeps.each_odd_id(sampler), drawn("odd-ids")(sampler)),
        relaxation=relaxations.OPAQUE_IDS,
    ),
    Rule(
        "injected-clock",
        sentence="Results depend on now_ms alone: never on a wall clock or a background timer, "
        "however much real time passes.",
        examples=[
            example(3, 10, add(0, "a"), (0, LEAP, 3600.0, 0), flush_due(0), flush_due(10), ["a"]),
        ],
        generate=lambda sampler: chain(sweeps.real_time_passes(sampler), drawn("leaps")(sampler)),
        relaxation=relaxations.INJECTED_CLOCK,
    ),
    Rule(
        "batch-ownership",
        sentence="An emitted list is the caller's: it never changes later, and changing it "
        "affects nothing.",
        examples=[
            example(2, 10, add(0, "a"), add(0, "b"), ["a", "b"], add(0, "c"),
                    flush_all(0), ["c"], add(0, "d"), flush_due(10), ["d"], tamper=tamper)
            for tamper in (None, "append", "clear")
        ],
        generate=drawn("tampering"),
        relaxation=relaxations.BATCH_OWNERSHIP,
    ),
    Rule(
        "independent-instances",
        sentence="Schedulers that live side by side share no state.",
        examples=[
            example(2, 10, add(0, "a"), add(5, "b", on=1), flush_due(10, on=1),
                    flush_due(10), ["a"], flush_due(55, on=1), ["b"], others=[(3, 50)]),
            example(2, 10, add(0, "a"), add(0, "b", on=1), add(0, "c"), ["a", "c"],
                    others=[(2, 10)], shared_clock=True),
        ],
        generate=lambda sampler: chain(
            drawn("instances", times=2)(sampler), sweeps.crowds_and_leftovers(sampler)
        ),
        relaxation=relaxations.INDEPENDENT_INSTANCES,
    ),
    Rule(
        "time-values",
        sentence="The rules hold for every finite clock reading and wait, at full float precision.",
        examples=[
            example(2, 0.5, add(0.25, "a"), flush_due(0.625), flush_due(0.75), ["a"]),
            example(2, 10, add(-10, "a"), flush_due(-1), flush_due(0), ["a"], start_ms=-10),
            example(2, 10, add(-1, "a"), flush_due(8), flush_due(9), ["a"], start_ms=-1),
            example(2, 1, add(1.7e12, "a"), flush_due(1.7e12 + 0.75), flush_due(1.7e12 + 1), ["a"]),
        ],
        generate=lambda sampler: chain(
            sweeps.each_odd_time(sampler), drawn("odd-times", times=4)(sampler)
        ),
        relaxation=relaxations.TIME_VALUES,
    ),
    Rule(
        "no-hidden-limits",
        sentence="The rules hold at any batch size and after any length of history.",
        examples=[
            example(300, 10, Loop(299, 0, (add(0, "r"),)), add(0, "z"),
                    [*(f"r{n}" for n in range(299)), "z"]),
        ],
        generate=_no_hidden_limits,
        relaxation=relaxations.NO_HIDDEN_LIMITS,
    ),
]
# fmt: on
