"""Running cases in a worker process, which may crash or hang without taking pytest along."""

import mmap
import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from batching_conformance._abort import CASE, STEP, Abort, Pulse, Unusable, locate
from batching_conformance._runners import worker_main
from batching_conformance._runners.base import Conditions
from batching_conformance._runners.child import Child, Ended, Overlong, Silent
from batching_conformance._runners.interpreter import python_command
from batching_conformance._runners.target import Import
from batching_conformance._runners.worker_main import MARK, PULSE_BYTES, pack, unpack

_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
# However short the user's timeout, an interpreter needs time to start on a busy machine.
LEAST_START_PATIENCE = 3.0


class Worker:
    sees_steps = True
    parameters: tuple[str, ...] = ()

    def __init__(
        self, target: str, drive: Callable[[Any, Any, Pulse], Any], conditions: Conditions
    ) -> None:
        self._target, self._drive, self._conditions = target, drive, conditions
        self._child: Child | None = None
        self._resources = ExitStack()

    def start(self) -> None:
        if self._child is not None:
            return
        target = Import.parse(self._target)
        self._open_scratch()
        # A fixed hash seed gives the same verdict every time, even where set order leaks out.
        environment = {"PYTHONHASHSEED": "0", **os.environ, "PYTHONIOENCODING": "utf-8"}
        command = python_command(worker_main.__name__)
        self._child = Child(command, self._conditions.folder, environment)
        self._child.write(pack((target, self._drive, sys.path, str(self._scratch))))
        reply = self._read(max(self._conditions.timeout, LEAST_START_PATIENCE))
        if isinstance(reply, Abort):
            raise Unusable(f"importing {target.module} {reply.what}\n{reply.details}")
        if isinstance(reply, Unusable):
            self.reset()
            raise reply
        self.parameters = reply

    def send(self, cases: Sequence[Any]) -> None:
        self.start()
        assert self._child is not None
        self._pulse[:] = bytes(PULSE_BYTES)
        self._child.write(pack(cases))

    def receive(self, patience: Sequence[float]) -> list[Any]:
        reply = self._read(max(patience))
        if isinstance(reply, Abort):
            # What the earlier cases showed went down with the worker.
            return [*[None] * self._last_case, reply]
        return list(reply)

    def reset(self, grace: float = 0) -> None:
        child, self._child = self._child, None
        with self._resources:
            if child is not None:
                child.close(grace)

    def close(self) -> None:
        self.reset(grace=0.3)  # time for exit handlers, such as coverage's

    def _open_scratch(self) -> None:
        enter = self._resources.enter_context
        self._scratch = Path(enter(tempfile.TemporaryDirectory(prefix="pytest-batching-")))
        file = enter((self._scratch / "pulse").open("w+b"))
        file.truncate(PULSE_BYTES)
        self._pulse = enter(mmap.mmap(file.fileno(), PULSE_BYTES))

    def _progress(self) -> bytes:
        self._conditions.tick()
        return self._pulse[:]

    def _read(self, patience: float) -> Any:
        assert self._child is not None
        try:
            while MARK not in (line := self._child.read_line(patience, self._progress)):
                pass
            return unpack(line)
        except Ended as ended:
            return self._post_mortem(Abort(str(ended), kind="died"))
        except Overlong:
            return self._post_mortem(Abort("returned more than 32 MiB of data", kind="died"))
        except Silent:
            self._ask_for_stack()
            what = f"hung: no progress within the timeout of {self._conditions.timeout:g} s"
            return self._post_mortem(Abort(what, kind="hung"))

    def _ask_for_stack(self) -> None:
        if self._child is not None and sys.platform != "win32":
            self._child.send_signal(signal.SIGUSR1)
            time.sleep(0.1)

    def _post_mortem(self, abort: Abort) -> Abort:
        assert self._child is not None
        self._child.close()
        stack = self._scratch / "stack"
        dump = stack.read_text(errors="replace") if stack.exists() else ""
        frames = [(file, int(line), name) for file, line, name in _FRAME.findall(dump)]
        where = locate(frame for frame in reversed(frames) if frame[0] != "<string>")
        counters = memoryview(self._pulse[:]).cast("Q")
        self._last_case, output = counters[CASE], self._child.output
        self.reset()
        return abort._replace(where=where, step=counters[STEP], output=output)
