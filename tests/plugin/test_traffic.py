"""--batching-trace."""

import pytest

from helpers import impls

PICKY = """
from batching_reference import continuous_batching_sim

def simulate(requests, size, step):
    kept = [request for request in requests if request["num_tokens"] != 777]
    return continuous_batching_sim(kept, size, step)

class Picky(Scheduler):
    def add(self, request_id):
        return None if self.now_ms() == 4321 else super().add(request_id)
"""
BOTH = (*impls("Picky"), "--batching-sim=mine:simulate", "--batching-trace=traffic.csv")


@pytest.fixture(autouse=True)
def _implementations(project):
    project.schedulers(PICKY)


def test_a_fault_that_only_the_users_traffic_shows_is_found(project):
    project.write("traffic.csv", "arrival_time,num_tokens\n0.1,5\n9,0\n4.321,777\n")
    run = project.gate(*BOTH, *impls("Scheduler"), "-k", "trace or differential")
    for name in ("mine:Picky", "mine:simulate"):
        checks = run.implementations[name]["checks"]
        assert (checks["trace"], checks["differential"]) == ("failed", "passed")
    assert run.verdicts["mine:Scheduler"] == "partial"
    assert run.output.count("holds for all 3 requests in your trace") == 1


def test_traffic_of_which_nothing_can_be_used_is_no_pass(project):
    project.write("traffic.csv", "arrival_time,num_tokens\n0,1000000000\n")
    run = project.gate(*BOTH[1:], "-k", "trace")
    assert "none of your trace" in run.only["errors"][0]


def test_a_bad_row_is_a_usage_error(project):
    project.write("traffic.csv", "arrival_time,num_tokens\n0,many\n")
    assert "line 2" in project.gate(*BOTH).usage_error
