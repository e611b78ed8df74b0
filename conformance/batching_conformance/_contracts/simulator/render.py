"""A failing workload in words: the keys that differ, and what the reference does with it."""

from collections.abc import Iterator
from heapq import heappop, heappush
from operator import itemgetter

from batching_conformance._contracts.simulator.case import Workload, requests_of
from batching_conformance._contracts.simulator.judge import right_values
from batching_conformance._contracts.simulator.model import serve
from batching_conformance._core.abort import Abort
from batching_conformance._core.contract import Counterexample
from batching_conformance._text import fold, number
from batching_reference._table import table

_FIELDS = itemgetter("id", "arrival_time", "num_tokens")


def explain(found: Counterexample[Workload]) -> tuple[str, list[str]]:
    workload, answer, keys = found.case, found.observed, found.mismatch.keys
    lines = [f"max_batch_size={workload.size}, time_per_token={workload.step!r}"]
    if workload.keys_reversed:
        lines.append("Each request has its keys in the order num_tokens, arrival_time, id.")
    if workload.groups:
        header = "id", "arrival_time", "num_tokens", "right slot", "from", "to"
        lines += table([header, *fold(list(_slot_rows(workload)), "request")])
    if isinstance(answer, Abort):
        return f"the simulator {answer.what}", lines
    if not keys:
        return answer.malformed or answer.impure, lines
    right = {key: number(round(value, 4)) for key, value in right_values(workload).items()}
    rows = [(key, right[key], number(answer.values[key])) for key in keys]
    lines += [*table([("key", "expected", "got"), *rows])]
    key, expected, got = rows[0]
    return f"{key} should be {expected} but is {got}, where {_situation(workload)}", lines


def _situation(workload: Workload) -> str:
    requests = requests_of(workload)
    if not requests:
        return "there are no requests"
    starts, ends = serve(requests, workload.size, workload.step)
    last = max(range(len(requests)), key=lambda n: (starts[n], n))
    return (
        f"request {requests[last]['id']} arrives at {number(requests[last]['arrival_time'])} "
        f"and should run from {number(starts[last])} to {number(ends[last])}"
    )


def _slot_rows(workload: Workload) -> Iterator[tuple[str, ...]]:
    requests = requests_of(workload)
    starts, ends = serve(requests, workload.size, workload.step)
    slots: dict[int, int] = {}
    taken: list[tuple[float, int]] = []
    free: list[int] = []
    for n in sorted(range(len(requests)), key=starts.__getitem__):
        while taken and taken[0][0] <= starts[n]:
            heappush(free, heappop(taken)[1])
        slots[n] = heappop(free) if free else len(taken) + 1
        heappush(taken, (ends[n], slots[n]))
    for n, request in enumerate(requests):
        yield tuple(map(number, (*_FIELDS(request), slots[n], starts[n], ends[n])))
