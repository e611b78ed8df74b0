"""A workload as Python source that needs nothing but the implementation."""

import math
from collections.abc import Iterator, Sequence

from batching_conformance._contracts.simulator.case import KEYS, Workload
from batching_conformance._contracts.simulator.drivers.python import ONE_MORE
from batching_conformance._contracts.simulator.judge import (
    DIVISION_NOISE,
    HALF_A_UNIT,
    Found,
    is_rounding_of,
    right_values,
)
from batching_conformance._core.contract import Script
from batching_conformance._text import number


def script(earlier: Sequence[Workload], found: Found, simulate: str) -> Script:
    body = []
    for workload in earlier:
        body.append(f"{simulate}({requests_source(workload)}, {workload.size}, {workload.step!r})")
    workload, kind = found.case, found.mismatch.kind
    call = f"{simulate}(requests, {workload.size}, {workload.step!r})"
    body.append(f"requests = {requests_source(workload)}")
    if kind == "impure" or workload.again:
        return Script([], [], [*body, *_purity(workload, call)])
    body.append(f"result = {call}")
    if kind != "malformed":
        return Script([], [], [*body, *assertions(workload, "result", found.mismatch.keys)])
    body += [
        "assert isinstance(result, Mapping)",
        f"for key in {KEYS!r}:",
        "    assert key in result and isinstance(result[key], Number), key",
        "    assert not isinstance(result[key], bool), key",
    ]
    return Script(["from collections.abc import Mapping", "from numbers import Number"], [], body)


def assertions(workload: Workload, result: str, keys: Sequence[str]) -> Iterator[str]:
    """One line for each key, which allows what the judge allows."""
    for key, exact in right_values(workload).items():
        if key not in keys:
            continue
        got = f'float({result}["{key}"])'
        below, above = round(exact - HALF_A_UNIT, 4), round(exact + HALF_A_UNIT, 4)
        if exact > 1e7:  # Here a float barely holds four decimals.
            allowed = HALF_A_UNIT + DIVISION_NOISE * exact
            yield f"assert abs({got} - {exact!r}) <= {allowed!r}"
        elif below != above and is_rounding_of(below, exact) and is_rounding_of(above, exact):
            yield f"assert round({got}, 8) in ({below!r}, {above!r})  # a tie"
        else:
            # A value may be off in its last bits, but must have no fifth decimal.
            digits = min(12, 14 - math.ceil(math.log10(exact + 1)))
            yield f"assert round({got}, {digits}) == {number(round(exact, 4))}"


def _purity(workload: Workload, call: str) -> Iterator[str]:
    yield from ("before = repr(requests)", f"result = {call}", "assert repr(requests) == before")
    if not workload.again:
        return
    yield "if isinstance(result, dict):"
    yield "    dict.clear(result)"
    yield f"second = {call}"
    yield "before = dict(second)"
    yield f"requests.append({ONE_MORE!r})"
    yield f"third = dict({call})"
    yield "assert dict(second) == before"
    yield "requests = [dict(request) for request in requests]"
    yield f"assert dict({call}) == third"
    yield from assertions(workload, "second", KEYS)


def requests_source(workload: Workload) -> str:
    return (
        "[\n" + "".join(f"    {item},\n" for item in _items(workload)) + "]"
        if workload.groups
        else "[]"
    )


def _items(workload: Workload) -> Iterator[str]:
    place = 0
    for arrival, tokens, request_id, copies, gap in workload.groups:
        name, at = str(place if request_id is None else request_id), repr(arrival)
        if copies > 1:
            name += " + n" if request_id is None else ""
            at += f" + n * {gap!r}" if gap else ""
        fields = [f'"id": {name}', f'"arrival_time": {at}', f'"num_tokens": {tokens}']
        request = f"{{{', '.join(reversed(fields) if workload.keys_reversed else fields)}}}"
        yield request if copies == 1 else f"*({request} for n in range({copies:_}))"
        place += copies
