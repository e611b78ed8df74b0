"""A scenario as a call of the public `run_batcher`."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from batching_conformance._contracts.timed.arguments import as_arguments
from batching_conformance._contracts.timed.case import Run, Scenario
from batching_conformance._contracts.timed.rules import rule_shown_by
from batching_conformance._core.contract import Counterexample, Script
from batching_conformance._text import plain_ids

_WIDTH = 72


def script(
    earlier: Sequence[Scenario], found: Counterexample[Scenario], adapter: str, *, threaded: bool
) -> Script:
    kind = ["threaded=True"] if threaded else []
    body = [
        f"run_batcher({', '.join([adapter, *_arguments(scenario), *kind])})" for scenario in earlier
    ]
    options = [adapter, *_arguments(found.case._replace(holds=())), *kind]
    if (rule := rule_shown_by(found.mismatch)).is_optional:
        options.append(f"require=[{rule.id!r}]")
    if isinstance(found.observed, Run) and found.observed.needs_isolation and not earlier:
        options.append("isolated=True")
    body += ["run = run_batcher(", *_filled(options)]
    if found.case.holds:
        body.append("    # thread, file, line, which visit to the line, which lock in it")
        body.append(f"    holds={list(map(tuple, found.case.holds))!r},")
    else:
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
    """Those that differ from their defaults."""
    arguments = as_arguments(scenario) | {"handler_ms": list(scenario.handler_ms)}
    if arguments["ids"] == list(islice(plain_ids(), len(scenario.requests))):
        del arguments["ids"]
    for name, value in arguments.items():
        if name == "arrivals":
            yield f"arrivals=[{', '.join(_bursts(value))}]"
        elif value or name == "max_wait_ms" or (name == "leave_at" and value is not None):
            yield f"{name}={value!r}"


def _bursts(arrivals: list[float]) -> Iterator[str]:
    for at, same in groupby(arrivals):
        count = len(list(same))
        yield f"*[{at!r}] * {count}" if count > 5 else ", ".join([repr(at)] * count)
