"""The rules for an engine, in the order in which they are checked.

All their parts are aspects, which ``wrong`` makes from the kinds of mismatch that show them. An
abort or a tight cache is no rule's own situation: whatever goes wrong after it names the rule.
"""

from collections.abc import Sequence
from typing import Any

from batching_conformance._contracts.engine.case import Request, Workload, with_plain_ids
from batching_conformance._contracts.engine.cases import extensions, sweeps
from batching_conformance._contracts.engine.cases.aiming import (
    and_with_ample_cache,
    with_aborts,
    with_follow_ups,
    with_leak_check,
)
from batching_conformance._contracts.engine.cases.extensions import (
    if_extended,
    with_aborts_at_copies,
    with_returns,
)
from batching_conformance._contracts.engine.cases.generate import (
    ANYTHING,
    BUSY,
    PREEMPTING,
    UNLIMITED,
    random_workloads,
)
from batching_conformance._contracts.engine.cases.scaling import past_the_window, scaled
from batching_conformance._contracts.engine.judge.history import Kind, Mismatch
from batching_conformance._core.rules import Aspect, Example, Part, Rule, all_of


def request(
    prompt: str, max_tokens: int, add_at: int = 0, *abort_at: int, ends_after: int | None = None
) -> Request:
    """Each digit of ``prompt`` is a token."""
    return Request("", tuple(map(int, prompt)), max_tokens, add_at, abort_at, ends_after)


def example(
    requests: Sequence[Request], steps: str, size: int = 2, **more: Any
) -> Example[Workload]:
    """``steps`` are the reference's, with bars between. "a0-3" is positions 0 to 3 of a."""
    return Example(Workload(with_plain_ids(requests), size, **more), steps)


def wrong(description: str, *kinds: Kind, builds_on: Sequence[Part] = ()) -> Aspect[Mismatch]:
    return Aspect(description, lambda mismatch: mismatch.kind in kinds, builds_on=builds_on)


# The parts that other parts build on.
OVERFULL = wrong("a step with too many requests", "too many requests")
CACHE_LEAK = wrong("cache that is lost", "cache leak")
PLACE_LEAK = wrong("a place in the batch that is lost", "place leak")
STALL = wrong("a stall that no leak could cause", "plain stall")
STALL_AFTER_AN_END = wrong("a stall after an end", "stall after an end", builds_on=[PLACE_LEAK])

# For engines that copy: prompts that come again after they were evicted, and pre-emptions.
_RETURNING = with_returns(scaled(extensions.worth_offloading))
_COPYING = all_of(
    with_returns(random_workloads("tight+shared?+budget?", count=6)),
    sweeps.eventful,
    random_workloads(PREEMPTING, "tight+shared+budget?", count=12),
)
_ABORTS_AT_COPIES = if_extended(
    all_of(with_aborts_at_copies(_RETURNING, each=24), with_aborts_at_copies(_COPYING, each=6))
)
_PREFIX_HITS = scaled(extensions.prefix_hits)

# Who is served when is not judged in a run that stalls.
_STALLS = ["no-leak", "progress"]

# fmt: off
RULES = [
    Rule(
        "no-crash",
        sentence="No call raises or hangs, or hands over something of the wrong form.",
        parts=[wrong("a call that raises", "failed call")],
        examples=[
            example([request("1", 1)], "a0"),
            example([request("12", 2, 1)], "| a0-1 | a2"),
            example([request("1", 3), request("23", 1, 1)], "a0 | a1 b0-1 | a2"),
            example([request("1", 1, 0, 1)], "a0"),
            example([request("1", 2, 0, 1)], "a0"),
            example([request("1111", 2)] * 2, "a0-3 b0-3 | a4 | b0-4", kv_tokens=12),
        ],
        generate=all_of(
            with_aborts(sweeps.eventful),
            random_workloads(ANYTHING, PREEMPTING, count=30),
            with_aborts(random_workloads(ANYTHING, PREEMPTING, count=18), each=4),
            random_workloads(BUSY, count=12),
        ),
    ),
    Rule(
        "capacity",
        sentence="A call of the model has rows for at most max_batch_size requests, and one row "
        "for each.",
        parts=[OVERFULL, wrong("two rows for one request", "two rows")],
        examples=[
            example([request("1", 1), request("2", 1)], "a0 | b0", size=1),
            example([request("1", 2), request("2", 1), request("3", 1)], "a0 b0 | a1 c0"),
            example([request("1" * 12, 2), request("2222", 2), request("3", 3), request("4", 3)],
                    "a0-11 b0-3 | a12 | b0-4 c0 | c1 d0 | c2 d1 | d2", kv_tokens=20),
        ],
        generate=all_of(
            sweeps.full_batches,
            random_workloads(UNLIMITED, PREEMPTING, "many+tight+growing", count=36),
        ),
    ),
    Rule(
        "token-budget",
        sentence="The rows of a call have at most max_step_tokens tokens in all.",
        parts=[wrong("a step with too many tokens", "too many tokens")],
        examples=[
            example([request("11111", 1)], "a0-3 | a4", max_step_tokens=4),
            example([request("1", 2), request("2222", 1, 1)],
                    "a0 | a1 b0-2 | b3", max_step_tokens=4),
        ],
        generate=all_of(
            sweeps.budget_edges,
            random_workloads("budget+queue+shared?", "budget+tight+growing+shared?", count=24),
        ),
    ),
    Rule(
        "kv-limit",
        sentence="No more than kv_tokens different KV slots are ever used.",
        parts=[wrong("too many slots", "too many slots")],
        examples=[
            example([request("111", 1), request("222", 1), request("333", 1)],
                    "a0-2 b0-2 | c0-2", size=3, kv_tokens=8),
            example([request("1111", 4), request("2222", 4)],
                    "a0-3 b0-3 | a4 | a5 | a6 | b0-4 | b5 | b6", kv_tokens=12),
        ],
        generate=all_of(sweeps.full_caches,
                        random_workloads(PREEMPTING, "tight+queue+shared", count=16)),
    ),
    Rule(
        "own-context",
        sentence="A row has its request's own tokens, and the slots that it reads hold that "
        "request's context.",
        parts=[wrong("what a row computes from", "wrong context")],
        examples=[
            example([request("12345", 1), request("12345", 1, 1)], "a0-4 | b0-4"),
            example([request("111122223", 1), request("222211113", 1, 1)], "a0-8 | b0-8"),
            example([request("1111", 1, 0, 1), request("2222", 2, 2), request("3333", 2, 2)],
                    "a0-3 | | b0-3 c0-3 | b4 c4"),
        ],
        generate=all_of(
            random_workloads("shared+budget?+ends?", "shared+tight+queue+budget?", PREEMPTING,
                             count=60),
            with_follow_ups(with_aborts(sweeps.eventful)),
            with_follow_ups(random_workloads("budget?+ends?", PREEMPTING, count=24)),
            with_follow_ups(with_aborts(random_workloads(
                "budget+shared?+tight?", PREEMPTING, PREEMPTING, count=27), each=4)),
            random_workloads("many+tight+shared+budget?+ends?+aborts", BUSY, count=12),
            sweeps.near_misses,
            with_follow_ups(sweeps.answers_that_fill_a_block, waits=[4]),
            sweeps.thrashing,
            sweeps.long_requests,
            if_extended(with_follow_ups(_PREFIX_HITS)),
            _ABORTS_AT_COPIES,
            extensions.sliding_windows,
            with_follow_ups(past_the_window(all_of(
                _PREFIX_HITS, random_workloads("shared+tight+budget", PREEMPTING, count=24)))),
        ),
    ),
    Rule(
        "exact-output",
        sentence="A client gets each of the model's tokens once, up to token 0 or max_tokens, and "
        "only the last is marked finished.",
        parts=[wrong("what a client gets", "wrong output")],
        examples=[
            example([request("1", 3)], "a0 | a1 | a2"),
            example([request("1", 3, ends_after=0)], "a0"),
            example([request("1", 3, ends_after=1), request("2", 3)], "a0 b0 | a1 b1 | b2"),
            example([request("1", 2, ends_after=1)], "a0 | a1"),
        ],
        generate=all_of(
            sweeps.ends_within_prompts,
            random_workloads("ends+budget?+shared?+odd-ids?", PREEMPTING, count=30),
        ),
    ),
    Rule(
        "abort",
        sentence="Once aborted, a request has no more rows, and its client gets no more tokens.",
        parts=[wrong("what follows an abort", "after abort")],
        examples=[
            example([request("1", 4, 0, 1)], "a0"),
            example([request("1", 2), request("2", 2, 0, 1)], "a0 | a1", size=1),
            example([request("1", 4, 0, 1), request("2", 4, 0, 1)], "a0 b0"),
            example([request("1111", 4), request("2222", 4, 0, 2)],
                    "a0-3 b0-3 | a4 | a5 | a6", kv_tokens=12),
        ],
        generate=all_of(
            with_aborts(sweeps.eventful),
            with_aborts(random_workloads(UNLIMITED, PREEMPTING, count=10), each=4),
        ),
    ),
    Rule(
        "finish",
        sentence="Once the model has given its last token, a request has no more rows.",
        parts=[wrong("a row after the last token", "after the end")],
        examples=[
            example([request("1", 1)], "a0"),
            example([request("1", 4, ends_after=1)], "a0 | a1"),
            example([request("1", 4, ends_after=0), request("2", 4)], "a0 b0 | b1 | b2 | b3"),
        ],
        generate=random_workloads("ends+queue+budget?", PREEMPTING, count=6),
    ),
    # It comes before progress, since a leak soon ends in a stall and is the better explanation.
    Rule(
        "no-leak",
        sentence="When all is done, the engine serves a full batch, and the largest request that "
        "its cache allows, as a new engine does.",
        parts=[CACHE_LEAK, PLACE_LEAK],
        overlaps=["progress"],
        examples=[
            example([request("1", 3, 0, 1)], "a0 | | | | b0 c0 | b1 c1 | b2 c2", leak_check=True),
            example([request("11111", 3, 0, 1)], "a0-4 | | | | b0 | b1 | b2 | | | c0-5 | c6",
                    size=1, kv_tokens=12, leak_check=True),
        ],
        generate=all_of(
            with_leak_check(with_aborts(sweeps.eventful), [1, 2], [2, 6], [3]),
            with_leak_check(random_workloads(
                PREEMPTING, "tight+ends+shared?", "queue+ends?+budget?", count=18),
                [1, 2], [6], [1, 3], [2]),
            with_leak_check(with_aborts(random_workloads(
                PREEMPTING, "tight+budget+shared?", "queue+budget?", count=9), each=4),
                [1], [3], [2], [1], [6]),
            with_leak_check(with_aborts(random_workloads(PREEMPTING, count=6), only="pre-empted"),
                            [2], [1], [3]),
            with_leak_check(random_workloads("many+tight+budget?+shared?+ends+aborts?", count=6)),
            with_leak_check(sweeps.aborts_at_each_step, [3]),
            sweeps.long_lives,
            if_extended(with_leak_check(with_aborts_at_copies(_RETURNING, each=12), [3])),
            if_extended(with_leak_check(with_aborts_at_copies(_COPYING, each=2), [3], [1])),
            with_leak_check(past_the_window(with_aborts(sweeps.eventful, each=4)), [1, 3]),
            with_leak_check(extensions.crowded_windows, [1]),
        ),
    ),
    Rule(
        "progress",
        sentence="As long as a request is unfinished, some request keeps advancing beyond where it "
        "has been.",
        parts=[
            STALL,
            STALL_AFTER_AN_END,
            wrong("a stall under a limit on the cache", "stall under pressure",
                  builds_on=[CACHE_LEAK, PLACE_LEAK]),
        ],
        examples=[
            example([request("1" * 11, 1)], "a0-10", kv_tokens=16),
            example([request("1111", 1), request("1111", 1, 1)], "a0-3 | b0-3"),
            example([request("1111", 3, 0, 2), request("2222", 2)],
                    "a0-3 b0-3 | a4 | b0-4", kv_tokens=12),
        ],
        generate=all_of(
            sweeps.largest_requests,
            random_workloads("tight+budget+queue+shared?", count=12),
            with_aborts(random_workloads(PREEMPTING, count=6), each=4),
            with_aborts(random_workloads(PREEMPTING, count=18), only="pre-empted"),
            sweeps.long_queues,
            past_the_window(sweeps.largest_requests),
        ),
    ),
    Rule(
        "fcfs",
        sentence="Requests start in the order in which they were added.",
        parts=[wrong("the order in which requests start", "overtaken")],
        overlaps=_STALLS,
        examples=[
            example([request("111", 2), request("22", 1), request("3", 3)],
                    "a0-2 | a3 | b0-1 | c0 | c1 | c2", size=1),
            example([request("1", 2), request("22222", 1), request("3", 1)],
                    "a0 b0-2 | a1 b3-4 c0", size=3, max_step_tokens=4),
            example([request("1", 1), request("2", 1)], "a0 | b0", size=1, kv_tokens=16),
            example([request("1", 2), request("2", 1, 0, 1), request("3", 1), request("4", 1)],
                    "a0 | a1 | c0 | d0", size=1),
        ],
        generate=and_with_ample_cache(all_of(
            random_workloads(UNLIMITED, "queue+shared+budget?", count=24),
            random_workloads("many+queue+aborts+odd-ids?", count=8),
        )),
    ),
    Rule(
        "slot-refill",
        sentence="A step that computes no prompt leaves out no request for which the batch and the "
        "budget have room.",
        parts=[
            wrong("a request that is left out", "left out"),
            wrong("a place that is not refilled", "place not refilled", builds_on=[PLACE_LEAK]),
            wrong("a request that waits as in a stall", "left standing",
                  builds_on=[STALL, STALL_AFTER_AN_END]),
        ],
        overlaps=_STALLS,
        examples=[
            example([request("1", 5), request("2", 1), request("3", 1)],
                    "a0 b0 | a1 c0 | a2 | a3 | a4"),
            example([request("1", 5), request("2", 1, 1)], "a0 | a1 b0 | a2 | a3 | a4"),
            example([request("1", 3), request("2", 1), request("3", 1)],
                    "a0 b0 | a1 c0 | a2", kv_tokens=24),
        ],
        generate=and_with_ample_cache(all_of(
            sweeps.long_answers,
            random_workloads(UNLIMITED, "budget?+ends?", count=20),
            with_aborts(random_workloads(UNLIMITED, count=5), each=4),
            sweeps.wide_batches,
        )),
    ),
    Rule(
        "slot-hold",
        sentence="No more than max_batch_size requests have started and are not yet done.",
        parts=[wrong("too many requests under way", "too many started", builds_on=[OVERFULL])],
        overlaps=_STALLS,
        examples=[
            example([request("1", 2), request("2", 2)], "a0 | a1 | b0 | b1", size=1),
            example([request("1", 9), request("2", 1, 1)],
                    "a0 | a1 | a2 | a3 | a4 | a5 | a6 | a7 | a8 | b0", size=1),
        ],
        generate=and_with_ample_cache(random_workloads("growing+budget?", UNLIMITED, count=16)),
    ),
    Rule(
        "no-recompute",
        sentence="Each position of a request is computed at most once.",
        parts=[wrong("a position that is computed again", "recomputed")],
        overlaps=_STALLS,
        examples=[
            example([request("111111", 2)], "a0-3 | a4-5 | a6", max_step_tokens=4),
            example([request("1", 3), request("2", 3, 0, 1)], "a0 b0 | a1 | a2"),
        ],
        generate=and_with_ample_cache(all_of(
            random_workloads("budget+shared?", UNLIMITED, count=12),
            with_aborts(random_workloads(UNLIMITED, count=4), each=4),
        )),
    ),
]
# fmt: on
