import pytest

from helpers import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    """For one run of many programs, which several tests then look at."""
    return Project(tmp_path_factory.mktemp("programs"))
