"""The rules for an asyncio batcher, and what accepting each one relaxes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain

from batching_conformance._async import blame, generate
from batching_conformance._async.scenario import Request, Scenario
from batching_conformance._async.simplify import with_plain_ids, without_cancels
from batching_conformance._engine.contract import Example, Relaxation, Rule
from batching_conformance._engine.sampling import Sampler


def example(
    size: int,
    arrivals: Sequence[float],
    batches: Sequence[tuple[str, float]],
    ids: str = "abcdefgh",
    cancel: Mapping[int, float] | None = None,
    handler_ms: tuple[float, ...] = (),
    leave_at: float | None = None,
) -> Example[Scenario]:
    """The wait is 10 ms. ``batches`` are the ideal batcher's: their IDs, and when they leave."""
    requests = (Request(at, ids[n], (cancel or {}).get(n)) for n, at in enumerate(arrivals))
    return Example(Scenario(size, 10, tuple(requests), handler_ms, leave_at), batches)


def any_of(*variants: str, pace: str | None = None) -> Callable[[Sampler], Iterator[Scenario]]:
    """Each variant is some features, joined by +, and has an equal share of the cases."""

    def draw(sampler: Sampler) -> Iterator[Scenario]:
        for n, dice in enumerate(sampler.dice(len(variants) * sampler.by_effort(4, 25, 400), 128)):
            yield generate.compose(dice, variants[n % len(variants)].split("+"), pace)

    return draw


def _excusing(rule: str, effect: str) -> Relaxation[Scenario]:
    return Relaxation(effect, excuses=lambda found, lab: found.mismatch.rule == rule)


# fmt: off
RULES = [
    Rule(
        "exactly-once",
        sentence="Every request is emitted once.",
        examples=[
            example(2, [0, 0, 0, 30], [("ab", 0), ("c", 10), ("d", 40)]),
            example(2, [0, 1, 2], [("ab", 1), ("c", 12)], handler_ms=(25,)),
        ],
        generate=lambda sampler: chain(
            any_of("", "slow-handler", "slow-handler+odd-wait")(sampler),
            generate.racing_arrivals(sampler),
            generate.large(sampler),
        ),
    ),
    Rule(
        "fifo",
        sentence="IDs leave in arrival order.",
        examples=[
            example(3, [0, 0, 1], [("bca", 1)], ids="bca"),
            example(4, [0, 0, 1], [("bca", 10)], ids="bca"),
        ],
        generate=any_of("unsorted-ids", "unsorted-ids+slow-handler", pace="bursts"),
        relaxation=_excusing("fifo", "order is not judged"),
    ),
    Rule(
        "no-dedupe",
        sentence="A repeated ID is a separate arrival.",
        examples=[example(3, [0, 1, 20], [("aa", 10), ("a", 30)], ids="aaa")],
        generate=any_of("equal-ids", "equal-ids+slow-handler"),
        relaxation=Relaxation("no two IDs are equal", narrow=with_plain_ids),
    ),
    Rule(
        "size-limit",
        sentence="No batch is larger than the limit.",
        examples=[
            example(2, [0, 1, 2], [("ab", 1), ("c", 12)]),
            example(2, [0, 0, 0, 0, 0], [("ab", 0), ("cd", 0), ("e", 10)]),
        ],
        generate=any_of("", "slow-handler", pace="bursts"),
        relaxation=Relaxation(
            "a batch may be larger, and may wait to become so", excuses=blame.is_down_to_size
        ),
    ),
    Rule(
        "full-batch",
        sentence="A full batch leaves at once.",
        examples=[
            example(2, [0, 1], [("ab", 1)]),
            example(1, [0, 0], [("a", 0), ("b", 0)]),
            example(2, [0, 0, 0, 0], [("ab", 0), ("cd", 0)]),
        ],
        generate=any_of("", "odd-wait", pace="bursts"),
        relaxation=_excusing("full-batch", "a full batch may wait"),
    ),
    Rule(
        "never-early",
        sentence="A partial batch does not leave before its oldest request has waited the limit.",
        examples=[example(4, [0, 3, 6], [("abc", 10)]), example(4, [7], [("a", 17)])],
        generate=any_of("", "odd-wait", pace="trickle"),
        relaxation=_excusing("never-early", "a partial batch may leave early"),
    ),
    Rule(
        "never-late",
        sentence="A partial batch leaves once its oldest request has waited the limit.",
        examples=[
            example(3, [0, 3], [("ab", 10)]),
            example(4, [0, 6, 12], [("ab", 10), ("c", 22)]),
            example(4, [7], [("a", 17)]),
        ],
        generate=any_of("", "odd-wait", "odd-wait", pace="trickle"),
        relaxation=_excusing("never-late", "a partial batch may leave late"),
    ),
    Rule(
        "deadline-reset",
        sentence="An earlier batch has no effect on a later one's deadline.",
        examples=[
            example(2, [0, 12], [("a", 10), ("b", 22)]),
            example(2, [0, 1, 5], [("ab", 1), ("c", 15)]),
        ],
        generate=any_of("", "slow-handler", pace="sparse"),
        relaxation=Relaxation(
            "only the first partial batch is timed", excuses=blame.is_down_to_earlier_batch
        ),
    ),
    Rule(
        "no-empty-batch",
        sentence="The handler never gets an empty batch.",
        examples=[example(2, [0, 1, 50], [("ab", 1), ("c", 60)])],
        generate=any_of("", "leaves", pace="sparse"),
        relaxation=_excusing("no-empty-batch", "empty batches are passed over"),
    ),
    Rule(
        "own-result",
        sentence="Each caller gets the result of its own request.",
        examples=[
            example(2, [0, 1, 2, 3], [("ba", 1), ("dc", 3)], ids="badc"),
            example(2, [0, 1, 2, 3], [("ab", 1), ("cd", 3)], handler_ms=(9, 1)),
        ],
        generate=any_of("unsorted-ids", "slow-handler"),
        relaxation=_excusing("own-result", "what callers get is not judged"),
    ),
    Rule(
        "cancellation",
        sentence="When a caller gives up, every other request is still emitted once and answered.",
        examples=[example(3, [0, 2, 30], [("ab", 10), ("c", 40)], cancel={0: 5})],
        generate=lambda sampler: chain(
            generate.each_cancellation(sampler),
            generate.racing_cancellations(sampler),
            any_of("cancels", "cancels+slow-handler", "cancels+equal-ids",
                  "cancels+leaves")(sampler),
        ),
        relaxation=Relaxation("no caller gives up", narrow=without_cancels),
    ),
    Rule(
        "shutdown",
        sentence="After the context is left, every accepted request is emitted or its caller gets "
        "an error; nobody hangs.",
        examples=[
            example(3, [0], [("a", 1)], leave_at=1),
            example(2, [0, 0, 1, 1, 2], [("ab", 0), ("cd", 1), ("e", 3)],
                    handler_ms=(25,), leave_at=3),
        ],
        generate=any_of("leaves", "leaves+slow-handler", "leaves+odd-wait"),
        relaxation=Relaxation(
            "the context is left only when all is done, and leaving is not judged",
            narrow=lambda scenario: scenario._replace(leave_at=None),
            excuses=lambda found, lab: found.mismatch.rule == "shutdown",
        ),
    ),
]
# fmt: on
