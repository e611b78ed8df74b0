"""A workload as Python source that needs nothing but the implementation."""

from collections.abc import Iterator, Sequence

from batching_conformance._engine.contract import Counterexample, Script
from batching_conformance._simulator.drive import ONE_MORE
from batching_conformance._simulator.judge import DIVISION_NOISE, HALF_A_UNIT, right_values
from batching_conformance._simulator.workload import Workload

IMPORTS = ["import math", "from collections.abc import Mapping", "from numbers import Number"]
CHECK = f"""\
def check(result, **exact):
    assert isinstance(result, Mapping)
    for key, value in exact.items():
        assert key in result and isinstance(result[key], Number), key
        assert not isinstance(result[key], bool), key
        got = float(result[key])  # to four decimals; at a tie, either way
        assert abs(got - value) <= {HALF_A_UNIT:.5f} + {DIVISION_NOISE} * value, key
        assert abs(got - round(got, 4)) <= 4 * math.ulp(got), key"""


def script(earlier: Sequence[Workload], found: Counterexample[Workload], simulate: str) -> Script:
    body = []
    for workload in earlier:
        body.append(f"{simulate}({requests_source(workload)}, {workload.size}, {workload.step!r})")
    workload = found.case
    call = f"{simulate}(requests, {workload.size}, {workload.step!r})"
    body += [f"requests = {requests_source(workload)}", f"exact = {exact_source(workload)}"]
    if found.mismatch.aspect != "impure" and not workload.again:
        return Script(IMPORTS, [CHECK], [*body, f"check({call}, **exact)"])
    body += ["before = repr(requests)", f"result = {call}", "assert repr(requests) == before"]
    if workload.again:
        body += [
            "if isinstance(result, dict):",
            "    dict.clear(result)",
            f"check(second := {call}, **exact)",
            f"requests.append({ONE_MORE!r})",
            f"third = dict({call})",
            "check(second, **exact)",
            "requests = [dict(request) for request in requests]",
            f"fourth = {call}",
            "assert all(float(fourth[key]) == float(third[key]) for key in exact)",
        ]
    return Script(IMPORTS, [CHECK], body)


def exact_source(workload: Workload) -> str:
    pairs = [f'"{key}": {value!r}' for key, value in right_values(workload).items()]
    return f"{{\n    {', '.join(pairs[:3])},\n    {', '.join(pairs[3:])},\n}}"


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
