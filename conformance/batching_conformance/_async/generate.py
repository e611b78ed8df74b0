"""Scenarios: drawn from dice, all the small ones, and a few large ones."""

from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate, permutations, product

from batching_conformance._async.scenario import Request, Scenario
from batching_conformance._engine.sampling import Dice, Sampler
from batching_conformance._text import plain_ids

FEATURES = ("unsorted-ids", "equal-ids", "cancels", "slow-handler", "leaves", "odd-wait", "lag")

# Gaps between arrivals, in tenths of the wait. "due" aims at the current batch's deadline.
PACES: dict[str, tuple[float | str, ...]] = {
    "mixed": (0, 3, 1, "due", 6, 0, 12, "before", 4, "after", 27, 10),
    "bursts": (0, 0, 0, 0, 0, 1, 4, 13),
    "trickle": (3, 1, 6, 2, 9, "before", "due", "after"),
    "sparse": (12, 0, 5, 27, 1, 15, 104),
}
_SIZES = (3, 2, 4, 1, 2, 5, 8, 3)
_WAITS = (10, 10, 20, 50, 10, 100)
_ODD_WAITS = (0, 0, 1, 0.5, 2.5, 7.25, 10.75, 999, 1500, 61_000, 3_600_000)
_LAGS = range(1, 9)
_HANDLERS = ((4,), (25,), (1,), (10,), (25, 0), (14, 2), (0, 33), (3, 1, 45))


def arriving(times: Iterable[float]) -> tuple[Request, ...]:
    return tuple(map(Request, times, plain_ids()))


def compose(
    dice: Dice, features: Collection[str] | None = None, pace: str | None = None
) -> Scenario:
    """Without ``features`` and ``pace``, the dice choose those too."""
    count = dice.pick((2, 3, 4, 5, 6, 8, 11, 18))
    if features is None:
        features = [feature for feature in FEATURES if dice.one_in(3)]
    size, wait = dice.pick(_SIZES), dice.pick(_ODD_WAITS if "odd-wait" in features else _WAITS)
    tenth = _tidy(wait / 10) or 1
    gaps = PACES[pace or dice.pick(list(PACES))]
    requests = []
    for at, name in zip(_arrivals(dice, count, size, wait, tenth, gaps), plain_ids(), strict=False):
        if "equal-ids" in features and dice.below(3):
            name = dice.pick("xy")
        elif "unsorted-ids" in features:
            name = dice.pick("zmbk") + name
        cancels = "cancels" in features and dice.one_in(3)
        patience = dice.pick((5, 1, 2, 9, 10, 12, 20, 31)) * tenth if cancels else None
        requests.append(Request(at, name, patience and _tidy(at + patience)))
    handler = dice.pick(_HANDLERS) if "slow-handler" in features else ()
    scenario = Scenario(size, wait, tuple(requests), tuple(_tidy(t * tenth) for t in handler))
    if "lag" in features:
        scenario = scenario._replace(lag_turns=dice.pick(_LAGS))
    if "leaves" not in features:
        return scenario
    return leaving_at(scenario, _tidy(requests[-1].at + dice.pick((1, 5, 9, 10, 12)) * tenth))


def leaving_at(scenario: Scenario, at: float) -> Scenario:
    requests = tuple(
        r._replace(cancel_at=None) if (r.cancel_at or 0) >= at else r for r in scenario.requests
    )
    return scenario._replace(requests=requests, leave_at=at)


def _arrivals(
    dice: Dice, count: int, size: int, wait: float, tenth: float, gaps: tuple[float | str, ...]
) -> Iterator[float]:
    now: float = 0
    deadline: float = 0
    pending = 0
    for _ in range(count):
        gap = dice.pick(gaps)
        if isinstance(gap, str):
            now = max(now, deadline + {"before": -tenth, "due": 0, "after": tenth}[gap])
        else:
            now += gap * tenth
        if not pending or now > deadline:
            pending, deadline = 0, now + wait
        pending = (pending + 1) % size
        yield _tidy(now)


def _tidy(ms: float) -> float:
    return int(ms) if ms == int(ms) else round(ms, 6)


_SMALL_GAPS = (0, 3, 7, 10, 12)


def _exhaustive_count(sampler: Sampler) -> int:
    return sampler.by_effort(3, 4, 6)


def exhaustive(sampler: Sampler) -> Iterator[Scenario]:
    for count in range(1, _exhaustive_count(sampler) + 1):
        for gaps in product((0, 3), *[_SMALL_GAPS] * (count - 1)):
            for size in range(1, min(count + 1, 4) + 1):
                yield Scenario(size, 10, arriving(accumulate(gaps)))


def exhaustive_claim(sampler: Sampler) -> str:
    return (
        f"every trace of up to {_exhaustive_count(sampler)} arrivals 0, 3, 7, 10 or 12 ms apart, "
        "with a wait of 10 ms, at sizes up to 4"
    )


def _at_each_lag(scenarios: Iterable[Scenario], sampler: Sampler) -> Iterator[Scenario]:
    for scenario, turns in product(scenarios, sampler.by_effort(_LAGS[:3], _LAGS, range(1, 25))):
        yield scenario._replace(lag_turns=turns)


def racing_arrivals(sampler: Sampler) -> Iterator[Scenario]:
    """Arrivals at the instant when a batch fills, falls due or has been handled."""
    arrivals = ((0, 0, 0), (0, 0, 0, 0, 0), (0, 10), (0, 10, 10, 10), (0, 0, 4), (0, 14))
    scenarios = (
        Scenario(2, 10, arriving(times), handler)
        for times, handler in product(arrivals, ((), (4,)))
    )
    return _at_each_lag(scenarios, sampler)


def racing_cancellations(sampler: Sampler) -> Iterator[Scenario]:
    """The first caller gives up at the instant when its batch falls due or has been handled."""
    first, *others = arriving((0, 2, 60))
    scenarios = (
        Scenario(3, 10, (first._replace(cancel_at=at), *others), handler)
        for at, handler in ((10, ()), (10, (4,)), (14, (4,)))
    )
    return _at_each_lag(scenarios, sampler)


def each_cancellation(sampler: Sampler) -> Iterator[Scenario]:
    """Each of three callers gives up at each stage: waiting, at the deadline, and being handled."""
    sizes, handlers = sampler.by_effort(((3,), ((),)), *[((2, 3, 4), ((), (8,)))] * 2)
    for size, handler, place, patience in product(sizes, handlers, range(3), (1, 3, 10, 13)):
        requests = list(arriving((0, 2, 4, 6, 60)))
        requests[place] = requests[place]._replace(cancel_at=requests[place].at + patience)
        yield Scenario(size, 10, tuple(requests), handler)
        if patience == 1:
            yield Scenario(size, 10, tuple(r._replace(id="x") for r in requests), handler)
    yield from _several_cancellations(sampler)


def _several_cancellations(sampler: Sampler) -> Iterator[Scenario]:
    """Two or all of a batch give up, in each order; and whole batches do, time after time."""
    for order in (*permutations(range(3), 2), (0, 1, 2), (2, 1, 0)):
        requests = list(arriving((0, 0, 0, 7, 60)))
        for at, place in enumerate(order, start=1):
            requests[place] = requests[place]._replace(cancel_at=at)
        yield Scenario(5, 10, tuple(requests))
    *abandoned, last = arriving(range(0, 20 * sampler.by_effort(20, 140, 1100), 20))
    yield Scenario(2, 10, (*(r._replace(cancel_at=r.at + 1) for r in abandoned), last))


def large(sampler: Sampler) -> Iterator[Scenario]:
    for size in sampler.by_effort((17, 130), (17, 65, 257, 1100), (17, 65, 257, 1100, 4200)):
        yield Scenario(size, 10, arriving([0] * (size + 2)))
    for batches in sampler.by_effort((16,), (16, 256), (16, 256, 1024)):
        yield Scenario(2, 10, arriving([*[0] * 2 * batches, 5]))
    for silence in (1500, 100_000, 4_000_000):
        yield Scenario(3, 10, arriving([0, silence, silence + 3]))
    backlog = sampler.by_effort(130, 1100, 11_000)
    yield Scenario(8, 10, arriving([0] * backlog), handler_ms=(5,))
    yield Scenario(2, 10, arriving(7 * n + n % 3 * 3 for n in range(backlog // 2)))
