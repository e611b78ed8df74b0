"""A failing scenario in words: arrivals and batches on one timeline."""

from collections import defaultdict
from itertools import zip_longest

from batching_conformance._async.ideal import ideal_emissions
from batching_conformance._async.judge import ms, names
from batching_conformance._async.scenario import Run, Scenario, cancellations
from batching_conformance._engine.contract import Counterexample
from batching_conformance._text import count, fold, table


def explain(found: Counterexample[Scenario]) -> tuple[str, list[str]]:
    run = found.observed if isinstance(found.observed, Run) else None
    return found.mismatch.sentence, timeline(found.case, run)


def timeline(scenario: Scenario, run: Run | None) -> list[str]:
    heading = f"max_batch_size={scenario.size}, max_wait_ms={scenario.wait!r}"
    if scenario.handler_ms:
        heading += f"; the handler takes {', then '.join(map(ms, scenario.handler_ms))} ms"
    lines = [
        heading,
        *table([("ms", "event", "expected", "got"), *fold(_rows(scenario, run), "row")]),
    ]
    if scenario.handler_ms or cancellations(scenario) or scenario.leave_at is not None:
        lines.append(
            "Grouping and timing are free after a cancellation, a slow handler or leaving."
        )
    if scenario.lag_turns:
        turns = count(scenario.lag_turns, "turn")
        lines.append(f"Each event lags {turns} of the loop. The real clock may hide such a race.")
    if run is not None and run.side_error is not None:
        lines += [f"In the background, the batcher {run.side_error.what}", run.side_error.where]
    return list(filter(None, lines))


def _rows(scenario: Scenario, run: Run | None) -> list[tuple[str, ...]]:
    columns: dict[float, tuple[list[str], ...]] = defaultdict(lambda: ([], [], []))

    def put(at: float, column: int, text: str) -> None:
        columns[round(at, 3)][column].append(text)

    for request in scenario.requests:
        put(request.at, 0, f"submit({request.id})")
        if request.cancel_at is not None:
            put(request.cancel_at, 0, f"{request.id}'s caller gives up")
    emissions = run.emissions if run else []
    if scenario.leave_at is not None:
        put(scenario.leave_at, 0, "the context is left")
    elif run and emissions and emissions[-1].at >= run.left_at:
        put(run.left_at, 0, "the context is left")
    for column, batches in ((1, ideal_emissions(scenario)), (2, emissions)):
        for at, members in batches:
            put(at, column, names(scenario, members))
    rows: list[tuple[str, ...]] = []
    for at, cells in sorted(columns.items()):
        # From the bottom up, so that a batch stands beside the last arrival of its instant.
        lines = list(zip_longest(*map(reversed, cells), fillvalue=""))
        rows += [(ms(at), *line) for line in reversed(lines)]
    return rows
