"""The one command, and what it prints."""

from helpers import QUICK, Project, impls

RULES = [
    *("signature", "returns-list", "size-limit", "size-only-add", "deadline", "oldest-deadline"),
    *("late-arrivals", "deadline-reset", "zero-wait", "flush-all", "empty-flush", "fifo"),
    *("no-dedupe", "opaque-ids", "injected-clock", "batch-ownership", "independent-instances"),
    *("time-values", "no-hidden-limits"),
]


def test_a_valid_scheduler_passes_and_leaves_only_the_cache(project: Project):
    scratch = project.write("scratch/.keep").parent
    before = set(project.path.rglob("*"))
    # With every installed plugin, Hypothesis's own among them.
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "", "TMPDIR": str(scratch)}
    run = project.pytest(*impls("Scheduler"), QUICK, env=env, new_interpreter=True)
    assert run.status == 0, run.output
    assert run.output.count("\nmine:Scheduler: conforms") == 1
    assert "every sequence of up to" in run.output
    left = {
        file.relative_to(project.path).parts[0] for file in set(project.path.rglob("*")) - before
    }
    assert left == {".pytest_cache"}


def test_there_is_an_item_for_each_rule_and_each_search(project: Project):
    run = project.pytest(
        *impls("StaleTimer"), "--collect-only", "-q", "-Werror", "--strict-markers"
    )
    assert run.status == 0, run.output
    ids = {line for line in run.output.splitlines() if line.startswith("batching::")}
    checks = [*RULES, "exhaustive", "differential"]
    assert ids == {f"batching::mine:StaleTimer::{check}" for check in checks}
    assert "verdict" not in run.output


def test_a_users_autouse_fixtures_and_collection_settings_stay_out_of_the_gate(project: Project):
    project.ini(python_functions="check_*", python_files="check_*.py", testpaths="checks")
    project.write("checks/check_it.py", "def check_it(): pass")
    project.write(
        "conftest.py",
        """
        import os
        import pytest

        @pytest.fixture(autouse=True, scope="session")
        def database():
            pytest.skip("no database")

        def pytest_collection_modifyitems(items):
            os.chdir("checks")
            for item in items:
                list(item.fixturenames), item.module, item.cls, item.function
        """,
    )
    run = project.gate(*impls("Scheduler"), "--import-mode=importlib")
    assert (run.status, run.only["verdict"]) == (0, "conforms"), run.output
    assert "1 skipped" in run.output


def test_the_same_code_gets_the_same_report_under_any_hypothesis_profile(project: Project):
    args = [*impls("Scheduler"), "-k", "differential"]
    plain = project.gate(*args)
    project.write(
        "conftest.py",
        """
        from hypothesis import Phase, settings

        settings.register_profile("default", max_examples=1, phases=[Phase.explicit], deadline=1)
        settings.load_profile("default")
        """,
    )
    other = project.gate(*args, env={"CI": "true"})
    assert plain.report is not None
    assert other.report == plain.report


def test_effort_and_seed_change_what_is_checked_and_are_recorded(project: Project):
    def work(*args: str) -> tuple[str, int, int]:
        run = project.gate(*impls("Scheduler"), "-k", "size-limit", *args)
        assert run.report is not None, run.output
        return run.report["effort"], run.report["seed"], run.only["checked"]["calls"]

    quick, seeded, gate = work(), work("--batching-seed=-7"), work("--batching-effort=gate")
    assert (quick[0], seeded[1], gate[0]) == ("quick", -7, "gate")
    assert quick[2] != seeded[2]
    assert quick[2] < gate[2]


def test_quick_makes_about_ten_thousand_calls_at_most(project: Project):
    project.schedulers(
        """
        import os

        log = os.open("calls", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

        class Counted:
            def __init__(self, max_batch_size, max_wait_ms, now_ms):
                self.inner = Scheduler(max_batch_size, max_wait_ms, now_ms)

            def __getattr__(self, name):
                method = getattr(self.inner, name)
                return lambda *args: (os.write(log, b"."), method(*args))[1]
        """
    )
    run = project.gate(*impls("Counted"))
    assert run.only["verdict"] == "conforms", run.output
    calls = (project.path / "calls").stat().st_size
    assert 1000 < calls < 15_000
    assert abs(run.only["checked"]["calls"] - calls) < calls / 10
