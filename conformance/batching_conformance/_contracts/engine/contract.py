"""The engine contract, put together."""

from batching_conformance._contracts.engine import simplify, storage
from batching_conformance._contracts.engine.case import work
from batching_conformance._contracts.engine.cases import sweeps, traffic
from batching_conformance._contracts.engine.cases.aiming import (
    with_aborts,
    with_follow_ups,
    with_leak_check,
)
from batching_conformance._contracts.engine.cases.generate import (
    ANYTHING,
    BUSY,
    PREEMPTING,
    random_workloads,
)
from batching_conformance._contracts.engine.cases.scaling import scaled
from batching_conformance._contracts.engine.drivers.python import DRIVER
from batching_conformance._contracts.engine.hints import hint
from batching_conformance._contracts.engine.judge import judge
from batching_conformance._contracts.engine.limits import fitted
from batching_conformance._contracts.engine.probe import probe
from batching_conformance._contracts.engine.render import explain
from batching_conformance._contracts.engine.rules import RULES
from batching_conformance._contracts.engine.script import script
from batching_conformance._core.contract import Contract
from batching_conformance._core.rules import Check, all_of, drawn_by_hypothesis

_ABORTING = with_aborts(random_workloads(ANYTHING, PREEMPTING, count=12), each=3)
_MIXED = with_leak_check(all_of(with_follow_ups(_ABORTING), random_workloads(BUSY, count=8)))

CONTRACT = Contract(
    rules=RULES,
    searches=[
        Check("exhaustive", sweeps.exhaustive, claim=sweeps.exhaustive_claim),
        Check("differential", all_of(_MIXED, scaled(drawn_by_hypothesis))),
    ],
    traffic=Check("trace", traffic.from_traffic, claim=traffic.traffic_claim),
    with_design=fitted,
    second_worker_rules=("no-leak",),
    driver=DRIVER,
    judge=judge,
    probe=probe,
    work=work,
    unit="token",
    unit_cost=3,
    simplify=simplify.simplify,
    complexity=simplify.complexity,
    explain=explain,
    hint=hint,
    script=script,
    to_json=storage.to_json,
    from_json=storage.from_json,
)
