"""The scheduler contract, put together."""

from batching_conformance._engine.contract import Check, Contract
from batching_conformance._scheduler import blame, simplify, storage, sweeps
from batching_conformance._scheduler.compose import compose
from batching_conformance._scheduler.drive import drive
from batching_conformance._scheduler.explain import explain
from batching_conformance._scheduler.judge import judge
from batching_conformance._scheduler.rules import RULES
from batching_conformance._scheduler.script import script
from batching_conformance._scheduler.trace import weigh
from batching_conformance._scheduler.wire import WIRE

CONTRACT = Contract(
    rules=RULES,
    searches=[
        Check("exhaustive", sweeps.exhaustive, claim=sweeps.exhaustive_claim),
        Check("differential", lambda sampler: map(compose, sampler.hypothesis_dice())),
    ],
    traffic=Check("trace", sweeps.from_traffic, claim=sweeps.traffic_claim),
    drive=drive,
    judge=judge,
    weigh=weigh,
    unit="call",
    simplify=simplify.simplify,
    complexity=simplify.complexity,
    blame=blame.blame,
    leftover_rule="independent-instances",
    precedence=blame.PRECEDENCE,
    explain=explain,
    script=script,
    to_json=storage.to_json,
    from_json=storage.from_json,
    wire=WIRE,
)
