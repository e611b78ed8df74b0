"""Comparing a simulator's answer with the model's."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from batching_conformance._abort import Abort
from batching_conformance._simulator.model import exact_values
from batching_conformance._simulator.workload import KEYS, Answer, Workload, requests_of

# Half a unit of the fourth decimal admits either neighbour at a tie. The relative part is room
# for the order in which a mean is summed and divided.
HALF_A_UNIT = 0.00005
DIVISION_NOISE = 1e-13


@dataclass(frozen=True)
class Mismatch:
    aspect: Literal["aborted", "malformed", "values", "impure"]
    keys: tuple[str, ...] = ()
    abort: Abort | None = None
    rule = None


def right_values(workload: Workload) -> dict[str, float]:
    return exact_values(requests_of(workload), workload.size, workload.step)


def is_rounding_of(got: float, exact: float) -> bool:
    is_near = abs(got - exact) <= HALF_A_UNIT + DIVISION_NOISE * exact
    return is_near and abs(got - round(got, 4)) <= 4 * math.ulp(got)


def wrong_keys(got: Mapping[str, float], exact: Mapping[str, float]) -> tuple[str, ...]:
    return tuple(key for key in KEYS if not is_rounding_of(got[key], exact[key]))


def judge(workload: Workload, answer: Answer | Abort) -> Iterator[Mismatch]:
    if isinstance(answer, Abort):
        yield Mismatch("aborted", abort=answer)
        return
    if answer.malformed:
        yield Mismatch("malformed")
    elif keys := wrong_keys(answer.values, right_values(workload)):
        yield Mismatch("values", keys)
    if answer.impure:
        yield Mismatch("impure")
