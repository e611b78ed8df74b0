"""Python values as lines, between the kit and the processes of its own."""

import binascii
import io
import pickle
import sys
from typing import Any

from batching_conformance._core.contract import Contract, import_contract
from batching_conformance._core.rules import Aspect, Check, Part, Situation

# Start-up scripts may print before the pipes are ours, so our lines are marked.
MARK = b"\x1e"


def pack(message: object) -> bytes:
    return _as_line(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))


def pack_by_name(message: object, contract: str) -> bytes:
    """For a message that holds pieces of the contract, which is given as ``module:NAME``."""
    _NamingPickler(data := io.BytesIO(), contract).dump(message)
    return _as_line(data.getvalue())


def unpack(line: bytes) -> Any:
    return pickle.loads(binascii.a2b_base64(line.rpartition(MARK)[2]))


def _as_line(data: bytes) -> bytes:
    return MARK + binascii.b2a_base64(data)


class _NamingPickler(pickle.Pickler):
    """Checks and parts hold lambdas, which cannot be pickled. So the other side looks them up."""

    def __init__(self, file: io.BytesIO, contract: str) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._name, self._parts = contract, import_contract(contract).parts

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Contract):
            return import_contract, (self._name,)
        if isinstance(value, Check):
            return _check, (self._name, value.id)
        if not isinstance(value, Situation | Aspect):
            return NotImplemented
        if value in self._parts:
            return _part, (self._name, self._parts.index(value))
        # A probe may leave out a part of its own: a constant beside the function that tests for it.
        module = (value.occurs if isinstance(value, Situation) else value.shows).__module__
        (name,) = [name for name, one in vars(sys.modules[module]).items() if one is value]
        return _constant, (module, name)


def _check(contract: str, check_id: str) -> Check[Any]:
    return next(check for check in import_contract(contract).checks if check.id == check_id)


def _part(contract: str, index: int) -> Part:
    return import_contract(contract).parts[index]


def _constant(module: str, name: str) -> object:
    return getattr(sys.modules[module], name)
