"""Rerunning the cases that a JSON report saved."""

import json

import pytest

from batching_conformance._api import read_saved
from batching_conformance._contracts.scheduler.case import Loop, Trace, add
from batching_conformance._contracts.scheduler.storage import from_json, to_json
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
        ('"repeats": 1', '"repeats": 1e99', "not a whole number"),
        ('"max_batch_size"', '"size"', "max_batch_size"),
        ('"call": "add"', '"call": "__init__"', "__init__"),
    ],
)
def test_a_bad_report_is_refused_with_the_cause(tmp_path, saved, old, new, words):
    (file := tmp_path / "saved.json").write_text(json.dumps(saved).replace(old, new))
    with pytest.raises(ValueError, match=words):
        read_saved(file)


def test_a_command_with_an_unclosed_quote_is_a_usage_error(project: Project, saved: dict):
    text = json.dumps(saved).replace('"target": "mine:StaleTimer"', '"command": "node \'a"')
    project.write("saved.json", text)
    message = project.pytest("--batching-replay=saved.json").usage_error
    assert "saved.json" in message
    assert "quotation" in message


def test_a_name_in_a_report_cannot_begin_a_workflow_command(tmp_path, saved):
    text = json.dumps(saved).replace('"name": "mine:StaleTimer"', '"name": "::error::\\n"')
    (file := tmp_path / "saved.json").write_text(text)
    assert [subject.name for subject in read_saved(file)] == [":error:\\n"]


def test_an_implementation_that_did_not_load_is_tried_again(project: Project):
    project.write("other.py", "import not_installed")
    flags = [*impls("StaleTimer"), *impls("Scheduler", module="other")]
    project.gate(*flags, "-k", "deadline-reset", "--batching-report=saved.json")
    project.schedulers("StaleTimer = Scheduler")
    run = project.gate("--batching-replay=saved.json")
    assert (run.status, list(run.verdicts.values())) == (1, ["partial", "fails"])

    project.schedulers(name="other.py")
    run = project.gate("--batching-replay=saved.json")
    assert (run.status, list(run.verdicts.values())) == (0, ["partial", "partial"])
    assert "only loading was tried again" in run.prose


@pytest.mark.parametrize("ending", ["--no-such-flag", "--batching-timeout=0", "-x"])
def test_a_run_that_ends_early_leaves_the_replayed_report_as_it_was(project, saved, ending):
    file = project.write("saved.json", json.dumps(saved))
    run = project.pytest("--batching-replay=saved.json", "--batching-report=./saved.json", ending)
    assert run.status != 0
    assert json.loads(file.read_text("utf-8")) == saved


def test_an_empty_name_is_an_error_and_not_a_full_run(project: Project):
    assert "replay" in project.pytest("--batching-replay=", *impls("Scheduler")).usage_error


def test_a_report_without_a_failure_is_no_green_replay(project: Project, saved: dict):
    project.write("saved.json", json.dumps(saved | {"implementations": []}))
    assert "nothing to replay" in project.pytest("--batching-replay=saved.json").usage_error


def test_a_saved_trace_without_a_scheduler_is_refused():
    loop = Loop(2, 0, (add(0, "a"),))
    with pytest.raises(ValueError, match="needs a scheduler"):
        from_json(to_json(Trace((), (loop,))))
