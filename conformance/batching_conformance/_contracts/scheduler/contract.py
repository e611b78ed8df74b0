"""The scheduler contract, put together."""

from batching_conformance._contracts.scheduler import (
    events,
    generate,
    render,
    rules,
    simplify,
    storage,
    sweeps,
    tolerance,
)
from batching_conformance._contracts.scheduler.case import work_in
from batching_conformance._contracts.scheduler.drivers.jsonl import WIRE
from batching_conformance._contracts.scheduler.drivers.python import DRIVER
from batching_conformance._contracts.scheduler.judge import judge
from batching_conformance._contracts.scheduler.script import script
from batching_conformance._core.contract import Contract
from batching_conformance._core.rules import Check, differential

CONTRACT = Contract(
    rules=rules.RULES,
    searches=[
        Check("exhaustive", sweeps.exhaustive, claim=sweeps.exhaustive_claim),
        differential(generate.mixed_traces),
    ],
    traffic=Check("trace", sweeps.from_traffic, claim=sweeps.traffic_claim),
    second_worker_rules=("batch-ownership", "independent-instances"),
    shared_state=rules.ABANDONED,
    events=events.events,
    drop_events=events.drop_events,
    with_tolerance=tolerance.with_tolerance,
    driver=DRIVER,
    wire=WIRE,
    judge=judge,
    work=work_in,
    unit="call",
    simplify=simplify.simplify,
    complexity=simplify.complexity,
    is_well_formed=simplify.is_well_formed,
    explain=render.explain,
    hint=render.hint,
    script=script,
    to_json=storage.to_json,
    from_json=storage.from_json,
)
