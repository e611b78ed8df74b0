"""Where generated cases get their choices.

Every generator builds valid cases straight from a string of bytes. The bytes come from a seeded
generator or from Hypothesis, which is many times faster at bytes than at lists of operations.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import TypeVar

from batching_conformance._registry import EFFORTS

T = TypeVar("T")

RECIPE_BYTES = 512

# (arrival in seconds, tokens), in order of arrival.
Traffic = Sequence[tuple[float, int]]


class Dice:
    """Choices read from bytes. A zero picks the first option, so put the plainest first."""

    def __init__(self, recipe: bytes) -> None:
        self._roll = chain(recipe, repeat(0)).__next__

    def pick(self, options: Sequence[T]) -> T:
        return options[self._roll() % len(options)]

    def below(self, limit: int) -> int:
        return self._roll() % limit

    def one_in(self, odds: int) -> bool:
        return self._roll() % odds == odds - 1


@dataclass(frozen=True)
class Sampler:
    effort: str
    seed: int
    hypothesis_recipes: Callable[[], Sequence[bytes]]
    traffic: Traffic = ()
    # Each check has a stream of its own, so its cases do not depend on which others run.
    stream: str = ""

    def by_effort(self, quick: T, gate: T, thorough: T) -> T:
        return (quick, gate, thorough)[EFFORTS.index(self.effort)]

    def dice(self, count: int, size: int = RECIPE_BYTES) -> Iterator[Dice]:
        source = random.Random(f"{self.seed}/{self.stream}/{size}")
        return (Dice(source.randbytes(size)) for _ in range(count))

    def hypothesis_dice(self) -> Iterator[Dice]:
        return map(Dice, self.hypothesis_recipes())

    def traffic_claim(self, used: int) -> str:
        part = "all" if used == len(self.traffic) else f"the first {used:,} of the"
        return f"{part} {len(self.traffic):,} requests in your trace"
