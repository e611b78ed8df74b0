"""The contract of a timer-driven batcher, put together once for each driver."""

from dataclasses import replace
from functools import partial
from operator import attrgetter

from batching_conformance._contracts.timed import case, generate, races, simplify, storage, sweeps
from batching_conformance._contracts.timed.drivers import on_asyncio, on_threads
from batching_conformance._contracts.timed.judge import judge
from batching_conformance._contracts.timed.probe import probe
from batching_conformance._contracts.timed.render import explain
from batching_conformance._contracts.timed.rules import RULES
from batching_conformance._contracts.timed.script import script
from batching_conformance._core.contract import Contract
from batching_conformance._core.rules import Check, all_of, drawn_by_hypothesis

ON_ASYNCIO = Contract(
    rules=RULES,
    searches=[
        Check("exhaustive", sweeps.exhaustive, claim=sweeps.exhaustive_claim),
        Check("differential", all_of(generate.mixed_scenarios, drawn_by_hypothesis)),
    ],
    strategy=f"{__package__}.strategies:cases",
    events=case.events,
    drop_events=case.drop_events,
    with_tolerance=case.with_tolerance,
    driver=on_asyncio.DRIVER,
    judge=judge,
    probe=partial(probe, threaded=False),
    work=case.weigh,
    unit="request",
    unit_cost=30,
    simplify=simplify.simplify,
    complexity=simplify.complexity,
    explain=explain,
    script=partial(script, threaded=False),
    to_json=storage.to_json,
    from_json=storage.from_json,
)

ON_THREADS = replace(
    ON_ASYNCIO,
    searches=[
        *ON_ASYNCIO.searches,
        Check("races", races.schedules, claim=races.claim, ends_at=attrgetter("holds")),
    ],
    driver=on_threads.DRIVER,
    probe=partial(probe, threaded=True),
    script=partial(script, threaded=True),
)
