"""Workloads as messages to a program in another language."""

import json
from typing import Any

from batching_conformance._contracts.simulator import script
from batching_conformance._contracts.simulator.case import KEYS, Answer, Workload, requests_of
from batching_conformance._contracts.simulator.drivers.python import read_result
from batching_conformance._contracts.simulator.model import simulate
from batching_conformance._core.replies import NO_LOGS, BadReply, quote
from batching_conformance._core.wire import RightReply, Wire


def _limits(workload: Workload) -> dict[str, float]:
    return {"max_batch_size": workload.size, "time_per_token": workload.step}


def _message(workload: Workload) -> str:
    return json.dumps({"type": "simulator", "requests": requests_of(workload), **_limits(workload)})


def _message_source(workload: Workload) -> str:
    requests, limits = script.requests_source(workload), json.dumps(_limits(workload))[1:]
    return f'json.dumps({{"type": "simulator", "requests": {requests}, {limits})'


def _read(workload: Workload, reply: dict[str, Any], hello: object) -> Answer:
    if "result" not in reply:
        raise BadReply(f'sent a reply with no "result": {quote(reply)} ({NO_LOGS})')
    try:
        return read_result(reply["result"])
    except OverflowError:
        return Answer({}, "its result holds a number too large for a float")


def _right_reply(workload: Workload) -> str:
    return json.dumps({"result": simulate(requests_of(workload), workload.size, workload.step)})


def _assertion(workload: Workload) -> str:
    return "\n".join(['result = reply["result"]', *script.assertions(workload, "result", KEYS)])


WIRE = Wire[Workload](
    message=_message,
    read=_read,
    right_reply=RightReply(_right_reply, _message_source, _assertion),
    not_applicable={"pure": "the input arrives as a copy"},
)
