"""Drawing cases from a contract's public strategy, in a process of its own.

There no profile, plugin or storage folder of the user's applies, and Hypothesis works beside the
first checks instead of before them.
"""

import contextlib
import gc
import os
import sys
import tempfile
import threading
from importlib import import_module
from types import ModuleType
from typing import Any

from batching_conformance._core.abort import Unusable
from batching_conformance._core.runner import Tick
from batching_conformance._runners.child import Child, Ended, Silent
from batching_conformance._runners.interpreter import python_command, python_environment
from batching_conformance._runners.messages import MARK, pack, unpack

_EXAMPLES = {"quick": 25, "gate": 60, "thorough": 2000}
_PATIENCE = 600


class Draws:
    """The cases of one strategy, for all the gates and workers of a run."""

    def __init__(self, strategy: str, effort: str, seed: int) -> None:
        self._arguments = strategy, str(_EXAMPLES[effort]), str(seed)
        self._resources = contextlib.ExitStack()
        self._child: Child | None = None
        self._cases: list[Any] = []
        self._lock = threading.RLock()

    def begin(self) -> Child:
        """Start Hypothesis. If this is called early, its cases are ready when they are needed."""
        with self._lock:
            if self._child is None:
                storage = tempfile.TemporaryDirectory(prefix="pytest-batching-")
                inherited = python_environment().items()
                environment = {k: v for k, v in inherited if not k.startswith("HYPOTHESIS")}
                environment["HYPOTHESIS_STORAGE_DIRECTORY"] = self._resources.enter_context(storage)
                environment["HYPOTHESIS_NO_PLUGINS"] = "1"
                command = [*python_command(__name__), *self._arguments]
                self._child = Child(command, os.getcwd(), environment)
                self._resources.callback(self._child.close)
            return self._child

    def cases(self, tick: Tick) -> list[Any]:
        with self._lock:
            child = self.begin()
            try:
                while not self._cases:
                    if MARK in (line := child.read_line(_PATIENCE, tick)):
                        self._cases = unpack(line)
            except (Ended, Silent):
                child.close()
                raise Unusable(f"Hypothesis drew no cases:\n{child.output}") from None
            child.close()
            return self._cases

    def close(self) -> None:
        self._resources.close()


def _hide_source_files() -> None:
    """Hypothesis mixes in constants from any source file that is not in site-packages.

    An editable install would then draw other cases than a wheel does.
    """
    for module in list(sys.modules.values()):
        if isinstance(module, ModuleType):
            vars(module).pop("__file__", None)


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

    _hide_source_files()
    draw()
    sys.stdout.buffer.write(pack(cases))
    sys.stdout.flush()
    os._exit(0)  # The parent is waiting, and there is nothing to tidy.
