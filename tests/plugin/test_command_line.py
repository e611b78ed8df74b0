"""Telling what was typed."""

from types import SimpleNamespace

import pytest

from pytest_batching._command_line import read_command_line


def typed(*args):
    return read_command_line(SimpleNamespace(invocation_params=SimpleNamespace(args=args)))


@pytest.mark.parametrize("args", [["-k", "fifo"], ["-kfifo"], ["-k=fifo"], ["-xvk", "fifo"]])
def test_every_way_to_type_a_filter_counts(args):
    assert typed(*args).filters == {"keyword": "fifo", "markexpr": "", "deselect": []}


def test_a_file_of_arguments_counts_as_typed(tmp_path):
    (file := tmp_path / "args").write_text("-m\nnot slow\n--batching-impl=mine:Scheduler\n")
    command_line = typed(f"@{file}")
    assert command_line.filters["markexpr"] == "not slow"
    assert command_line.has_value("--batching-impl", "mine:Scheduler")


@pytest.mark.parametrize("flag", ["--co", "--setup-only", "--setuponly", "--setupplan", "-h"])
def test_some_options_run_nothing(flag):
    assert typed(flag, "tests").runs_nothing


def test_an_option_that_only_begins_alike_is_another():
    command_line = typed("--cov", "--lfnf=none", "--batching-implementation=x")
    assert not command_line.runs_nothing
    assert not command_line.depends_on_last_run
    assert not command_line.has_flag("--batching-impl")
