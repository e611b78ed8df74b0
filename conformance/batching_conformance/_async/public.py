"""Running a trace of one's own on an asyncio batcher."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from batching_conformance._adapter import Unsupported
from batching_conformance._async.drive import drive, drive_in_real_time
from batching_conformance._async.explain import timeline
from batching_conformance._async.judge import THREADS, judge
from batching_conformance._async.scenario import (
    MOST_LAG_TURNS,
    ORDER_OF_EVENTS,
    Request,
    Scenario,
    is_well_formed,
)
from batching_conformance._async.survey import BOTH_WAYS, answers_nobody, keeps_time_on_a_thread
from batching_conformance._engine.validation import finite, require, whole
from batching_conformance._text import plain_ids


@dataclass(frozen=True, repr=False)
class BatcherRun:
    """What a batcher did with a trace. Its ``repr`` is the violations and the timeline."""

    #: When each batch left, in milliseconds to three decimals, and its IDs.
    batches: list[tuple[float, list[str]]]
    #: Each is a rule's id, a colon, and one sentence.
    violations: list[str]
    timeline: str

    def __repr__(self) -> str:
        return "\n".join([*self.violations, self.timeline])


def run_batcher(
    adapter: Any,
    max_batch_size: int,
    max_wait_ms: float,
    arrivals: Sequence[float],
    *,
    ids: Sequence[str] | None = None,
    cancel: Mapping[int, float] | None = None,
    handler_ms: Sequence[float] = (),
    leave_at: float | None = None,
    lag_turns: int = 0,
    real_time: bool = False,
) -> BatcherRun:
    """Submit a request at each of ``arrivals``, in virtual time, and judge what comes out.

    Times are milliseconds from when the adapter yields. ``ids`` default to a, b, c and so on.
    ``cancel`` maps a request's index to when its caller gives up. Batches take turns at the
    durations in ``handler_ms``. The context is left at ``leave_at``, or else when all is done.
    The loop turns ``lag_turns`` times before each arrival and cancellation, to expose a race.
    With ``real_time`` it runs on asyncio's own loop, slowed until the wait is at least 400 ms.

    Call it from a plain function, not from a running event loop. It raises `Unsupported` for a
    run that cannot be judged, as when the adapter refuses these limits.
    """
    names = list(islice(plain_ids(), len(arrivals)) if ids is None else ids)
    cancels = {whole(n, 0, len(arrivals) - 1): finite(at) for n, at in (cancel or {}).items()}
    require(len(names) == len(arrivals), "ids and arrivals must be equally long")
    require(all(type(name) is str for name in names), "ids must be strings")
    scenario = Scenario(
        whole(max_batch_size, 1),
        finite(max_wait_ms, 0),
        tuple(Request(finite(at), names[n], cancels.get(n)) for n, at in enumerate(arrivals)),
        tuple(finite(ms, 0) for ms in handler_ms),
        None if leave_at is None else finite(leave_at),
        whole(lag_turns, 0, MOST_LAG_TURNS),
    )
    require(is_well_formed(scenario), ORDER_OF_EVENTS)
    return _run(adapter, scenario, real_time)


def _run(adapter: Any, scenario: Scenario, real_time: bool) -> BatcherRun:
    run = drive_in_real_time(adapter, scenario) if real_time else drive(adapter, scenario, [0])
    if not real_time and keeps_time_on_a_thread(scenario, run):
        raise Unsupported(THREADS)
    if run.refused and run.abort is not None:
        raise Unsupported(f"the adapter {run.abort.what}")
    if run.ambiguous:
        raise Unsupported("the batcher copies IDs, so a cancelled one cannot be told from its twin")
    mismatches = list(judge(scenario, run))
    if answers_nobody(run) and answers_nobody(drive(adapter, BOTH_WAYS, [0])):
        mismatches = [m for m in mismatches if m.rule != "own-result"]
    batches = [
        (round(at, 3), [scenario.requests[m].id if isinstance(m, int) else m for m in members])
        for at, members in run.emissions
    ]
    violations = [f"{mismatch.rule}: {mismatch.sentence}" for mismatch in mismatches]
    return BatcherRun(batches, violations, "\n".join(timeline(scenario, run)))
