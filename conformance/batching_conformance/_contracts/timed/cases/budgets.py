"""Scenarios that are aimed at budgets and keys, alone and together with what else can go wrong."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from batching_conformance._contracts.timed.case import (
    Failure,
    Request,
    Scenario,
    arriving,
    giving_up,
)
from batching_conformance._contracts.timed.cases.generate import design_of, with_each
from batching_conformance._core.sampling import Sampler

_BUDGET = 4


def weighing(
    size: int, arrivals: Iterable[float], weights: Sequence[int], budget: int = _BUDGET
) -> Scenario:
    return with_each(Scenario(size, 10, arriving(arrivals), budget=budget), "weight", weights)


def keyed(size: int, arrivals: Iterable[float], keys: Iterable[int]) -> Scenario:
    return with_each(Scenario(size, 10, arriving(arrivals)), "key", [f"k{key}" for key in keys])


def within_budget(sampler: Sampler) -> Iterator[Scenario]:
    """Sums that fit exactly or miss by one, and light requests before and behind heavy ones."""
    for count in range(1, sampler.by_effort(2, 3, 4) + 1):
        for weights in product(range(1, _BUDGET + 1), repeat=count):
            yield weighing(4, range(0, 3 * count, 3), weights)
    for weights in ((2, 2), (3, 2), (2, 2, 1), (1, 3, 1), (3, 3, 3), (1, 1, 1, 1, 1), (1, 4, 1, 2)):
        for size in (2, 8):
            yield _with_sequel(weighing(size, [0] * len(weights), weights))
        yield _with_sequel(weighing(3, range(len(weights)), weights))
    # The size must still count requests, and a large budget must be as exact as a small one.
    yield weighing(2, [0, 1, 2], (5, 5, 5), budget=100)
    yield weighing(4, [0, 1], (5, 5), budget=100)
    for weights in ((500, 500), (500, 501), (999, 1), (1000, 1), (333, 333, 333)):
        yield weighing(4, range(len(weights)), weights, budget=1000)
    yield weighing(4, [0, 1], (1, 1), budget=1)
    yield weighing(64, [0] * 50, (1, 1, 2), budget=40)
    # A caller that gives up frees its weight only if its request stays behind.
    yield giving_up(weighing(3, [0, 2], (3, 3)), {0: 1})
    yield from _refilled_after_a_cancellation()
    yield from _crossed(sampler, weighing(3, [0, 1, 2], (3, 3, 1)))
    yield from _crossed(sampler, weighing(3, [0, 1, 2, 3], (2, 2, 1, 3)))


def _refilled_after_a_cancellation() -> Iterator[Scenario]:
    """The rest of the batch is weighed anew, and then more come than fit."""
    for first, place in product(product((1, 3), repeat=3), range(3)):
        scenario = weighing(16, [0, 0, 0, *[2] * 7], (*first, 1, 1, 1, 1, 3, 3, 3), budget=12)
        yield giving_up(scenario, {place: 1})


def over_budget(sampler: Sampler) -> Iterator[Scenario]:
    for weight in (_BUDGET + 1, 10 * _BUDGET):
        patterns = ((weight,), (weight, 1), (1, weight), (1, weight, 1), (weight, weight, 1))
        for weights, gap in product(patterns, (0, 3)):
            yield _with_sequel(weighing(3, (gap * n for n in range(len(weights))), weights))
    # So that a place or a permit which each of them leaks runs out.
    count = sampler.by_effort(12, 70, 500)
    yield weighing(2, range(0, 25 * (count + 1), 25), [_BUDGET + 1] * count + [1])
    yield from _crossed(sampler, weighing(3, [0, 1, 2], (1, _BUDGET + 1, 1)))


def several_keys(sampler: Sampler) -> Iterator[Scenario]:
    """Keys that alternate, a key that returns after a pause, and hundreds of keys."""
    for count in range(2, sampler.by_effort(3, 4, 5) + 1):
        for keys in product((1, 2), repeat=count - 1):
            for size, gap in ((2, 0), (2, 3), (3, 3), (4, 7)):
                yield keyed(size, range(0, gap * count, gap) if gap else [0] * count, (1, *keys))
    for pause in (25, 1500, 400_000):
        yield keyed(2, [0, 1, pause, pause + 25, pause + 26], (1, 2, 1, 2, 2))
        yield keyed(2, [0, 1, pause, 2 * pause, 2 * pause + 3], (1, 1, 2, 1, 1))
    # A quiet key must not starve behind a busy one.
    yield keyed(2, range(30), [1, 2, *[1] * 28])
    yield keyed(3, range(0, 40, 2), [1, *[2, 3] * 10])
    many = sampler.by_effort(140, 300, 1100)
    yield keyed(2, [*[0] * many, 3, 40], range(1, many + 1))
    yield keyed(3, [*range(0, 12 * many, 12), 12 * many + 30], range(1, many + 1))
    yield from _crossed(sampler, keyed(2, [0, 1, 2], (1, 2, 1)))
    yield from _crossed(sampler, keyed(3, [0, 1, 2, 3], (1, 2, 2, 3)))
    if design_of(sampler).weights:
        for weights in ((3, 3, 1, 1), (2, 2, 2, 2), (3, 1, 3, 4), (1, _BUDGET + 1, 1, 1)):
            both = with_each(keyed(3, range(4), (1, 2)), "weight", weights)
            yield _with_sequel(both._replace(budget=_BUDGET))
        # One key's batch is cut by weight while an older request of another key waits.
        for keys, three in product(((1, 2, 1), (1, 2, 2)), ((3, 1, 3), (1, 3, 3), (3, 3, 3))):
            yield with_each(keyed(3, [0, 1, 5], keys)._replace(budget=_BUDGET), "weight", three)


def _with_sequel(scenario: Scenario) -> Scenario:
    """Add requests for when all is over. They show a weight or a key that was not forgotten."""
    last = scenario.requests[-1]
    start = last.at + 40 + 4 * max(scenario.handler_ms, default=0)
    sequel = [Request(start, "w"), Request(start + 1, "x"), Request(start + 60, "y", key=last.key)]
    if scenario.budget is not None:
        half = scenario.budget // 2
        weights = zip(
            [*sequel, Request(start + 61, "z", key=last.key)],
            (half, half, half + 1, half),
            strict=True,
        )
        sequel = [request._replace(weight=weight) for request, weight in weights]
    return scenario._replace(requests=(*scenario.requests, *sequel))


def _crossed(sampler: Sampler, scenario: Scenario) -> Iterator[Scenario]:
    """Many real faults need a slow or failing handler, a cancellation or closing as well."""
    requests = scenario.requests
    for handler_ms in ((), (25,)):
        plain = scenario._replace(handler_ms=handler_ms)
        yield _with_sequel(plain)
        for call, how in ((0, "raises"), (1, "raises"), (0, "too few")):
            yield _with_sequel(plain._replace(failures=(Failure(call, how),)))
        for place, patience in product(
            range(len(requests)), sampler.by_effort((4,), (0.5, 4), (0.5, 4, 12))
        ):
            yield _with_sequel(giving_up(plain, {place: requests[place].at + patience}))
        yield plain._replace(leave_at=requests[-1].at + 1)
        if design_of(sampler).results is not False:
            yield plain._replace(leave_at=requests[-1].at)
    at_once = tuple(request._replace(at=10 * bool(request.at)) for request in requests)
    for turns in sampler.by_effort((1,), (0, 1, 2, 3), range(9)):
        yield scenario._replace(requests=at_once, lag_turns=turns)
