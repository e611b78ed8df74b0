"""The examples in docs/simulator.md run, and print what the page shows."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from batching_reference._cli import main

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "simulator.md").read_text(encoding="utf-8")


def blocks(language):
    found = re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
    assert found
    return pytest.mark.parametrize("block", found, ids=range(len(found)))


@pytest.fixture(autouse=True)
def _in_a_copy_of_the_repository(tmp_path, monkeypatch):
    (tmp_path / "docs/examples").mkdir(parents=True)
    shutil.copy(DOCS / "examples/trace.csv", tmp_path / "docs/examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")


@blocks("console")
def test_a_command_prints_what_is_shown(block, capsys):
    line, _, shown = block.replace("\\\n", "").partition("\n")
    prompt, program, *arguments = shlex.split(line)
    assert (prompt, program) == ("$", "batching-sim")
    main(arguments)
    # A line of three dots stands for any number of lines.
    pattern = "(?:.*\n)+".join(map(re.escape, re.split(r"(?m)^\.\.\.\n", shown)))
    printed = "".join(capsys.readouterr())
    assert re.fullmatch(pattern, printed), printed


@blocks("python")
def test_a_script_prints_what_its_comments_say(block, capsys):
    exec(block, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", block)
