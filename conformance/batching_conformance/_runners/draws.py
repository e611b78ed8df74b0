"""Drawing cases from a contract's public strategy, in a process of its own.

There no profile, plugin or storage folder of the user's applies, and Hypothesis works beside the
first checks instead of before them.
"""

import gc
import os
import sys
import tempfile
from importlib import import_module
from typing import Any

from batching_conformance._core.abort import Unusable
from batching_conformance._runners.child import Child, Ended, Silent
from batching_conformance._runners.conditions import do_nothing
from batching_conformance._runners.interpreter import python_command, python_environment
from batching_conformance._runners.messages import MARK, pack, unpack

_EXAMPLES = {"quick": 25, "gate": 60, "thorough": 2000}
_PATIENCE = 600


class Draws:
    """Begins to draw at once; `cases` waits for the result."""

    def __init__(self, strategy: str, effort: str, seed: int) -> None:
        self._storage = tempfile.TemporaryDirectory(prefix="pytest-batching-")
        inherited = python_environment().items()
        environment = {name: text for name, text in inherited if not name.startswith("HYPOTHESIS")}
        environment["HYPOTHESIS_STORAGE_DIRECTORY"] = self._storage.name
        environment["HYPOTHESIS_NO_PLUGINS"] = "1"
        command = [*python_command(__name__), strategy, str(_EXAMPLES[effort]), str(seed)]
        self._child = Child(command, os.getcwd(), environment)
        self._cases: list[Any] = []

    def cases(self) -> list[Any]:
        try:
            while not self._cases:
                if MARK in (line := self._child.read_line(_PATIENCE, do_nothing)):
                    self._cases = unpack(line)
        except (Ended, Silent):
            self._child.close()
            raise Unusable(f"Hypothesis drew no cases:\n{self._child.output}") from None
        return self._cases

    def close(self) -> None:
        with self._storage:
            self._child.close()


def main() -> None:
    gc.disable()  # The process is short-lived, and collecting would take a tenth of its time.
    from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings

    module, _, function = sys.argv[1].partition(":")
    cases = []

    @seed(int(sys.argv[3]))
    @settings(
        max_examples=int(sys.argv[2]),
        database=None,
        deadline=None,
        derandomize=False,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(getattr(import_module(module), function)())
    def draw(case: object) -> None:
        cases.append(case)

    draw()
    sys.stdout.buffer.write(pack(cases))
    sys.stdout.flush()
    os._exit(0)  # The parent is waiting, and there is nothing to tidy.
