"""A failing trace in words: one sentence, and a timeline."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from batching_conformance._contracts.scheduler.case import (
    ADD,
    DROP,
    FLUSH_DUE,
    LEAP,
    METHODS,
    SLEEP,
    Call,
    Changed,
    NotABatch,
    Result,
    Trace,
    Unbuilt,
    add,
    flush_due,
    spell_out,
)
from batching_conformance._contracts.scheduler.events import events
from batching_conformance._contracts.scheduler.ids import label
from batching_conformance._contracts.scheduler.judge import (
    Found,
    Mismatch,
    expected_results,
    results_of,
)
from batching_conformance._core.abort import Abort
from batching_conformance._core.contract import Trial
from batching_conformance._text import bracket, count, fold, number
from batching_reference._table import table

_HOW_BUILT = {"usual": "", "position": " by position", "keyword": " by keyword"}
_TAMPERING = {"append": "appends to", "clear": "clears"}
_HAIR = 2**-10
_ROUNDING = """\
This is a rounding error, as from converting milliseconds to seconds.
If you can live with that, --batching-tolerance=0.001 allows it."""
_ADAPTER = """\
If yours has other names or counts in seconds, gate a small adapter instead:

  def adapter(max_batch_size, max_wait_ms, now_ms):
      mine = Mine(max_batch_size, max_wait_ms / 1000, lambda: now_ms() / 1000)
      return types.SimpleNamespace(
          add=mine.put, flush_due=mine.poll, flush_all=mine.drain
      )

Converting to seconds rounds, so add --batching-tolerance=0.001. If yours has a
timer or runs LLM steps, it needs --batching-async, --batching-threaded or
--batching-engine."""


def explain(found: Found) -> tuple[str, list[str]]:
    trace, results = found.case, results_of(found.case, found.observed)
    rows = fold(list(_rows(trace, results, found.mismatch.index)), "call")
    lines = table([("clock", "call", "pending", "expected", "got"), *map(_render, rows)])
    if found.mismatch.kind in ("changed", "closing"):
        lines.append("then flush_all(), and the scheduler is dropped")
    return _sentence(trace, results, found.mismatch), [*_heading(trace), *lines]


def hint(found: Found, trial: Trial[Trace]) -> str:
    """Advice for two mistakes that a timeline does not make plain."""
    if found.mismatch.kind == "unbuilt":
        return _ADAPTER
    if _is_rounding_error(found, trial):
        return _ROUNDING
    return ""


def _is_rounding_error(found: Found, trial: Trial[Trace]) -> bool:
    """Whether a poll is wrong only within a hair of the deadline, and only for some numbers."""
    mismatch: Mismatch = found.mismatch
    if mismatch.method != FLUSH_DUE or mismatch.kind not in ("early", "late"):
        return False
    at, arrival, wait = mismatch.call[0], mismatch.arrivals[0], mismatch.wait
    deadline = arrival + wait
    if abs(at - deadline) >= _HAIR:
        return False

    def fails(arrival: float, wait: float, *polls: float) -> bool:
        calls = (add(arrival, "a"), *map(flush_due, polls))
        failure = trial(Trace(((3, wait),), calls, arrival))
        # Any other kind of mismatch is a second fault's.
        return failure is not None and failure.mismatch.kind in ("early", "late")

    if not fails(arrival, wait, at):
        return False
    if mismatch.kind == "late" and fails(0, 10, 10):
        return False  # It has > for >=.
    return not fails(arrival, wait, max(deadline - _HAIR, arrival), deadline + _HAIR)


def _heading(trace: Trace) -> Iterator[str]:
    for on, (size, wait) in enumerate(trace.limits):
        name = f"s{on + 1}: " if len(trace.limits) > 1 else ""
        when = "just before its first call" if on else f"at {number(trace.start_ms)}"
        built = f"built{_HOW_BUILT[trace.build]} {when}"
        yield f"{name}max_batch_size={size}, max_wait_ms={wait!r}, {built}"
    if trace.skew_ms:
        yield f"Each one's own clock is {trace.skew_ms} ms ahead of the one before."
    if trace.in_event_loop:
        yield "The calls come from a coroutine, so an event loop is running."
    if trace.tamper:
        yield f"The caller {_TAMPERING[trace.tamper]} each list that it gets."


def _rows(trace: Trace, results: list[Result], last: int) -> Iterator[Sequence[Any]]:
    """Rows are rendered only after folding, since a trace may have a hundred thousand."""
    calls, expected = spell_out(trace)[: last + 1], expected_results(trace)
    # The events come first, so that zip lets the last call happen before it stops.
    for event, call, right, got in zip(events(trace), calls, expected, results, strict=False):
        # An add appends to this very list, so its length is enough to remember.
        length = len(event.pending) + (event.method == ADD)
        yield call, len(trace.limits) > 1, event.pending, length, right, got


def _render(row: Sequence[Any]) -> Sequence[str]:
    if len(row) == 1:
        return row
    call, is_named, pending, length, right, got = row
    shown = _show(pending[:length])
    if call[1] not in METHODS:
        return number(call[0]), _show_call(call), shown, "", ""
    name = f"s{call[3] + 1}." if is_named else ""
    return number(call[0]), name + _show_call(call), shown, _show(right), _show(got)


def _show_call(call: Call) -> str:
    _, method, argument, on = call
    if method == DROP:
        return f"(s{on + 1} is dropped)"
    if method == LEAP:
        return f"(wall clocks leap {argument:+,.10g} s)"
    if method == SLEEP:
        return "(real time passes)"
    return f"{method}({label(argument) if method == ADD else ''})"


def _show(result: Any) -> str:
    if isinstance(result, NotABatch):
        return result.description.partition(", of type")[0]
    if isinstance(result, Unbuilt):
        return "(could not be built)"
    if isinstance(result, Abort):
        return f"({result.what.partition(':')[0].partition(' (')[0]})"
    return "None" if result is None else bracket(list(map(label, result)))


def _sentence(trace: Trace, results: list[Result], mismatch: Mismatch) -> str:
    call, got, pending = _show_call(mismatch.call), mismatch.got, _show(list(mismatch.pending))
    match got:
        case Unbuilt(abort):
            return f"building it{_HOW_BUILT[trace.build]} {abort.what}"
        case Abort(what) if mismatch.kind == "closing":
            return f"flush_all() {what}"
        case Abort(what):
            return f"{call} {what}"
        case Changed(index, ids):
            emitter = _show_call(spell_out(trace)[index])
            return (
                f"{emitter} returned {_show(results[index])}, but that list later held {_show(ids)}"
            )
        case NotABatch(description) if mismatch.kind in ("type", "emptied"):
            right = f"the list {pending}" if mismatch.expected else "None"
            return f"{call} should return {right}, but it returned {description}"
    ids = mismatch.ids or []
    if mismatch.kind == "order":
        return _about_order(mismatch, ids)
    if mismatch.kind == "contents":
        return _about_contents(mismatch, ids)
    return _about_timing(trace, mismatch)


def _about_order(mismatch: Mismatch, ids: list[Any]) -> str:
    right, wrong = next(
        pair for pair in zip(mismatch.pending, ids, strict=True) if pair[0] != pair[1]
    )
    return f"{label(right)} arrived before {label(wrong)}, but left after it"


def _about_contents(mismatch: Mismatch, ids: list[Any]) -> str:
    call, pending, got = _show_call(mismatch.call), Counter(mismatch.pending), Counter(ids)
    if not pending:
        return f"nothing was pending, but {call} returned {_show(ids)}"
    missing, extra = list((pending - got).elements()), list((got - pending).elements())
    if missing and extra:
        return f"{_show(missing)} went in, but {_show(extra)} came out instead"
    if missing:
        return (
            f"the batch from {call} should hold all that is pending, but it lacks {_show(missing)}"
        )
    return f"the batch from {call} should hold only what is pending, but it also has {_show(extra)}"


def _about_timing(trace: Trace, mismatch: Mismatch) -> str:
    at, method, _, on = mismatch.call
    size, wait = trace.limits[on]
    early, waiting = mismatch.kind == "early", count(len(mismatch.pending), "request")
    if method == FLUSH_DUE:
        oldest, arrival = label(mismatch.pending[0]), mismatch.arrivals[0]
        outcome = "it left" if early else "flush_due() left it waiting"
        return (
            f"{oldest} arrived at {number(arrival)}, so it is due at {number(arrival + wait)}, "
            f"but {outcome} at {number(at)}"
        )
    if method != ADD:
        return f"with {waiting} pending, flush_all() returned nothing"
    if early:
        return f"with only {waiting} pending and a size limit of {size:,}, add emitted a batch"
    return f"with {waiting} pending and a size limit of {size:,}, add emitted nothing"
