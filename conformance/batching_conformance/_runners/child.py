"""A child process that trades lines, and can neither block its parent nor outlive it."""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import IO

from batching_conformance._core.abort import Abort
from batching_conformance._real_time import monotonic
from batching_conformance._text import clip, printable

MAX_LINE_BYTES = 32 * 2**20
_OUTPUT_BYTES = 4096
_OUTPUT_LINES = 10
_TICK = 0.05


class Ended(Exception):
    """The process is gone."""

    def __init__(self, abort: Abort) -> None:
        self.abort = abort


class Silent(Exception):
    """The process showed no progress for too long."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Overlong(Exception):
    """A line went past `MAX_LINE_BYTES`."""


class Child:
    """A process in a group of its own, to which the kit writes and from which it reads lines.

    Each pipe has a thread of its own, so a full one never blocks the others.
    """

    def __init__(
        self, argv: Sequence[str], folder: str, environment: Mapping[str, str] | None = None
    ) -> None:
        self._process, self._lifeline = _spawn(argv, folder, environment)
        self._outgoing: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._incoming: queue.Queue[bytes] = queue.Queue(maxsize=64)
        self._lines: deque[bytes] = deque()
        self._unfinished = bytearray()
        self._output = b""
        self._closed = False
        self._threads = [
            _serve(self._process.stdin, self._write_all),
            _serve(self._process.stdout, self._read_all),
            _serve(self._process.stderr, self._drain_output),
        ]

    def write(self, data: bytes) -> None:
        self._outgoing.put(data)

    def read_line(
        self,
        patience: float,
        progress: Callable[[], object],
        more_patience: Callable[[], float] | None = None,
    ) -> bytes:
        """Wait for a line. The wait starts anew whenever ``progress()`` changes.

        Once ``patience`` has run out, ``more_patience()`` may name a longer time for this silence.
        """
        if self._lines:
            return self._lines.popleft()
        waited, seen, before = 0.0, progress(), monotonic()
        while True:
            self._take_chunk()
            if self._lines:
                return self._lines.popleft()
            state, now = progress(), monotonic()
            # One long gap means that we were suspended too, which is not the child's fault.
            waited = 0.0 if state != seen else waited + min(now - before, 10 * _TICK)
            seen, before = state, now
            if waited <= patience:
                continue
            limit = max(patience, more_patience()) if more_patience else patience
            if waited > limit:
                raise Silent(limit)

    @property
    def unread(self) -> bytes:
        """What has arrived beyond the lines that were asked for."""
        return self._lines[0] if self._lines else bytes(self._unfinished[:200])

    @property
    def output(self) -> str:
        """The end of its stderr."""
        lines = self._output.decode(errors="replace").strip().splitlines()
        # Node.js and the JVM print the message before the stack, which would push it out.
        lines = [line for before, line in pairwise(["", *lines]) if not _are_frames(before, line)]
        return "\n".join(f"| {clip(printable(line), 200)}" for line in lines[-_OUTPUT_LINES:])

    def send_signal(self, number: int) -> None:
        self._process.send_signal(number)

    def let_end(self, seconds: float) -> bool:
        """Close its stdin, and say whether it ends by itself in time."""
        self._outgoing.put(None)
        deadline = monotonic() + seconds
        while self._process.poll() is None and monotonic() < deadline:
            # Its stderr closes as it ends, unless a process that it started holds that open.
            self._threads[-1].join(_TICK)
            if not self._threads[-1].is_alive():
                return True
        return self._process.poll() is not None

    def close(self) -> None:
        """End it and all that it started."""
        if not self._closed:  # Later on, its number may be another group's.
            self._kill_group()
        self._closed = True
        self._outgoing.put(None)
        self._process.wait()
        for thread in self._threads:
            thread.join(0.5)
        while self._lifeline:
            os.close(self._lifeline.pop())

    def _kill_group(self) -> None:
        if sys.platform != "win32":
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()

    def _take_chunk(self) -> None:
        # A grandchild can hold the pipe open, so the end of the pipe is not the only sign.
        was_gone = self._process.poll() is not None
        try:
            chunk = self._incoming.get(timeout=10 * _TICK if was_gone else _TICK)
        except queue.Empty:
            if not was_gone:
                return
            chunk = b""
        if not chunk:
            raise Ended(self._how_it_ended())
        head, newline, tail = chunk.rpartition(b"\n")
        if newline:
            self._lines += (bytes(self._unfinished) + head).split(b"\n")
            self._unfinished.clear()
        self._unfinished += tail
        if len(self._lines[0] if self._lines else self._unfinished) > MAX_LINE_BYTES:
            raise Overlong

    def _how_it_ended(self) -> Abort:
        deadline = monotonic() + 1
        while (status := self._process.poll()) is None:
            if monotonic() > deadline:
                return Abort("closed its output", kind="died")
            time.sleep(0.001)
        if status >= 0:
            return Abort(f"exited with status {status} instead of answering", kind="died")
        name = next((known.name for known in signal.Signals if known == -status), -status)
        if name == "SIGKILL":
            what = "was killed from outside (SIGKILL), as when the system runs out of memory"
            return Abort(what, kind="accident")
        return Abort(f"was killed by signal {name} ({signal.strsignal(-status)})", kind="died")

    def _write_all(self, pipe: IO[bytes]) -> None:
        for data in iter(self._outgoing.get, None):
            unsent = memoryview(data or b"")
            while unsent:
                unsent = unsent[pipe.write(unsent) :]

    def _read_all(self, pipe: IO[bytes]) -> None:
        while not self._closed:
            chunk = pipe.read(2**16)
            while not self._closed:
                with contextlib.suppress(queue.Full):
                    self._incoming.put(chunk, timeout=_TICK)
                    break
            if not chunk:
                return

    def _drain_output(self, pipe: IO[bytes]) -> None:
        while chunk := pipe.read(2**16):
            self._output = (self._output + chunk)[-_OUTPUT_BYTES:]


def _are_frames(*lines: str) -> bool:
    return all(line.lstrip().startswith("at ") for line in lines)


def _serve(pipe: IO[bytes] | None, job: Callable[[IO[bytes]], None]) -> threading.Thread:
    def run() -> None:
        assert pipe is not None
        # A broken pipe means that the process ended, which read_line reports.
        with contextlib.suppress(OSError), pipe:
            job(pipe)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def _spawn(
    argv: Sequence[str], folder: str, environment: Mapping[str, str] | None
) -> tuple[subprocess.Popen[bytes], list[int]]:
    """Start it in a process group of its own, tied to us by a pipe where the system allows."""
    lifeline = list(os.pipe()) if sys.platform == "linux" else []
    try:
        process = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            cwd=folder,
            env=environment,
            start_new_session=True,
            pass_fds=lifeline[:1],
        )
    except BaseException:
        for end in lifeline:
            os.close(end)
        raise
    if sys.platform == "linux":
        import fcntl

        # Should we be killed, our end of the pipe closes, and the kernel kills the group.
        with contextlib.suppress(OSError):
            fcntl.fcntl(lifeline[0], fcntl.F_SETOWN, -process.pid)
            fcntl.fcntl(lifeline[0], fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline[0], fcntl.F_SETFL, os.O_ASYNC)
        os.close(lifeline.pop(0))
    return process, lifeline
