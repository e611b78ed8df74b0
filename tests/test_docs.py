"""The examples in the docs run, and print what the pages show. contributing.md has the format."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import rule_tables
from javascript.toolchain import node_environment

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TOOLCHAINS = ("node", "cargo")
# What these show does not depend on the effort, so their gates run at the least.
QUICK_PAGES = ("ci.md", "javascript.md", "other-languages.md", "rules.md")


def blocks(page):
    text = page.read_text(encoding="utf-8")
    return re.findall(r"^```(console|python|ini)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run(command, folder):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "COLUMNS": "80", "CI": ""}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command compiles the kit anew
    return subprocess.run(
        command,
        shell=isinstance(command, str),
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def status_implied_by(shown):
    """What a reader would expect of a command that prints this."""
    if re.search(r"(?m)^ERROR: ", shown):
        return 4
    if re.search(r"(?m)^[\w-]+: error: ", shown):
        return 2
    return 1 if re.search(r"(?m): fails\b|^But: |^Rule |^FAILED |\b\d+ failed", shown) else 0


def check_session(block, folder):
    for session in re.split(r"(?m)^\$ (?!echo \$\?)", block.replace("\\\n", ""))[1:]:
        command, _, rest = session.partition("\n")
        shown, _, stated = rest.partition("$ echo $?\n")
        if any(tool in command and not shutil.which(tool) for tool in TOOLCHAINS):
            pytest.skip(f"needs a toolchain: {command}")
        stretches = re.split(r"(?m)^\.\.\.\n", shown)
        pattern = "(?:.*\n)*".join(".*".join(map(re.escape, s.split("..."))) for s in stretches)
        result = run(command, folder)
        assert re.fullmatch(pattern, result.stdout), f"$ {command}\n{result.stdout}"
        status = int(stated) if stated else status_implied_by(shown)
        assert result.returncode == status, f"$ {command}\n{result.stdout}"


@pytest.mark.skipif(os.name != "posix", reason="the examples are for a POSIX shell")
def test_a_status_must_be_the_one_that_the_page_states_or_implies(tmp_path):
    check_session("$ exit 3\n$ echo $?\n3\n$ echo 1 failed; false\n1 failed\n", tmp_path)
    for block in ("$ false\n...\n", "$ echo 1 failed\n1 failed\n", "$ true\n$ echo $?\n1\n"):
        with pytest.raises(AssertionError):
            check_session(block, tmp_path)


@pytest.mark.skipif(os.name != "posix", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_examples_do_what_the_page_shows(page, tmp_path, monkeypatch):
    if page.name in QUICK_PAGES:
        monkeypatch.setenv("PYTEST_ADDOPTS", "--batching-effort=quick")
    if page.name == "javascript.md":
        monkeypatch.setenv("NODE_PATH", node_environment()["NODE_PATH"])
        assert (ROOT / "docs/examples/node/adapter.mjs").read_text() in page.read_text("utf-8")
    ignore = shutil.ignore_patterns("target", "__pycache__")
    shutil.copytree(ROOT / "docs/examples", tmp_path / "docs/examples", ignore=ignore)
    for language, block in blocks(page):
        if file := re.match(r"# (\w+\.\w+)\n", block):
            (tmp_path / file[1]).write_text(block, encoding="utf-8")
        elif language == "console":
            check_session(block, tmp_path)
        else:
            script = run([sys.executable, "-c", block], tmp_path)
            assert script.stdout.splitlines() == re.findall(r"print\(.*  # (.*)", block)
            assert script.returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_rule_tables_are_the_declarations():
    page = rule_tables.PAGE.read_text("utf-8")
    assert page == rule_tables.with_current_tables(page), "run python tests/rule_tables.py"
