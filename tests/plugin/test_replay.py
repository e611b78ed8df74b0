"""Rerunning the cases that a JSON report saved."""

import json

import pytest

from helpers import Project, impls


@pytest.fixture(scope="module")
def saved(tmp_path_factory: pytest.TempPathFactory) -> dict:
    project = Project(tmp_path_factory.mktemp("saved"))
    project.schedulers()
    run = project.gate(*impls("Scheduler", "StaleTimer"), "-k", "deadline-reset")
    assert run.report is not None, run.output
    return run.report


def test_a_replay_runs_the_saved_cases_and_nothing_else(project: Project, saved: dict):
    # As a Windows shell saves it.
    (project.path / "saved.json").write_text(json.dumps(saved), encoding="utf-16")
    project.write("test_own.py", "def test_own(): pass")
    project.ini(batching_impls="mine:Scheduler")
    run = project.gate("--batching-replay=saved.json")
    assert run.status == 1
    assert "collected 1 item\n" in run.output
    (before,), (after,) = saved["implementations"][1]["failures"], run.only["failures"]
    assert (after["rule"], after["cases"]) == (before["rule"], before["cases"])
    assert run.only["checked"]["cases"] == len(before["cases"])


def test_a_replay_on_a_mended_scheduler_is_green_but_only_partial(project: Project, saved: dict):
    project.write("saved.json", json.dumps(saved))
    home = dict.fromkeys(["HOME", "USERPROFILE"], str(project.path))
    run = project.gate("--batching-replay=~/saved.json", *impls("Scheduler"), env=home)
    assert (run.status, run.verdicts) == (0, {"mine:Scheduler": "partial"}), run.output


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('{"format"', '# Markdown {"format"', "not JSON"),
        ('"format": 1', '"format": 2', "format is 2"),
        ('"failures": [{', '"failures": [], "was": [{', "nothing to replay"),
        ('"max_batch_size"', '"size"', "max_batch_size"),
        ('"call": "add"', '"call": "__init__"', "__init__"),
    ],
)
def test_a_bad_report_gets_one_line(project: Project, saved: dict, old: str, new: str, words: str):
    project.write("saved.json", json.dumps(saved).replace(old, new))
    message = project.pytest("--batching-replay=saved.json").usage_error
    assert "saved.json" in message
    assert words in message


def test_an_empty_name_is_an_error_and_not_a_full_run(project: Project):
    assert "replay" in project.pytest("--batching-replay=", *impls("Scheduler")).usage_error
