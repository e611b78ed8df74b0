"""Playing cases on a JavaScript adapter, through the driver in the folder javascript."""

import os
from pathlib import Path
from typing import Any

from batching_conformance._core.abort import Abort, NotFound
from batching_conformance._core.wire import Wire
from batching_conformance._runners.conditions import Conditions
from batching_conformance._runners.program import Program
from batching_conformance._text import clip, printable

DRIVER = Path(__file__).with_name("javascript") / "main.mjs"
_LONGEST_ERROR = 1000


class NodeProgram(Program):
    """The program is ours, so failures are told as the adapter's, with no word of a protocol."""

    def __init__(self, file: str, wire: Wire[Any] | None, conditions: Conditions) -> None:
        super().__init__("node", wire, conditions)
        self._file = file
        self._path = os.path.join(conditions.folder, os.path.expanduser(file))
        self._argv += [str(DRIVER), self._path]

    def start(self) -> None:
        if not os.path.isfile(self._path):
            raise NotFound("there is no such file; name the adapter, as in adapter.mjs")
        super().start()

    def _start_hint(self, error: Exception) -> str:
        return "--batching-node needs Node.js 20 or newer on the PATH"

    def _without_hello(self, abort: Abort) -> str:
        if abort.kind == "raised":
            reason = abort.what.removeprefix("failed: ")
        elif "SyntaxError" in abort.output:
            reason = "there is a syntax error"
        else:
            reason = f"it {abort.what}"
        return f"cannot load {printable(self._file)}: {reason}"

    def _silence(self, patience: float) -> str:
        return (
            f"kept Node.js busy for {patience:.3g} s (look for a loop or a chain of promises that "
            "never ends; the fake clock stands still in one. If it is only slow, raise "
            "--batching-timeout)"
        )

    def _error(self, error: object) -> Abort:
        what, _, where = clip(printable(str(error)), _LONGEST_ERROR).partition("\n")
        return Abort(f"failed: {what}", where)
