"""The rules for a timer-driven batcher, from plain to unusual.

``When`` is a situation of one request, ``With`` one of a whole scenario, and ``wrong`` makes an
aspect from the kinds of mismatch that show it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from batching_conformance._contracts.timed.case import Event, Failure, Request, Scenario
from batching_conformance._contracts.timed.cases import (
    budgets,
    cancellations,
    failures,
    races,
    sweeps,
)
from batching_conformance._contracts.timed.cases.generate import random_scenarios, with_each
from batching_conformance._contracts.timed.ideal import ideal_emissions
from batching_conformance._contracts.timed.mismatch import Kind, Mismatch
from batching_conformance._core.rules import Aspect, Example, Part, Rule, Setting, Situation, all_of

When = Situation[Event]
With = Setting[Scenario]

_MANY_BATCHES = 700


def example(
    size: int,
    arrivals: Sequence[float],
    batches: Sequence[tuple[str, float]],
    ids: Sequence[str] = "abcdefgh",
    cancel: Mapping[int, float] | None = None,
    weights: Sequence[int] = (1,),
    keys: Sequence[str] = ("k1",),
    **options: Any,
) -> Example[Scenario]:
    """The wait is 10 ms. ``batches`` are the reference's: their IDs, and when they leave."""
    requests = (Request(at, ids[n], (cancel or {}).get(n)) for n, at in enumerate(arrivals))
    scenario = Scenario(size, 10, tuple(requests), **options)
    return Example(with_each(with_each(scenario, "weight", weights), "key", keys), batches)


def wrong(description: str, *kinds: Kind, builds_on: Sequence[Part] = ()) -> Aspect[Mismatch]:
    return Aspect(description, lambda mismatch: mismatch.kind in kinds, builds_on=builds_on)


def _after_a_batch(description: str, kind: Kind, base: Part) -> Aspect[Mismatch]:
    """A timer that runs from the batch before also runs from the start, for the first batch."""
    return Aspect(
        description,
        shows=lambda mismatch: mismatch.kind == kind and mismatch.follows_a_batch,
        relaxes=lambda mismatch: mismatch.kind == kind and mismatch.has_a_past,
        builds_on=[base],
    )


def _handler(description: str, prefix: str) -> With:
    return With(description, lambda s: any(one.how.startswith(prefix) for one in s.failures))


def _has_many_batches(scenario: Scenario) -> bool:
    """Counting the requests first spares nearly all scenarios the rest."""
    return len(scenario.requests) > _MANY_BATCHES and len(ideal_emissions(scenario)) > _MANY_BATCHES


# The parts that other parts build on.
LOST = wrong("a request that is lost", "lost", "adapter failed")
CLOSING = wrong("whether closing succeeds", "closing failed")
FULL = wrong("a full batch that waits", "full batch waits")
EARLY = wrong("a partial batch that leaves early", "early")
LATE = wrong("a partial batch that leaves late", "late")
NO_ANSWER = wrong("a caller that hangs", "no answer")
LEAVING_EARLY = With(
    "closing with requests under way", lambda s: s.leave_at is not None, builds_on=[LOST, CLOSING]
)
BUDGET = With("a budget that is within reach", lambda s: s.budget is not None)
# The rules that depend on the declared timer.
TIMING = ("full-batch", "never-early", "never-late", "deadline-reset")
_SIZE_AND_TIMING = ("size-limit", *TIMING)

# fmt: off
RULES = [
    Rule(
        "exactly-once",
        sentence="Every request is emitted once.",
        parts=[
            LOST,
            wrong("an emission too many", "extra emission"),
            wrong("a request that is rejected without cause", "refused"),
        ],
        can_be_accepted=False,
        examples=[
            example(2, [0, 0, 0, 30], [("ab", 0), ("c", 10), ("d", 40)]),
            example(2, [0, 1, 2], [("ab", 1), ("c", 12)], handler_ms=(25,)),
        ],
        generate=all_of(
            random_scenarios("", "slow-handler", "slow-handler+odd-wait"),
            sweeps.racing_arrivals,
            sweeps.large,
        ),
    ),
    Rule(
        "shutdown",
        sentence="Once the batcher is closed, every accepted request is emitted or its caller gets "
        "an error; nobody hangs.",
        parts=[
            CLOSING,
            wrong("a request that closing drops", "abandoned"),
            wrong("a caller that closing strands", "unanswered at closing", builds_on=[NO_ANSWER]),
            LEAVING_EARLY,
        ],
        examples=[
            example(3, [0], [("a", 1)], leave_at=1),
            example(2, [0, 0, 1, 1, 2], [("ab", 0), ("cd", 1), ("e", 3)],
                    handler_ms=(25,), leave_at=3),
        ],
        generate=random_scenarios("leaves", "leaves+slow-handler", "leaves+odd-wait"),
    ),
    Rule(
        "fifo",
        sentence="IDs leave in arrival order.",
        parts=[wrong("the order of requests", "order")],
        examples=[
            example(3, [0, 1, 2], [("bca", 2)], ids="bca"),
            example(4, [0, 1, 2], [("bca", 10)], ids="bca"),
        ],
        generate=all_of(
            random_scenarios("unsorted-ids", "unsorted-ids+slow-handler", pace="bursts"),
            sweeps.backlogs,
        ),
    ),
    Rule(
        "size-limit",
        sentence="No batch is larger than the limit.",
        parts=[
            wrong("a batch that is too large", "too large"),
            Aspect("a full batch that waits for one request more",
                   shows=lambda mismatch: mismatch.kind == "one too many",
                   relaxes=lambda mismatch: mismatch.kind == "full batch waits"),
        ],
        examples=[
            example(2, [0, 1, 2], [("ab", 1), ("c", 12)]),
            example(2, [0, 0, 0, 0, 0], [("ab", 0), ("cd", 0), ("e", 10)]),
        ],
        generate=random_scenarios("", "slow-handler", pace="bursts"),
    ),
    Rule(
        "full-batch",
        sentence="A full batch leaves at once.",
        parts=[FULL],
        overlaps=_SIZE_AND_TIMING,
        examples=[
            example(2, [0, 1], [("ab", 1)]),
            example(1, [0, 0], [("a", 0), ("b", 0)]),
            example(2, [0, 0, 0, 0], [("ab", 0), ("cd", 0)]),
        ],
        generate=random_scenarios("", "odd-wait", pace="bursts"),
    ),
    Rule(
        "never-early",
        sentence="A partial batch does not leave before its timer allows: by default, until its "
        "oldest request has waited the limit.",
        parts=[EARLY],
        overlaps=_SIZE_AND_TIMING,
        examples=[example(4, [0, 3, 6], [("abc", 10)]), example(4, [7], [("a", 17)])],
        generate=all_of(sweeps.odd_waits, random_scenarios("", "odd-wait", pace="trickle")),
    ),
    Rule(
        "never-late",
        sentence="A batch leaves by the time that its timer sets: by default, once its oldest "
        "request has waited the limit.",
        parts=[LATE],
        overlaps=_SIZE_AND_TIMING,
        examples=[
            example(3, [0, 3], [("ab", 10)]),
            example(4, [0, 6, 12], [("ab", 10), ("c", 22)]),
            example(4, [7], [("a", 17)]),
        ],
        generate=all_of(
            sweeps.odd_waits,
            random_scenarios("", "odd-wait", "odd-wait", pace="trickle"),
            sweeps.odd_phases,
        ),
    ),
    Rule(
        "deadline-reset",
        sentence="An earlier batch has no effect on a later one's deadline.",
        parts=[
            _after_a_batch("a later batch that leaves early", "early", EARLY),
            _after_a_batch("a later batch that leaves late", "late", LATE),
        ],
        overlaps=_SIZE_AND_TIMING,
        examples=[
            example(2, [0, 12], [("a", 10), ("b", 22)]),
            example(2, [0, 1, 5], [("ab", 1), ("c", 15)]),
        ],
        generate=random_scenarios("", "slow-handler", pace="sparse"),
    ),
    Rule(
        "batches-form",
        sentence="With a slow handler and a size of 8 or more, a burst of 64 or more requests "
        "needs at most one batch for every two that were accepted.",
        parts=[wrong("a burst that is not batched", "no batching")],
        examples=[
            example(8, [0] * 64, [("x" * 8, 0)] * 8, ids=[f"x{n}" for n in range(64)],
                    handler_ms=(25,)),
        ],
        generate=sweeps.bursts,
    ),
    Rule(
        "no-stall",
        sentence="No request needs a later arrival, or closing, to get out. It leaves within 100 "
        "waits (or 10 s, if longer) of the last arrival or the last handler's end.",
        parts=[wrong("a request that stalls", "stall")],
        examples=[example(2, [0, 20_000], [("a", 10), ("b", 20_010)])],
        generate=all_of(sweeps.silences, sweeps.racing_idle_timers),
    ),
    Rule(
        "no-empty-batch",
        sentence="The handler never gets an empty batch.",
        parts=[wrong("an empty batch", "empty")],
        examples=[example(2, [0, 1, 50], [("ab", 1), ("c", 60)])],
        generate=random_scenarios("", "leaves", pace="sparse"),
    ),
    Rule(
        "own-result",
        sentence="Each caller gets the result of its own request.",
        parts=[
            wrong("what a caller gets", "wrong answer"),
            NO_ANSWER,
            With("a falsy result", lambda scenario: scenario.result is not None),
        ],
        examples=[
            example(2, [0, 1, 2, 3], [("ba", 1), ("dc", 3)], ids="badc"),
            example(2, [0, 1, 2, 3], [("ab", 1), ("cd", 3)], handler_ms=(9, 1)),
            example(2, [0], [("a", 10)], result="''"),
        ],
        generate=all_of(random_scenarios("unsorted-ids", "slow-handler"), sweeps.falsy_results),
    ),
    Rule(
        "no-dedupe",
        sentence="A repeated ID is a separate arrival.",
        parts=[When("an ID that equals an earlier one", lambda event: event.is_repeat)],
        examples=[example(3, [0, 1, 20], [("aa", 10), ("a", 30)], ids="aaa")],
        generate=random_scenarios("equal-ids", "equal-ids+slow-handler"),
    ),
    Rule(
        "opaque-ids",
        sentence="A falsy ID is emitted like any other, or its caller gets an error. No other "
        "request suffers from it.",
        parts=[When("an ID that is the empty string", lambda event: not event.request.id)],
        examples=[example(2, [0, 1, 2], [("b", 1), ("c", 12)], ids=["", "b", "c"])],
        generate=sweeps.falsy_ids,
    ),
    Rule(
        "no-hidden-limits",
        sentence="The rules still hold after thousands of batches.",
        parts=[With(f"more than {_MANY_BATCHES} batches", _has_many_batches)],
        generate=sweeps.long_history,
    ),
    Rule(
        "cancellation",
        sentence="When a caller gives up, every other request is still emitted once and answered.",
        parts=[When("a caller that gives up", lambda event: event.request.cancel_at is not None)],
        overlaps=["own-result"],
        examples=[example(3, [0, 2, 30], [("ab", 10), ("c", 40)], cancel={0: 5})],
        generate=all_of(
            cancellations.at_each_stage,
            cancellations.racing,
            random_scenarios("cancels", "cancels+slow-handler", "cancels+equal-ids",
                             "cancels+leaves"),
        ),
    ),
    Rule(
        "handler-error",
        sentence="When the handler raises, each caller of that batch gets an error. Every other "
        "request is emitted and answered as if it had not, without waiting for shutdown.",
        parts=[_handler("a handler that raises", "raises")],
        overlaps=["own-result"],
        examples=[
            example(2, [0, 1, 20], [("ab", 1), ("c", 30)], failures=(Failure(0),)),
            example(1, [0, 1], [("a", 0), ("b", 1)], failures=(Failure(0),)),
        ],
        generate=all_of(failures.handler_errors, random_scenarios("raises+slow-handler")),
    ),
    Rule(
        "result-count",
        sentence="When the handler gives too few or too many results, nobody hangs, nobody gets "
        "another's result, and later batches are served.",
        parts=[_handler("a wrong number of results", "too ")],
        overlaps=["own-result"],
        examples=[
            example(2, [0, 1, 20], [("ab", 1), ("c", 30)], failures=(Failure(0, how),))
            for how in ("too few", "too many")
        ],
        generate=all_of(failures.miscounts, random_scenarios("miscounts", count=15)),
    ),
    Rule(
        "handler-finishes",
        sentence="A handler that takes up to 100 ms is not cancelled while the batcher is open, "
        "unless all its callers gave up.",
        parts=[wrong("a handler that is cancelled", "handler cancelled")],
        examples=[example(2, [0], [("a", 10)], handler_ms=(5,))],
        generate=sweeps.slow_handlers,
    ),
    Rule(
        "after-close",
        sentence="A request that comes during closing, or later, is emitted or its caller gets an "
        "error.",
        parts=[
            When("a request during or after closing",
                 lambda event: event.request.at >= event.scenario.closing_time,
                 builds_on=[LEAVING_EARLY]),
        ],
        examples=[example(2, [0, 6], [("a", 1)], leave_at=1)],
        generate=all_of(sweeps.late_requests, races.with_closing),
    ),
    Rule(
        "weight-limit",
        sentence="A batch of two or more weighs at most the limit. A request of just that weight "
        "is served, requests that weigh just that together are not split, and the other rules "
        "hold at the limit too.",
        parts=[
            BUDGET,
            wrong("a batch that is too heavy", "too heavy"),
            wrong("an exact fit that is split", "split", builds_on=[EARLY]),
        ],
        examples=[
            example(3, [0, 1], [("a", 1), ("b", 11)], weights=(3, 2), budget=4),
            example(3, [0, 1], [("ab", 1)], weights=(2, 2), budget=4),
            example(3, [0], [("a", 0)], weights=(4,), budget=4),
        ],
        generate=all_of(
            budgets.within_budget,
            random_scenarios("weights", "weights+slow-handler", "weights+cancels+slow-handler",
                             count=15),
        ),
    ),
    Rule(
        "oversized",
        sentence="A request over the limit leaves alone, or its caller gets an error, or it is "
        "rejected. It keeps its place in the order, and the others leave on time.",
        parts=[
            When("a request over the limit",
                 lambda event: event.scenario.is_oversized(event.request), builds_on=[BUDGET]),
        ],
        examples=[example(2, [0, 1], [("a", 0), ("b", 11)], weights=(5, 1), budget=4)],
        generate=all_of(
            budgets.over_budget,
            random_scenarios("weights+oversized", "weights+oversized+slow-handler", count=10),
        ),
    ),
    Rule(
        "one-key",
        sentence="All requests of a batch have one key, and the other rules hold for each key.",
        parts=[
            When("a second key", lambda event: event.request.key != event.scenario.requests[0].key),
            wrong("a batch with two keys", "mixed keys"),
        ],
        examples=[example(2, [0, 1], [("a", 10), ("b", 11)], keys=("k1", "k2"))],
        generate=all_of(
            budgets.several_keys,
            random_scenarios("keys", "keys+slow-handler", "keys+cancels+weights", count=15),
        ),
    ),
    Rule(
        "backlog",
        sentence="While no handler is running, no request is overdue and no full batch waits.",
        parts=[
            wrong("an overdue request behind a handler", "overdue in backlog", builds_on=[LATE]),
            wrong("a full batch behind a handler", "full in backlog", builds_on=[FULL]),
        ],
        overlaps=_SIZE_AND_TIMING,
        is_optional=True,
        examples=[example(2, [0, 1, 5], [("ab", 1), ("c", 15)], handler_ms=(25,))],
        generate=all_of(sweeps.backlogs, random_scenarios("slow-handler")),
    ),
    Rule(
        "backlog-merge",
        sentence="A batch that had to wait for a handler takes along all that is pending, up to "
        "the limit.",
        parts=[wrong("a batch that waited and left requests behind", "not merged")],
        is_optional=True,
        examples=[
            example(4, [0, 11, 22], [("a", 10), ("b", 21), ("c", 32)], handler_ms=(40,)),
        ],
        generate=all_of(sweeps.backlogs, random_scenarios("slow-handler", pace="trickle")),
    ),
    Rule(
        "steady-clock",
        sentence="A step of the wall clock, forward or back, moves no deadline.",
        parts=[With("a step of the wall clock", lambda scenario: scenario.clock_step is not None)],
        overlaps=_SIZE_AND_TIMING,
        is_optional=True,
        examples=[example(2, [0], [("a", 10)], clock_step=(5, -1000))],
        generate=sweeps.clock_steps,
    ),
]
# fmt: on
RULE = {rule.id: rule for rule in RULES}
