"""Argument checks whose errors name the argument and the value."""

import math
import numbers


def require_count(name: str, value: object, *, minimum: int) -> int:
    """Return ``value`` as an int, if it is an integer of at least ``minimum``."""
    if type(value) is int and value >= minimum:
        return value
    if isinstance(value, bool) or not isinstance(value, (int, numbers.Integral)):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value!r}")
    return int(value)


def require_finite(name: str, value: float, *, minimum: float = -math.inf) -> float:
    """Return ``value`` unchanged, if it is a finite number of at least ``minimum``."""
    kind = type(value)
    # Checking against numbers.Real is slow, so float and int are let through first.
    if kind not in (float, int) and (kind is bool or not issubclass(kind, numbers.Real)):
        raise TypeError(f"{name} must be a number, not {value!r}")
    # Not math.isfinite, which overflows on a very large int.
    if not -math.inf < value < math.inf:
        raise ValueError(f"{name} must be finite, not {value!r}")
    if value < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value!r}")
    return value
