"""Faults show through the protocol, and a finding's line and test show them again."""

import json
import os
import re
import shlex
import subprocess

import pytest

from helpers import PATIENCE_SECONDS
from programs.commands import flags, serving, unruly

needs_a_shell = pytest.mark.skipif(os.name != "posix", reason="the line is for a POSIX shell")

SCHEDULERS = {
    "AddReturnsEmptyList": "returns-list",
    "StrictDeadline": "deadline",
    "SizeFlushKeepsTimer": "deadline-reset",
    "ZeroWaitDividesByZero": "zero-wait",
    "NormalisesUnicode": "opaque-ids",
    "ClockHeldAsFloat32": "time-values",
}
SIMULATORS = {"RenamedThroughputKey": "result-shape", "ArrivalOnBoundaryWaits": "admission"}
FAULTS = SCHEDULERS | SIMULATORS
# Each takes more calls, or a larger batch, than a line to pipe can hold.
LONG = "SizeComparedWithIs", "GivesUpAfterThousandPolls"
LEAKS = {"emits": serving("QueueIsClassAttribute"), "raises": unruly("stays_busy")}
WEARS_OUT = unruly("wears_out")
SHELL_SYNTAX = f"{unruly('replies_error')} $HOME > made"


def valid_twin(name):
    return serving("simulator" if name in SIMULATORS else "scheduler")


def first_finding(run, command):
    assert run.status == 1, run.output
    return run.implementations[command]["failures"][0]


def passes(finding, command, instead=None):
    """Whether the test to paste passes, on its own program or on another."""
    source = finding["reproducer"]
    if instead is not None:
        assert repr(shlex.split(command)) in source
        source = source.replace(repr(shlex.split(command)), repr(shlex.split(instead)))
    names = {}
    exec(source, names)
    (test,) = [value for name, value in names.items() if name.startswith("test_")]
    try:
        test()
    except (AssertionError, LookupError):
        return False
    return True


def line_and_right_reply(finding):
    (line,) = re.findall(r"printf .*", finding["details"])
    (reply,) = re.findall(r'\{"results?": .*', finding["details"])
    return line, json.loads(reply)


def last_reply(line, folder):
    run = subprocess.run(
        line, shell=True, cwd=folder, capture_output=True, timeout=PATIENCE_SECONDS
    )
    return json.loads(run.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def run(shared_project):
    # One check for each program, to save time.
    checks = [f"({name} and {rule})" for name, rule in FAULTS.items()]
    checks.append("((unruly.py or QueueIsClassAttribute) and size-only-add)")
    commands = *map(serving, FAULTS), *LEAKS.values(), WEARS_OUT, SHELL_SYNTAX
    return shared_project.gate(*flags(*commands), "-k", " or ".join(checks))


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_caught_under_its_rule(run, name):
    assert first_finding(run, serving(name))["rule"] == FAULTS[name]


@pytest.mark.parametrize("name", FAULTS)
def test_the_test_to_paste_fails_there_and_passes_on_a_valid_program(run, name):
    finding = first_finding(run, serving(name))
    assert not passes(finding, serving(name))
    assert passes(finding, serving(name), instead=valid_twin(name))


@needs_a_shell
@pytest.mark.parametrize("name", FAULTS)
def test_the_line_to_pipe_gets_the_right_reply_only_from_a_valid_program(run, name, tmp_path):
    line, right = line_and_right_reply(first_finding(run, serving(name)))
    assert line in run.output
    assert last_reply(line, tmp_path) != right
    assert last_reply(line.replace(serving(name), valid_twin(name)), tmp_path) == right


@needs_a_shell
def test_the_line_to_pipe_gives_a_shell_nothing_to_expand(run, tmp_path):
    line, _ = line_and_right_reply(first_finding(run, SHELL_SYNTAX))
    assert last_reply(line, tmp_path) == {"error": "queue is full"}
    assert not (tmp_path / "made").exists()


@pytest.fixture(scope="module")
def long_run(shared_project):
    args = "--batching-effort=gate", "-k", "no-hidden-limits"
    return shared_project.gate(*flags(*map(serving, LONG)), *args)


@pytest.mark.parametrize("name", LONG)
def test_a_fault_in_a_long_history_is_caught_with_a_short_test(long_run, name):
    finding = first_finding(long_run, serving(name))
    assert finding["rule"] == "no-hidden-limits"
    assert len(finding["reproducer"]) < 5000
    assert not passes(finding, serving(name))
    assert passes(finding, serving(name), instead=serving("scheduler"))


@pytest.mark.parametrize("command", LEAKS.values(), ids=LEAKS)
def test_state_that_leaks_between_messages_is_caught(run, command, tmp_path):
    finding = first_finding(run, command)
    assert finding["rule"] == "independent-instances"
    assert not passes(finding, command)
    assert passes(finding, command, instead=serving("scheduler"))
    if os.name == "posix":
        line, right = line_and_right_reply(finding)
        assert last_reply(line, tmp_path) != right


def test_a_death_that_needs_earlier_messages_is_not_pinned_on_one(run):
    entry = run.implementations[WEARS_OUT]
    assert entry["verdict"] == "fails"
    assert "exited with status 3" in json.dumps(entry)
    assert not any(passes(finding, WEARS_OUT) for finding in entry["failures"])
