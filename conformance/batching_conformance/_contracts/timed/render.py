"""A failing scenario in words: arrivals, batches and what each caller got, on one timeline."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from batching_conformance._contracts.timed.case import Scenario
from batching_conformance._contracts.timed.ideal import ideal_emissions
from batching_conformance._contracts.timed.judge.history import History
from batching_conformance._contracts.timed.judge.timing import Timing
from batching_conformance._contracts.timed.mismatch import ms, name, names, result_in_words
from batching_conformance._contracts.timed.policy import Window
from batching_conformance._contracts.timed.run import CallerOutcome, Emission, Run
from batching_conformance._core.contract import Counterexample
from batching_conformance._syntax import Language, keywords
from batching_conformance._text import clip, count, fold, printable
from batching_reference._table import table

_MISCOUNTS = {"too few": "gives a result too few", "too many": "gives one too many"}
_OUTCOMES = {
    "own result": "got its result",
    "error": "got an error",
    "rejected": "was rejected",
    "gave up": "gave up",
}
_SHOWN_FAILURES = 3
_SHOWN_THREADS = 4
_CLOSING = "closing begins"


@dataclass
class _Row:
    event: str = ""
    # The request that the event submits, if it does.
    request: int | None = None
    expected: Emission | None = None
    got: Emission | None = None
    # When the batch that it got could have left, if that was judged.
    window: Window | None = None


def explain(found: Counterexample[Scenario]) -> tuple[str, list[str]]:
    run = found.observed if isinstance(found.observed, Run) else None
    return found.mismatch.sentence, timeline(found.case, run)


def timeline(scenario: Scenario, run: Run | None) -> list[str]:
    """Beside the batches stand the only right ones, or else when each could have left."""
    has_answers = run is not None and any(one.kind != "no result" for one in run.outcomes)
    shows_expected = _has_one_right_answer(scenario)
    titles = ("expected", "got") if shows_expected else ("batch", "could leave")
    cells = []
    for at, rows in sorted(_rows(scenario, run).items()):
        for row in rows:
            got = _emitted(scenario, row.got) if row.got else ""
            if shows_expected:
                batches = names(scenario, row.expected.members) if row.expected else "", got
            else:
                batches = got, _window(row.window) if row.got else ""
            outcome = ""
            if has_answers and run and row.request is not None:
                outcome = _outcome(run.outcomes[row.request])
            cells.append((ms(at), printable(row.event), *map(printable, batches), outcome))
    header = ("ms", "event", *titles, "its caller" if has_answers else "")
    heading = _heading(scenario, run.traits.language if run else "python")
    return [*heading, *table([header, *fold(cells, "row")]), *_remarks(scenario, run)]


def _has_one_right_answer(scenario: Scenario) -> bool:
    is_specified = scenario.design.timer == "oldest" and not scenario.design.full_batch_waits
    return is_specified and not scenario.has_budget_or_keys


def _heading(scenario: Scenario, language: Language) -> Iterator[str]:
    given = {"max_batch_size": scenario.size, "max_wait_ms": scenario.wait}
    if scenario.budget is not None:
        given["max_batch_weight"] = scenario.budget
    limits = keywords(given, language)
    if scenario.handler_ms:
        limits += f"; the handler takes {', then '.join(map(ms, scenario.handler_ms))} ms"
    yield limits
    about_timing = scenario.design._replace(results=None, weights=None, keys=False).keywords
    if about_timing:
        yield f"It declares {keywords(about_timing, language)}."
    if scenario.result is not None:
        yield f"The handler gives {result_in_words(scenario.result, language)} for each item."
    if len(scenario.failures) > _SHOWN_FAILURES:
        yield f"The handler fails in {count(len(scenario.failures), 'call')}."
        return
    for call, how in scenario.failures:
        yield f"Call {call + 1} of the handler {_MISCOUNTS.get(how, how)}."


def _remarks(scenario: Scenario, run: Run | None) -> Iterator[str]:
    if run is None:
        return
    is_disturbed = (
        scenario.handler_ms or scenario.has_cancellations or scenario.leave_at is not None
    )
    if is_disturbed and run.emissions and _has_one_right_answer(scenario):
        yield "Other batches are right too after a slow handler, a cancellation or closing."
    yield from run.clock.held
    if run.clock.held:
        yield "On real threads, the GIL can hide this race for a long time."
    elif scenario.lag_turns and run.traits.callers_are_threads:
        yield "In each instant the batcher's own threads run first, and then the callers."
    elif scenario.lag_turns:
        lag = count(scenario.lag_turns, "turn")
        yield f"Each event lags {lag}. The real clock may hide this race."
    if run.clock.waiting_threads:
        yield "When nothing more happened:"
        yield from (f"    {line}" for line in run.clock.waiting_threads[:_SHOWN_THREADS])
    if run.side_error is not None:
        yield "In the background, the batcher"
        yield f"    {run.side_error.what}"
        yield from (f"    {place}" for place in run.side_error.where.splitlines()[-1:])


def _rows(scenario: Scenario, run: Run | None) -> dict[float, list[_Row]]:
    """The rows of each instant."""
    instants: dict[float, list[_Row]] = defaultdict(list)
    for at, row in _events(scenario, run):
        instants[round(at, 3)].append(row)
    if _has_one_right_answer(scenario):
        outcomes = run.outcomes if run else []
        rejected = {n for n, outcome in enumerate(outcomes) if outcome.kind == "rejected"}
        for emission in ideal_emissions(scenario, rejected):
            _row_for_expected(emission, instants[round(emission.at, 3)]).expected = emission
    if run is not None and run.emissions:
        history = History(scenario, run)
        windows = Timing(history).windows
        for batch, emission in enumerate(history.emissions):
            row = _row_for_got(emission, instants[round(emission.at, 3)])
            row.got, row.window = emission, windows.get(batch)
    return instants


def _events(scenario: Scenario, run: Run | None) -> Iterator[tuple[float, _Row]]:
    shows_keys = scenario.has_several_keys
    for index, request in enumerate(scenario.requests):
        arguments = [name(scenario, index)]
        if scenario.budget is not None:
            arguments.append(f"weight={request.weight}")
        if shows_keys:
            arguments.append(f"key={request.key}")
        yield request.at, _Row(f"submit({', '.join(arguments)})", request=index)
        if request.cancel_at is not None:
            yield request.cancel_at, _Row(f"{arguments[0]} gives up")
    if scenario.clock_step is not None:
        at, step = scenario.clock_step
        yield at, _Row(f"wall clock {step:+} ms")
    if scenario.leave_at is not None:
        yield scenario.leave_at, _Row(_CLOSING)
    elif run and run.emissions and run.emissions[-1].at >= run.left_at:
        yield run.left_at, _Row(_CLOSING)


def _row_for_expected(emission: Emission, rows: list[_Row]) -> _Row:
    if row := _what_set_it_off(emission, rows):
        return row
    # The ideal batcher meets a deadline before it takes the arrivals of that instant.
    rows.insert(0, _Row())
    return rows[0]


def _row_for_got(emission: Emission, rows: list[_Row]) -> _Row:
    """Beside its expected twin. But never above an earlier batch, or a wrong order would hide."""
    taken = [place for place, row in enumerate(rows) if row.got]
    free = rows[taken[-1] + 1 :] if taken else rows
    for request in emission.requests:
        for row in free:
            if row.expected and request in row.expected.members:
                return row
    if cause := _what_set_it_off(emission, free):
        return cause
    rows.append(_Row())
    return rows[-1]


def _what_set_it_off(emission: Emission, rows: list[_Row]) -> _Row | None:
    free, members = [row for row in rows if not row.expected], set(emission.members)
    causes = [row for row in free if row.request in members]
    causes = causes or [row for row in free if row.event == _CLOSING]
    return causes[-1] if causes else None


def _emitted(scenario: Scenario, emission: Emission) -> str:
    return names(scenario, emission.members) + (" fails" if emission.failure else "")


def _window(window: Window | None) -> str:
    if window is None:
        return "(not judged)"
    if window.not_before == -math.inf:
        return f"by {ms(window.not_after)}"
    if window.not_before == window.not_after:
        return f"at {ms(window.not_after)}"
    return f"{ms(window.not_before)} to {ms(window.not_after)}"


def _outcome(outcome: CallerOutcome) -> str:
    if outcome.kind in ("hangs", "not sent"):
        return outcome.kind
    words = _OUTCOMES.get(outcome.kind, f"got {outcome.detail}")
    return f"{clip(words, 24)} at {ms(outcome.at)}"
