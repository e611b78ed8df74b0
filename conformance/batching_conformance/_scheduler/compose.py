"""Building a trace from dice, with the clock aimed at the boundaries."""

import math
from collections.abc import Collection
from typing import Any

from batching_conformance._engine.sampling import Dice
from batching_conformance._scheduler.ids import CATALOGUE, TWINS
from batching_conformance._scheduler.model import Model
from batching_conformance._scheduler.trace import (
    ADD,
    BUILDS,
    FLUSH_ALL,
    FLUSH_DUE,
    LEAP,
    TAMPERINGS,
    Call,
    Trace,
)
from batching_conformance._text import plain_ids

# What a trace can have beyond plain IDs, small whole times and one scheduler.
FEATURES = (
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

# A step is a move of the clock, then a call. A mix is a bag of steps to draw from.
_ADDS = [(move, ADD) for move in ("stay", "stay", "tick", "tick", "half")]
_LATE_ADDS = [(move, ADD) for move in ("before", "deadline", "after", "far")]
_POLLS = [(move, FLUSH_DUE) for move in ("before", "deadline", "before", "deadline", "stay")]
_STRAY_POLLS = [(move, FLUSH_DUE) for move in ("tick", "half", "after", "newest", "far")]
_FLUSHES = [(move, FLUSH_ALL) for move in ("stay", "tick", "after")]
MIXES = {
    "even": _ADDS * 2 + _LATE_ADDS + _POLLS + _STRAY_POLLS + _FLUSHES,
    "adds": _ADDS * 8 + _LATE_ADDS + _POLLS + _FLUSHES[:1],
    "late-adds": _ADDS + _LATE_ADDS * 3 + _POLLS + _STRAY_POLLS[2:],
    "polls": _ADDS + _POLLS * 2 + _STRAY_POLLS,
    "early-polls": _ADDS[:1] + [("stay", FLUSH_DUE), ("before", FLUSH_DUE)] * 15 + _POLLS,
    "flushes": _ADDS * 2 + _POLLS + _FLUSHES * 3,
    "no-flushes": _ADDS * 2 + _LATE_ADDS + _POLLS,
}

_SIZES = (3, 2, 4, 1, 5, 2, 3, 8, 4, 7, 16, 33)
_WAITS = (10, 2, 1, 3, 5, 7, 10, 25, 50, 100)
_STARTS = (0, 0, 1, 7, 100, 999)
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
    """Past 2**53 a float cannot hold every int, and honest schedulers would disagree."""
    return ms if abs(ms) < 2**51 else float(ms)


def compose(
    dice: Dice, features: Collection[str] | None = None, mix: str | None = None, longest: int = 160
) -> Trace:
    """Without ``features`` and ``mix``, the dice choose those too."""
    length = max(longest >> (4 - dice.below(5)), 3)
    if features is None:
        features = [feature for feature in FEATURES if dice.one_in(8 if feature == "leaps" else 4)]
    return _Composer(dice, features).trace(MIXES[mix or dice.pick(list(MIXES))], length)


class _Composer:
    def __init__(self, dice: Dice, features: Collection[str]) -> None:
        self._dice, self._features = dice, features
        self._odd_times = "odd-times" in features
        count = 2 + dice.below(2) if "instances" in features else 1
        limits = [self._limits() for _ in range(count)]
        self._models = [Model(*pair) for pair in (limits[:1] * count if dice.one_in(3) else limits)]
        self._start = self._now = dice.pick(ODD_STARTS if self._odd_times else _STARTS)
        self._grain = dice.pick((0, 0, 2**-20, 0.25, 0.1, 1)) if self._odd_times else 1
        # The latest batch's first arrival, kept after it has left: stale deadlines are aimed at.
        self._oldest = [self._now] * count
        self._plain = plain_ids()
        self._twins = dice.pick(TWINS) if "odd-ids" in features else ("x", "y")

    def trace(self, steps: list[tuple[str, str]], length: int) -> Trace:
        dice, features, count = self._dice, self._features, len(self._models)
        build = dice.pick(BUILDS) if "builds" in features else BUILDS[0]
        tamper = dice.pick(TAMPERINGS[1:]) if "tampering" in features else None
        shared_clock = count > 1 and dice.one_in(2)
        calls: list[Call] = []
        for _ in range(length):
            on = dice.below(count) if count > 1 else 0
            if "leaps" in features and dice.one_in(4):
                calls.append((self._now, LEAP, dice.pick(_LEAPS), on))
            calls += self._step(*dice.pick(steps), on)
        if not calls or not dice.one_in(4):
            calls += [(self._now, FLUSH_ALL, None, on) for on in range(count)]
        limits = tuple((model.size, model.wait) for model in self._models)
        skew = 0 if count == 1 or shared_clock or self._odd_times else dice.pick((0, 100, 7))
        return Trace(limits, tuple(calls), self._start, build, tamper, shared_clock, skew_ms=skew)

    def _limits(self) -> tuple[int, float]:
        size = self._dice.pick(_SIZES)
        if "zero-wait" in self._features:
            return size, 0.0 if self._odd_times else 0
        return size, self._dice.pick(ODD_WAITS if self._odd_times else _WAITS)

    def _step(self, move: str, method: str, on: int) -> list[Call]:
        model = self._models[on]
        if move != "stay":
            self._now = max(self._now, as_reading(self._aim(move, model, self._oldest[on])))
        request_id = self._request_id() if method == ADD else None
        emits = model.must_emit(self._now, method, request_id)
        if model.arrivals:
            self._oldest[on] = model.arrivals[0]
        if emits:
            model.emit()
        return [] if emits is None else [(self._now, method, request_id, on)]

    def _aim(self, move: str, model: Model, oldest: float) -> float:
        deadline = oldest + model.wait
        grain = self._grain
        if self._odd_times:
            grain = max(grain, math.ulp(max(abs(oldest), abs(deadline), model.wait)))
        match move:
            case "tick":
                return self._now + grain
            case "half":
                return self._now + (model.wait / 2 if self._odd_times else model.wait // 2)
            case "before":
                return deadline - grain
            case "after":
                return deadline + grain
            case "newest":
                return (model.arrivals[-1] if model.arrivals else self._now) + model.wait
            case "far" if self._odd_times:
                return oldest + self._dice.pick(ODD_GAPS)
            case "far":
                return self._now + self._dice.pick((2 * model.wait, 3 * model.wait + 1, 400))
        return deadline

    def _request_id(self) -> Any:
        dice, features = self._dice, self._features
        if "equal-ids" in features and dice.below(3):
            return dice.pick(self._twins)
        if "odd-ids" in features and dice.below(3):
            return dice.pick(CATALOGUE)
        if "unsorted-ids" in features:
            return dice.pick(("z", "m", "b", "zz", "k9", "k10")) + "x" + next(self._plain)
        return next(self._plain)
