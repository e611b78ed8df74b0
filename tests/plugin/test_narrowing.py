"""Only what is typed may narrow the suite; no configuration makes it green."""

import pytest

from helpers import QUICK, Project, impls

ID = "batching::mine:StaleTimer"


@pytest.fixture(autouse=True)
def _own_test(project: Project) -> None:
    """With a test that passes, a run without the suite would be green."""
    project.write("test_own.py", "def test_own(): pass")


def ran(entry: dict) -> set[str]:
    return {check for check, status in entry["checks"].items() if status != "not run"}


def test_typed_narrowing_is_green_and_partial(project: Project):
    narrowing = [
        "-vk",
        "(ZERO-wait or fifo) and not Other",
        "-mbatching",
        "--deselect",
        f"{ID}::fi",
    ]
    run = project.gate(*impls("StaleTimer"), *narrowing)
    assert (run.status, run.only["verdict"], ran(run.only)) == (0, "partial", {"zero-wait"})
    assert "mine:StaleTimer: partial" in run.output


def test_a_standing_suite_may_be_left_out_by_a_typed_marker(project: Project):
    project.ini(batching_impls="mine:StaleTimer")
    run = project.gate("-m", "not batching")
    assert (run.status, run.only["verdict"]) == (0, "partial")


def test_each_implementation_that_a_typed_flag_selects_must_have_a_check_run(project: Project):
    run = project.gate(*impls("Scheduler", "StaleTimer"), "-k", "Scheduler and flush-all")
    assert run.status == 1
    assert run.verdicts == {"mine:Scheduler": "partial", "mine:StaleTimer": "fails"}
    assert "none of its checks ran" in run.output


def test_addopts_that_leave_the_suite_whole_are_harmless(project: Project):
    project.ini(addopts="-m 'not slow' -k 'not gpu' -x --ff", xfail_strict="true")
    run = project.gate(*impls("Scheduler"))
    assert (run.status, run.only["verdict"]) == (0, "conforms"), run.output


@pytest.mark.parametrize(
    ("addopts", "typed"),
    [
        ("-k flush-all", []),
        ("-m 'not batching'", ["-n1"]),
        (f"--deselect {ID}::deadline-reset", ["-k", "zero-wait or deadline-reset"]),
        ("--collect-only", []),
    ],
)
def test_narrowing_in_addopts_is_red(project: Project, addopts: str, typed: list[str]):
    project.ini(addopts=addopts, batching_impls="mine:StaleTimer")
    run = project.gate(*typed)
    assert (run.status, run.only["verdict"]) == (1, "fails"), run.output
    assert "left out by addopts" in run.output


def test_narrowing_in_the_environment_is_red(project: Project):
    run = project.gate(*impls("StaleTimer"), env={"PYTEST_ADDOPTS": "-k flush-all"})
    assert (run.status, run.only["verdict"]) == (1, "fails")


@pytest.mark.parametrize("addopts", [f"{ID}::zero-wait", "--batching-list", "--batching-replay=r"])
def test_addopts_cannot_put_something_else_in_place_of_the_suite(project: Project, addopts: str):
    project.ini(addopts=addopts)
    assert "typed" in project.pytest(*impls("StaleTimer")).usage_error


EACH_ITEM = "def pytest_collection_modifyitems(items):\n    for item in items: item.add_marker({})"
CONFTESTS = {
    "drops the items": "def pytest_collection_modifyitems(items): del items[:-1]",
    "sets -k": "def pytest_configure(config): config.option.keyword = 'flush-all'",
    "skips": EACH_ITEM.format("pytest.mark.skip"),
    "xfails": EACH_ITEM.format("pytest.mark.xfail"),
    "exits early": "def pytest_runtestloop(): pytest.exit('done', returncode=0)",
    "exits late": "def pytest_sessionfinish(): pytest.exit('done', returncode=0)",
    "resets the status": "def pytest_sessionfinish(session): session.exitstatus = 0",
}


@pytest.mark.parametrize("conftest", CONFTESTS.values(), ids=list(CONFTESTS))
def test_no_conftest_turns_a_faulty_scheduler_green(project: Project, conftest: str):
    project.write("conftest.py", f"import pytest\n{conftest}")
    run = project.gate(*impls("StaleTimer"), "-k", "flush-all or deadline-reset or own")
    assert (run.status, run.only["verdict"]) == (1, "fails"), run.output


def test_an_item_that_another_plugin_breaks_is_not_said_to_be_left_out(project: Project):
    project.write("site/other.py", "def pytest_runtest_setup(): raise OSError('no licence')")
    run = project.gate(*impls("Scheduler"), "-p", "other", "-k", "flush-all")
    assert (run.status, run.only["verdict"]) == (1, "fails")
    assert "no licence" in run.output
    assert "left out" not in run.output


def test_last_failed_reruns_the_failures_and_is_green_only_if_typed(project: Project):
    project.write("work.py", "from mine import StaleTimer as Draft")
    draft = impls("Draft", module="work")
    stopped = project.gate(*draft, "-x")
    failed = {check for check, status in stopped.only["checks"].items() if status == "failed"}
    assert (stopped.status, len(failed)) == (1, 1)
    assert "left out" not in stopped.output

    project.write("work.py", "from mine import Scheduler as Draft")
    cache = project.path / ".pytest_cache/v/cache/lastfailed"
    remembered = cache.read_bytes()
    typed = project.gate(*draft, "--lf")
    assert (typed.status, typed.only["verdict"], ran(typed.only)) == (0, "partial", failed)

    cache.write_bytes(remembered)
    assert project.gate(*draft, env={"PYTEST_ADDOPTS": "--lf"}).status == 1


def test_last_failed_with_nothing_to_rerun_accuses_nobody(project: Project):
    project.ini(batching_impls="mine:Scheduler")
    run = project.gate("--lf", "--lfnf=none")
    assert (run.status, run.only["verdict"]) == (5, "partial")


@pytest.mark.parametrize(("first", "flag"), [("test_own.py", "--lf"), ("--sw", "--sw")])
def test_a_rerun_of_the_users_own_failure_says_that_no_check_ran(project, first, flag):
    project.ini(batching_impls="mine:Scheduler", addopts=QUICK)
    project.write("test_own.py", "import os\ndef test_own(): assert os.path.exists('mended')")
    assert "1 failed" in project.pytest(first).output
    project.write("mended")
    run = project.gate(flag)
    assert (run.status, run.only["verdict"], ran(run.only)) == (0, "partial", set()), run.output
    assert "no check ran" in run.output


def test_a_typed_marker_sees_the_marks_that_a_conftest_adds(project: Project):
    project.ini(batching_impls="mine:StaleTimer", markers="slow")
    project.write(
        "conftest.py",
        """
        def pytest_collection_modifyitems(items):
            for item in items:
                if item.get_closest_marker("batching"):
                    item.add_marker("slow")
        """,
    )
    run = project.gate("-m", "not slow")
    assert (run.status, run.only["verdict"]) == (0, "partial"), run.output


def test_a_run_of_the_fixtures_alone_has_no_verdict(project: Project):
    run = project.gate(*impls("StaleTimer"), "--setuponly")
    assert (run.status, run.report) == (0, None), run.output
