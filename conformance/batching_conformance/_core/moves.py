"""The moves that every contract builds its simplifications from."""

from collections.abc import Iterator
from typing import TypeVar

T = TypeVar("T")


def deletions(items: tuple[T, ...]) -> Iterator[tuple[T, ...]]:
    """``items`` less one stretch: halves first, then quarters, down to pairs and single items."""
    length = len(items) // 2
    while length > 3:
        for start in range(0, len(items), length):
            yield items[:start] + items[start + length :]
        length //= 2
    if len(items) <= 200:
        for length in (3, 2, 1):
            if length < len(items):
                for start in range(len(items) - length + 1):
                    yield items[:start] + items[start + length :]


def reductions(value: int, least: int) -> Iterator[int]:
    """Smaller values, from ``least`` up to ``value - 1``, halving the distance each time."""
    distance = value - least
    while distance > 0:
        yield value - distance
        distance //= 2


def replaced(items: tuple[T, ...], index: int, item: T) -> tuple[T, ...]:
    return (*items[:index], item, *items[index + 1 :])
