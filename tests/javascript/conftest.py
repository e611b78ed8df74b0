import pytest

from helpers import Project
from javascript.toolchain import node_environment


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("NODE_PATH", node_environment()["NODE_PATH"])
    return Project(tmp_path)
