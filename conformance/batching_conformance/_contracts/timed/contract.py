"""The contract of a timer-driven batcher, put together once for each driver."""

from dataclasses import replace
from functools import partial
from operator import attrgetter

from batching_conformance._contracts.timed import case, fields, programs, simplify
from batching_conformance._contracts.timed.cases import generate, races, sweeps
from batching_conformance._contracts.timed.drivers import jsonl, on_asyncio, on_threads
from batching_conformance._contracts.timed.judge import judge
from batching_conformance._contracts.timed.probe import probe
from batching_conformance._contracts.timed.render import explain
from batching_conformance._contracts.timed.rules import RULE, RULES
from batching_conformance._contracts.timed.script import script
from batching_conformance._contracts.timed.suggest import suggest
from batching_conformance._core.contract import Contract
from batching_conformance._core.rules import Check, differential

_SEARCHES = [
    Check("exhaustive", sweeps.exhaustive, claim=sweeps.exhaustive_claim),
    differential(generate.mixed_scenarios),
    Check("races", races.schedules, claim=races.claim, ends_at=attrgetter("holds"), is_shared=True),
]
# The rules from here on are each about something unusual, under which their timing counts.
_PLAIN_CHECKS = [*RULES[: RULES.index(RULE["no-dedupe"])], *_SEARCHES]

ON_ASYNCIO = Contract(
    rules=RULES,
    searches=_SEARCHES,
    strategy=f"{__package__}.strategies:cases",
    second_worker_rules=("no-hidden-limits", "cancellation", "one-key", "backlog-merge"),
    events=case.events,
    drop_events=case.drop_events,
    with_tolerance=case.with_tolerance,
    with_design=case.with_design,
    stand_ins=races.stand_ins,
    driver=on_asyncio.DRIVER,
    judge=judge,
    probe=partial(probe, threaded=False),
    work=case.work,
    unit="request",
    unit_cost=30,
    is_well_formed=case.is_well_formed,
    simplify=simplify.simplify,
    complexity=simplify.complexity,
    explain=explain,
    suggest=partial(suggest, _PLAIN_CHECKS, case.with_design),
    script=partial(script, threaded=False),
    to_json=fields.to_json,
    from_json=fields.from_json,
)

ON_THREADS = replace(
    ON_ASYNCIO,
    second_worker_rules=("no-hidden-limits", "cancellation", "backlog", "backlog-merge"),
    driver=on_threads.DRIVER,
    probe=partial(probe, threaded=True),
    script=partial(script, threaded=True),
)

# A program plays the cases, so neither the driver nor the script is used.
IN_A_PROGRAM = replace(
    ON_ASYNCIO,
    wire=jsonl.WIRE,
    with_design=programs.with_design,
    probe=programs.probe,
    suggest=partial(suggest, _PLAIN_CHECKS, programs.with_design),
    leak_advice=programs.LEAK_ADVICE,
)
