"""Judging when batches left.

After a cancellation, a slow handler or a retry, valid batchers differ until they are next idle. So
a run is cut into busy periods, and each is judged up to the first such disturbance.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from batching_conformance._contracts.timed.history import History, Mismatch, ms


def mismatches(history: History) -> Iterator[Mismatch]:
    for period in _busy_periods(history):
        for batch, mismatch in (*_first_mistimed(history, period), *_stalled(history, period)):
            has_a_past = history.arrivals[0] > 0 or history.scenario.has_cancellations
            # A wake-up that is lost in a race has nothing to do with the batch before.
            is_lost = history.scenario.holds and history.emissions[batch].at >= history.run.left_at
            follows_a_batch = batch > 0 and not is_lost
            yield replace(mismatch, follows_a_batch=follows_a_batch, has_a_past=has_a_past)


def _busy_periods(history: History) -> Iterator[list[int]]:
    """Runs of requests, between which the batcher is surely idle."""
    period: list[int] = []
    busy_until, withdrawn = 0.0, 0
    empty_batches = _slow_empty_batches(history)
    for request, arrival in enumerate(history.arrivals):
        busy_until = max([busy_until, *(until for at, until in empty_batches if at <= arrival)])
        # A withdrawn request may still hold a window open, each in its turn.
        idle_from = busy_until + withdrawn * history.scenario.wait
        if period and arrival > idle_from + history.tolerance:
            yield period
            period, withdrawn = [], 0
        period.append(request)
        if history.withdrawn_at(request) < math.inf:
            busy_until, withdrawn = max(busy_until, history.withdrawn_at(request)), withdrawn + 1
        for batch in history.batches_of.get(request, ()):
            busy_until = max(busy_until, history.busy_until[batch])
    yield period


def _slow_empty_batches(history: History) -> list[tuple[float, float]]:
    return [(e.at, e.until) for e in history.emissions if not e.members and e.until > e.at]


def _first_mistimed(history: History, period: list[int]) -> Iterator[tuple[int, Mismatch]]:
    start = history.arrivals[period[0]]
    disturbances = [history.scenario.closing_time, *map(history.withdrawn_at, period)]
    disturbances += [at for at, until in _slow_empty_batches(history) if until >= start]
    calm_until = min(disturbances) - history.tolerance
    pending = [request for request in period if request in history.batches_of]
    for batch in sorted({history.batches_of[request][0] for request in pending}):
        emission = history.emissions[batch]
        if emission.at >= calm_until or len(emission.members) > history.scenario.size:
            return
        if mismatch := _mistimed(history, batch, pending):
            yield batch, mismatch
            return
        if history.is_slow(batch) or history.is_retried(batch):
            return
        pending = [request for request in pending if history.batches_of[request][0] != batch]


def _stalled(history: History, period: list[int]) -> Iterator[tuple[int, Mismatch]]:
    """However free the timing, a request may not wait until closing comes to its rescue."""
    if history.scenario.leave_at is not None:
        return
    for request in period:
        is_wanted = history.fates[request].kind != "gave up"
        if is_wanted and history.run.left_at <= history.emitted_at(request) < math.inf:
            arrived = f"{history.name(request)} arrived at {ms(history.arrivals[request])}"
            mismatch = Mismatch("late", f"{arrived}, but left only at shutdown")
            yield history.batches_of[request][0], mismatch
            return


def _mistimed(history: History, batch: int, pending: list[int]) -> Mismatch | None:
    size, wait = history.scenario.size, history.scenario.wait
    arrivals, tolerance, at = history.arrivals, history.tolerance, history.emissions[batch].at
    members = [request for request in pending if history.batches_of[request][0] == batch]
    waiting = [request for request in pending if arrivals[request] < at - tolerance]
    oldest = members[0]
    deadline = arrivals[oldest] + wait
    left = "left only at shutdown" if at >= history.run.left_at else f"left at {ms(at)}"
    due = (
        f"{history.name(oldest)} arrived at {ms(arrivals[oldest])}, "
        f"so it is due at {ms(deadline)}, but it {left}"
    )
    if len(members) < size and len(waiting) < size and at < deadline - tolerance:
        return Mismatch("early", due)
    if at > history.run.blind_from:
        return None
    full = members if len(members) == size else waiting
    if len(full) >= size:
        filler = full[size - 1]
        if arrivals[filler] < min(at - tolerance, deadline + tolerance):
            filled = f"{history.name(filler)} filled the batch at {ms(arrivals[filler])}"
            return Mismatch("full batch waits", f"{filled}, but it {left}")
    if at > deadline + tolerance:
        is_in_seconds = math.isclose(at - arrivals[oldest], 1000 * wait, rel_tol=0.001)
        hint = " (are milliseconds taken for seconds?)" if is_in_seconds else ""
        return Mismatch("late", due + hint)
    if len(members) < min(size, len(waiting)):
        behind = history.name(next(request for request in waiting if request not in members))
        return Mismatch("late", f"{behind} was pending when the batch left at {ms(at)}, but stayed")
    return None
