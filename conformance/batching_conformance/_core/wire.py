"""What a contract supplies so that a program in another language can implement it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NamedTuple

from batching_conformance._core.rules import Case, Situation


class RightReply(NamedTuple, Generic[Case]):
    """For a contract in which a message has one right reply, so that a test needs no judge."""

    text: Callable[[Case], str]
    # For a test to paste: an expression that gives the message, and lines that judge ``reply``.
    message_source: Callable[[Case], str]
    assertion: Callable[[Case], str]


class Wire(NamedTuple, Generic[Case]):
    """A case as a line of JSON, and the program's reply as what a driver would have seen."""

    message: Callable[[Case], str]
    # Given the case, the reply to it, and the reply to hello.
    read: Callable[[Case, dict[str, Any], dict[str, Any]], Any]
    right_reply: RightReply[Case] | None = None
    # For a contract without a probe.
    not_applicable: Mapping[str, str] = {}
    cannot_carry: Sequence[Situation[Any]] = ()
