"""The rules for a simulator, from plain to unusual.

``When`` is a situation of one request, ``With`` one of a whole workload, and ``Wrong`` an aspect.
"""

from functools import partial
from typing import Any

from batching_conformance._contracts.simulator import generate
from batching_conformance._contracts.simulator.case import KEYS, Group, Workload
from batching_conformance._contracts.simulator.events import Event, events
from batching_conformance._contracts.simulator.generate import random_workloads
from batching_conformance._contracts.simulator.judge import Mismatch
from batching_conformance._core.rules import Aspect, Example, Rule, Setting, Situation, all_of

When = Situation[Event]
With = Setting[Workload]
Wrong = Aspect[Mismatch]

_DERIVED = ("avg_latency", "avg_queue_time", "throughput_tps")


def example(
    requests: list[tuple[Any, ...]], size: int, step: float, *values: float, again: bool = False
) -> Example[Workload]:
    """A request is its arrival, its tokens and perhaps an ID. The values are in `KEYS` order."""
    groups = tuple(Group(float(arrival), *rest) for arrival, *rest in requests)
    return Example(Workload(groups, size, float(step), again), dict(zip(KEYS, values, strict=True)))


def _moves_both_means(mismatch: Mismatch) -> bool:
    """A request that starts later also ends later by as much. Each mean may be rounded."""
    return abs(mismatch.error("avg_latency") - mismatch.error("avg_queue_time")) < 0.0002


def _leaves_a_slot_unused(mismatch: Mismatch) -> bool:
    """Requests wait longer than they should, where one takes over the slot of another."""
    if mismatch.kind != "values" or mismatch.error("avg_queue_time") < 0.01:
        return False
    return _moves_both_means(mismatch) and any(event.waited for event in events(mismatch.workload))


def _measures_wrongly(mismatch: Mismatch) -> bool:
    """No other schedule would give these values: it would move the two means together."""
    if mismatch.is_only_in("total_time", "throughput_tps"):
        return True
    if not mismatch.is_only_in(*_DERIVED):
        return False
    return not _moves_both_means(mismatch)


def _is_derived(mismatch: Mismatch) -> bool:
    starts_late = all(group.arrival > 0 for group in mismatch.workload.groups)
    return mismatch.is_only_in(*_DERIVED, *(["total_time"] if starts_late else []))


def _is_off_by(most: float, mismatch: Mismatch) -> bool:
    if mismatch.kind != "values":
        return False
    # Throughput is a quotient, so it magnifies an error in the total time.
    scale = {"throughput_tps": mismatch.exact["throughput_tps"] / mismatch.exact["total_time"]}
    return all(
        abs(mismatch.error(key)) <= most * max(1, scale.get(key, 1)) for key in mismatch.keys
    )


def _rounds_wrongly(mismatch: Mismatch) -> bool:
    def has_fewer_digits(key: str) -> bool:
        shorter = [round(mismatch.exact[key], digits) for digits in (1, 2, 3)]
        return mismatch.got[key] != 0 and mismatch.got[key] in shorter

    is_coarse = mismatch.kind == "values" and all(map(has_fewer_digits, mismatch.keys))
    return is_coarse or _is_off_by(0.001, mismatch)


def _is_large(event: Event) -> bool:
    return event.served_before >= 8 or event.workload.size > 8 or event.tokens > 16


def _has_odd_scale(event: Event) -> bool:
    return any(time > 256 or time * 256 % 1 for time in (event.arrival, event.workload.step))


OTHER_IDS = With(
    "IDs other than the indexes",
    lambda workload: any(group.id is not None for group in workload.groups),
)
CALLED_AGAIN = With("a call that is repeated", lambda workload: workload.again)

# The values: completed, tokens, total time, throughput, mean latency, mean queue time.
# fmt: off
RULES = [
    Rule(
        "result-shape",
        sentence=f"The result is a mapping of {', '.join(KEYS[:-1])} and {KEYS[-1]} to numbers.",
        parts=[Wrong("the form of the result", lambda m: m.kind == "malformed")],
        can_be_accepted=False,
        examples=[example([(0, 2)], 2, 1, 1, 2, 2, 1, 2, 0)],
        generate=random_workloads(count=10),
    ),
    Rule(
        "decode-step",
        sentence="A step takes time_per_token whatever the batch, and gives each running request "
        "one token.",
        parts=[
            Wrong("the values", lambda m: m.kind == "values"),
            When("several requests at once", lambda e: e.beside > 0),
        ],
        can_be_accepted=False,
        examples=[
            example([(0, 1), (0, 1)], 4, 1, 2, 2, 1, 2, 1, 0),
            example([(0, 4), (0, 2)], 4, 0.5, 2, 6, 2, 3, 1.5, 0),
        ],
        generate=random_workloads(pace="crowded", count=30),
    ),
    Rule(
        "capacity",
        sentence="Up to max_batch_size requests run at once: never more, and never fewer while "
        "one waits.",
        parts=[
            When("a full batch of several", lambda e: 1 < e.beside + 1 == e.workload.size),
            When("a request that waits for a slot", lambda e: e.waited),
        ],
        overlaps=["slot-refill", "metrics"],
        examples=[
            example([(0, 1), (0, 1)], 2, 1, 2, 2, 1, 2, 1, 0),
            example([(0, 1), (0, 1), (0, 1)], 2, 1, 3, 3, 2, 1.5, 1.3333, 0.3333),
        ],
        generate=all_of(generate.each_size, random_workloads(pace="crowded")),
    ),
    Rule(
        "slot-refill",
        sentence="A freed slot is filled for the very next step.",
        parts=[
            Wrong("a request that waits although a slot is free", _leaves_a_slot_unused),
            When("a slot that is taken over while others run",
                 lambda e: e.follows_another and e.beside > e.starting_with),
        ],
        overlaps=["metrics"],
        examples=[example([(0, 5), (0, 2), (0.5, 1)], 2, 1, 3, 8, 5, 1.6, 3.1667, 0.5)],
        generate=all_of(generate.handovers, random_workloads(pace="crowded")),
    ),
    Rule(
        "admission",
        sentence="A request joins at the first step boundary at or after its arrival that has a "
        "free slot.",
        parts=[
            When("an arrival at a running batch that has room",
                 lambda e: e.arrival > e.busy_since and not e.waited),
        ],
        overlaps=["metrics"],
        examples=[
            example([(0, 4), (1, 1)], 3, 1, 2, 5, 4, 1.25, 2.5, 0),
            example([(0, 4), (1.25, 1)], 3, 1, 2, 5, 4, 1.25, 2.875, 0.375),
        ],
        generate=random_workloads(pace="steady"),
    ),
    Rule(
        "idle-skip",
        sentence="The clock starts at 0. With nothing to run it jumps to the next arrival, and "
        "steps count from there.",
        parts=[When("idle time", lambda e: e.ends_idle_time)],
        overlaps=["metrics"],
        examples=[
            example([(0, 1), (2.5, 2), (3, 1)], 3, 1, 3, 4, 4.5, 0.8889, 1.5, 0.1667),
            example([(0, 1), (1.25, 1)], 3, 1, 2, 2, 2.25, 0.8889, 1, 0),
        ],
        generate=random_workloads(pace="sparse"),
    ),
    Rule(
        "metrics",
        sentence="Latency and queue time count from arrival, and total_time from 0.",
        parts=[
            Wrong("the two means and the throughput", _measures_wrongly,
                  relaxes=_is_derived),
            Wrong("the two counts",
                  lambda m: m.is_only_in("completed", "total_tokens_generated", "throughput_tps")
                  and not m.is_only_in("throughput_tps")),
        ],
        examples=[example([(4, 2), (5, 2)], 1, 1, 2, 4, 8, 0.5, 2.5, 0.5)],
        generate=all_of(generate.each_step, random_workloads("ints")),
    ),
    Rule(
        "rounding",
        sentence="Values have four decimals, and only the final values are rounded.",
        parts=[Wrong("a difference of up to 0.01", _rounds_wrongly, partial(_is_off_by, 0.01))],
        overlaps=["metrics"],
        examples=[
            example([(0, 1), (0, 1), (0, 1)], 1, 3 / 64, 3, 3, 0.1406, 21.3333, 0.0938, 0.0469),
        ],
        generate=random_workloads("fine-steps", count=120),
    ),
    Rule(
        "arrival-order",
        sentence="Requests are served by arrival time, and ties in input order. The input may be "
        "unsorted, and IDs mean nothing.",
        parts=[
            When("requests of different lengths that wait together",
                 lambda e: e.rival_arrival is not None),
            # A simulator that breaks ties by ID may trip over indexes too, as by their text.
            When("requests of different lengths that tie for a slot",
                 lambda e: e.rival_arrival == e.arrival, builds_on=[OTHER_IDS]),
            When("unsorted input", lambda e: e.is_out_of_order),
            OTHER_IDS,
            With("a request's keys in another order", lambda workload: workload.keys_reversed),
        ],
        examples=[
            example([(1, 1), (0, 3)], 1, 1, 2, 4, 4, 1, 3, 1),
            example([(0, 3), (0, 1)], 1, 1, 2, 4, 4, 1, 3.5, 1.5),
            example([(0, 3, 9), (0, 1, 2)], 1, 1, 2, 4, 4, 1, 3.5, 1.5),
            example([(0, 1, 5), (0, 3, 5)], 2, 1, 2, 4, 3, 1.3333, 2, 0),
        ],
        generate=all_of(
            generate.each_order,
            random_workloads(pace="crowded"),
            random_workloads("unsorted", count=120),
            random_workloads("unsorted", "odd-ids", count=120),
        ),
    ),
    Rule(
        "zero-tokens",
        sentence="A request for 0 tokens holds a slot for one step and adds no token.",
        parts=[When("a request for 0 tokens", lambda e: e.tokens == 0)],
        examples=[
            example([(0, 0), (0, 1)], 1, 1, 2, 1, 2, 0.5, 1.5, 0.5),
            example([(0, 1), (0, 0)], 1, 1, 2, 1, 2, 0.5, 1.5, 0.5),
            example([(0, 0)], 1, 2, 1, 0, 2, 0, 2, 0),
        ],
        generate=random_workloads("zero-tokens"),
    ),
    Rule(
        "empty-input",
        sentence="With no requests every value is 0, but total_time is 1.",
        parts=[With("the empty list", lambda workload: not workload.groups)],
        examples=[example([], 2, 0.5, 0, 0, 1, 0, 0, 0)],
        generate=generate.empty_inputs,
    ),
    Rule(
        "no-hidden-limits",
        sentence="The rules hold for any batch size, queue length, run length and time scale.",
        parts=[
            When("more than 8 requests or slots, or more than 16 tokens", _is_large),
            When("very large or fine times", _has_odd_scale),
        ],
        examples=[example([(2**30, 300)], 300, 0.5, 1, 300, 2**30 + 150, 0, 150, 0)],
        generate=all_of(
            generate.near_misses,
            generate.quiet_stretches,
            random_workloads("odd-scale", count=180),
            random_workloads("many", count=120),
            random_workloads("many", "unsorted"),
            random_workloads("many", "long"),
            generate.large,
        ),
    ),
    Rule(
        "pure",
        sentence="The input is unchanged, and nothing is kept between calls.",
        parts=[Wrong("what a call leaves behind", lambda m: m.kind == "impure"), CALLED_AGAIN],
        examples=[
            example([(1, 1), (0, 3)], 1, 1, 2, 4, 4, 1, 3, 1, again=True),
            example([], 2, 0.5, 0, 0, 1, 0, 0, 0, again=True),
        ],
        generate=random_workloads("again", "unsorted", "ints"),
    ),
]
# fmt: on
