"""Simpler versions of any case, found by walking it as plain data.

A case is made of named tuples, tuples and numbers. Anything else in it, such as a string, is left
alone. The moves know nothing of what a value means, so many results are ill-formed or no simpler.
The shrinker sorts those out before it plays any.
"""

import math
from collections.abc import Iterator
from typing import Any, TypeVar

T = TypeVar("T")

# The items of a longer sequence are not looked into until it has been cut down.
_LONGEST_TO_ENTER = 40
_LONGEST_TO_COMB = 200
_PLAIN_NUMBERS = (0, 1, 2, 3, 10)


def simpler(value: Any) -> Iterator[Any]:
    """``value`` with one thing changed. The changes that take away most come first."""
    if isinstance(value, bool):
        yield False
    elif isinstance(value, int | float):
        yield from _plainer_numbers(value)
    elif _is_named_tuple(value):
        yield from _simpler_records(value)
    elif isinstance(value, tuple):
        yield ()
        yield from deletions(value)
        if len(value) <= _LONGEST_TO_ENTER:
            yield from _with_a_simpler_item(value)


def _simpler_records(record: Any) -> Iterator[Any]:
    fields = record._asdict()
    for name, default in record._field_defaults.items():
        if fields[name] != default:
            yield record._replace(**{name: default})
    # Sequences before numbers, since every later trial is cheaper on a shorter case.
    for name in sorted(fields, key=lambda name: not isinstance(fields[name], tuple)):
        for value in simpler(fields[name]):
            yield record._replace(**{name: value})


def _with_a_simpler_item(items: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    for index, item in enumerate(items):
        # A bare tuple in a sequence is a record without names, so it keeps its length.
        changes = _with_a_simpler_item if type(item) is tuple else simpler
        for changed in changes(item):
            yield replaced(items, index, changed)


def _plainer_numbers(number: float) -> Iterator[float]:
    """Small ones, then lower ones, then the same with fewer binary digits."""
    if not math.isfinite(number):
        return
    whole = int(number)
    sign = -1 if number < 0 else 1
    lower = [sign * value for value in reductions(min(abs(whole), 2**32), 0)]
    # Only 1 may grow, being an edge as a size. A later time could turn one symptom into another.
    plain = [0, 2] if number == 1 else [value for value in _PLAIN_NUMBERS if value < abs(number)]
    yield from map(type(number), dict.fromkeys([*plain, *lower]))
    if isinstance(number, float) and abs(number) < 2**32:
        yield whole
        for bits in (0, 1, 2, 4, 10):
            yield math.floor(number * 2**bits) / 2**bits


def _is_named_tuple(value: object) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_fields")


def deletions(items: tuple[T, ...]) -> Iterator[tuple[T, ...]]:
    """``items`` less one stretch: halves first, then quarters, down to pairs and single items."""
    length = len(items) // 2
    while length > 3:
        for start in range(0, len(items), length):
            yield items[:start] + items[start + length :]
        length //= 2
    if len(items) <= _LONGEST_TO_COMB:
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
