"""The rules for a simulator."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from batching_conformance._engine.contract import Example, Rule
from batching_conformance._engine.sampling import Sampler
from batching_conformance._simulator import generate, relaxations
from batching_conformance._simulator.workload import KEYS, Group, Workload


def example(
    requests: list[tuple[Any, ...]], size: int, step: float, *values: float, again: bool = False
) -> Example[Workload]:
    """A request is its arrival, its tokens and perhaps an ID. The values are in `KEYS` order."""
    groups = tuple(Group(float(arrival), *rest) for arrival, *rest in requests)
    return Example(Workload(groups, size, float(step), again), dict(zip(KEYS, values, strict=True)))


def drawn(
    *features: str, pace: str | None = None, times: int = 1
) -> Callable[[Sampler], Iterator[Workload]]:
    def draw(sampler: Sampler) -> Iterator[Workload]:
        for dice in sampler.dice(times * sampler.by_effort(5, 60, 1000)):
            yield generate.compose(dice, features, pace)

    return draw


def _empty_inputs(sampler: Sampler) -> Iterator[Workload]:
    return (workload._replace(groups=()) for workload in drawn("again")(sampler))


# The values: completed, tokens, total time, throughput, mean latency, mean queue time.
# fmt: off
RULES = [
    Rule(
        "result-shape",
        sentence=f"The result is a mapping of {', '.join(KEYS[:-1])} and {KEYS[-1]} to numbers.",
        examples=[example([(0, 2)], 2, 1, 1, 2, 2, 1, 2, 0)],
        generate=drawn(),
    ),
    Rule(
        "arrival-order",
        sentence="Requests are served by arrival time, and ties in input order. The input may be "
        "unsorted, and IDs mean nothing.",
        examples=[
            example([(1, 1), (0, 3)], 1, 1, 2, 4, 4, 1, 3, 1),
            example([(0, 3, 9), (0, 1, 2)], 1, 1, 2, 4, 4, 1, 3.5, 1.5),
            example([(0, 1, 5), (0, 3, 5)], 2, 1, 2, 4, 3, 1.3333, 2, 0),
        ],
        generate=drawn("unsorted", "odd-ids", times=2),
        relaxation=relaxations.ARRIVAL_ORDER,
    ),
    Rule(
        "admission",
        sentence="A request joins at the first step boundary at or after its arrival that has a "
        "free slot.",
        examples=[
            example([(0, 4), (1, 1)], 2, 1, 2, 5, 4, 1.25, 2.5, 0),
            example([(0, 4), (1.25, 1)], 2, 1, 2, 5, 4, 1.25, 2.875, 0.375),
        ],
        generate=drawn(pace="steady"),
        relaxation=relaxations.ADMISSION,
    ),
    Rule(
        "capacity",
        sentence="Up to max_batch_size requests run at once: never more, and never fewer while "
        "one waits.",
        examples=[example([(0, 1), (0, 1), (0, 1)], 2, 1, 3, 3, 2, 1.5, 1.3333, 0.3333)],
        generate=drawn(pace="crowded"),
        relaxation=relaxations.CAPACITY,
    ),
    Rule(
        "slot-refill",
        sentence="A freed slot is filled for the very next step.",
        examples=[example([(0, 4), (0, 1), (0, 1)], 2, 1, 3, 6, 4, 1.5, 2.3333, 0.3333)],
        generate=drawn(pace="crowded"),
        relaxation=relaxations.SLOT_REFILL,
    ),
    Rule(
        "decode-step",
        sentence="A step takes time_per_token whatever the batch, and gives each running request "
        "one token.",
        examples=[example([(0, 4), (0, 2)], 2, 0.5, 2, 6, 2, 3, 1.5, 0)],
        generate=drawn(),
    ),
    Rule(
        "idle-skip",
        sentence="The clock starts at 0. With nothing to run it jumps to the next arrival, and "
        "steps count from there.",
        examples=[example([(0, 1), (2.5, 2), (3, 1)], 2, 1, 3, 4, 4.5, 0.8889, 1.5, 0.1667)],
        generate=drawn(pace="sparse"),
        relaxation=relaxations.IDLE_SKIP,
    ),
    Rule(
        "metrics",
        sentence="Latency and queue time count from arrival, and total_time from 0.",
        examples=[example([(4, 2), (5, 2)], 1, 1, 2, 4, 8, 0.5, 2.5, 0.5)],
        generate=drawn("ints"),
        relaxation=relaxations.METRICS,
    ),
    Rule(
        "rounding",
        sentence="Values have four decimals, and only the final values are rounded.",
        examples=[
            example([(0, 1), (0, 1), (0, 1)], 1, 3 / 64, 3, 3, 0.1406, 21.3333, 0.0938, 0.0469),
        ],
        generate=drawn("fine-steps", times=2),
        relaxation=relaxations.ROUNDING,
    ),
    Rule(
        "empty-input",
        sentence="With no requests every value is 0, but total_time is 1.",
        examples=[example([], 2, 0.5, 0, 0, 1, 0, 0, 0)],
        generate=_empty_inputs,
        relaxation=relaxations.EMPTY_INPUT,
    ),
    Rule(
        "zero-tokens",
        sentence="A request for 0 tokens holds a slot for one step and adds no token.",
        examples=[example([(0, 0), (0, 1)], 1, 1, 2, 1, 2, 0.5, 1.5, 0.5)],
        generate=drawn("zero-tokens"),
        relaxation=relaxations.ZERO_TOKENS,
    ),
    Rule(
        "pure",
        sentence="The input is unchanged, and nothing is kept between calls.",
        examples=[example([(1, 1), (0, 3)], 1, 1, 2, 4, 4, 1, 3, 1, again=True)],
        generate=drawn("again", "unsorted", "ints"),
        relaxation=relaxations.PURE,
    ),
    Rule(
        "no-hidden-limits",
        sentence="The rules hold for any batch size, queue length, run length and time scale.",
        examples=[example([(2**30, 300)], 300, 0.5, 1, 300, 2**30 + 150, 0, 150, 0)],
        generate=lambda sampler: chain(
            generate.near_misses(), drawn("odd-scale", times=3)(sampler), drawn("long")(sampler),
            generate.large(sampler),
        ),
        relaxation=relaxations.NO_HIDDEN_LIMITS,
    ),
]
# fmt: on
