"""The worker process: it imports the implementation and plays the cases that it is sent.

The verdict is reached in the parent, so an implementation cannot pass a check by ending this.
"""

import atexit
import faulthandler
import gc
import mmap
import os
import signal
import sys
from contextlib import nullcontext
from typing import IO, Any

from batching_conformance._core.abort import Unusable
from batching_conformance._core.collector import collector_paused
from batching_conformance._core.runner import CASE, STEP, Driver
from batching_conformance._runners.messages import pack, unpack
from batching_conformance._runners.target import parameters_of

# The heartbeat's other counters: the modules imported, and how the process is ending.
IMPORTS, ENDING = CASE + 1, CASE + 2
OUT_OF_MEMORY, JOINING_THREADS, EXIT_HANDLERS = 1, 2, 3
HEARTBEAT_BYTES = 8 * (ENDING + 1)


class _ImportCounter:
    """Counts each new import as progress, so that a heavy library is not taken for a hang."""

    def __init__(self, heartbeat: memoryview) -> None:
        self._heartbeat = heartbeat
        self._names: set[str] = set()

    def find_spec(self, name: str, *args: object) -> None:
        self._names.add(name)
        self._heartbeat[IMPORTS] = len(self._names)


def _claim_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Move the pipes to private descriptors, out of reach of ``print`` and ``input``."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return requests, replies


def _open_scratch(folder: str) -> memoryview:
    stack = os.open(os.path.join(folder, "stack"), os.O_WRONLY | os.O_CREAT)
    faulthandler.enable(stack, all_threads=False)
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR1, stack, all_threads=True)
    with open(os.path.join(folder, "heartbeat"), "r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), HEARTBEAT_BYTES)).cast("Q")


def _play_all(driver: Driver, implementation: Any, cases: list[Any], heartbeat: Any) -> list[Any]:
    observed = []
    for index, case in enumerate(cases):
        heartbeat[CASE], heartbeat[STEP] = index, 0
        observed.append(driver.play(implementation, case, heartbeat))
    return observed


def main() -> None:
    requests, replies = _claim_pipes()

    def reply(message: object) -> None:
        replies.write(pack(message, shares_parts=False))
        replies.flush()

    target, driver, search_path, scratch = unpack(requests.readline())
    heartbeat = _open_scratch(scratch)
    sys.meta_path.insert(0, _ImportCounter(heartbeat))
    sys.path[:] = search_path
    sys.dont_write_bytecode = True
    try:
        with driver.environment():
            implementation = target.load()
            reply(parameters_of(implementation))
            for line in requests:
                with nullcontext() if driver.is_heavy else collector_paused():
                    reply(_play_all(driver, implementation, unpack(line), heartbeat))
            heartbeat[ENDING] = JOINING_THREADS
    except Unusable as error:
        reply(error)
    except MemoryError:
        heartbeat[ENDING] = OUT_OF_MEMORY
        os._exit(1)
    # Exit handlers run last in, first out, once all threads have ended.
    atexit.register(heartbeat.__setitem__, ENDING, EXIT_HANDLERS)
    gc.freeze()  # A last collection would only delay the exit.
