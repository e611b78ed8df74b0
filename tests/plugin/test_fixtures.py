"""`fake_clock` and `scheduler_factory` in a user's own tests."""

from helpers import Project, impls

SAYS_REFERENCE = "scheduler_factory built the reference"
OWN_TEST = """
    def test_wait_starts_anew(scheduler_factory, fake_clock):
        assert fake_clock() == 0
        scheduler = scheduler_factory(2, 10)
        assert (scheduler.add("a"), scheduler.add("b")) == (None, ["a", "b"])
        fake_clock.advance(5)
        scheduler.add("c")
        fake_clock.move_to(14)
        assert scheduler.flush_due() is None
        fake_clock.advance(1)
        assert scheduler.flush_due() == ["c"]
"""


def test_with_nothing_selected_tests_run_on_the_reference_and_the_run_says_so(project: Project):
    project.write("test_own.py", OWN_TEST)
    run = project.pytest("-q")
    assert run.status == 0, run.output
    assert run.output.count(SAYS_REFERENCE) == 1


def test_the_run_says_so_under_xdist_for_a_fixture_that_is_asked_for_late(project: Project):
    project.write(
        "test_own.py",
        """
        def test_late(request):
            assert request.getfixturevalue("scheduler_factory")(1, 0).add("a") == ["a"]
        """,
    )
    run = project.pytest("-n1")
    assert run.status == 0, run.output
    assert SAYS_REFERENCE in run.output


def test_a_test_runs_once_for_each_selected_scheduler(project: Project):
    project.write("test_own.py", OWN_TEST)
    run = project.gate(*impls("Scheduler", "StaleTimer"), "-v", "-k", "anew or zero-wait")
    assert "test_wait_starts_anew[mine:Scheduler] PASSED" in run.output
    assert "test_wait_starts_anew[mine:StaleTimer] FAILED" in run.output
    assert "assert ['c'] is None" in run.output
    assert SAYS_REFERENCE not in run.output


def test_a_typed_path_runs_on_the_standing_scheduler_without_the_suite(project: Project):
    project.ini(batching_impls="mine:StaleTimer")
    project.write("test_own.py", OWN_TEST)
    run = project.pytest("test_own.py")
    assert "FAILED test_own.py::test_wait_starts_anew[mine:StaleTimer]" in run.output
    assert "collected 1 item\n" in run.output


def test_a_users_fixtures_of_the_same_names_are_left_alone(project: Project):
    project.write(
        "test_own.py",
        """
        import pytest

        class TestOwnClock:
            @pytest.fixture
            def fake_clock(self):
                return "no clock"

            def test_it(self, fake_clock, scheduler_factory):
                assert fake_clock == "no clock"
                assert scheduler_factory(2, 10).add("a") is None

        class TestOwnFactory:
            @pytest.fixture
            def scheduler_factory(self):
                return "cron"

            def test_it(self, scheduler_factory):
                assert scheduler_factory == "cron"
        """,
    )
    run = project.gate(*impls("Scheduler"), "-v", "-k", "TestOwn or flush-all")
    assert run.status == 0, run.output
    assert "TestOwnClock::test_it[mine:Scheduler] PASSED" in run.output
    assert "TestOwnFactory::test_it PASSED" in run.output


def test_the_public_strategy_works_with_given_and_a_clock_for_each_example(project: Project):
    project.ini(batching_impls=["mine:Scheduler", "mine:StaleTimer"])
    project.write(
        "test_own.py",
        """
        from hypothesis import HealthCheck, Phase, given, settings

        from batching_conformance.strategies import scheduler_traces

        @settings(
            suppress_health_check=list(HealthCheck),
            deadline=None,
            derandomize=True,
            phases=[Phase.generate],
        )
        @given(trace=scheduler_traces())
        def test_traces(scheduler_factory, trace):
            now = trace.start_ms
            scheduler = scheduler_factory(trace.max_batch_size, trace.max_wait_ms, lambda: now)
            for now, method, args, expected in trace.calls:
                assert getattr(scheduler, method)(*args) == expected
        """,
    )
    run = project.pytest("test_own.py", "-v", "--tb=no")
    assert "test_traces[mine:Scheduler] PASSED" in run.output
    assert "test_traces[mine:StaleTimer] FAILED" in run.output


def test_a_scheduler_that_ends_its_process_is_kept_out_of_the_users_tests(project: Project):
    project.schedulers(
        """
        import os

        class Exits(Scheduler):
            def add(self, request_id):
                os._exit(0)
        """
    )
    project.write("test_own.py", OWN_TEST)
    run = project.gate(*impls("Exits"), "-k", "anew or flush-all")
    assert (run.status, run.only["verdict"]) == (1, "fails")
    assert "test_own.py::test_wait_starts_anew[mine:Exits]" in run.output
