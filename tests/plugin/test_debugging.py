"""Running an implementation inside pytest's own process."""

from helpers import Project, impls


def typing(commands):
    return {"new_interpreter": True, "stdin": commands}


def test_in_process_gives_the_same_findings_and_a_skip_is_still_a_failure(project: Project):
    project.schedulers(
        """
        import os, pytest

        assert os.environ["PYTEST_PID"] == str(os.getpid())

        class Skips(Scheduler):
            def add(self, request_id):
                pytest.skip("no GPU")
        """
    )
    project.write("conftest.py", "import os\nos.environ['PYTEST_PID'] = str(os.getpid())")
    flags = impls("Scheduler", "StaleTimer", "Skips")
    run = project.gate(*flags, "--batching-in-process", "-k", "deadline-reset")
    assert list(run.verdicts.values()) == ["partial", "fails", "fails"], run.output
    assert run.implementations["mine:StaleTimer"]["broken_rules"] == ["deadline-reset"]


def test_pdb_opens_where_the_scheduler_is_at_hand(project: Project):
    commands = "p [v.pending for v in locals().values() if hasattr(v, 'pending')]\ncontinue\n"
    run = project.gate("batching::mine:StaleTimer::deadline-reset", "--pdb", **typing(commands))
    assert "(Pdb) [[]]" in run.output
    assert (run.status, run.only["broken_rules"]) == (1, ["deadline-reset"])


def test_a_breakpoint_in_the_scheduler_is_reached_with_pdb(project: Project):
    project.schedulers(
        """
        stops = [1]

        class Stops(Scheduler):
            def add(self, request_id):
                if stops and stops.pop():
                    breakpoint()
                return super().add(request_id)
        """
    )
    commands = "p type(self).__name__\ncontinue\n"
    run = project.gate("batching::mine:Stops::fifo", "--pdb", **typing(commands))
    assert "(Pdb) 'Stops'" in run.output
    assert run.status == 0, run.output
