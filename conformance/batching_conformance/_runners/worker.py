"""Playing cases in a worker process, which may crash or hang without taking pytest along."""

import contextlib
import mmap
import pickle
import re
import signal
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from batching_conformance._core.abort import KIT_FOLDER, Abort, Frame, NotFound, Unusable, locate
from batching_conformance._core.rules import Case
from batching_conformance._core.runner import CASE, STEP, Driver
from batching_conformance._core.scan import REMEMBERED_CASES, Failure, Report, Scan
from batching_conformance._real_time import monotonic
from batching_conformance._runners import worker_main
from batching_conformance._runners.child import Child, Ended, Overlong, Silent
from batching_conformance._runners.conditions import Conditions
from batching_conformance._runners.interpreter import python_command, python_environment
from batching_conformance._runners.messages import MARK, pack, pack_by_name, unpack
from batching_conformance._runners.target import Import
from batching_conformance._runners.worker_main import (
    ENDING,
    HEARTBEAT_BYTES,
    IMPORTS,
    JOINING_THREADS,
    OUT_OF_MEMORY,
    PLAYING,
    WANTS_DRAWS,
)
from batching_conformance._text import one_line

_THREAD_PATIENCE = 0.3
# Making and judging a large case shows no progress, and --batching-timeout is not about that.
_PATIENCE_WITH_THE_KIT = 60
_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
_STUBBED = (
    "hint: pytest's own process has the module {}, but the worker does not see what a conftest "
    "patches; put the stub in the adapter's module, or use --batching-in-process"
)


class Worker:
    """A `Runner` that starts a Python process, and imports the implementation there.

    It can scan checks if it is given their ``contract``, as ``module:NAME``.
    """

    sees_steps = True
    parameters: tuple[str, ...] = ()
    imports = 0

    def __init__(
        self, target: str, driver: Driver, conditions: Conditions, contract: str = ""
    ) -> None:
        self._target, self._driver, self._conditions = target, driver, conditions
        self._contract = contract
        self._child: Child | None = None
        self._resources = contextlib.ExitStack()
        self._has_played = False
        # More seconds for a worker's first cases. A heavy library may load only when it is used.
        self._warm_up = conditions.start_timeout if driver.is_heavy else 0.0
        # Kept from a process that has ended: the number of its last case, and its journal's end.
        self._last_case = 0
        self._last_cases: list[Any] = []

    def start(self) -> None:
        if self._child is not None:
            return
        target = Import.parse(self._target)
        self._open_scratch()
        # A fixed hash seed gives the same verdict every time, even where set order leaks out.
        environment = {"PYTHONHASHSEED": "0", **python_environment(), "PYTHONIOENCODING": "utf-8"}
        command = python_command(worker_main.__name__)
        self._child, self._has_played = Child(command, self._conditions.folder, environment), False
        module = self._contract.partition(":")[0]
        self._child.write(pack((target, self._driver, module, sys.path, str(self._scratch))))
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
        self.parameters, self.imports = reply, max(self.imports, self._counter(IMPORTS))

    def send(self, cases: Sequence[Any]) -> None:
        self._send(pack(list(cases)))

    def receive(self, patience: Sequence[float]) -> list[Any]:
        reply = self._reply(max(patience))
        if isinstance(reply, Abort):
            # What the earlier cases showed went down with the worker.
            return [*[None] * self._last_case, reply]
        return list(reply)

    def scan(
        self,
        scan: Scan[Case],
        patience: Callable[[Case], float],
        drawn: Callable[[], Sequence[Case]],
    ) -> Report[Case]:
        def patience_now() -> float:
            if not self._counter(PLAYING):
                return _PATIENCE_WITH_THE_KIT
            return patience(self._journal()[-1])

        self._send(pack_by_name(scan, self._contract))
        while (reply := self._reply(self._conditions.timeout, patience_now)) == WANTS_DRAWS:
            self._send(pack(drawn()))
        if isinstance(reply, Report):
            return reply
        if not self._last_cases:
            raise Unusable(f"it {reply.what} before it was given a case\n{reply.details}")
        *recent, case = self._last_cases
        # What the scan had found so far is lost, so the next one has to start where it did.
        return Report(Failure(case, reply, tuple(recent)), position=scan.start, cases=1)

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

    def _journal(self) -> list[Any]:
        """The last cases that its scans have begun to play."""
        cases: deque[Any] = deque(maxlen=REMEMBERED_CASES)
        entry: list[Any] = []
        # The last entry may be cut short, but then none of it was played.
        at_the_end = contextlib.suppress(OSError, EOFError, pickle.UnpicklingError)
        with at_the_end, (self._scratch / "journal").open("rb") as journal:
            while True:
                earlier, entry = entry, pickle.load(journal)
                cases.extend(earlier)
        return [*cases, *entry[: self._counter(CASE) + 1]]

    def _send(self, message: bytes) -> None:
        self.start()
        assert self._child is not None
        self._heartbeat[:] = bytes(HEARTBEAT_BYTES)
        self._child.write(message)

    def _reply(self, patience: float, patience_now: Callable[[], float] | None = None) -> Any:
        began = monotonic()
        warm_up = 0 if self._has_played else self._warm_up
        reply = self._read(patience + warm_up, patience_now)
        if not self._has_played and not isinstance(reply, Abort):
            # Now that it is known, a hang in a later worker need not be waited for so long.
            self._warm_up = min(self._warm_up, 4 * (monotonic() - began) + 1)
        self._has_played = True
        if not isinstance(reply, Abort):
            self.imports = max(self.imports, self._counter(IMPORTS))
        if isinstance(reply, Unusable):
            self.reset()
            raise reply
        return reply

    def _read(self, patience: float, patience_now: Callable[[], float] | None = None) -> Any:
        """The next message, or the `Abort` that took its place."""
        assert self._child is not None
        try:
            while True:
                line = self._child.read_line(patience, self._progress, patience_now)
                if MARK in line:
                    return unpack(line)
        except Ended as ended:
            if self._counter(ENDING) == OUT_OF_MEMORY:
                return self._post_mortem(Abort("ran out of memory", kind="accident"))
            return self._post_mortem(ended.abort)
        except Overlong:
            return self._post_mortem(Abort("returned more than 32 MiB of data", kind="died"))
        except Silent as silence:
            self._ask_for_stack()
            what = f"hung: no progress for {silence.seconds:.3g} s (--batching-timeout allows more)"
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
        self._last_cases = self._journal()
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
