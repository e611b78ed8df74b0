"""What a contract supplies so that a program in another language can implement it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Case = TypeVar("Case")


@dataclass(frozen=True)
class Wire(Generic[Case]):
    message: Callable[[Case], str]
    read: Callable[[Case, dict[str, Any]], Any]
    right_reply: Callable[[Case], str]
    # For a test to paste: an expression that gives the message, and lines that judge ``reply``.
    message_source: Callable[[Case], str]
    assertion: Callable[[Case], str]
    narrow: Callable[[Case], Case | None]
    not_applicable: Mapping[str, str]
