"""What was written against a release, or saved by one, works in this version."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from batching_conformance._registry import KINDS
from corpus.index import target_of
from gates import VALID
from helpers import ROOT, Project

HERE = Path(__file__).parent
CORPUS = {"PYTHONPATH": str(ROOT / "tests")}
REPORTS = ["report_1.json", "report_1_1.json", "report_2_0.json"]
# This case is a race against a real timer, which the scheduler loses only now and then.
BY_LUCK = "BackgroundTimerMarksBatchDue", "no-hidden-limits"
SERVE = shlex.join([sys.executable, str(ROOT / "tests/corpus/serve.py")])

# Answers from the recorded exchanges where it can, and so shows that the messages are the same.
RECORDED_PROGRAM = """
import json, sys
from corpus import serve
exchanges = [json.loads(line) for line in open(sys.argv[1])]
valid = {"scheduler": serve.load("batching_reference:BatchScheduler"),
         "simulator": serve.load("batching_reference:continuous_batching_sim")}
for line in sys.stdin:
    message = json.loads(line)
    alike = next(one["message"] for one in exchanges if one["message"]["type"] == message["type"])
    assert message.keys() == alike.keys()
    for key in {"calls", "requests"} & message.keys():
        assert {*map(frozenset, message[key])} <= {*map(frozenset, alike[key])}
    recorded = [json.dumps(one["reply"]) for one in exchanges if one["message"] == message]
    print(recorded[0] if recorded else serve.reply_to(line, valid), flush=True)
"""


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def in_todays_corpus(text):
    """The stored report names members of the corpus by the files that they were in then."""
    contracts = {"schedulers": "scheduler", "simulators": "simulator", "batchers": "async"}
    contracts |= {"threaded": "threaded", "engines": "engine"}
    stored = r"corpus\.faulty_([a-z]+)\w*:(\w+)"
    return re.sub(stored, lambda old: target_of(f"{contracts[old[1]]}:{old[2]}"), text)


def test_a_client_of_the_first_release_passes(project):
    project.write("test_client.py", (HERE / "client_1_0.py").read_text("utf-8"))
    run = project.pytest("-q", "-x")
    assert run.status == 0, run.output


def has_all_of(new, old):
    """Whether two JSON values are equal, but for keys that were added."""
    if isinstance(old, dict):
        return all(key in new and has_all_of(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(has_all_of, new, old))
    return new == old


@pytest.mark.parametrize("file", REPORTS)
def test_a_report_of_a_release_replays_whole(project, file):
    text = in_todays_corpus((HERE / file).read_text("utf-8"))
    project.write("saved.json", text.replace("python corpus/serve.py", json.dumps(SERVE)[1:-1]))
    run = project.gate("--batching-replay=saved.json", env=CORPUS)
    stored = json.loads(text)["implementations"]
    for before, after in zip(stored, run.report["implementations"], strict=True):
        assert after.keys() >= before.keys()
        assert after["checks"].keys() == set(before["broken_rules"])
        failures = {failure["rule"]: failure for failure in after["failures"]}
        for saved in before["failures"]:
            if (before["name"].rpartition(":")[2], saved["rule"]) == BY_LUCK:
                continue
            failure = failures[saved["rule"]]
            assert failure.keys() >= saved.keys()
            # The line of a race has moved since, so that case is found anew.
            is_race = any(case.get("holds") for case in saved["cases"])
            assert is_race or has_all_of(failure["cases"], saved["cases"])


@pytest.mark.parametrize("file", REPORTS)
def test_the_cases_of_a_release_pass_on_the_references(project, file):
    saved = json.loads((HERE / file).read_text("utf-8"))["implementations"]
    flags = {f"{KINDS[one['contract']].flag}={VALID[one['contract']]}" for one in saved}
    run = project.gate(
        f"--batching-replay={HERE / file}",
        *sorted(flags),
        "--batching-in-process",  # A worker would start anew for each case.
        env=CORPUS,
    )
    assert (run.status, set(run.verdicts.values())) == (0, {"partial"}), run.output


def test_a_program_for_the_first_protocol_conforms(project):
    project.write("program.py", RECORDED_PROGRAM)
    command = shlex.join([sys.executable, "program.py", str(HERE / "protocol_1.jsonl")])
    run = project.gate(f"--batching-cmd={command}", env=CORPUS)
    assert [one["verdict"] for one in run.report["implementations"]] == ["conforms"] * 2, run.output
