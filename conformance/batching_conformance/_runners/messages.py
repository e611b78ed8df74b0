"""Python values as lines, between the kit and the processes of its own."""

import binascii
import io
import pickle
from typing import Any

# Start-up scripts may print before the pipes are ours, so our lines are marked.
MARK = b"\x1e"


def pack(message: object, shares_parts: bool = True) -> bytes:
    pickler = pickle.Pickler(data := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    # Without pickle's memo of shared objects, which is most of the cost of packing results.
    pickler.fast = not shares_parts
    pickler.dump(message)
    return MARK + binascii.b2a_base64(data.getbuffer())


def unpack(line: bytes) -> Any:
    return pickle.loads(binascii.a2b_base64(line.rpartition(MARK)[2]))
