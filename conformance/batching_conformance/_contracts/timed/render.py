"""A failing scenario in words: arrivals, batches and what each caller got, on one timeline."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from batching_conformance._contracts.timed.case import Emission, Fate, Run, Scenario
from batching_conformance._contracts.timed.history import ms, names
from batching_conformance._contracts.timed.ideal import ideal_emissions
from batching_conformance._core.contract import Counterexample
from batching_conformance._text import clip, count, fold
from batching_reference._table import table

_FAILS = {"raises": "raises", "too few": "gives a result too few", "too many": "gives one too many"}
_SHOWN_FAILURES = 3
_SHOWN_THREADS = 4
_CLOSING = "closing begins"


@dataclass
class _Row:
    event: str = ""
    expected: Emission | None = None
    got: Emission | None = None
    # The request that the event submits, if it does.
    request: int | None = None


def explain(found: Counterexample[Scenario]) -> tuple[str, list[str]]:
    run = found.observed if isinstance(found.observed, Run) else None
    return found.mismatch.sentence, timeline(found.case, run)


def timeline(scenario: Scenario, run: Run | None) -> list[str]:
    has_answers = run is not None and any(fate.kind != "no result" for fate in run.fates)
    cells = [
        (
            ms(at),
            row.event,
            names(scenario, row.expected.members) if row.expected else "",
            _emitted(scenario, row.got) if row.got else "",
            _outcome(run.fates[row.request])
            if has_answers and run and row.request is not None
            else "",
        )
        for at, rows in sorted(_rows(scenario, run).items())
        for row in rows
    ]
    header = ("ms", "event", "expected", "got", "its caller" if has_answers else "")
    return [*_heading(scenario), *table([header, *fold(cells, "row")]), *_remarks(scenario, run)]


def _heading(scenario: Scenario) -> Iterator[str]:
    heading = f"max_batch_size={scenario.size}, max_wait_ms={scenario.wait!r}"
    if scenario.handler_ms:
        heading += f"; the handler takes {', then '.join(map(ms, scenario.handler_ms))} ms"
    yield heading
    if len(scenario.failures) > _SHOWN_FAILURES:
        yield f"The handler fails in {count(len(scenario.failures), 'call')}."
    else:
        yield from (
            f"Call {call + 1} of the handler {_FAILS[how]}." for call, how in scenario.failures
        )


def _remarks(scenario: Scenario, run: Run | None) -> Iterator[str]:
    if scenario.handler_ms or scenario.has_cancellations or scenario.leave_at is not None:
        yield "Batches may differ after a slow handler, a cancellation or closing."
    if run is None:
        return
    yield from run.held
    if run.held:
        yield "On real threads, the GIL can hide this race for a long time."
    elif scenario.lag_turns and run.callers_are_threads:
        yield "In each instant the batcher's own threads run first, and then the callers."
    elif scenario.lag_turns:
        lag = count(scenario.lag_turns, "turn")
        yield f"Each event lags {lag}. The real clock may hide this race."
    if run.waiting_threads:
        yield "When nothing more happened:"
        yield from (f"    {line}" for line in run.waiting_threads[:_SHOWN_THREADS])
    if run.side_error is not None:
        yield f"In the background, the batcher {run.side_error.what}"
        yield from run.side_error.where.splitlines()[-1:]


def _rows(scenario: Scenario, run: Run | None) -> dict[float, list[_Row]]:
    instants: dict[float, list[_Row]] = defaultdict(list)
    emissions = run.emissions if run else []
    for index, request in enumerate(scenario.requests):
        instants[round(request.at, 3)].append(_Row(f"submit({request.id})", request=index))
        if request.cancel_at is not None:
            instants[round(request.cancel_at, 3)].append(_Row(f"{request.id} gives up"))
    if scenario.leave_at is not None:
        instants[round(scenario.leave_at, 3)].append(_Row(_CLOSING))
    elif run and emissions and emissions[-1].at >= run.left_at:
        instants[round(run.left_at, 3)].append(_Row(_CLOSING))
    rejected = [n for n, fate in enumerate(run.fates if run else []) if fate.kind == "rejected"]
    for emission in ideal_emissions(scenario, rejected):
        _row_for(emission, instants[round(emission.at, 3)], "expected").expected = emission
    for emission in emissions:
        _row_for(emission, instants[round(emission.at, 3)], "got").got = emission
    return instants


def _row_for(emission: Emission, rows: list[_Row], column: str) -> _Row:
    """Beside the expected batch that has its oldest request, or else beside what set it off."""
    free = [row for row in rows if getattr(row, column) is None]
    for request in emission.requests:
        for row in free:
            if row.expected and request in row.expected.members:
                return row
    beside = [row for row in free if not row.expected and row.request in emission.requests]
    beside = beside or [row for row in free if not row.expected and row.event == _CLOSING]
    if beside:
        return beside[-1]
    # The ideal batcher meets a deadline before it takes the arrivals of that instant.
    rows.insert(0 if column == "expected" else len(rows), row := _Row())
    return row


def _emitted(scenario: Scenario, emission: Emission) -> str:
    return names(scenario, emission.members) + (" fails" if emission.failure else "")


def _outcome(fate: Fate) -> str:
    if fate.kind in ("hangs", "not sent"):
        return fate.kind
    got = {"own result": "got its result", "error": "got an error", "rejected": "was rejected"}
    words = fate.kind if fate.kind == "gave up" else got.get(fate.kind, f"got {fate.detail}")
    return f"{clip(words, 24)} at {ms(fate.at)}"
