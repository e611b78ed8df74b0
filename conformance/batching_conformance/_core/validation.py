"""Checks for values that users give: arguments, and what is read back from a report."""

import math
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from batching_conformance._text import describe

T = TypeVar("T")


def require(condition: bool, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def named(name: str, read: Callable[..., T], *arguments: Any) -> T:
    """``read(*arguments)``, with ``name`` put before its complaint."""
    try:
        return read(*arguments)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def whole(value: Any, least: int = 0, most: int = 2**53) -> int:
    fits = type(value) is int and least <= value <= most
    require(fits, f"{describe(value)} is not a whole number from {least} to {most:,}")
    return int(value)


def finite(value: Any, least: float = -math.inf) -> float:
    fits = type(value) in (int, float) and least <= value and abs(value) < 1e305
    require(fits, f"{describe(value)} is not a usable time")
    result: float = value
    return result


def one_of(value: Any, options: Collection[T]) -> T:
    require(value in tuple(options), f"{describe(value)} is not a value that this version knows")
    return next(option for option in options if option == value)


def line_of_text(value: Any) -> str:
    fits = isinstance(value, str) and value.isprintable() and bool(value.strip())
    require(fits, f"{describe(value)} is not a line of text")
    return str(value)


def word(value: Any) -> str:
    fits = isinstance(value, str) and value.isascii() and value.isalnum()
    require(fits, f"{describe(value)} is not a plain ID")
    return str(value)
