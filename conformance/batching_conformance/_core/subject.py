"""An implementation to check, as the user named it."""

from typing import Any, NamedTuple

from batching_conformance._core.contract import Contract, import_contract
from batching_conformance._core.wire import Wire
from batching_conformance._registry import KINDS, Kind
from batching_conformance._syntax import Language


def contract_of(kind: Kind) -> Contract[Any]:
    return import_contract(kind.contract)


class Subject(NamedTuple):
    """``name`` is what the user called it; ``target`` is its import string, file or command."""

    kind_name: str
    name: str
    target: str
    is_program: bool = False

    @property
    def kind(self) -> Kind:
        return KINDS[self.kind_name]

    @property
    def contract(self) -> Contract[Any]:
        return contract_of(self.kind)

    @property
    def wire(self) -> Wire[Any] | None:
        return None if self.language == "python" else self.contract.wire

    @property
    def language(self) -> Language:
        """What the user writes to be checked. Of a program the kit sees only JSON."""
        if self.is_program:
            return "json"
        return "python" if self.kind.is_python else "javascript"

    @property
    def node_id(self) -> str:
        return f"{self.kind.node_prefix}::{self.name}"
