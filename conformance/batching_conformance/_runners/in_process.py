"""Playing cases in this process, unprotected, where a debugger can reach them."""

import contextlib
from collections.abc import Sequence
from typing import Any

from batching_conformance._core.abort import Abort
from batching_conformance._core.runner import Driver
from batching_conformance._runners.conditions import Conditions
from batching_conformance._runners.target import Import, parameters_of


class InProcess:
    """A `Runner` with no process of its own."""

    sees_steps = True
    parameters: tuple[str, ...] = ()

    def __init__(self, target: str, driver: Driver, conditions: Conditions) -> None:
        self._target, self._driver, self._conditions = target, driver, conditions
        self._implementation: Any = None
        self._cases: Sequence[Any] = ()

    def start(self) -> None:
        if self._implementation is None:
            with contextlib.chdir(self._conditions.folder):
                self._implementation = Import.parse(self._target).load()
            self.parameters = parameters_of(self._implementation)

    def send(self, cases: Sequence[Any]) -> None:
        self.start()
        self._cases = cases

    def receive(self, patience: Sequence[float]) -> list[Any]:
        self._conditions.tick()
        try:
            with self._driver.environment():
                return [self._driver.play(self._implementation, case, [0]) for case in self._cases]
        except MemoryError:
            return [Abort("ran out of memory", kind="accident")]

    def reset(self) -> None:
        """A module cannot be unloaded, so what it keeps between cases stays."""

    def close(self) -> None:
        self._implementation = None
