"""An implementation to check, as the user named it."""

from dataclasses import dataclass
from typing import Any

from batching_conformance._registry import KINDS, Kind
from batching_conformance._runners.wire import Wire


@dataclass(frozen=True)
class Subject:
    """``name`` is what the user called it; ``target`` is its import string or its command."""

    contract: str
    name: str
    target: str
    is_program: bool = False

    @property
    def kind(self) -> Kind:
        return KINDS[self.contract]

    @property
    def wire(self) -> Wire[Any] | None:
        return self.kind.contract().wire if self.is_program else None

    @property
    def node_id(self) -> str:
        return f"{self.kind.node_prefix}::{self.name}"
