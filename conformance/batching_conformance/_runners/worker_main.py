"""The worker process: it imports the implementation and drives it through the cases it is sent.

The verdict is reached in the parent, so an implementation cannot pass a check by ending this.
"""

import binascii
import faulthandler
import gc
import io
import mmap
import os
import pickle
import signal
import sys
from typing import IO, Any

from batching_conformance._abort import CASE, IMPORTS, STEP, Unusable
from batching_conformance._clocks import intercepted
from batching_conformance._gc import collector_paused
from batching_conformance._runners.target import parameters_of

# Three 64-bit counters.
PULSE_BYTES = 24
# Start-up scripts may print before the pipes are ours, so our lines are marked.
MARK = b"\x1e"


def pack(message: object, shares_parts: bool = True) -> bytes:
    pickler = pickle.Pickler(data := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    # Results have no cycles, and a memo of all their IDs would be most of the cost.
    pickler.fast = not shares_parts
    pickler.dump(message)
    return MARK + binascii.b2a_base64(data.getbuffer())


def unpack(line: bytes) -> Any:
    return pickle.loads(binascii.a2b_base64(line.rpartition(MARK)[2]))


class _ImportCounter:
    """Counts each new import as progress, so that a heavy library is not taken for a hang."""

    def __init__(self, pulse: memoryview) -> None:
        self._pulse = pulse
        self._names: set[str] = set()

    def find_spec(self, name: str, *args: object) -> None:
        self._names.add(name)
        self._pulse[IMPORTS] = len(self._names)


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
        faulthandler.register(signal.SIGUSR1, stack, all_threads=False)
    with open(os.path.join(folder, "pulse"), "r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), PULSE_BYTES)).cast("Q")


def _drive_all(drive: Any, implementation: Any, cases: list[Any], pulse: memoryview) -> list[Any]:
    observed = []
    for index, case in enumerate(cases):
        pulse[CASE], pulse[STEP] = index, 0
        observed.append(drive(implementation, case, pulse))
    return observed


def main() -> None:
    requests, replies = _claim_pipes()

    def reply(message: object) -> None:
        replies.write(pack(message, shares_parts=False))
        replies.flush()

    target, drive, search_path, scratch = unpack(requests.readline())
    pulse = _open_scratch(scratch)
    sys.meta_path.insert(0, _ImportCounter(pulse))
    sys.path[:] = search_path
    sys.dont_write_bytecode = True
    with intercepted():
        try:
            implementation = target.load()
        except Unusable as error:
            return reply(error)
        reply(parameters_of(implementation))
        for line in requests:
            with collector_paused():
                reply(_drive_all(drive, implementation, unpack(line), pulse))
    gc.freeze()  # the parent waits for our exit, which a last collection would only delay
    return None
