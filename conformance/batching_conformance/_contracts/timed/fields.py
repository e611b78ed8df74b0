"""A scenario's fields by their public names: in a report, and as arguments of `run_batcher`."""

import ast
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple

from batching_conformance._contracts.timed.case import (
    FAILURES,
    MOST_LAG_TURNS,
    ORDER_OF_EVENTS,
    Failure,
    Request,
    Scenario,
    is_well_formed,
)
from batching_conformance._core.validation import finite, line_of_text, named, require, whole
from batching_conformance._declaration import MOST_TOLERANCE_MS, TOLERANCE_MS
from batching_conformance._text import describe, plain_ids
from batching_conformance._virtual.holds import Hold

# Checks a value that a user gave, and returns it as a scenario holds it. Raises ValueError.
Reader = Callable[[Any], Any]


def _listed(values: Any) -> list[Any]:
    is_a_list = isinstance(values, Iterable) and not isinstance(values, Mapping)
    require(is_a_list, f"{describe(values)} is not a list")
    return list(values)


def _text(value: Any) -> str:
    require(type(value) is str, f"{describe(value)} is not a string")
    return str(value)


def _duration(value: Any) -> float:
    return finite(value, 0)


def _positive(value: Any) -> int:
    return whole(value, 1)


def _tolerance(value: Any) -> float:
    require(_duration(value) <= MOST_TOLERANCE_MS, f"it can be at most {MOST_TOLERANCE_MS:,}")
    return max(_duration(value), TOLERANCE_MS)


def _literal(value: Any) -> str:
    try:
        ast.literal_eval(line_of_text(value))
    except (SyntaxError, ValueError):
        raise ValueError(f'{describe(value)} is not the source of a literal, such as "0"') from None
    return str(value)


def _clock_step(value: Any) -> tuple[float, float]:
    require(len(_listed(value)) == 2, "it is a time, and the milliseconds to step by")
    require(abs(finite(value[1])) < 1e12, "it can step by at most 30 years")
    return _duration(value[0]), value[1]


def _failures(values: Any) -> tuple[Failure, ...]:
    failures = [Failure(**one) for one in _listed(values)]
    for call, how in failures:
        whole(call)
        ways = '"raises", "raises TimeoutError", "too few" or "too many"'
        require(how in FAILURES, f"{describe(how)} is no way to fail, as are {ways}")
    return tuple(sorted(failures))


def _hold(value: Any) -> Hold:
    fields = _listed(Hold(**value) if isinstance(value, dict) else value)
    require(3 <= len(fields) <= 5, "a hold is a thread, a file, a line, a visit and a lock")
    thread, file, *numbers = fields
    return Hold(line_of_text(thread), line_of_text(file), *map(whole, numbers))


class _Field(NamedTuple):
    public_name: str
    read: Reader


# Every field of a scenario that users can give. Requests are given field by field, below.
_FIELDS = {
    "size": _Field("max_batch_size", _positive),
    "wait": _Field("max_wait_ms", _duration),
    "budget": _Field("max_batch_weight", _positive),
    "handler_ms": _Field("handler_ms", lambda values: tuple(map(_duration, _listed(values)))),
    "leave_at": _Field("leave_at", finite),
    "lag_turns": _Field("lag_turns", lambda value: whole(value, 0, MOST_LAG_TURNS)),
    "failures": _Field("fail", _failures),
    "result": _Field("result", _literal),
    "clock_step": _Field("clock_step", _clock_step),
    "holds": _Field("holds", lambda values: tuple(map(_hold, _listed(values)))),
    "tolerance_ms": _Field("tolerance_ms", _tolerance),
}
_REQUEST_FIELDS = {
    "at": _Field("arrivals", finite),
    "id": _Field("ids", _text),
    "cancel_at": _Field("cancel", finite),
    "weight": _Field("weights", _positive),
    "key": _Field("keys", _text),
}
_JSON_NAMES = {name: field.public_name for name, field in _FIELDS.items()} | {
    "failures": "failures"
}


def to_json(scenario: Scenario) -> dict[str, Any]:
    saved = {_JSON_NAMES[name]: _plain(getattr(scenario, name)) for name in _FIELDS}
    return saved | {"requests": _plain(scenario.requests)}


def _plain(value: Any) -> Any:
    if isinstance(value, Request | Failure | Hold):
        return value._asdict()
    return list(map(_plain, value)) if isinstance(value, tuple) else value


def from_json(saved: Any) -> Scenario:
    """A field that is missing has its default."""
    values = {name: saved[key] for name, key in _JSON_NAMES.items() if key in saved}
    scenario = _read(values, saved["requests"])
    # What a report holds is shown on a terminal.
    for request in scenario.requests:
        require((request.id + request.key).isprintable(), "an ID or a key is not plain text")
    return scenario


def from_arguments(arguments: Mapping[str, Any]) -> Scenario:
    """Raises ValueError with the argument's name and the cause."""
    values = {name: arguments[key] for name, (key, _) in _FIELDS.items() if key in arguments}
    fail = named("fail", _by_index, values.get("failures"))
    values["failures"] = [{"call": call, "how": how} for call, how in fail.items()]
    arrivals = named("arrivals", _listed, arguments["arrivals"])
    requests = [{"at": at, "id": name} for at, name in zip(arrivals, plain_ids(), strict=False)]
    for name in ("id", "weight", "key"):
        key = _REQUEST_FIELDS[name].public_name
        if arguments.get(key) is not None:
            column = named(key, _listed, arguments[key])
            require(len(column) == len(requests), f"{key} and arrivals must be equally long")
            for request, value in zip(requests, column, strict=True):
                request[name] = value
    for index, at in named("cancel", _by_index, arguments.get("cancel")).items():
        named("cancel", whole, index, 0, len(requests) - 1)
        requests[index]["cancel_at"] = at
    return _read(values, requests)


def to_arguments(scenario: Scenario) -> dict[str, Any]:
    requests = scenario.requests
    arguments = {key: getattr(scenario, name) for name, (key, _) in _FIELDS.items()}
    for name, (key, _) in _REQUEST_FIELDS.items():
        arguments[key] = [getattr(request, name) for request in requests]
    arguments["cancel"] = {n: at for n, at in enumerate(arguments["cancel"]) if at is not None}
    arguments["fail"] = dict(scenario.failures)
    arguments["handler_ms"] = list(scenario.handler_ms)
    arguments["holds"] = list(map(tuple, scenario.holds))
    return arguments


def needed_arguments(scenario: Scenario) -> dict[str, Any]:
    """Those that have no default, or differ from it."""
    ids = islice(plain_ids(), len(scenario.requests))
    plain = Scenario(scenario.size, scenario.wait, tuple(Request(0, name) for name in ids))
    arguments, defaults = to_arguments(scenario), to_arguments(plain)
    needed = {key: arguments[key] for key in ("max_batch_size", "max_wait_ms", "arrivals")}
    return needed | {key: value for key, value in arguments.items() if value != defaults[key]}


def _by_index(value: Any) -> Mapping[Any, Any]:
    require(not value or isinstance(value, Mapping), f"{describe(value)} is not a dict by index")
    return value or {}


def _read(values: Mapping[str, Any], requests: Iterable[Mapping[str, Any]]) -> Scenario:
    read = [Request(**_each(_REQUEST_FIELDS, one, Request._field_defaults)) for one in requests]
    scenario = Scenario(requests=tuple(read), **_each(_FIELDS, values, Scenario._field_defaults))
    require(is_well_formed(scenario), ORDER_OF_EVENTS)
    return scenario


def _each(
    fields: Mapping[str, _Field], values: Mapping[str, Any], defaults: Mapping[str, Any]
) -> dict[str, Any]:
    return {
        name: named(*field, values[name])
        for name, field in fields.items()
        if name in values and not (values[name] is None and defaults.get(name, 0) is None)
    }
