"""The worker process: it imports the implementation, and scans checks or plays cases on it.

Only a report that it sends counts, so an implementation cannot pass a check by ending this process.
It keeps three files up to date, from which its parent tells what became of it: the heartbeat, a
journal of the cases that it has begun, and its stack in case of a crash or a hang.
"""

import atexit
import faulthandler
import gc
import mmap
import os
import pickle
import signal
import sys
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import islice
from typing import IO, Any

from batching_conformance._core.abort import Unusable
from batching_conformance._core.collector import few_collections
from batching_conformance._core.runner import CASE, STEP, Driver
from batching_conformance._core.scan import Played, Scan
from batching_conformance._runners.messages import pack, unpack
from batching_conformance._runners.target import parameters_of

# The heartbeat's other counters: whether the implementation is at work rather than the kit, the
# number of modules imported, and how the process is ending.
PLAYING, IMPORTS, ENDING = range(CASE + 1, CASE + 4)
OUT_OF_MEMORY, JOINING_THREADS, EXIT_HANDLERS = 1, 2, 3
HEARTBEAT_BYTES = 8 * (ENDING + 1)
# The reply with which a scan asks for the cases that Hypothesis drew.
WANTS_DRAWS = "draws"
_CASES_IN_AN_ENTRY = 32


class _ImportCounter:
    """Counts each new import as progress, so that a heavy library is not taken for a hang."""

    def __init__(self, heartbeat: memoryview) -> None:
        self._heartbeat = heartbeat
        self._names: set[str] = set()

    def find_spec(self, name: str, *args: object) -> None:
        self._names.add(name)
        self._heartbeat[IMPORTS] = len(self._names)


class _Parent:
    """The pipes, moved to private descriptors, out of reach of ``print`` and ``input``."""

    def __init__(self) -> None:
        self.requests = map(unpack, os.fdopen(os.dup(0), "rb"))
        self._replies = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    def reply(self, message: object) -> None:
        self._replies.write(pack(message))
        self._replies.flush()

    def drawn(self) -> Any:
        self.reply(WANTS_DRAWS)
        return next(self.requests)


class _Player:
    def __init__(
        self, driver: Driver, implementation: Any, heartbeat: Any, journal: IO[bytes]
    ) -> None:
        self._driver, self._implementation = driver, implementation
        self._heartbeat, self._journal = heartbeat, journal

    def play(self, index: int, case: Any) -> Any:
        heartbeat = self._heartbeat
        heartbeat[CASE], heartbeat[STEP], heartbeat[PLAYING] = index, 0, True
        observed = self._driver.play(self._implementation, case, heartbeat)
        heartbeat[PLAYING] = False
        return observed

    def stream(self, cases: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        """Play cases that the parent has not seen. The journal tells it which was the last."""
        remaining = iter(cases)
        while entry := list(islice(remaining, _CASES_IN_AN_ENTRY)):
            self._heartbeat[CASE] = 0
            self._journal.write(pickle.dumps(entry))
            self._journal.flush()
            for index, case in enumerate(entry):
                yield case, self.play(index, case)


def _open_scratch(folder: str) -> tuple[memoryview, IO[bytes]]:
    stack = os.open(os.path.join(folder, "stack"), os.O_WRONLY | os.O_CREAT)
    faulthandler.enable(stack, all_threads=False)
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR1, stack, all_threads=True)
    with open(os.path.join(folder, "heartbeat"), "r+b") as file:
        heartbeat = memoryview(mmap.mmap(file.fileno(), HEARTBEAT_BYTES)).cast("Q")
    return heartbeat, open(os.path.join(folder, "journal"), "wb")


def main() -> None:
    parent = _Parent()
    target, driver, contract, search_path, scratch = next(parent.requests)
    if contract:
        import_module(contract)  # now, before the user's folders can shadow any module
    heartbeat, journal = _open_scratch(scratch)
    sys.meta_path.insert(0, _ImportCounter(heartbeat))
    sys.path[:] = search_path
    sys.dont_write_bytecode = True
    played: Played[Any] = Played()
    try:
        with journal, few_collections(driver.is_heavy), driver.environment():
            implementation = target.load()
            player = _Player(driver, implementation, heartbeat, journal)
            parent.reply(parameters_of(implementation))
            for request in parent.requests:
                if isinstance(request, Scan):
                    parent.reply(request.run(player.stream, parent.drawn, played))
                else:
                    parent.reply([player.play(index, case) for index, case in enumerate(request)])
            heartbeat[ENDING] = JOINING_THREADS
    except Unusable as error:
        parent.reply(error)
    except MemoryError:
        heartbeat[ENDING] = OUT_OF_MEMORY
        os._exit(1)
    # Exit handlers run last in, first out, once all threads have ended.
    atexit.register(heartbeat.__setitem__, ENDING, EXIT_HANDLERS)
    gc.freeze()  # A last collection would only delay the exit.
