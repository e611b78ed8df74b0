"""A program is gated like any other implementation."""

import json

import pytest

from programs.commands import TESTS, flags, serving

BOTH = serving("scheduler", "simulator")


def by_contract(run):
    assert run.report is not None, run.output
    return {entry["contract"]: entry for entry in run.report["implementations"]}


def test_a_valid_program_conforms_and_what_cannot_cross_the_wire_is_listed(project):
    run = project.gate(*flags(BOTH), "--batching-report=report.md", "-v")
    assert run.status == 0, run.output
    not_applicable = {
        "scheduler": {"signature", "injected-clock", "batch-ownership", "independent-instances"},
        "simulator": {"pure"},
    }
    entries, markdown = by_contract(run), (project.path / "report.md").read_text("utf-8")
    assert entries.keys() == not_applicable.keys()
    for contract, rules in not_applicable.items():
        entry = entries[contract]
        assert (entry["verdict"], entry["command"]) == ("conforms", BOTH)
        assert entry["not_applicable"].keys() == rules
        assert set(entry["checks"].values()) == {"passed"}
        assert entry["checks"].keys() >= {"no-hidden-limits", "exhaustive", "differential"}
        for rule in rules:
            assert rule in run.output
            assert rule in markdown
            assert f"::{rule} " not in run.output


def test_known_failures_are_accepted_by_program_and_by_contract(project):
    reversing, capped = serving("NewestFirst"), serving("SizeCappedAtSixtyFour", "simulator")
    run = project.gate(
        *flags(reversing, capped),
        f"--batching-xfail={reversing}::fifo",
        f"--batching-xfail=batching::{capped}::no-hidden-limits",
        *("-k", "fifo or no-hidden-limits"),
    )
    assert run.status == 0, run.output
    assert [
        (entry["checks"].get("fifo"), entry["checks"]["no-hidden-limits"])
        for entry in run.report["implementations"]
    ] == [("known", "passed"), ("passed", "known"), (None, "passed")]


def test_a_stale_known_failure_fails(project):
    run = project.gate(*flags(serving("scheduler")), "--batching-xfail=fifo", "-k", "fifo")
    assert run.status == 1
    assert "stale" in run.output


def test_a_report_replays_on_its_program_on_a_mended_one_and_in_python(project):
    faulty = serving("StrictDeadline")
    project.gate(*flags(faulty), "-k", "deadline and not reset", "--batching-report=saved.json")
    replay = "--batching-replay=saved.json"
    again = project.gate(replay)
    assert (again.status, again.only["broken_rules"]) == (1, ["deadline"])
    mended = project.gate(replay, *flags(BOTH), "--batching-impl=batching_reference:BatchScheduler")
    assert mended.status == 0, mended.output
    assert [e["checks"] for e in mended.implementations.values()] == [{"deadline": "passed"}] * 2


def test_python_cases_that_cannot_cross_the_wire_do_not_fail_a_valid_program(project):
    faults = "ids:NeedsHashableIds", "state:LatestSizeServesAll", "clocks:PerfCounterBackstop"
    faults += ("deadlines:StrictDeadline",)
    project.gate(
        *(f"--batching-impl=corpus.schedulers.faulty_{fault}" for fault in faults),
        *("-k", "opaque-ids or independent-instances or injected-clock or deadline"),
        "--batching-report=saved.json",
        env={"PYTHONPATH": str(TESTS)},
    )
    saved = json.loads((project.path / "saved.json").read_text("utf-8"))["implementations"]
    assert all(entry["failures"] for entry in saved)
    run = project.gate("--batching-replay=saved.json", *flags(BOTH))
    assert run.status == 0, run.output
    assert run.only["checks"] == {"deadline": "passed"}


def test_a_node_id_selects_one_check_of_one_contract(project):
    node_id = f"batching-sim::{BOTH}::no-hidden-limits"
    run = project.pytest(*flags(BOTH), node_id, "--collect-only", "-q")
    assert [line for line in run.output.splitlines() if "::" in line] == [node_id]


def test_xdist_brings_findings_and_errors_back(project):
    pytest.importorskip("xdist")
    commands = serving("NewestFirst", "simulator"), "./missing"
    run = project.gate(*flags(*commands), "-k", "fifo or metrics or load", "-n2")
    assert run.status == 1, run.output
    scheduler, simulator, missing = run.report["implementations"]
    assert scheduler["broken_rules"] == ["fifo"]
    assert simulator["checks"]["metrics"] == "passed"
    assert "cannot start" in missing["errors"][0]
