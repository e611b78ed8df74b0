"""The simulator contract, put together."""

from batching_conformance._engine.contract import Check, Contract
from batching_conformance._simulator import blame, generate, simplify, storage
from batching_conformance._simulator.drive import drive
from batching_conformance._simulator.explain import explain
from batching_conformance._simulator.judge import judge
from batching_conformance._simulator.rules import RULES
from batching_conformance._simulator.script import script
from batching_conformance._simulator.wire import WIRE
from batching_conformance._simulator.workload import weigh

CONTRACT = Contract(
    rules=RULES,
    searches=[
        Check("exhaustive", generate.exhaustive, claim=generate.exhaustive_claim),
        Check("differential", lambda sampler: map(generate.compose, sampler.hypothesis_dice())),
    ],
    traffic=Check("trace", generate.from_traffic, claim=generate.traffic_claim),
    drive=drive,
    reports_steps=False,
    judge=judge,
    weigh=weigh,
    unit="token",
    unit_cost=0.3,
    simplify=simplify.simplify,
    complexity=simplify.complexity,
    blame=blame.blame,
    leftover_rule="pure",
    precedence=blame.PRECEDENCE,
    explain=explain,
    script=script,
    to_json=storage.to_json,
    from_json=storage.from_json,
    wire=WIRE,
)
