"""A program that does not keep to the protocol is told what it did."""

import json
import os
import signal
import sys
import time
from contextlib import closing
from functools import partial

import pytest

from batching_conformance._contracts.scheduler.case import Loop, Trace, add
from batching_conformance._contracts.scheduler.drivers.jsonl import WIRE
from batching_conformance._runners.conditions import Conditions
from batching_conformance._runners.program import Program
from helpers import PATIENCE_SECONDS, QUICK
from programs.commands import flags, unruly
from programs.unruly import LAST_WORDS

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and process groups")
PATIENT = f"--batching-timeout={PATIENCE_SECONDS}"

COMPLAINTS = {
    "hello_dies": "exited with status 3",
    "hello_banner": "log to stderr",
    "hello_json_log": "log to stderr",
    "hello_version_2": "protocol version 2",
    "hello_version_true": "protocol version true",
    "hello_no_contracts": '"contracts"',
    "hello_error": "what is hello?",
    "dies": "exited with status 3",
    "leaves": "exited with status 0",
    "dies_in_mid_reply": "in mid-reply",
    "floods_stderr_and_dies": "exited with status 3",
    "logs": "log to stderr",
    "logs_json": "log to stderr",
    "pretty_prints": "on one line",
    "sends_latin_1": "not UTF-8",
    "sends_bare_array": "not a JSON object",
    "omits_nulls": "too short",
    "adds_a_result": "too long",
    "sends_twice": "more lines than it was asked for",
    "never_stops": "more lines than it was asked for",
    "never_ends_a_line": "longer than 32 MiB",
    "nests_33": "more than 32 levels",
    "replies_error": "queue is full",
    **({"is_killed": "SIGKILL"} if os.name == "posix" else {}),
}
HARMLESS = "floods_stderr", "in_pieces", "nests_32"
SHELL_WORDS = ["$HOME", "*", ";", "echo", ">", "made", "`pwd`", "#", "~"]
RECORDER = " ".join([unruly("hello_records_arguments"), *SHELL_WORDS, "'two words'"])
PARENTS = [unruly("hello_has_offspring", then) for then in ("behaves", "logs")]


def failure_of(run, command):
    """All that pytest printed about one program's failure."""
    assert run.status == 1, run.output
    assert run.verdicts[command] == "fails"
    entry = run.implementations[command]
    findings = [f"{one['explanation']}\n{one['details']}" for one in entry["failures"]]
    (text,) = [*entry["errors"], *findings]
    for line in text.splitlines():
        assert " ".join(line.split()) in run.prose
    return text


@pytest.fixture(scope="module")
def run(shared_project):
    habits = *COMPLAINTS, *HARMLESS, "hello_other_contracts"
    commands = (
        *map(unruly, habits),
        "./missing",
        RECORDER,
        *(PARENTS if os.name == "posix" else ()),
    )
    # One check for each program, but all for those that log.
    return shared_project.gate(*flags(*commands), "-k", "flush-all or load or logs", PATIENT)


@pytest.mark.parametrize("habit", COMPLAINTS)
def test_the_failure_says_what_it_did_and_how_its_stderr_ended(run, habit):
    text = failure_of(run, unruly(habit))
    assert COMPLAINTS[habit] in text
    assert LAST_WORDS in text


@pytest.mark.parametrize("habit", HARMLESS)
def test_what_the_protocol_allows_passes(run, habit):
    assert run.implementations[unruly(habit)]["checks"]["flush-all"] == "passed", run.output


def test_a_program_that_cannot_start_fails(run):
    assert "cannot start" in failure_of(run, "./missing")


def test_a_program_with_no_contract_that_we_know_fails(run):
    assert '"simulator" or "batcher"' in failure_of(run, unruly("hello_other_contracts"))


def test_a_flood_is_cut_short_and_cannot_steer_the_terminal(run):
    assert len(failure_of(run, unruly("floods_stderr_and_dies"))) < 2000
    assert len(failure_of(run, unruly("never_ends_a_line"))) < 2000
    assert "\x1b" not in run.output
    assert "Traceback" not in run.output


def test_after_a_bad_reply_no_check_passes_and_no_rule_is_blamed(run):
    entry = run.implementations[unruly("logs")]
    assert entry["broken_rules"] == []
    assert set(entry["checks"].values()) == {"failed", "not run"}


def test_a_silent_program_is_told_to_flush(project):
    commands = unruly("hello_unflushed"), unruly("stalls")
    run = project.gate(*flags(*commands), "-k", "flush-all or load", "--batching-timeout=0.2")
    for command in commands:
        text = failure_of(run, command)
        assert "silent" in text
        assert "flush stdout" in text
        assert "--batching-timeout" in text
        assert LAST_WORDS in text


def test_the_command_is_split_into_words_and_meets_no_shell(run, shared_project):
    assert run.implementations[RECORDER]["checks"]["flush-all"] == "passed"
    arguments = json.loads((shared_project.path / "arguments.json").read_text())
    assert arguments == [*SHELL_WORDS, "two words"]
    assert not (shared_project.path / "made").exists()


def exchange(command, traces, patience=PATIENCE_SECONDS):
    conditions = Conditions(os.getcwd(), PATIENCE_SECONDS, lambda: None)
    with closing(Program(command, WIRE, conditions)) as program:
        program.send(traces)
        return program.receive([patience] * len(traces))


def singles(count):
    """A message and a reply that both grow with `count`."""
    return Trace(((1, 10),), (Loop(count, 0, (add(0, "a"),)),))


def test_messages_and_replies_far_larger_than_a_pipe_do_not_deadlock():
    assert (
        exchange(unruly("floods_stderr"), [singles(20_000)] * 3)
        == [[[f"a{n}"] for n in range(20_000)]] * 3
    )


def test_the_timeout_is_for_each_reply_not_for_all_together():
    assert exchange(unruly("slow"), [singles(1)] * 9, patience=1.6) == [[["a0"]]] * 9


def test_a_start_may_take_longer_than_a_reply():
    with closing(Program(unruly("hello_slowly"), WIRE, Conditions(timeout=1))) as program:
        program.start()
    assert program.contracts == ["scheduler"]


@pytest.mark.parametrize("habit", ["hello_stops_reading", "hello_closes_stdin"])
def test_a_program_that_does_not_read_cannot_block_the_gate(habit):
    (abort,) = exchange(unruly(habit), [singles(20_000)] * 2, patience=0.1)
    assert abort.kind == "hung"


def test_a_reply_with_no_newline_gets_a_hint_of_its_own():
    (abort,) = exchange(unruly("omits_newline"), [singles(1)], patience=1)
    assert "newline" in abort.what


@posix_only
def test_a_program_that_closes_stdout_is_not_waited_for():
    (abort,) = exchange(unruly("closes_stdout"), [singles(1)])
    assert "closed its output" in abort.what


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, condition.__name__
        time.sleep(0.01)


def assert_nothing_is_left(project):
    import fcntl

    def all_have_ended():
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    with (project.path / "alive").open() as file:
        wait_until(all_have_ended)


@posix_only
def test_no_process_is_left_behind(run, shared_project):
    assert [run.verdicts[command] for command in PARENTS] == ["partial", "fails"]
    assert_nothing_is_left(shared_project)


@posix_only
def test_a_death_is_seen_although_a_grandchild_holds_the_pipes(project, monkeypatch):
    monkeypatch.chdir(project.path)
    (abort,) = exchange(unruly("hello_has_offspring", "dies"), [singles(1)])
    assert abort.what == "exited with status 3 instead of answering"
    assert_nothing_is_left(project)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ties a child to its parent")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_no_process_outlives_an_interrupted_pytest(project, name):
    command = unruly("hello_has_offspring", "stalls")
    # A shell's background jobs ignore SIGINT, and pytest would inherit that.
    restore = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with project.start(*flags(command), QUICK, PATIENT, preexec_fn=restore) as process:
        try:
            wait_until((project.path / "asked").exists)
            process.send_signal(signal.Signals[name])
            process.communicate(timeout=PATIENCE_SECONDS)
        finally:
            process.kill()
    assert process.returncode != 0
    assert_nothing_is_left(project)
