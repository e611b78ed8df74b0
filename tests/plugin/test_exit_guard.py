import pytest

from helpers import impls


@pytest.mark.parametrize("where", ["", "def test_mine():\n    "], ids=["collection", "test"])
def test_an_exit_in_the_users_own_tests_is_not_green(project, where):
    project.schedulers()
    project.write("test_mine.py", f"import os\n{where}os._exit(0)\n")
    run = project.gate(*impls("Scheduler"), "-k", "flush-all or mine")
    assert run.status == 1
    assert "os._exit(0) ended pytest early" in run.output
