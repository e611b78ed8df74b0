"""Random scenarios, with arrivals aimed at the deadlines."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import product
from typing import Any

from batching_conformance._contracts.timed.case import (
    MISCOUNTS,
    Failure,
    Request,
    Scenario,
    with_design,
    with_tolerance,
)
from batching_conformance._core.sampling import Choices, Sampler
from batching_conformance._declaration import Declaration
from batching_conformance._text import plain_ids

_FEATURES = ("unsorted-ids", "equal-ids", "cancels", "slow-handler", "leaves", "odd-wait", "lag")

# A gap between arrivals is in tenths of the wait, or aims at the current batch's deadline.
Gap = float | str
PACES: dict[str, tuple[Gap, ...]] = {
    "mixed": (0, 3, 1, "due", 6, 0, 12, "before", 4, "after", 27, 10),
    "bursts": (0, 0, 0, 0, 0, 1, 4, 13),
    "trickle": (3, 1, 6, 2, 9, "before", "due", "after"),
    "sparse": (12, 0, 5, 27, 1, 15, 104),
}
SIZES = (2, 3, 4, 1, 2, 5, 8, 3)
WAITS = (10, 10, 20, 50, 10, 100)
# None is near 30 s, after which a batcher may fail a caller.
ODD_WAITS = (0, 0, 1, 0.5, 2.5, 7.25, 10.75, 999, 1500, 2250, 5500)
LAGS = range(1, 9)
# These too are in tenths of the wait.
HANDLERS = ((4,), (25,), (1,), (10,), (25, 0), (14, 2), (0, 33), (3, 1, 45))
PATIENCES = (5, 1, 2, 9, 10, 12, 20, 31)
LEAVINGS = (1, 5, 9, 10, 12)
_LONGEST_HANDLER_TENTH = 10
# Many sums and products of these weights meet the budget, or miss it by one.
BUDGET = 6
WEIGHTS = (1, 2, 3, 1, 2, 3, 4, 5, 6)
OVERSIZED = (7, 20)
KEYS = ("k1", "k2", "k1", "k2", "k3")


def design_of(sampler: Sampler) -> Declaration:
    return sampler.design or Declaration()


def as_played(scenario: Scenario, sampler: Sampler) -> Scenario:
    """A tolerance slows a scenario down."""
    scenario = with_tolerance(scenario, sampler.tolerance_ms or 0)
    return with_design(scenario, design_of(sampler))


def at_each_lag(scenarios: Iterable[Scenario], sampler: Sampler) -> Iterator[Scenario]:
    for scenario, turns in product(scenarios, sampler.by_effort(LAGS[:3], LAGS, range(1, 25))):
        yield scenario._replace(lag_turns=turns)


def compose(
    size: int,
    wait: float,
    callers: Iterable[tuple[Gap, str, float | None]],
    handler: Iterable[float] = (),
    leaving: float | None = None,
    **options: Any,
) -> Scenario:
    """Make a scenario from times in tenths of the wait. The public strategy uses it too.

    A caller is its gap, its ID and how long it waits before it gives up. ``leaving`` counts from
    the last arrival.
    """
    tenth = _tidy(wait / 10) or 1
    now = deadline = pending = 0.0
    requests = []
    for gap, name, patience in callers:
        if isinstance(gap, str):
            now = max(now, deadline + {"before": -tenth, "due": 0, "after": tenth}[gap])
        else:
            now += gap * tenth
        if not pending or now > deadline:
            pending, deadline = 0, now + wait
        pending = (pending + 1) % size
        requests.append(Request(_tidy(now), name, patience and _tidy(now + patience * tenth)))
    leave_at = None if leaving is None else _tidy(now + leaving * tenth)
    for place, request in enumerate(requests):
        if leave_at is not None and (request.cancel_at or 0) >= leave_at:
            requests[place] = request._replace(cancel_at=None)
    # Callers who queue behind a slow handler must not come near their timeout either.
    handler_ms = tuple(_tidy(tenths * min(tenth, _LONGEST_HANDLER_TENTH)) for tenths in handler)
    return Scenario(size, wait, tuple(requests), handler_ms, leave_at, **options)


def with_each(scenario: Scenario, field: str, values: Sequence[Any]) -> Scenario:
    """Give the requests weights or keys, in turn. A repeated ID repeats its value too.

    That is so since a batcher need only give back the string, which then has to tell both.
    """
    value_of_id: dict[str, Any] = {}
    requests = tuple(
        request._replace(**{field: value_of_id.setdefault(request.id, values[n % len(values)])})
        for n, request in enumerate(scenario.requests)
    )
    return scenario._replace(requests=requests)


def random_scenarios(
    *variants: str, pace: str | None = None, count: int = 25
) -> Callable[[Sampler], Iterator[Scenario]]:
    """A generator of ``count`` scenarios of each variant, which is some features joined by +."""

    def generate(sampler: Sampler) -> Iterator[Scenario]:
        total = len(variants) * sampler.by_effort(4, count, 16 * count)
        for number, choices in enumerate(sampler.choices(total)):
            features = variants[number % len(variants)].split("+")
            yield _random_scenario(choices, features, pace, design_of(sampler))

    return generate


def mixed_scenarios(sampler: Sampler) -> Iterator[Scenario]:
    """The features of all rules together."""
    for choices in sampler.choices(sampler.by_effort(10, 80, 2000)):
        features = [name for name in _FEATURES if choices.one_in(3)]
        yield _random_scenario(choices, features, None, design_of(sampler))
    for choices in sampler.choices(sampler.by_effort(4, 30, 1000), "rarer features"):
        rarer = ("raises", "weights", "oversized", "keys")
        features = [name for name in (*_FEATURES, *rarer) if choices.one_in(2)]
        yield _random_scenario(choices, features, None, design_of(sampler))


def _random_scenario(
    choices: Choices, features: Collection[str], pace: str | None, design: Declaration
) -> Scenario:
    gaps = PACES[pace or choices.pick(list(PACES))]
    callers = []
    for _, name in zip(range(choices.pick((2, 3, 4, 5, 6, 8, 11, 18))), plain_ids(), strict=False):
        if "equal-ids" in features and choices.below(3):
            name = choices.pick("xy")
        elif "unsorted-ids" in features:
            name = choices.pick("zmbk") + name
        gives_up = "cancels" in features and choices.one_in(3)
        callers.append((choices.pick(gaps), name, choices.pick(PATIENCES) if gives_up else None))
    failures: tuple[Failure, ...] = ()
    if "raises" in features or "miscounts" in features:
        ways = ("raises",) if "raises" in features else MISCOUNTS
        calls = sorted({choices.below(4) for _ in range(2)})
        failures = tuple(Failure(call, choices.pick(ways)) for call in calls)
    scenario = compose(
        choices.pick(SIZES),
        choices.pick(ODD_WAITS if "odd-wait" in features else WAITS),
        callers,
        choices.pick(HANDLERS) if "slow-handler" in features else (),
        choices.pick(LEAVINGS) if "leaves" in features else None,
        lag_turns=choices.pick(LAGS) if "lag" in features else 0,
        failures=failures,
    )
    if design.weights and "weights" in features:
        choice = WEIGHTS + OVERSIZED if "oversized" in features else WEIGHTS
        weights = [choices.pick(choice) for _ in callers]
        scenario = with_each(scenario._replace(budget=BUDGET), "weight", weights)
    if design.keys and "keys" in features:
        scenario = with_each(scenario, "key", [choices.pick(KEYS) for _ in callers])
    return scenario


def _tidy(ms: float) -> float:
    return int(ms) if ms == int(ms) else round(ms, 6)
