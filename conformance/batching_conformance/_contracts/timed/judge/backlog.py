"""Judging what a batcher does with the requests that pile up behind a slow handler."""

import math
from bisect import bisect_left
from collections.abc import Iterator

from batching_conformance._contracts.timed.judge.history import History
from batching_conformance._contracts.timed.mismatch import Mismatch, ms, names

# Each batch is compared with all requests, so leave out the largest scenarios.
_MOST_REQUESTS = 200


def mismatches(history: History) -> Iterator[Mismatch]:
    """Only for runs in which nothing else disturbs the timing."""
    scenario = history.scenario
    is_plain = not (scenario.has_cancellations or scenario.failures or scenario.has_budget_or_keys)
    if not is_plain or len(scenario.requests) > _MOST_REQUESTS:
        return
    if not any(map(history.is_slow, range(len(history.emissions)))):
        return
    end = min(history.run.left_at, history.run.clock.jumped_at) - history.tolerance
    for batch, emission in enumerate(history.emissions):
        if emission.requests and emission.at < end:
            yield from _judge_batch(history, batch)


def _judge_batch(history: History, batch: int) -> Iterator[Mismatch]:
    emission, size, arrivals = history.emissions[batch], history.scenario.size, history.arrivals
    tolerance, policy = history.tolerance, history.policy
    pending = [
        request
        for request, batches in sorted(history.batches_of.items())
        if batches[0] >= batch and arrivals[request] < emission.at - tolerance
    ]
    if not pending or not _follows_slow_handler(history, batch, arrivals[pending[0]]):
        return
    oldest = pending[0]
    full_at = math.inf
    if len(pending) >= size and policy.sends_full_batch_at_once:
        full_at = arrivals[pending[size - 1]]
    due_at = min(policy.not_after(oldest, emission.at), full_at)
    idle_at = _first_idle_time(history, due_at, emission.at)
    left = f"it left at {ms(emission.at)}"
    if idle_at is not None and full_at <= idle_at:
        waits = f"after a slow handler, a full batch waited at {ms(idle_at)} with none running"
        yield Mismatch("full in backlog", f"{waits}, but {left}")
    elif idle_at is not None:
        due = f"{history.name(oldest)} was due at {ms(idle_at)} with none running"
        yield Mismatch("overdue in backlog", f"after a slow handler, {due}, but {left}")
    own_deadline = policy.not_after(min(emission.requests), emission.at)
    behind = [request for request in pending if request not in emission.requests]
    if behind and len(emission.members) < size and emission.at > own_deadline + tolerance:
        waited = f"{names(history.scenario, emission.members)} waited for a handler"
        rest = f"left without {history.name(behind[0])}, which was pending"
        yield Mismatch("not merged", f"{waited} until {ms(emission.at)}, but {rest}")


def _follows_slow_handler(history: History, batch: int, since: float) -> bool:
    return any(
        history.is_slow(earlier) and history.busy_until[earlier] >= since - history.tolerance
        for earlier in range(batch)
    )


def _first_idle_time(history: History, start: float, end: float) -> float | None:
    """When, between two times, a stretch begins in which no handler runs."""
    now = start
    starts = [emission.at for emission in history.emissions]
    for batch in range(bisect_left(starts, end - history.instant)):
        if starts[batch] > now + history.tolerance:
            return now
        now = max(now, history.busy_until[batch])
    return now if end > now + history.tolerance else None
