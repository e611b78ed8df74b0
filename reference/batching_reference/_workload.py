"""A simulator's input, checked and taken apart into columns."""

import math
import numbers
import sys
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any

from batching_reference._arguments import require_count, require_finite

Request = Mapping[str, Any]

_KEYS = ("id", "arrival_time", "num_tokens")


def split_requests(requests: Iterable[Request]) -> tuple[list[object], list[float], list[int]]:
    """Return the IDs, arrival times and token counts, or say which request is at fault."""
    if isinstance(requests, Mapping | str) or not isinstance(requests, Iterable):
        raise TypeError(f"requests must be a list of dicts, not a {type(requests).__name__}")
    requests = list(requests)
    try:
        ids, arrivals, tokens = (list(map(itemgetter(key), requests)) for key in _KEYS)
    except (LookupError, TypeError):
        _name_incomplete_request(requests)
        raise
    if not _are_plainly_valid(arrivals, tokens):
        arrivals = [
            require_time(f"requests[{index}]['arrival_time']", arrival)
            for index, arrival in enumerate(arrivals)
        ]
        tokens = [
            _require_tokens(f"requests[{index}]['num_tokens']", count)
            for index, count in enumerate(tokens)
        ]
    return ids, arrivals, tokens


def require_time(name: str, value: float, *, minimum: float = -math.inf) -> float:
    """Return ``value`` as a built-in int or float, if it is a time that a float can hold."""
    if abs(require_finite(name, value, minimum=minimum)) > sys.float_info.max:
        raise ValueError(f"{name} is too large for a float")
    return int(value) if isinstance(value, numbers.Integral) else float(value)


def _require_tokens(name: str, value: float) -> int:
    if require_time(name, value) % 1:
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    return require_count(name, int(value), minimum=0)


def _are_plainly_valid(arrivals: Sequence[float], tokens: Sequence[int]) -> bool:
    """Check whole columns at once: one value at a time would cost more than the simulation."""
    if {*map(type, arrivals)} - {float, int} or {*map(type, tokens)} - {int}:
        return False
    try:
        return math.isfinite(sum(arrivals, 0.0) + sum(tokens)) and min(tokens, default=0) >= 0
    except OverflowError:
        return False


def _name_incomplete_request(requests: Sequence[object]) -> None:
    for index, request in enumerate(requests):
        if not isinstance(request, Mapping):
            raise TypeError(f"requests[{index}] must be a dict, not {request!r}") from None
        for key in _KEYS:
            if key not in request:
                raise ValueError(f"requests[{index}] has no {key!r} key") from None
