"""Finding Node.js and the fake timers, without which these tests are skipped."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def node_environment():
    """The variables with which a scratch project finds the fake timers."""
    if not shutil.which("node"):
        pytest.skip("the Node.js driver's tests need node on the PATH")
    if not (modules := _folder_of_modules()):
        pytest.skip("the Node.js driver's tests need @sinonjs/fake-timers: run npm install")
    return {"NODE_PATH": modules}


@cache
def _folder_of_modules():
    command = ["node", "-p", "require.resolve('@sinonjs/fake-timers')"]
    found = subprocess.run(command, cwd=HERE, capture_output=True, text=True).stdout
    return found.rpartition("@sinonjs")[0]
