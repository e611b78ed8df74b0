"""Calling a simulator, and writing down its answer as plain data."""

from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

from batching_conformance._contracts.simulator.case import KEYS, Answer, Workload, requests_of
from batching_conformance._core.abort import Abort, abort_from
from batching_conformance._core.runner import Driver, Heartbeat
from batching_conformance._text import describe

ONE_MORE = {"id": 99, "arrival_time": 0.0, "num_tokens": 3}


def play(simulate: Any, workload: Workload, heartbeat: Heartbeat) -> Answer | Abort:
    requests = requests_of(workload)
    before = repr(requests)
    try:
        result = simulate(requests, workload.size, workload.step)
        answer = read_result(result)
        if repr(requests) != before:
            return answer._replace(impure=f"it changed its input to {describe(requests, 200)}")
        if workload.again and not answer.malformed:
            return answer._replace(impure=_call_again(simulate, workload, requests, result))
    except BaseException as error:
        return abort_from(error)
    return answer


def _call_again(simulate: Any, workload: Workload, requests: list[Any], result: Any) -> str:
    def call(requests: list[Any]) -> Any:
        return simulate(requests, workload.size, workload.step)

    def says(result: Any) -> str:
        return repr(read_result(result))

    first = says(result)
    if isinstance(result, dict):
        dict.clear(result)
    if says(second := call(requests)) != first:
        return "the same call gave another result the second time"
    requests.append(dict(ONE_MORE))
    third = says(call(requests))
    if says(second) != first:
        return "a result changed when the simulator was called again"
    if says(call([dict(request) for request in requests])) != third:
        return "after the caller added a request, the list and a copy of it gave different results"
    return ""


def read_result(result: Any) -> Answer:
    if not isinstance(result, Mapping):
        return Answer({}, f"it returned {describe(result)}, which is not a mapping")
    if missing := [key for key in KEYS if key not in result]:
        return Answer({}, f"its result lacks {', '.join(missing)}")
    values = {}
    for key in KEYS:
        value = result[key]
        if isinstance(value, bool) or not isinstance(value, float | int | Real | Decimal):
            return Answer({}, f"{key} is {describe(value)}, which is not a number")
        # A plain float, so that no comparison goes through an __eq__ of the simulator's.
        values[key] = float(value)
    return Answer(values)


DRIVER = Driver(play, reports_steps=False)
