"""Random traces, with the clock aimed at the deadlines."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from batching_conformance._contracts.scheduler.case import (
    ADD,
    BUILDS,
    FLUSH_ALL,
    FLUSH_DUE,
    LEAP,
    TAMPERINGS,
    Call,
    Trace,
)
from batching_conformance._contracts.scheduler.events import Event, Walk
from batching_conformance._contracts.scheduler.ids import CATALOGUE, TWINS
from batching_conformance._contracts.scheduler.tolerance import just_beyond
from batching_conformance._core.rules import Setting, any_of
from batching_conformance._core.sampling import Choices, Sampler
from batching_conformance._text import plain_ids

# A longer trace counts under no-hidden-limits.
MOST_PLAIN_CALLS = 12

# What a trace can have beyond plain IDs, small whole times and one scheduler.
_FEATURES = (
    "unsorted-ids",
    "equal-ids",
    "odd-ids",
    "odd-times",
    "zero-wait",
    "instances",
    "tampering",
    "leaps",
    "builds",
)

# A step is a move of the clock, then a call. A mix is a list of steps to pick from.
Step = tuple[str, str]
_ADDS = [(move, ADD) for move in ("stay", "stay", "tick", "tick", "half")]
_LATE_ADDS = [(move, ADD) for move in ("before", "deadline", "after", "far")]
_POLLS = [(move, FLUSH_DUE) for move in ("before", "deadline", "before", "deadline", "stay")]
_STRAY_POLLS = [(move, FLUSH_DUE) for move in ("tick", "half", "after", "newest", "far")]
_FLUSHES = [(move, FLUSH_ALL) for move in ("stay", "tick", "after")]
EVEN = _ADDS * 2 + _LATE_ADDS + _POLLS + _STRAY_POLLS + _FLUSHES
ADDS = _ADDS * 8 + _LATE_ADDS + _POLLS + _FLUSHES[:1]
LATE_ADDS = _ADDS + _LATE_ADDS * 3 + _POLLS + _STRAY_POLLS[2:]
POLLS = _ADDS + _POLLS * 2 + _STRAY_POLLS
EARLY_POLLS = _ADDS[:1] + [("stay", FLUSH_DUE), ("before", FLUSH_DUE)] * 15 + _POLLS
FLUSHES = _ADDS * 2 + _POLLS + _FLUSHES * 3
NO_FLUSHES = _ADDS * 2 + _LATE_ADDS + _POLLS
_MIXES = (EVEN, ADDS, LATE_ADDS, POLLS, EARLY_POLLS, FLUSHES, NO_FLUSHES)

_PLAIN_SIZES = (3, 2, 4, 1, 5, 2, 3, 8, 4, 7, 6)
_SIZES = (*_PLAIN_SIZES, 16, 33)
WAITS = (10, 2, 1, 3, 5, 7, 10, 25, 50, 100)
STARTS = (0, 0, 1, 7, 100, 999)
_DAY = 86_400_000
# fmt: off
ODD_WAITS = (
    0.5, 2.5, 10.0, 10, 10, 1, 0.25, 0.1, 1 / 3, 10.75, 2**-10, 1e-4, 2**-30, 1e-9, 1e-300, 5e-324,
    1001, 5000, 60_001, 70_000, 3_600_000.5, _DAY + 1, 2**24 + 1, 2**31 + 1, 2**32 + 1, 1e15, 1e300,
)
ODD_STARTS = (
    0.0, 0, 0.25, 0.1, 1e-300, -1, -1.0, -10, -0.5, -1000, -1e12, -1e300, 995, 59_995, 2**15 - 4,
    2**16 - 4, _DAY - 4, 2**24 + 1, 2**31 - 4, 2**32 - 4, 1_700_000_000_003, 1.7e12 + 0.25,
    1_700_000_000, 1.7e15, 2.0**52, 1e18, 2.0**64, 1e300,
)
# fmt: on
ODD_GAPS = (1000, 60_000, 2**16, _DAY, 2**31, 2**32, 1e15)
_LEAPS = (0.2, 61.0, 90_000.0, 4e7, -0.2, -90_000.0)


def as_reading(ms: float) -> float:
    """Past 2**53 a float cannot hold every int, and valid schedulers would disagree on sums."""
    return ms if abs(ms) < 2**51 else float(ms)


class Composer:
    """Builds a trace step by step. The gate's generators and the public strategy both use it.

    ``tick`` is the smallest move of the clock. If it is a float, it is raised to what the clock's
    reading can resolve. Calls in the situations to ``avoid`` are passed over.
    """

    def __init__(
        self,
        empty: Trace,
        tick: float = 1,
        tolerance_ms: float | None = None,
        avoid: Sequence[Any] = (),
    ) -> None:
        self._empty, self._tick, self._tolerance_ms = empty, tick, tolerance_ms
        self._is_unwanted = any_of([one.occurs for one in avoid if not isinstance(one, Setting)])
        self._walk, self._now = Walk(empty), empty.start_ms
        # Each scheduler's latest first arrival. It is kept after the batch has left, so that a
        # stale deadline is aimed at too.
        self._oldest = [empty.start_ms] * len(empty.limits)
        self.calls: list[Call] = []

    @property
    def trace(self) -> Trace:
        return self._empty._replace(calls=tuple(self.calls))

    def room(self) -> int:
        """How many adds would fill the first scheduler's batch."""
        state = self._walk.schedulers[0]
        return state.size - len(state.pending)

    def step(self, move: str | float, method: str, argument: Any = None, on: int = 0) -> None:
        """``move`` is where to aim the clock, or a number of milliseconds after the oldest."""
        at = self._now
        if move != "stay":
            at = max(at, as_reading(self._aim(move, self._walk.schedulers[on])))
        event = self._walk.next((at, method, argument, on))
        if event.is_left_free or self._is_unwanted(event):
            return
        if method == ADD and not event.pending:
            self._oldest[on] = at
        self._walk.happen(event)
        self._now = at
        self.calls.append((at, method, argument, on))

    def _aim(self, move: str | float, state: Event) -> float:
        oldest, wait, tick = self._oldest[state.on], state.wait, self._tick
        deadline = oldest + wait
        is_whole = type(tick) is int
        if not is_whole:
            tick = max(tick, math.ulp(max(abs(oldest), abs(deadline), wait)))
        match move:
            case "tick":
                return self._now + tick
            case "half":
                return self._now + (wait // 2 if is_whole else wait / 2)
            case "deadline" if self._tolerance_ms is None:
                return deadline
            case "before":
                return deadline - just_beyond(self._tolerance_ms, tick, oldest, deadline)
            case "after" | "deadline":
                return deadline + just_beyond(self._tolerance_ms, tick, oldest, deadline)
            case "newest":
                return (state.arrivals[-1] if state.arrivals else self._now) + wait
            case "far":
                return self._now + 2 * wait + tick
        assert not isinstance(move, str)
        return oldest + move


def random_traces(
    mix: list[Step], *features: str, count: int = 80, longest: int = MOST_PLAIN_CALLS
) -> Callable[[Sampler], Iterator[Trace]]:
    """A generator of ``count`` traces at the default effort."""

    def generate(sampler: Sampler) -> Iterator[Trace]:
        for choices in sampler.choices(sampler.by_effort(count // 8, count, 20 * count)):
            yield _random_trace(choices, sampler, mix, features, longest)

    return generate


def long_traces(sampler: Sampler) -> Iterator[Trace]:
    """Many of middling length, and a long one of each mix."""
    for choices in sampler.choices(sampler.by_effort(3, 100, 2000)):
        yield _random_trace(choices, sampler, choices.pick(_MIXES), (), 64)
    for choices, mix in zip(sampler.choices(len(_MIXES), "long"), _MIXES, strict=True):
        yield _random_trace(choices, sampler, mix, (), sampler.by_effort(60, 1000, 20_000))


def mixed_traces(sampler: Sampler) -> Iterator[Trace]:
    """The features of all rules together."""
    for choices in sampler.choices(sampler.by_effort(10, 120, 3000)):
        features = [name for name in _FEATURES if choices.one_in(8 if name == "leaps" else 4)]
        longest = choices.pick((10, 20, 40, 80, 160))
        yield _random_trace(choices, sampler, choices.pick(_MIXES), features, longest)


def _random_trace(
    choices: Choices, sampler: Sampler, mix: list[Step], features: Collection[str], length: int
) -> Trace:
    has_odd_times = "odd-times" in features
    empty = _empty_trace(choices, features, _SIZES if length > MOST_PLAIN_CALLS else _PLAIN_SIZES)
    tick = choices.pick((0.0, 0.0, 2**-20, 0.25, 0.1, 1.0)) if has_odd_times else 1
    composer = Composer(empty, tick, sampler.tolerance_ms, sampler.avoid)
    ids, schedulers = _ids(choices, features), len(empty.limits)
    for _ in range(length - 1):
        on = choices.below(schedulers) if schedulers > 1 else 0
        if "leaps" in features and choices.one_in(4):
            composer.step("stay", LEAP, choices.pick(_LEAPS), on)
        move: str | float
        move, method = choices.pick(mix)
        if move == "far" and (has_odd_times or choices.one_in(3)):
            move = choices.pick(ODD_GAPS) if has_odd_times else 400
        composer.step(move, method, next(ids) if method == ADD else None, on)
    for on in range(schedulers):
        composer.step("stay", FLUSH_ALL, None, on)
    return composer.trace


def _empty_trace(choices: Choices, features: Collection[str], sizes: Sequence[int]) -> Trace:
    has_odd_times = "odd-times" in features
    waits: Sequence[float] = ODD_WAITS if has_odd_times else WAITS
    if "zero-wait" in features:
        waits = [0.0 if has_odd_times else 0]
    count = 2 + choices.below(2) if "instances" in features else 1
    limits = tuple((choices.pick(sizes), choices.pick(waits)) for _ in range(count))
    if count > 1 and choices.one_in(3):
        limits = limits[:1] * count
    trace = Trace(limits, (), choices.pick(ODD_STARTS if has_odd_times else STARTS))
    if "builds" in features:
        trace = trace._replace(build=choices.pick(BUILDS))
    if "event-loop" in features:
        trace = trace._replace(in_event_loop=True)
    if "tampering" in features:
        trace = trace._replace(tamper=choices.pick(TAMPERINGS[1:]))
    if count > 1 and choices.one_in(2):
        return trace._replace(shared_clock=True)
    if count > 1 and not has_odd_times:
        return trace._replace(skew_ms=choices.pick((0, 100, 7)))
    return trace


def _ids(choices: Choices, features: Collection[str]) -> Iterator[Any]:
    twins = choices.pick(TWINS) if "odd-ids" in features else ("x", "y")
    for plain in plain_ids():
        if "equal-ids" in features and choices.below(3):
            yield choices.pick(twins)
        elif "odd-ids" in features and choices.below(3):
            yield choices.pick(CATALOGUE)
        elif "unsorted-ids" in features:
            yield choices.pick(("z", "m", "b", "zz", "k9", "k10")) + "x" + plain
        else:
            yield plain
