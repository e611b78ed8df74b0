import pytest

from helpers import Project


@pytest.fixture
def project(pytester: pytest.Pytester) -> Project:
    """A scratch project whose mine.py holds the valid `Scheduler` and the faulty `StaleTimer`."""
    project = Project(pytester.path)
    project.schedulers()
    return project
