"""What a generator of cases has to work with."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from batching_conformance._registry import EFFORTS

T = TypeVar("T")


class Arrival(NamedTuple):
    """One request of the user's own traffic."""

    seconds: float
    output_tokens: int
    prompt_tokens: int = 1


class Choices:
    """Seeded random choices, the same on every version of Python."""

    def __init__(self, seed: str) -> None:
        # Only random() is promised to keep its sequence, and it is also the fastest.
        self._random = random.Random(seed).random

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._random() * len(options))]

    def below(self, limit: int) -> int:
        return int(self._random() * limit)

    def one_in(self, odds: int) -> bool:
        return self._random() * odds < 1


def _nothing(*arguments: object) -> Any:
    return ()


@dataclass(frozen=True)
class Sampler:
    """The effort and seed of a run, and its other sources of cases."""

    effort: str
    seed: int
    # In order of arrival.
    traffic: Sequence[Arrival] = ()
    tolerance_ms: float | None = None
    # What the probe found: `Applicability.design`.
    design: Any = None
    # Waits for the cases that Hypothesis draws from the contract's public strategy.
    drawn: Callable[[], Sequence[Any]] = _nothing
    # Plays a case at once, so that more can be aimed at what the implementation did with it.
    # It gives None for a case that is left out.
    observe: Callable[[Any], Any] = _nothing
    # The situations that the check must not meet. A generator may steer clear of them, but need
    # not: they are taken out of its cases anyway.
    avoid: Sequence[Any] = ()
    # Each check has a stream of its own, so its cases do not depend on the other checks.
    stream: str = ""
    # Where a generator counts what it covered, for the check's claim.
    counts: Counter[str] = field(default_factory=Counter)

    def by_effort(self, quick: T, gate: T, thorough: T) -> T:
        return (quick, gate, thorough)[EFFORTS.index(self.effort)]

    def choices(self, count: int, purpose: str = "") -> Iterator[Choices]:
        """The source of choices for each of ``count`` cases."""
        choices = Choices(f"{self.seed}/{self.stream}/{purpose}")
        return (choices for _ in range(count))

    def traffic_claim(self, used: int) -> str:
        part = "all" if used == len(self.traffic) else f"the first {used:,} of the"
        return f"{part} {len(self.traffic):,} requests in your trace"
