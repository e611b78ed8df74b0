"""Add a float to a clock many times over, without doing the additions.

``now += step``, a thousand times, is not ``now + 1000 * step``: each sum is rounded, and the
clock drifts. But between two neighbouring powers of two all floats are equally far apart, so
each sum is rounded alike and the clock rises by a constant increment. (A sum that lands exactly
halfway between two floats rounds to the even one. The first such sum can differ from the rest,
which all start from an even float.)

So once two successive increments agree, the clock is on a *stretch*: a straight line up to the
next power of two, on which multiplying is exact. Floats span about 2,000 powers of two, which
bounds the work for any number of steps.
"""

import math
import sys
from math import ceil

# Floats are twice as far apart from this many times their present distance onwards.
_GAPS_PER_STRETCH = 2.0**sys.float_info.mant_dig


class DriftingClock:
    """Reads what a clock would after ``now += step``, again and again. Neither is negative."""

    __slots__ = ("_increment", "_limit", "_step", "now")

    def __init__(self, step: float, now: float = 0.0) -> None:
        self._step = step
        self.jump_to(now)

    def jump_to(self, now: float) -> None:
        """Set the reading, and find the stretch that starts there."""
        following = now + self._step
        self.now = now
        self._increment = following - now
        if type(following) is int:
            self._limit = math.inf  # Sums of ints are never rounded.
        elif following + self._step - following == self._increment and float(now) == now:
            self._limit = math.ulp(now) * _GAPS_PER_STRETCH
        else:
            self._limit = -math.inf  # No stretch: the next step has to be a real addition.

    def reading_after(self, steps: int) -> float:
        """Return what the clock will read in ``steps`` steps, without moving it."""
        reading = self.now + steps * self._increment
        if reading < self._limit:
            return reading
        ahead = DriftingClock(self._step, self.now)
        ahead.run(steps)
        return ahead.now

    def run(self, steps: int) -> None:
        """Take ``steps`` steps."""
        while steps and self.now < math.inf:
            reading = self.now + steps * self._increment
            if reading < self._limit:
                self.now = reading
                return
            steps -= self._leave_stretch()

    def run_until(self, target: float, at_most: int) -> int:
        """Step to the first reading at or past ``target``, and return how many steps that took.

        ``target`` lies ahead, and ``at_most`` steps are known to reach it.
        """
        if target < self._limit:
            increment = self._increment
            steps = ceil((target - self.now) / increment)
            reading = self.now + steps * increment
            if reading - increment < target <= reading < self._limit:
                self.now = reading
                return steps
        steps = self._bisect(target, at_most)
        self.run(steps)
        return steps

    def _bisect(self, target: float, enough: int) -> int:
        too_few = 0
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            if self.reading_after(middle) < target:
                too_few = middle
            else:
                enough = middle
        return enough

    def _leave_stretch(self) -> int:
        """Skip to the end of the stretch, do one real addition, and return the steps taken."""
        room = min(self._limit, sys.float_info.max) - self.now
        skipped = max(int(room // self._increment) - 1, 0) if room > 0 else 0
        last = self.now + skipped * self._increment if skipped else self.now
        self.jump_to(last + self._step)
        return skipped + 1
