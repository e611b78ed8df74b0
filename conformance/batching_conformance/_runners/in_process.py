"""Running cases in this process, unprotected, where a debugger can reach them."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from batching_conformance._abort import Pulse
from batching_conformance._clocks import intercepted
from batching_conformance._runners.base import Conditions
from batching_conformance._runners.target import Import, parameters_of


class InProcess:
    sees_steps = True
    parameters: tuple[str, ...] = ()

    def __init__(
        self, target: str, drive: Callable[[Any, Any, Pulse], Any], conditions: Conditions
    ) -> None:
        self._target, self._drive, self._conditions = target, drive, conditions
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
        # Taking hold of the clocks costs a sweep of the heap: once for many cases is enough.
        with intercepted() if len(self._cases) > 20 else contextlib.nullcontext():
            return [self._drive(self._implementation, case, [0]) for case in self._cases]

    def reset(self) -> None:
        """A module cannot be unloaded, so what it keeps between cases stays."""

    def close(self) -> None:
        self._implementation = None
