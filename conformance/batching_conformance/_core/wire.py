"""What a contract supplies so that a program in another language can implement it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from batching_conformance._core.rules import Case, Situation


@dataclass(frozen=True)
class Wire(Generic[Case]):
    """A case as a line of JSON, and the program's reply as what a driver would have seen."""

    message: Callable[[Case], str]
    read: Callable[[Case, dict[str, Any]], Any]
    right_reply: Callable[[Case], str]
    # For a test to paste: an expression that gives the message, and lines that judge ``reply``.
    message_source: Callable[[Case], str]
    assertion: Callable[[Case], str]
    not_applicable: Mapping[str, str]
    cannot_carry: Sequence[Situation[Any]] = ()
