"""Running the cases that a report saved, exactly as they are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from batching_conformance._engine.bench import Bench, Standard
from batching_conformance._engine.contract import Case
from batching_conformance._engine.witness import Witness


@dataclass(frozen=True)
class Saved:
    """The cases of one finding."""

    rule: str
    cases: Sequence[Any]
    repeats: int

    def applies_to(self, bench: Bench[Any]) -> bool:
        return all(bench.baseline.narrow(case) == case for case in self.cases)


def replay(saved: Saved, bench: Bench[Case], standard: Standard[Case]) -> Witness[Case] | None:
    """The first failure. The earlier cases are judged too, since a fault may have moved there."""
    unnarrowed = Standard(tuple(replace(one, narrow=None) for one in standard.relaxations))
    bench.restart()
    before = bench.cases
    for found in bench.search(list(saved.cases) * saved.repeats, unnarrowed, saved.rule):
        place = (bench.cases - before - 1) % len(saved.cases)
        return Witness(found, tuple(saved.cases[:place]), saved.repeats)
    return None
