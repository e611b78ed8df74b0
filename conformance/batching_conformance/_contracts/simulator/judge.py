"""Comparing a simulator's answer with that of the step-by-step model."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from batching_conformance._contracts.simulator.case import KEYS, Answer, Workload, requests_of
from batching_conformance._contracts.simulator.model import exact_values
from batching_conformance._core.abort import Abort
from batching_conformance._core.contract import Counterexample

# Half a unit of the fourth decimal admits either neighbour at a tie. The relative part is room
# for the order in which a mean is summed and divided.
HALF_A_UNIT = 0.00005
DIVISION_NOISE = 1e-13

Found = Counterexample[Workload]


@dataclass(frozen=True)
class Mismatch:
    """A wrong answer. For wrong values, ``keys`` says which."""

    kind: Literal["aborted", "malformed", "values", "impure"]
    workload: Workload
    keys: tuple[str, ...] = ()
    got: Mapping[str, float] = field(default_factory=dict)
    exact: Mapping[str, float] = field(default_factory=dict)
    abort: Abort | None = None

    @property
    def ends_case(self) -> bool:
        """While the means or the total time are about right, they still vouch for the schedule."""
        if self.kind != "values":
            return self.kind != "impure"
        return abs(self.error("total_time")) > 0.01 and abs(self.error("avg_latency")) > 0.01

    def error(self, key: str) -> float:
        return self.got[key] - self.exact[key]

    def is_only_in(self, *keys: str) -> bool:
        return self.kind == "values" and set(self.keys).issubset(keys)


def right_values(workload: Workload) -> dict[str, float]:
    return exact_values(requests_of(workload), workload.size, workload.step)


def is_rounding_of(got: float, exact: float) -> bool:
    is_near = abs(got - exact) <= HALF_A_UNIT + DIVISION_NOISE * exact
    return is_near and abs(got - round(got, 4)) <= 4 * math.ulp(got)


def judge(workload: Workload, answer: Answer | Abort) -> Iterator[Mismatch]:
    if isinstance(answer, Abort):
        yield Mismatch("aborted", workload, abort=answer)
        return
    if answer.malformed:
        yield Mismatch("malformed", workload)
        return
    exact = right_values(workload)
    if keys := tuple(key for key in KEYS if not is_rounding_of(answer.values[key], exact[key])):
        yield Mismatch("values", workload, keys, answer.values, exact)
    if answer.impure:
        yield Mismatch("impure", workload)
