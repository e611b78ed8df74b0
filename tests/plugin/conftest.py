import pytest

from helpers import Project


@pytest.fixture
def project(tmp_path):
    """A scratch project whose mine.py holds the valid `Scheduler` and the faulty `StaleTimer`."""
    project = Project(tmp_path)
    project.schedulers()
    return project
