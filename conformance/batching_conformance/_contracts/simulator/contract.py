"""The simulator contract, put together."""

from batching_conformance._contracts.simulator import events, generate, rules, simplify, storage
from batching_conformance._contracts.simulator.case import is_exact, work_in
from batching_conformance._contracts.simulator.drivers.jsonl import WIRE
from batching_conformance._contracts.simulator.drivers.python import DRIVER
from batching_conformance._contracts.simulator.judge import judge
from batching_conformance._contracts.simulator.render import explain
from batching_conformance._contracts.simulator.script import script
from batching_conformance._core.contract import Contract
from batching_conformance._core.rules import Check, differential

CONTRACT = Contract(
    rules=rules.RULES,
    searches=[
        Check("exhaustive", generate.exhaustive, claim=generate.exhaustive_claim),
        differential(generate.mixed_workloads),
    ],
    traffic=Check("trace", generate.from_traffic, claim=generate.traffic_claim),
    shared_state=rules.CALLED_AGAIN,
    events=events.events,
    drop_events=events.drop_events,
    driver=DRIVER,
    wire=WIRE,
    judge=judge,
    work=work_in,
    unit="token",
    unit_cost=0.3,
    simplify=simplify.simplify,
    complexity=simplify.complexity,
    is_well_formed=is_exact,
    explain=explain,
    script=script,
    to_json=storage.to_json,
    from_json=storage.from_json,
)
