"""The other contracts take the same road as schedulers."""

import os

import pytest

from gates import VALID
from helpers import ROOT

CORPUS = {"PYTHONPATH": str(ROOT / "tests")}
FAULTY = [
    ("sim", "simulator", "corpus.simulators.faulty_serving:FreedSlotRestsOneStep", "slot-refill"),
    (
        "async",
        "async",
        "corpus.async_batchers.faulty_timing:EachArrivalRestartsTimer",
        "never-late",
    ),
    (
        "threaded",
        "threaded",
        "corpus.threaded_batchers.faulty_size:FullBatchWaitsForTimer",
        "full-batch",
    ),
    ("engine", "engine", "corpus.engines.faulty_clients:EndAsFirstTokenIsMissed", "exact-output"),
]


@pytest.mark.parametrize(("flag", "contract", "target", "rule"), FAULTY)
def test_a_printed_id_finds_the_fault_and_its_report_replays(project, flag, contract, target, rule):
    found = project.gate(
        f"batching-{flag}::{target}::{rule}", "--batching-report=a.json", env=CORPUS
    )
    assert (found.status, found.only["contract"], found.only["broken_rules"]) == (
        1,
        contract,
        [rule],
    )
    replayed = project.gate("--batching-replay=a.json", env=CORPUS)
    (before,), (after,) = found.only["failures"], replayed.only["failures"]
    # Hints and suggestions take further cases, which a replay does not play.
    unplayed = {"details": "", "suggested": None}
    assert after | unplayed == before | unplayed


def test_entry_points_of_each_group_are_selected(project):
    groups = {
        "simulators": "simulator",
        "async_batchers": "async",
        "threaded_batchers": "threaded",
        "engines": "engine",
    }
    for group, contract in groups.items():
        project.register(group, group, mine=VALID[contract])
    env = {"PYTHONPATH": os.pathsep.join([str(project.path / "site"), CORPUS["PYTHONPATH"]])}
    run = project.pytest("--batching-all", "--collect-only", "-q", env=env)
    assert run.status == 0, run.output
    for prefix in ("sim", "async", "threaded", "engine"):
        assert f"batching-{prefix}::mine::differential" in run.output


def test_what_an_adapter_cannot_do_is_reported_and_has_no_item(project):
    project.write(
        "mine.py",
        """
        import asyncio
        from contextlib import asynccontextmanager
        from batching_conformance import Unsupported, declare
        from batching_reference import AsyncBatcher

        @declare(results=False)
        @asynccontextmanager
        async def adapter(max_batch_size, max_wait_ms, emit):
            if max_batch_size == 1:
                raise Unsupported("too small")
            async with AsyncBatcher(emit, max_batch_size, max_wait_ms) as batcher:
                async def submit(item):
                    await batcher.submit(item)
                yield submit
        """,
    )
    entry = project.gate("--batching-async=mine:adapter", "-k", "exactly-once").only
    assert entry["verdict"] == "partial"
    assert set(entry["not_applicable"]) == {"own-result", "weight-limit", "oversized", "one-key"}
    assert "own-result" not in entry["checks"]
    assert "a size of 1" in entry["notes"][0]
