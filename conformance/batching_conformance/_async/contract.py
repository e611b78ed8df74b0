"""The contract of an asyncio batcher, put together."""

from batching_conformance._async import blame, generate, simplify, storage
from batching_conformance._async.drive import drive
from batching_conformance._async.explain import explain
from batching_conformance._async.judge import judge
from batching_conformance._async.rules import RULES
from batching_conformance._async.scenario import weigh
from batching_conformance._async.script import script
from batching_conformance._async.survey import survey
from batching_conformance._engine.contract import Check, Contract

CONTRACT = Contract(
    rules=RULES,
    searches=[
        Check("exhaustive", generate.exhaustive, claim=generate.exhaustive_claim),
        Check("differential", lambda sampler: map(generate.compose, sampler.hypothesis_dice())),
    ],
    drive=drive,
    judge=judge,
    weigh=weigh,
    unit="request",
    unit_cost=30,
    simplify=simplify.simplify,
    complexity=simplify.complexity,
    blame=blame.blame,
    leftover_rule=None,
    precedence=blame.PRECEDENCE,
    explain=explain,
    script=script,
    to_json=storage.to_json,
    from_json=storage.from_json,
    survey=survey,
)
