"""Simulators and asyncio batchers take the same road as schedulers."""

import pytest

from helpers import ROOT

CORPUS = {"PYTHONPATH": str(ROOT / "tests")}
FAULTY = [
    ("sim", "simulator", "corpus.faulty_simulators_serving:FreedSlotRestsOneStep", "slot-refill"),
    ("async", "async", "corpus.faulty_batchers_field:EachArrivalRestartsTimer", "never-late"),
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
    assert replayed.only["failures"] == found.only["failures"]


def test_entry_points_of_each_group_are_checked(project):
    project.register("sims", "simulators", fast="batching_reference:continuous_batching_sim")
    project.register("batchers", "async_batchers", timer="reference_batcher:adapter")
    project.write("reference_batcher.py", (ROOT / "tests/corpus/reference_batcher.py").read_text())
    assert project.gate("--batching-all").verdicts == {"fast": "conforms", "timer": "conforms"}


def test_what_an_adapter_cannot_do_is_reported_and_has_no_item(project):
    project.write(
        "mine.py",
        """
        import asyncio
        from contextlib import asynccontextmanager
        from batching_conformance import Unsupported
        from batching_reference import AsyncBatcher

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
    assert set(entry["not_applicable"]) == {"own-result", "cancellation", "result-count"}
    assert "own-result" not in entry["checks"]
    assert "a size of 1" in entry["notes"][0]
