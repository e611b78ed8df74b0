"""A scenario as a call of the public `run_batcher`."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from batching_conformance._contracts.timed.case import Scenario
from batching_conformance._contracts.timed.fields import needed_arguments
from batching_conformance._contracts.timed.rules import RULES
from batching_conformance._contracts.timed.run import Run
from batching_conformance._core.contract import Counterexample, Script
from batching_conformance._core.rules import rule_shown_by

_WIDTH = 72
_LONG_LIST, _LONGEST_ROUND = 20, 8


def script(
    earlier: Sequence[Scenario], found: Counterexample[Scenario], adapter: str, *, threaded: bool
) -> Script:
    kind = ["threaded=True"] if threaded else []
    body = [
        f"run_batcher({', '.join([adapter, *_arguments(scenario), *kind])})" for scenario in earlier
    ]
    options = [adapter, *_arguments(found.case._replace(holds=())), *kind]
    if (rule := rule_shown_by(found.mismatch, RULES)).is_optional:
        options.append(f"require=[{rule.id!r}]")
    if isinstance(found.observed, Run) and found.observed.traits.needs_isolation and not earlier:
        options.append("isolated=True")
    body += ["run = run_batcher(", *_filled(options)]
    if found.case.holds:
        body.append("    # thread, file, line, which visit to the line, which lock in it")
        body.append(f"    holds={list(map(tuple, found.case.holds))!r},")
    elif found.case.clock_step is None:
        body.append("    real_time=False,  # True uses the real clock, which is coarser")
    body += [")", "assert not run.violations, str(run)"]
    return Script(["from batching_conformance import run_batcher"], [], body)


def _filled(options: list[str]) -> list[str]:
    lines = ["   "]
    for option in options:
        if len(lines[-1]) + len(option) > _WIDTH and lines[-1].strip():
            lines.append("   ")
        lines[-1] += f" {option},"
    return lines


def _arguments(scenario: Scenario) -> Iterator[str]:
    for name, value in needed_arguments(scenario).items():
        if (
            name == "keys"
            and len(value) > _LONG_LIST
            and value == [f"k{n + 1}" for n in range(len(value))]
        ):
            yield f"keys=[f'k{{n + 1}}' for n in range({len(value)})]"
        elif name in ("arrivals", "weights", "keys"):
            yield f"{name}={_as_rounds(value) or _with_repeats(value)}"
        else:
            yield f"{name}={value!r}"


def _as_rounds(values: list[Any]) -> str | None:
    """A comprehension for a long list of numbers that repeats itself, shifted each time."""
    if len(values) <= _LONG_LIST or values[0] == values[-1] or isinstance(values[0], str):
        return None
    for length in range(1, _LONGEST_ROUND + 1):
        first, shift = values[:length], values[length] - values[0]
        if values == [shift * (n // length) + first[n % length] for n in range(len(values))]:
            term = f"{shift!r} * (n // {length}) + {first!r}[n % {length}]"
            if length == 1:
                term = f"{shift!r} * n + {first[0]!r}".removesuffix(" + 0")
            return f"[{term} for n in range({len(values)})]"
    return None


def _with_repeats(values: list[Any]) -> str:
    parts = []
    for value, same in groupby(values):
        count = len(list(same))
        parts += [f"*[{value!r}] * {count}"] if count > 5 else [repr(value)] * count
    return f"[{', '.join(parts)}]"
