"""Choosing implementations by flag, ini key, hook and node id."""

import re

import pytest

from helpers import QUICK, Project, impls

HOOK = """
    import pytest

    @pytest.hookimpl(optionalhook=True)
    def pytest_batching_implementations(config):
        return {}
"""


def test_every_way_to_write_a_target_finds_it(project: Project):
    project.ini(pythonpath="src")
    project.schedulers(name="src/pkg/base.py")
    project.write("src/pkg/__init__.py")
    project.write("src/pkg/impl.py", "from .base import Scheduler\nclass Outer: Inner = Scheduler")
    project.schedulers(name="scripts/my-scheduler.py")
    project.schedulers(name="scripts/queue.py")
    targets = [
        "pkg.impl:Outer.Inner",
        "src/pkg/impl.py:Scheduler",
        "scripts/my-scheduler.py:Scheduler",
        "scripts/queue.py:Scheduler",
        f"{project.path / 'mine.py'}:Scheduler",
    ]
    flags = [word for target in targets * 2 for word in ("--batching-impl", target)]
    run = project.gate(*flags, "--batching-impl=mine.py::Scheduler", "-k", "flush-all")
    assert run.status == 0, run.output
    assert list(run.verdicts) == [*targets, "mine.py:Scheduler"]
    assert "6 passed" in run.output


@pytest.mark.parametrize(
    ("target", "hint"),
    [
        ("mine:Schedular", "did you mean Scheduler?"),
        ("mien:Scheduler", "did you mean mine?"),
        ("mine.Scheduler", "did you mean mine:Scheduler?"),
        ("mine.py", "path/file.py:attr"),
        ("nowhere/mine.py:Scheduler", "no file nowhere/mine.py"),
        ("mine:__doc__", "not callable"),
    ],
)
def test_a_mistyped_target_gets_one_line_with_a_hint(project: Project, target: str, hint: str):
    message = project.pytest(f"--batching-impl={target}").usage_error
    assert target in message
    assert hint in message


def test_the_ini_key_a_conftest_and_a_plugin_all_add_implementations(project: Project):
    project.schedulers("A = B = C = Scheduler")
    project.ini(batching_impls=["mine:Scheduler", "scheduler\tmine.py:A"])
    project.write("tests/conftest.py", HOOK.format([("scheduler", "mine:B")]))
    project.write("site/other.py", HOOK.format("iter([('scheduler', 'mine:C')])"))
    run = project.gate("-p", "other", "-k", "flush-all")
    assert run.status == 0, run.output
    assert set(run.verdicts) == {"mine:Scheduler", "mine.py:A", "mine:B", "mine:C"}


def test_a_hook_that_returns_something_else_is_told_what_is_wanted(project: Project):
    project.write("conftest.py", HOOK.format("dict"))
    assert "('scheduler', 'mypkg:Scheduler')" in project.pytest().usage_error


def test_a_hook_in_a_conftest_that_loads_late_is_not_passed_over(project: Project):
    project.write("pkg/tests/conftest.py", HOOK.format([("scheduler", "mine:StaleTimer")]))
    project.write("pkg/tests/test_own.py", "def test_own(): pass")
    for args in ((), ("-n1",)):
        run = project.pytest(*args)
        assert run.status in (1, 2), run.output
        assert "conftest.py is loaded too late" in run.output
    assert project.pytest("pkg").status == 0


@pytest.mark.parametrize(
    ("addopts", "args"),
    [("", ["--confcutdir", "tests"]), ("tests", []), ("", ["tests", "--batching-only"])],
    ids=["an option's value", "a path in addopts", "a path beside --batching-only"],
)
def test_only_a_typed_path_leaves_the_standing_suite_out(
    project: Project, addopts: str, args: list[str]
):
    project.ini(batching_impls="mine:StaleTimer", testpaths="tests", addopts=addopts)
    project.write("tests/test_own.py", "def test_own(): pass")
    run = project.pytest("--collect-only", "-q", *args)
    assert "batching::mine:StaleTimer::fifo" in run.output
    assert ("test_own" in run.output) == ("--batching-only" not in args)


def test_batching_only_does_not_even_import_the_users_tests(project: Project):
    project.write("test_own.py", "raise ImportError")
    run = project.gate(*impls("Scheduler"), "--batching-only", "-k", "flush-all")
    assert run.status == 0, run.output


@pytest.mark.parametrize("flag", ["--batching-only", "--batching-report=report.json"])
def test_asking_for_a_gate_with_nothing_selected_is_an_error(project: Project, flag: str):
    project.write("test_own.py", "def test_own(): pass")
    assert "no implementation is selected" in project.pytest(flag).usage_error


def test_a_printed_id_alone_reruns_that_check_even_from_a_subfolder(project: Project):
    project.schedulers(name="namespace/base.py")
    project.write("namespace/impl.py", "from .base import StaleTimer")
    project.ini(batching_impls=["namespace.impl:StaleTimer", "mine:Scheduler"])
    project.write("sub/test_own.py", "def test_own(): pass")
    first = project.pytest(QUICK, "-v", "-k", "deadline-reset", cwd="sub")
    assert "mine:Scheduler: partial" in first.output
    (printed,) = set(re.findall(r"\S*batching::\S*StaleTimer\S+", first.output))
    again = project.gate(printed, cwd="sub")
    assert "collected 1 item\n" in again.output
    assert (again.status, again.only["broken_rules"]) == (1, ["deadline-reset"])


def test_ids_select_with_no_flag_or_config_even_beside_a_package_named_batching(project: Project):
    project.write("batching/__init__.py")
    project.write("test_own.py", "def test_own(): pass")
    ids = ["batching::mine:StaleTimer::flush-all", "batching::mine.py:Scheduler"]
    run = project.gate(*ids, "test_own.py::test_own")
    assert run.status == 0, run.output
    assert run.verdicts == {"mine:StaleTimer": "partial", "mine.py:Scheduler": "conforms"}
    assert "test_own.py ." in run.output


def test_an_id_with_a_mistyped_check_gets_a_hint(project: Project):
    assert "did you mean fifo?" in project.pytest("batching::mine:Scheduler::fifi").usage_error
