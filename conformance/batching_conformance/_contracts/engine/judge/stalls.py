"""Judging how a run ends: whether it stalled, and whether a leak is the cause."""

from batching_conformance._contracts.engine.case import Run, Workload
from batching_conformance._contracts.engine.judge.history import (
    NEVER,
    Kind,
    Life,
    Mismatch,
    lives_in,
)
from batching_conformance._contracts.engine.leak_check import leak_check_rounds
from batching_conformance._text import count


def explain_stall(workload: Workload, run: Run, since: int, lives: dict[str, Life]) -> Mismatch:
    """Why the run was given up: a token that was lost, a leak, or a stall in its own right."""
    last = len(run.steps) - 1
    added = [life for life in lives.values() if life.request.add_at <= last]
    stuck = [life for life in added if life.finished_at == NEVER and life.aborted_at > last]
    for life in stuck:
        if life.completed_at != NEVER:
            id, due = life.request.id, count(len(life.answer), "token")
            received = sum(output[0] == id for step in run.steps for output in step.outputs)
            sentence = f"{id} gets {received} of the {due} that the model gave it"
            return Mismatch("wrong output", since, sentence, id)
    id = stuck[0].request.id
    if _has_lost_room(workload, run, lives):
        sentence = f"{id} comes when all is done and never finishes, but a new engine serves it"
        return Mismatch("cache leak", since, sentence, id)
    sentence = f"{id} is unfinished, but from step {since} no request advances"
    return Mismatch(_kind_of_stall(workload, added, stuck), since, sentence, id)


def _kind_of_stall(workload: Workload, added: list[Life], stuck: list[Life]) -> Kind:
    """Which leaks could be behind it. Nothing has leaked before some request has run or ended."""
    arrival = stuck[0].request.add_at
    if not any(life.first_row_at != NEVER or life.aborted_at <= arrival for life in added):
        return "plain stall"
    if workload.kv_tokens is not None and len(added) > 1:
        return "stall under pressure"
    return "stall after an end" if len(stuck) < len(added) else "plain stall"


def _has_lost_room(workload: Workload, run: Run, lives: dict[str, Life]) -> bool:
    """An engine that serves less than it did has a leak. One that serves nothing has stalled."""
    new = run.on_new_engine
    if new is None or new.stalled_at is not None or new.failure:
        return False
    checking = run.requests[len(workload.requests) :]
    return any(lives[request.id].first_row_at != NEVER for request in checking)


def narrow_batch(workload: Workload, run: Run) -> Mismatch | None:
    """Whether the leak check's full batch was narrower than on a new engine."""
    if run.on_new_engine is None:
        return None
    ids = [request.id for request in leak_check_rounds(workload, run.design)[0]]
    (used, step), (new, _) = _widest(run, ids), _widest(run.on_new_engine, ids)
    if used >= new:
        return None
    sentence = f"when all is done it serves {used} at a time, but a new engine serves {new}"
    return Mismatch("place leak", step, sentence)


def _widest(run: Run, ids: list[str]) -> tuple[int, int]:
    """The most of these requests that were under way at once, and the last step of that."""
    lives = [life for id, life in lives_in(run).items() if id in ids]
    return max(
        (sum(life.first_row_at <= now < life.over_at for life in lives), now)
        for now in range(len(run.steps))
    )
