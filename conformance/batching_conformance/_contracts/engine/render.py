"""A run in words: its requests, and a timeline of steps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from batching_conformance._contracts.engine.case import Output, Request, Row, Run, Step, Workload
from batching_conformance._contracts.engine.judge import Found
from batching_conformance._contracts.engine.judge.history import Mismatch
from batching_conformance._core.abort import Abort
from batching_conformance._syntax import keywords
from batching_conformance._text import bracket, count, describe, fold, one_line
from batching_reference._table import table

_CELL_WIDTH = 22
_HEADER = ("step", "calls before it", "positions computed", "clients get (* last)")
# Enough of a stall to show whether the engine is idle or goes round in circles.
_STALLED_STEPS = 4


def explain(found: Found) -> tuple[str, list[str]]:
    mismatch = found.mismatch
    lines = timeline(found.case, found.observed, mismatch.step, mismatch.id)
    return mismatch.sentence, [*lines, *slot_history(mismatch)]


def slot_history(mismatch: Mismatch) -> list[str]:
    if len(mismatch.history) < 2:
        return []  # Nothing happened to it but the read.
    return ["What happened to the slot:", *(f"  {line}" for line in mismatch.history)]


def timeline(
    workload: Workload, run: Run | Abort, last: int | None = None, focus: str = ""
) -> list[str]:
    """Up to step ``last``, and folded; or else in full. A crowded cell always shows ``focus``."""
    _, size, budget, kv_tokens, _ = workload
    limits = f"max_batch_size={size}, max_step_tokens={budget}, kv_tokens={kv_tokens}"
    if isinstance(run, Abort):
        where = f"It happened in step {run.step - 1}, or in the calls after it." if run.step else ""
        return list(filter(None, [limits, where]))
    if not run.requests:
        return [limits]
    lines = [limits]
    if declared := run.design.declared:
        lines.append(f"The engine has {keywords(declared, 'python')}.")
    end = len(run.steps) if last is None else last + 1
    is_stalled = run.stalled_at is not None and (last is None or last >= run.stalled_at)
    if is_stalled:
        end = _end_of_stall(run)
    checking = [
        request for request in run.requests[len(workload.requests) :] if request.add_at < end
    ]
    lines += _leak_check(checking)
    rows: list[Sequence[str]] = list(_step_rows(run, end, focus))
    if last is not None:
        rows = fold(rows, "line")
    if is_stalled:
        rows.append([f"... and no request advances up to step {len(run.steps) - 1}"])
    return [*lines, *table([_HEADER, *rows])]


def _end_of_stall(run: Run) -> int:
    calls = (step for request in run.requests for step in (request.add_at, *request.abort_at))
    since = max(run.stalled_at or 0, *(step for step in calls if step < len(run.steps)))
    return min(since + _STALLED_STEPS, len(run.steps))


def _leak_check(requests: list[Request]) -> Iterator[str]:
    for (length, max_tokens), alike in groupby(requests, lambda r: (len(r.prompt), r.max_tokens)):
        ids = bracket([request.id for request in alike])
        yield f"The leak check adds {ids}: a prompt of {length}, max_tokens={max_tokens}."


def _step_rows(run: Run, end: int, focus: str) -> Iterator[tuple[str, ...]]:
    calls: dict[int, list[tuple[str, str]]] = defaultdict(list)
    for request in run.requests:
        calls[request.add_at].append((request.id, f"add {request.id}"))
        for step in request.abort_at:
            calls[step].append((request.id, f"abort {request.id}"))
    lines_of_steps = (_lines(step, calls[now], focus) for now, step in enumerate(run.steps[:end]))
    first = 0
    for lines, alike in groupby(lines_of_steps):
        after = first + len(list(alike))
        yield (str(first) if after == first + 1 else f"{first}-{after - 1}", *lines[0])
        yield from (("", *line) for line in lines[1:])
        first = after


def _lines(step: Step, calls: list[tuple[str, str]], focus: str) -> list[tuple[str, str, str]]:
    """The cells of a step. Each call of the model has a line, and so has each kind of copy."""
    computed = []
    for number in range(len(step.calls) + 1):
        for (calls_before, direction), slots in step.copies.items():
            if calls_before == number:
                computed.append(f"({direction} {count(slots, 'slot')})")
        if number < len(step.calls):
            computed.append(_cell([(row[0], _row(row)) for row in step.calls[number]], focus))
    outputs = _cell([(output[0], _output(output)) for output in step.outputs], focus)
    first, *others = computed or ["nothing"]
    return [(_cell(calls, focus), first, outputs), *(("", cell, "") for cell in others)]


def _row(row: Row) -> str:
    id, start, end = row
    return f"{id} {start}" if end == start + 1 else f"{id} {start}-{end - 1}"


def _output(output: Output) -> str:
    id, token, finished = output
    return f"{one_line(id)} {describe(token)}{'*' if finished else ''}"


def _cell(items: list[tuple[str, str]], focus: str) -> str:
    """Each item is a request's ID and a text. Those that do not fit are counted."""
    if len(whole := ", ".join(text for _, text in items)) <= _CELL_WIDTH or len(items) == 1:
        return whole
    first, *others = (text for _, text in sorted(items, key=lambda item: item[0] != focus))
    while others and len(f"{first}, {others[0]}, +{len(others)}") <= _CELL_WIDTH:
        first += f", {others.pop(0)}"
    return f"{first}, +{len(others)}"
