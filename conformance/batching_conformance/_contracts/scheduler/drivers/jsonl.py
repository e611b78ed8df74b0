"""Traces as messages to a program in another language."""

import json
from functools import cache
from itertools import starmap
from typing import Any

from batching_conformance._contracts.scheduler.case import (
    ADD,
    Loop,
    NotABatch,
    Result,
    Trace,
    has_loop,
    ids_in,
    spell_out,
    work_in,
)
from batching_conformance._contracts.scheduler.events import Event
from batching_conformance._contracts.scheduler.ids import STRINGS, Id, Odd, UnknownId, make
from batching_conformance._contracts.scheduler.judge import expected_results
from batching_conformance._core.replies import NO_LOGS, BadReply, quote
from batching_conformance._core.rules import Situation
from batching_conformance._core.wire import RightReply, Wire
from batching_conformance._text import count

_TEXTS = {Odd(source): make(Odd(source)) for source in STRINGS}


@cache
def _odd_as_json(odd: Odd) -> str:
    return json.dumps(make(odd))


def _call_as_json(at: float, method: str, name: Any, on: int) -> str:
    # Written directly, since json.dumps would need a dict for each of very many calls.
    if method != ADD:
        return f'{{"at": {at!r}, "call": "{method}"}}'
    if type(name) is str:
        return f'{{"at": {at!r}, "call": "add", "id": "{name}"}}'
    return f'{{"at": {at!r}, "call": "add", "id": {_odd_as_json(name)}}}'


def _message(trace: Trace) -> str:
    calls = ", ".join(starmap(_call_as_json, spell_out(trace)))
    size, wait = trace.limits[0]
    return (
        f'{{"type": "scheduler", "max_batch_size": {size}, "max_wait_ms": {wait!r}, '
        f'"start_ms": {trace.start_ms!r}, "calls": [{calls}]}}'
    )


def _read(trace: Trace, reply: dict[str, Any], hello: object) -> list[Result]:
    results, calls = reply.get("results"), work_in(trace)
    if not isinstance(results, list):
        raise BadReply(f'sent a reply with no "results" array: {quote(reply)} ({NO_LOGS})')
    if len(results) != calls:
        length = "short" if len(results) < calls else "long"
        raise BadReply(
            f"sent too {length} a reply: {count(len(results), 'result')} for {count(calls, 'call')}"
            " (each call needs one, null if it emits nothing)"
        )
    # Only this trace's own: in another, the same text may be a plain ID.
    odd_ids = {_TEXTS[name]: name for name in ids_in(trace) if isinstance(name, Odd)}
    return [None if result is None else _read_batch(result, odd_ids) for result in results]


def _read_batch(result: Any, odd_ids: dict[object, Odd]) -> Result:
    if type(result) is not list or not result:
        return NotABatch(quote(result, 40), None if result else [])
    return [
        odd_ids.get(item, item) if type(item) is str else UnknownId(quote(item, 40))
        for item in result
    ]


def _text(request_id: Id) -> str:
    return request_id if isinstance(request_id, str) else str(make(request_id))


def _right_results(trace: Trace) -> list[list[str] | None]:
    return [list(map(_text, batch)) if batch else None for batch in expected_results(trace)]


def _has_no_string_id(event: Event) -> bool:
    return event.has_odd_id and event.argument.source not in STRINGS


def _message_source(trace: Trace) -> str:
    if not has_loop(trace):
        return repr(_message(trace))
    size, wait = trace.limits[0]
    parts = []
    for part in trace.calls:
        if isinstance(part, Loop):
            block = [call[:3] for call in part.calls]
            parts.append(
                f'*({{"at": at + {part.period!r} * n, "call": call, **({{"id": f"{{name}}{{n}}"}} '
                f"if name else {{}})}}\n          for n in range({part.rounds}) "
                f"for at, call, name in {block!r})"
            )
        else:
            call = {"at": part[0], "call": part[1]}
            parts.append(repr(call | {"id": _text(part[2])} if part[1] == ADD else call))
    calls = "".join(f"        {part},\n" for part in parts)
    return (
        f'json.dumps({{"type": "scheduler", "max_batch_size": {size}, "max_wait_ms": {wait!r}, '
        f'"start_ms": {trace.start_ms!r}, "calls": [\n{calls}    ]}})'
    )


def _assertion(trace: Trace) -> str:
    right = _right_results(trace)
    if len(right) <= 20 and len(repr(right)) <= 500:
        return f'assert reply["results"] == {right!r}'
    # Too much to spell out. The trace was cut at its first wrong result, so the last one tells.
    last, batch = len(right) - 1, right[-1]
    if batch is None or len(repr(batch)) <= 60:
        return f'assert reply["results"][{last}] == {batch!r}'
    return (
        'ids = [call["id"] for call in json.loads(messages[-1])["calls"] if "id" in call]\n'
        f'assert reply["results"][{last}] == ids[-{len(batch)}:]'
    )


WIRE = Wire[Trace](
    message=_message,
    read=_read,
    right_reply=RightReply(
        lambda trace: json.dumps({"results": _right_results(trace)}), _message_source, _assertion
    ),
    cannot_carry=[Situation("an ID that is no string", _has_no_string_id)],
    not_applicable={
        "signature": "the adapter builds the scheduler",
        "injected-clock": "a program's wall clocks are out of reach",
        "batch-ownership": "a batch arrives as a copy",
        "independent-instances": "each message has one scheduler",
    },
)
