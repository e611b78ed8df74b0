"""Workloads: random ones, all the small ones, large ones, and the user's own."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import accumulate, product, takewhile

from batching_conformance._contracts.simulator.case import Group, Workload, is_exact
from batching_conformance._core.sampling import Arrival, Choices, Sampler

_FEATURES = (
    "unsorted",
    "odd-ids",
    "zero-tokens",
    "fine-steps",
    "odd-scale",
    "again",
    "ints",
    "long",
    "many",
)

# Gaps between arrivals, in steps. Whole ones land on boundaries, and the others just miss them.
PACES = {
    "mixed": (0, 1, 0.5, 0, 2, 0.25, 0.75, 1, 3, 1.5, 9, 20.25),
    "crowded": (0, 0, 0, 0, 0.5, 1),
    "steady": (1, 0.5, 1, 2, 0.25, 1.75),
    "sparse": (6, 0, 9.5, 1, 20.25, 0.5),
}
_STEPS = (1.0, 0.5, 2.0, 0.25, 0.75, 1.5, 3.0)
_FINE_STEPS = (2**-5, 3 * 2**-6, 2**-6, 7 * 2**-6, 13 * 2**-5)
_SCALES = (2**-10, 2**-14, 2**-20, 2**-34, 2**-60, 2**10, 2**20, 2**34, 1, 1, 1, 1)
_OFFSETS = (0, 2**17, 2**24 + 1, 1_700_000_000, 2**32, 2**40)
_HAIRS = (2**-12, 2**-21, 2**-31, 2**-41)
_TOKENS = (1, 2, 3, 1, 2, 4, 5, 8, 13)
_SIZES = (2, 1, 3, 2, 4, 5, 8)
_IDS = (7, 7, 0, 3, 10, 9, 1000)


def random_workloads(
    *features: str, pace: str | None = None, count: int = 60
) -> Callable[[Sampler], Iterator[Workload]]:
    """A generator of ``count`` workloads at the default effort."""

    def generate(sampler: Sampler) -> Iterator[Workload]:
        total = sampler.by_effort(max(count // 12, 1), count, 16 * count)
        for choices in sampler.choices(total, f"{features}"):
            yield _random_workload(choices, features, pace)

    return generate


def mixed_workloads(sampler: Sampler) -> Iterator[Workload]:
    """The features of all rules together."""
    for choices in sampler.choices(sampler.by_effort(20, 120, 3000)):
        yield _random_workload(choices, [name for name in _FEATURES if choices.one_in(3)], None)


def _random_workload(choices: Choices, features: Collection[str], pace: str | None) -> Workload:
    count = choices.pick((4, 9, 14, 30, 80) if "many" in features else (1, 2, 3, 4, 5, 6, 8, 8))
    gaps = PACES[pace or choices.pick(list(PACES))]
    step = choices.pick(_FINE_STEPS if "fine-steps" in features else _STEPS)
    if "ints" in features and step.is_integer():
        step = int(step)
    # Long requests, and gaps to match, are where a simulator skips steps.
    stretch = choices.pick((10, 24, 70)) if "long" in features else 1
    size, now, groups = (
        choices.pick((*_SIZES, 16) if "many" in features else _SIZES),
        0.0,
        list[Group](),
    )
    for _ in range(count):
        now += choices.pick(gaps) * step * choices.pick((stretch, 1, stretch))
        tokens = choices.pick((0, 0, *_TOKENS[:4]) if "zero-tokens" in features else _TOKENS)
        tokens *= choices.pick((stretch, 1))
        request_id = choices.pick(_IDS) if "odd-ids" in features else None
        copies = 2 if "odd-ids" in features and choices.one_in(8) else 1
        arrival = int(now) if "ints" in features and now.is_integer() else now
        place = choices.below(len(groups) + 1) if "unsorted" in features else len(groups)
        groups.insert(place, Group(arrival, tokens, request_id, copies))
    if "unsorted" in features and choices.one_in(4):
        groups.sort(key=lambda group: -group.arrival)
    keys_reversed = "odd-ids" in features and choices.one_in(4)
    plain = Workload(tuple(groups), size, step, "again" in features, keys_reversed)
    if "odd-scale" in features and is_exact(scaled := _at_odd_scale(plain, choices)):
        return scaled
    return plain


def _at_odd_scale(workload: Workload, choices: Choices) -> Workload:
    scale = choices.pick(_SCALES)
    offset, hair = (choices.pick(_OFFSETS), 0) if choices.below(2) else (0, choices.pick(_HAIRS))
    groups = tuple(
        group._replace(
            arrival=abs(offset + group.arrival + hair * choices.pick((0, 1, -1))) * scale
        )
        for group in workload.groups
    )
    return workload._replace(groups=groups, step=workload.step * scale)


def _exhaustive_count(sampler: Sampler) -> int:
    return sampler.by_effort(2, 3, 4)


def exhaustive(sampler: Sampler) -> Iterator[Workload]:
    kinds = [Group(*pair) for pair in product((0.0, 0.5, 1.0, 2.5), range(4))]
    for count in range(1, _exhaustive_count(sampler) + 1):
        for groups, size in product(product(kinds, repeat=count), range(1, count + 1)):
            yield Workload(groups, size, 1.0)


def exhaustive_claim(sampler: Sampler) -> str:
    return (
        f"every list of up to {_exhaustive_count(sampler)} requests that arrive at 0, 0.5, 1 or "
        "2.5 steps and ask for 0 to 3 tokens, at each batch size up to their number"
    )


def each_size(sampler: Sampler) -> Iterator[Workload]:
    """Equal requests that all but fill the batch, fill it, and overflow it."""
    for size, surplus, tokens in product(range(1, 9), (-1, 0, 1, 2), (1, 3)):
        if 0 < size + surplus <= 8:
            yield Workload((Group(0.0, tokens),) * (size + surplus), size, 1.0)


def handovers(sampler: Sampler) -> Iterator[Workload]:
    """Some requests of a full batch end early, while others wait."""
    for size, waiting in product(range(2, 7), (1, 2)):
        for short in range(1, size):
            batch = (Group(0.0, 2),) * short + (Group(0.0, 6),) * (size - short)
            yield Workload((*batch, *(Group(0.5, 2),) * waiting), size, 1.0)


def each_order(sampler: Sampler) -> Iterator[Workload]:
    """Requests that tie in pairs, listed oldest first, newest first, or with one out of place."""
    for count, first in product((3, 5, 8), (0.0, 9.0)):
        groups = tuple(Group(first + n // 2, 1 + n % 3) for n in range(count))
        for listed in (groups, groups[::-1], groups[1:] + groups[:1], groups[-1:] + groups[:-1]):
            yield Workload(listed, 1, 1.0)


def quiet_stretches(sampler: Sampler) -> Iterator[Workload]:
    """An arrival on or beside a boundary, after many steps that a simulator may leap over."""
    for steps, offset in product((20, 70, 300), (0.0, 0.25, -0.25)):
        yield Workload((Group(0.0, steps + 9), Group(steps + offset, 1)), 2, 1.0)


def each_step(sampler: Sampler) -> Iterator[Workload]:
    """A run that ends before 1, and steps that are ints, by which the tokens do not divide."""
    return (Workload((Group(0, 3),), 2, step) for step in (0.25, 2, 3))


def empty_inputs(sampler: Sampler) -> Iterator[Workload]:
    return (Workload((), size, step) for size, step in product((1, 8), _STEPS))


def near_misses(sampler: Sampler) -> Iterator[Workload]:
    """An arrival a hair from a boundary, or a whole step from one at a large clock reading."""
    for hair, sign in product(_HAIRS, (1, -1)):
        yield Workload((Group(0.0, 3), Group(1 + sign * hair, 1)), 2, 1.0)
        yield Workload((Group(0.0, 1), Group(1 + sign * hair, 1), Group(2.0, 1)), 2, 1.0)
    for offset in _OFFSETS[1:]:
        yield Workload((Group(offset + 0.0, 3), Group(offset + 0.125, 1)), 2, 0.25)
        yield Workload((Group(0.0, 1), Group(offset + 0.25, 1)), 2, 1.0)


def large(sampler: Sampler) -> Iterator[Workload]:
    """Wide batches, long queues, long streams and long runs, the cheapest first."""
    for size in sampler.by_effort(
        (9, 65, 257), (9, 17, 33, 65, 129, 257, 1025, 4100), (9, 257, 70_000)
    ):
        yield Workload((Group(0.0, 2, copies=size), Group(0.0, 1), Group(0.5, 1)), size, 1.0)
    yield Workload((Group(0.0, 2, copies=5),), 2**16 + 2, 1.0)
    for queue in sampler.by_effort((300,), (1100, 10_100), (1100, 10_100, 70_000)):
        yield Workload((Group(0.0, 1, copies=queue),), queue // 100, 0.5)
    yield from _crowds(sampler)
    stream = sampler.by_effort(300, 3000, 30_000)
    yield Workload((Group(0.0, 1, copies=stream // 2),), 1, 0.5)
    yield Workload((Group(0.0, 1, copies=stream // 2, gap=2.25),), 2, 1.0)
    yield Workload(
        (Group(0.25, 3, copies=stream, gap=0.75), Group(0.0, 9, copies=9, gap=64)), 4, 1.0
    )
    for tokens in sampler.by_effort((1100,), (4200, 70_000, 1_050_000), (70_000, 10_500_000)):
        yield Workload((Group(0.0, tokens), Group(tokens / 4 - 0.375, 3)), 2, 0.25)


def _crowds(sampler: Sampler) -> Iterator[Workload]:
    """Deep queues of requests of different lengths, and a wait of a day and more."""
    count = sampler.by_effort(120, 1200, 12_000)
    for choices, gaps in zip(sampler.choices(3, "crowds"), PACES.values(), strict=False):
        arrivals = accumulate(choices.pick(gaps) / 4 for _ in range(count))
        groups = tuple(Group(at, choices.pick(_TOKENS)) for at in arrivals)
        yield Workload(groups[1:] + groups[:1], 3, 1.0)
    yield Workload((Group(0.0, 1100), Group(0.0, 1)), 1, 256.0)


_WINDOW = 2000


def from_traffic(sampler: Sampler) -> Iterator[Workload]:
    return (window._replace(size=size) for window in _windows(sampler) for size in (8, 64))


def traffic_claim(sampler: Sampler) -> str:
    return sampler.traffic_claim(sum(len(window.groups) for window in _windows(sampler)))


def _windows(sampler: Sampler) -> Iterator[Workload]:
    """The user's requests on a grid of 1/1024 s, in parts that are quick to shrink."""
    traffic = _traffic(sampler)
    for first in range(0, len(traffic), _WINDOW):
        window = traffic[first : first + _WINDOW]
        for origin in (0, window[0].seconds):
            groups = (Group(round((at - origin) * 1024) / 1024, tokens) for at, tokens, _ in window)
            if is_exact(workload := Workload(tuple(groups), 8, 2**-5)):
                yield workload
                break
        else:
            return


def _traffic(sampler: Sampler) -> Sequence[Arrival]:
    """As much as a step-by-step simulator gets through in reasonable time."""
    most_tokens = sampler.by_effort(20_000, 5_000_000, 100_000_000)
    totals = accumulate(request.output_tokens + 10 for request in sampler.traffic)
    return sampler.traffic[: sum(1 for _ in takewhile(most_tokens.__ge__, totals))]
