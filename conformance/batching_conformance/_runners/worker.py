"""Playing cases in a worker process, which may crash or hang without taking pytest along."""

import mmap
import re
import signal
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from batching_conformance._core.abort import KIT_FOLDER, Abort, Frame, NotFound, Unusable, locate
from batching_conformance._core.runner import CASE, STEP, Driver
from batching_conformance._real_time import monotonic
from batching_conformance._runners import worker_main
from batching_conformance._runners.child import Child, Ended, Overlong, Silent
from batching_conformance._runners.conditions import Conditions
from batching_conformance._runners.interpreter import python_command, python_environment
from batching_conformance._runners.messages import MARK, pack, unpack
from batching_conformance._runners.target import Import
from batching_conformance._runners.worker_main import (
    ENDING,
    HEARTBEAT_BYTES,
    JOINING_THREADS,
    OUT_OF_MEMORY,
)
from batching_conformance._text import one_line

_THREAD_PATIENCE = 0.3
_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
_STUBBED = (
    "hint: pytest's own process has the module {}, but the worker does not see what a conftest "
    "patches; put the stub in the adapter's module, or use --batching-in-process"
)


class Worker:
    """A `Runner` that starts a Python process, and imports the implementation there."""

    sees_steps = True
    parameters: tuple[str, ...] = ()

    def __init__(self, target: str, driver: Driver, conditions: Conditions) -> None:
        self._target, self._driver, self._conditions = target, driver, conditions
        self._child: Child | None = None
        self._resources = ExitStack()
        self._has_played = False
        # More seconds for a worker's first cases. A heavy library may load only when it is used.
        self._warm_up = conditions.start_timeout if driver.is_heavy else 0.0
        self._last_case = 0

    def start(self) -> None:
        if self._child is not None:
            return
        target = Import.parse(self._target)
        self._open_scratch()
        # A fixed hash seed gives the same verdict every time, even where set order leaks out.
        environment = {"PYTHONHASHSEED": "0", **python_environment(), "PYTHONIOENCODING": "utf-8"}
        command = python_command(worker_main.__name__)
        self._child, self._has_played = Child(command, self._conditions.folder, environment), False
        self._child.write(pack((target, self._driver, sys.path, str(self._scratch))))
        reply = self._read(self._conditions.start_timeout)
        if isinstance(reply, Abort):
            raise Unusable(f"importing {one_line(target.module)} {reply.what}\n{reply.details}")
        if isinstance(reply, Unusable):
            self.reset()
            if sys.modules.get(reply.missing_module) is not None:
                # NotFound becomes a usage error, which is one line.
                gap = "; " if isinstance(reply, NotFound) else "\n"
                reply.args = (f"{reply}{gap}{_STUBBED.format(reply.missing_module)}",)
            raise reply
        self.parameters = reply

    def send(self, cases: Sequence[Any]) -> None:
        self.start()
        assert self._child is not None
        self._heartbeat[:] = bytes(HEARTBEAT_BYTES)
        self._child.write(pack(cases))

    def receive(self, patience: Sequence[float]) -> list[Any]:
        began = monotonic()
        reply = self._read(max(patience) + (0 if self._has_played else self._warm_up))
        if not self._has_played and not isinstance(reply, Abort):
            # Now that it is known, a hang in a later worker need not be waited for so long.
            self._warm_up = min(self._warm_up, 4 * (monotonic() - began) + 1)
        self._has_played = True
        if isinstance(reply, Unusable):
            self.reset()
            raise reply
        if isinstance(reply, Abort):
            # What the earlier cases showed went down with the worker.
            return [*[None] * self._last_case, reply]
        return list(reply)

    def reset(self) -> None:
        child, self._child = self._child, None
        with self._resources:
            if child is not None:
                child.close()

    def close(self) -> None:
        """Wait for its exit handlers, such as coverage's, but not for threads that it left."""
        deadline = monotonic() + self._conditions.timeout
        try:
            while self._child and not self._child.let_end(_THREAD_PATIENCE):
                if self._counter(ENDING) == JOINING_THREADS or monotonic() > deadline:
                    break
        finally:
            self.reset()

    def _open_scratch(self) -> None:
        enter = self._resources.enter_context
        self._scratch = Path(enter(tempfile.TemporaryDirectory(prefix="pytest-batching-")))
        file = enter((self._scratch / "heartbeat").open("w+b"))
        file.truncate(HEARTBEAT_BYTES)
        self._heartbeat = enter(mmap.mmap(file.fileno(), HEARTBEAT_BYTES))

    def _counter(self, index: int) -> int:
        return memoryview(self._heartbeat[:]).cast("Q")[index]

    def _progress(self) -> bytes:
        self._conditions.tick()
        return self._heartbeat[:]

    def _read(self, patience: float) -> Any:
        assert self._child is not None
        try:
            while MARK not in (line := self._child.read_line(patience, self._progress)):
                pass
            return unpack(line)
        except Ended as ended:
            if self._counter(ENDING) == OUT_OF_MEMORY:
                return self._post_mortem(Abort("ran out of memory", kind="accident"))
            return self._post_mortem(ended.abort)
        except Overlong:
            return self._post_mortem(Abort("returned more than 32 MiB of data", kind="died"))
        except Silent:
            self._ask_for_stack()
            what = f"hung: no progress for {patience:.3g} s (--batching-timeout allows more)"
            return self._post_mortem(Abort(what, kind="hung"))

    def _ask_for_stack(self) -> None:
        if self._child is not None and sys.platform != "win32":
            self._child.send_signal(signal.SIGUSR1)
            time.sleep(0.1)

    def _post_mortem(self, abort: Abort) -> Abort:
        assert self._child is not None
        self._child.close()
        stack = self._scratch / "stack"
        where = locate(_running_stack(stack.read_text(errors="replace") if stack.exists() else ""))
        self._last_case, step, output = self._counter(CASE), self._counter(STEP), self._child.output
        self.reset()
        return abort._replace(where=where, step=step, output=output)


def _running_stack(dump: str) -> list[Frame]:
    """From faulthandler's dump, the stack of a thread that is in the implementation's code.

    The main thread is preferred. A thread whose innermost frame is the kit's is waiting its turn.
    """
    stacks = []
    for thread in reversed(dump.split("\n\n")):  # The dump ends with the main thread.
        frames = [(file, int(line), name) for file, line, name in _FRAME.findall(thread)]
        if stack := [frame for frame in reversed(frames) if frame[0] != "<string>"]:
            stacks.append(stack)
    running = [stack for stack in stacks if not stack[-1][0].startswith(KIT_FOLDER)]
    return next(iter(running or stacks), [])
