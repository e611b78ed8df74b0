"""A scenario as a call of the public `run_batcher`."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from batching_conformance._async.scenario import Scenario
from batching_conformance._engine.contract import Counterexample, Script
from batching_conformance._text import plain_ids


def script(earlier: Sequence[Scenario], found: Counterexample[Scenario], adapter: str) -> Script:
    body = [f"run_batcher({adapter}, {', '.join(_arguments(scenario))})" for scenario in earlier]
    size, wait, *rest = _arguments(found.case)
    body += [
        "run = run_batcher(",
        f"    {adapter}, {size}, {wait},",
        f"    {', '.join(rest)},",
        "    real_time=False,  # True uses the real clock, which can miss an error under 5%",
        ")",
        "assert not run.violations, run",
    ]
    return Script(["from batching_conformance import run_batcher"], [], body)


def _arguments(scenario: Scenario) -> Iterator[str]:
    requests = scenario.requests
    yield f"max_batch_size={scenario.size}"
    yield f"max_wait_ms={scenario.wait!r}"
    bursts = [(at, len(list(same))) for at, same in groupby(request.at for request in requests)]
    times = (f"*[{at!r}] * {n}" if n > 5 else ", ".join([repr(at)] * n) for at, n in bursts)
    yield f"arrivals=[{', '.join(times)}]"
    ids = [request.id for request in requests]
    if ids != list(islice(plain_ids(), len(ids))):
        yield f"ids={ids!r}"
    if cancel := {n: r.cancel_at for n, r in enumerate(requests) if r.cancel_at is not None}:
        yield f"cancel={cancel!r}"
    if scenario.handler_ms:
        yield f"handler_ms={list(scenario.handler_ms)!r}"
    if scenario.leave_at is not None:
        yield f"leave_at={scenario.leave_at!r}"
    if scenario.lag_turns:
        yield f"lag_turns={scenario.lag_turns}"
