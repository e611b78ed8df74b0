"""A workload as plain data: the arguments of `run_engine`, which a report saves as they are."""

from collections.abc import Mapping
from itertools import islice
from operator import attrgetter
from typing import Any

from batching_conformance._contracts.engine.case import LAST_TOKEN, LONGEST, Request, Workload
from batching_conformance._contracts.engine.limits import why_malformed
from batching_conformance._core.validation import line_of_text, named, one_of, require, whole
from batching_conformance._text import describe, plain_ids

_MOST_REQUESTS, _MOST_TOKENS, _LAST_STEP = 10_000, 1_000_000, 100_000
_LARGEST_CACHE = 2**24


def to_json(workload: Workload) -> dict[str, Any]:
    return {**workload._asdict(), "requests": list(map(_request_to_json, workload.requests))}


def _request_to_json(request: Request) -> dict[str, Any]:
    """Without the keys that have their defaults."""
    return {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in request._asdict().items()
        if key not in Request._field_defaults or value != Request._field_defaults[key]
    }


def from_json(saved: Any) -> Workload:
    """Raises ValueError with the cause. Whether it suits an engine's design is not yet known."""
    listed = list(islice(saved["requests"], _MOST_REQUESTS + 1))
    require(
        len(listed) <= _MOST_REQUESTS, f"a workload may have {_MOST_REQUESTS:,} requests at most"
    )
    requests, tokens = [], 0
    for index, (one, id) in enumerate(zip(listed, plain_ids(), strict=False)):
        requests.append(named(f"requests[{index}]", _request, one, id))
        tokens += requests[-1].size
        require(tokens <= _MOST_TOKENS, f"a workload may have {_MOST_TOKENS:,} tokens at most")
    workload = Workload(
        tuple(sorted(requests, key=attrgetter("add_at"))),
        _whole("max_batch_size", saved["max_batch_size"], 1, _LARGEST_CACHE),
        _limit("max_step_tokens", saved["max_step_tokens"]),
        _limit("kv_tokens", saved["kv_tokens"]),
        one_of(saved["leak_check"], (False, True)),
    )
    if (reason := why_malformed(workload)) is not None:
        raise ValueError(reason)
    return workload


def _request(saved: Any, default_id: str) -> Request:
    require(isinstance(saved, Mapping), f"{describe(saved)} is not a dict")
    for key in saved:
        require(
            key in Request._fields, f"{describe(key)} is not one of {', '.join(Request._fields)}"
        )
    for key in ("prompt", "max_tokens"):
        require(key in saved, f"it has no {key}")
    prompt = _wholes("prompt", saved["prompt"], 1, LAST_TOKEN)
    require(bool(prompt), "its prompt is empty")
    ends_after = saved.get("ends_after")
    return Request(
        line_of_text(saved.get("id", default_id)),
        prompt,
        _whole("max_tokens", saved["max_tokens"], 1, LONGEST),
        _whole("add_at", saved.get("add_at", 0), 0, _LAST_STEP),
        tuple(sorted(_wholes("abort_at", saved.get("abort_at", ()), 0, _LAST_STEP))),
        None if ends_after is None else _whole("ends_after", ends_after, 0, LONGEST),
    )


def _whole(name: str, value: Any, least: int, most: int) -> int:
    return named(name, whole, value, least, most)


def _wholes(name: str, values: Any, least: int, most: int) -> tuple[int, ...]:
    require(isinstance(values, list | tuple | range), f"{name}: {describe(values)} is not a list")
    require(len(values) <= LONGEST, f"{name} may have {LONGEST:,} items at most")
    return tuple(_whole(name, value, least, most) for value in values)


def _limit(name: str, value: Any) -> int | None:
    return None if value is None else _whole(name, value, 1, _LARGEST_CACHE)
