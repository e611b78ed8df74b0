"""Splitting a command into words, and saying why it does not start."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from batching_conformance._core.abort import Unusable
from batching_conformance._runners.command import split_command
from batching_conformance._runners.conditions import Conditions
from batching_conformance._runners.program import Program

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")


@posix_only
@pytest.mark.parametrize(
    "words",
    [
        "a \\\n  b",
        "a\\\nb",
        '"a\\\nb"',
        "'a\\\nb'",
        "a\\\\ b",
        '"it\'s" \\\n b',
        "'' a\\ b",
        '"a\\$b \\` \\x \\" \\\\"',
    ],
)
def test_words_are_those_that_a_shell_would_give(words):
    show = "import json, sys; print(json.dumps(sys.argv[1:]))"
    line = f"{shlex.join([sys.executable, '-S', '-c', show])} {words}"
    assert split_command(words) == json.loads(subprocess.check_output(line, shell=True))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (r"C:\O'Brien\run.exe 'a\b'", [r"C:\O'Brien\run.exe", r"'a\b'"]),
        (r'"C:\Program Files\run.exe" .\a.js', [r"C:\Program Files\run.exe", r".\a.js"]),
    ],
)
def test_on_windows_only_double_quotes_are_special(command, words):
    assert split_command(command, windows=True) == words


def test_on_windows_the_program_is_searched_for(monkeypatch):
    monkeypatch.setattr("shutil.which", {"npx": r"C:\node\npx.cmd"}.get)
    assert split_command("npx tsx a.ts", windows=True) == [r"C:\node\npx.cmd", "tsx", "a.ts"]


@pytest.mark.parametrize(("command", "problem"), [(" ", "empty"), ("node 'a", "quotation")])
def test_a_command_that_cannot_be_split_is_a_usage_error(project, command, problem):
    assert problem in project.pytest(f"--batching-cmd={command}").usage_error


@posix_only
@pytest.mark.parametrize(
    ("command", "hint"),
    [
        ("./target/release/adapter", "build it first"),
        ("RUST_LOG=debug ./adapter", "not given to a shell"),
        ("~/adapter", "not given to a shell"),
        ("./plain.js", "put its interpreter first"),
        ("./crlf.sh", "ends in CRLF"),
        ("./orphan.sh", "the interpreter that its first line names is missing"),
    ],
)
def test_a_program_that_cannot_start_gets_a_hint_that_fits(tmp_path, command, hint):
    (tmp_path / "plain.js").touch()
    for name, first_line in {"crlf.sh": b"#!/bin/sh\r\n", "orphan.sh": b"#!/no/such\n"}.items():
        (tmp_path / name).write_bytes(first_line)
        (tmp_path / name).chmod(0o755)
    with pytest.raises(Unusable, match=f"cannot start.*{hint}"):
        Program(command, None, Conditions(str(tmp_path))).start()
