"""--batching-tolerance and its ini key."""

import pytest

from helpers import impls

SOURCE = """
    class InSeconds(Scheduler):
        def __init__(self, max_batch_size, max_wait_ms, now_ms):
            super().__init__(max_batch_size, max_wait_ms / 1000, lambda: now_ms() / 1000)

    class HalfAMillisecondLate(Scheduler):
        def __init__(self, max_batch_size, max_wait_ms, now_ms):
            super().__init__(max_batch_size, max_wait_ms + 0.5, now_ms)
"""


@pytest.fixture(autouse=True)
def _schedulers(project):
    project.schedulers(SOURCE)


def test_a_rounding_error_fails_with_a_hint_that_works(project):
    exact = project.gate("batching::mine:InSeconds::deadline")
    assert (exact.status, exact.only["tolerance_ms"]) == (1, None)
    assert "--batching-tolerance=0.001" in exact.output

    run = project.gate(*impls("InSeconds", "HalfAMillisecondLate"), "--batching-tolerance=0.001")
    assert list(run.verdicts.values()) == ["conforms", "fails"], run.output
    assert run.implementations["mine:InSeconds"]["tolerance_ms"] == 0.001
    assert "a tolerance of 0.001 ms" in run.output


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--batching-tolerance=0.25"], 1)])
def test_the_ini_key_sets_it_and_the_flag_overrides_that(project, flags, status):
    project.ini(batching_tolerance="0.5")
    run = project.gate(*impls("HalfAMillisecondLate"), "-k", "deadline or time-values", *flags)
    assert run.status == status


@pytest.mark.parametrize("text", ["-1", "nan", "1ms"])
def test_anything_but_a_number_of_milliseconds_is_refused(project, text):
    run = project.pytest(*impls("Scheduler"), f"--batching-tolerance={text}")
    assert "a number of milliseconds" in run.usage_error
