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
from batching_conformance._contracts.timed.rules import RULES
from batching_conformance._contracts.timed.script import script
from batching_conformance._contracts.timed.suggest import suggest
from batching_conformance._core.contract import Contract
from batching_conformance._core.rules import Check, differential

ON_ASYNCIO = Contract(
    rules=RULES,
    searches=[
        Check("exhaustive", sweeps.exhaustive, claim=sweeps.exhaustive_claim),
        differential(generate.mixed_scenarios),
        Check(
            "races", races.schedules, claim=races.claim, ends_at=attrgetter("holds"), is_shared=True
        ),
    ],
    second_worker_rules=("no-hidden-limits", "handler-finishes", "after-close"),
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
    suggest=suggest,
    script=partial(script, threaded=False),
    to_json=fields.to_json,
    from_json=fields.from_json,
)

ON_THREADS = replace(
    ON_ASYNCIO,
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
    leak_advice=programs.LEAK_ADVICE,
)
