"""Holding the record of a run against the rules: what was emitted, and what callers got."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from batching_conformance._contracts.timed import backlog, timing
from batching_conformance._contracts.timed.case import Run, Scenario
from batching_conformance._contracts.timed.history import History, Kind, Mismatch, ms, names
from batching_conformance._core.abort import Abort, Unusable

# What a batcher seems to do if virtual time runs on, or stands still, while it waits for real.
_SIGNS_OF_WAITING: tuple[Kind, ...] = (
    "adapter failed",
    "lost",
    "abandoned",
    "unanswered at closing",
    "closing failed",
    "full batch waits",
    "early",
    "late",
    "no answer",
    "overdue in backlog",
    "full in backlog",
)
_LONGEST_SAFE_HANDLER_MS = 100


def judge(scenario: Scenario, run: Run | Abort) -> Iterator[Mismatch]:
    """Raises `Unusable` if the run depended on something that virtual time cannot follow."""
    if isinstance(run, Abort):
        yield Mismatch("adapter failed", f"the batcher {run.what}", run)
        return
    mismatches = list(_mismatches(scenario, run))
    is_doubtful = run.outside and any(one.kind in _SIGNS_OF_WAITING for one in mismatches)
    if run.is_surely_outside or is_doubtful:
        raise Unusable(f"not supported: {run.outside}; virtual time cannot follow that")
    yield from (_with_cause(run, one) for one in mismatches)


def _with_cause(run: Run, mismatch: Mismatch) -> Mismatch:
    """Advice is one line with no timeline, so the sentence has to tell of a failed handler."""
    failed = next((emission for emission in run.emissions if emission.failure), None)
    if failed is None or failed.failure is None:
        return mismatch
    cause = f"the handler {_FAILED[failed.failure]}"
    if cause in mismatch.sentence:
        return mismatch
    return replace(mismatch, sentence=f"{cause} at {ms(failed.at)}; {mismatch.sentence}")


def _mismatches(scenario: Scenario, run: Run) -> Iterator[Mismatch]:
    is_at_an_edge = scenario.size == 1 or scenario.wait == 0
    if (run.refused and is_at_an_edge) or run.ambiguous:
        return
    if run.abort is not None and not run.leaving:
        hint = " (only a size of 1 or a wait of 0 may be refused)" if run.refused else ""
        if is_at_an_edge and not run.emissions:
            hint = " (to refuse these limits, raise batching_conformance.Unsupported)"
        yield Mismatch("adapter failed", f"the adapter {run.abort.what}{hint}", run.abort)
        return
    history = History(scenario, run)
    for check in (_extra_emissions, _deliveries, _refusals, _sizes, _order):
        yield from check(history)
    yield from timing.mismatches(history)
    yield from _answers(history)
    if run.abort is not None:
        yield Mismatch("closing failed", f"the adapter {run.abort.what}", run.abort)
    yield from _cancelled_handlers(history)
    yield from backlog.mismatches(history)


def _extra_emissions(history: History) -> Iterator[Mismatch]:
    for emission in history.emissions:
        for member in emission.members:
            if isinstance(member, str):
                yield Mismatch("extra emission", f"{member} was emitted, but never submitted")
    for request, batches in history.batches_of.items():
        for earlier, later in pairwise(batches):
            is_retry = earlier != later and history.emissions[earlier].failure
            if not is_retry:
                again = ms(history.emissions[later].at)
                sentence = f"{history.name(request)} was emitted again at {again}"
                yield Mismatch("extra emission", sentence)


def _deliveries(history: History) -> Iterator[Mismatch]:
    for request, fate in enumerate(history.fates):
        if request in history.batches_of or fate.kind in ("gave up", "rejected"):
            continue
        arrived = f"{history.name(request)} arrived at {ms(history.arrivals[request])}"
        if history.arrivals[request] >= history.scenario.closing_time:
            arrived += f", once closing had begun at {ms(history.scenario.closing_time)}"
        lost = f"{arrived}, but was never emitted"
        if not history.emissions and fate.kind == "wrong result":
            lost += " (does the handler call emit?)"
        if history.scenario.leave_at is None:
            reason = f": submit {fate.detail}" if fate.kind == "error" else ""
            yield Mismatch("lost", lost + reason)
        elif fate.kind not in ("error", "not sent"):
            outcome = "hangs" if fate.kind == "hangs" else "got no error"
            yield Mismatch("abandoned", f"{lost}, and its caller {outcome}")


def _refusals(history: History) -> Iterator[Mismatch]:
    for request, fate in enumerate(history.fates):
        if fate.kind != "rejected":
            continue
        rejected = f"{history.name(request)} was rejected at {ms(fate.at)}"
        if request in history.batches_of:
            yield Mismatch(
                "refused", f"{rejected}, but emitted at {ms(history.emitted_at(request))}"
            )
        elif not any(_may_refuse(history, at) for at in (fate.sent_at, fate.at)):
            idle = f"no handler was running and fewer than {history.scenario.size} were unfinished"
            yield Mismatch("refused", f"{rejected}, although {idle}")


def _may_refuse(history: History, at: float) -> bool:
    """What begins or ends in this very instant counts in the batcher's favour."""
    before, after = at - history.instant, at + history.instant
    if after >= history.run.left_at:
        return True
    for emission, until in zip(history.emissions, history.busy_until, strict=True):
        if emission.at <= after and until >= before:
            return True
    unfinished = 0
    for request, fate in enumerate(history.fates):
        if fate.kind == "rejected" or history.arrivals[request] > after:
            continue
        ends_at = history.emitted_at(request)
        if fate.kind == "gave up" and ends_at == math.inf:
            # It may keep its place in the queue until its batch is cut.
            ends_at = max(fate.at, history.arrivals[request] + history.scenario.wait)
        unfinished += ends_at >= before
    return unfinished >= history.scenario.size


def _sizes(history: History) -> Iterator[Mismatch]:
    size = history.scenario.size
    for emission in history.emissions:
        if not emission.members:
            yield Mismatch("empty", f"the handler got an empty batch at {ms(emission.at)}")
        elif len(emission.members) > size:
            arrivals = [history.arrivals[request] for request in emission.requests]
            waited_for_it = len(arrivals) == size + 1 and (
                arrivals[-2] + history.instant < emission.at <= arrivals[-1] + history.instant
            )
            shown = names(history.scenario, emission.members)
            sentence = f"{shown} has {len(emission.members)} requests, but the limit is {size}"
            yield Mismatch("one too many" if waited_for_it else "too large", sentence)


def _order(history: History) -> Iterator[Mismatch]:
    newest = -1
    for request in history.batches_of:
        if request < newest and not _may_overtake(history, newest, request):
            first, second = history.name(request), history.name(newest)
            yield Mismatch("order", f"{first} arrived before {second}, but left after it")
        newest = max(newest, request)


def _may_overtake(history: History, later: int, earlier: int) -> bool:
    """On threads, two calls of submit may compete for their place in the queue."""
    overlaps_from = history.fates[later].overlaps_from
    if overlaps_from is not None and overlaps_from <= earlier:
        return True
    at, fate = history.arrivals[later], history.fates[earlier]
    if not history.arrivals[earlier] < at - history.instant <= fate.returned_at:
        return False
    if history.run.can_cancel or fate.kind == "no result":
        return True  # This submit does not wait for a result, so it was waiting for room.
    # The earlier caller may have been waiting for the lock that a slow handler lets go just now.
    return any(
        history.is_slow(batch) and abs(until - at) <= history.instant
        for batch, until in enumerate(history.busy_until)
    )


def _answers(history: History) -> Iterator[Mismatch]:
    left_at = history.run.left_at - history.instant
    left_early = history.scenario.leave_at is not None
    for request, batches in history.batches_of.items():
        fate, last = history.fates[request], history.emissions[batches[-1]]
        if fate.kind in ("gave up", "rejected"):
            continue
        what = f"{history.name(request)} was emitted at {ms(last.at)}"
        if last.failure:
            what += " and the handler " + _FAILED[last.failure]
        has_failed = any(history.emissions[batch].failure for batch in batches)
        if fate.kind == "hangs" and last.until >= left_at:
            yield Mismatch("unanswered at closing", f"{what}, but its caller hangs")
        elif fate.kind == "hangs":
            kind: Kind = "unanswered at closing" if left_early else "no answer"
            yield Mismatch(kind, f"{what}, but its caller hangs")
        elif not left_early and last.at < left_at <= fate.at:
            yield Mismatch("no answer", f"{what}, but its caller hangs until closing")
        elif fate.kind == "error":
            has_timed_out = last.at + _LONGEST_SAFE_HANDLER_MS <= fate.at + history.instant
            if (
                fate.at < left_at
                and not has_failed
                and not (has_timed_out and fate.at < last.until)
            ):
                yield Mismatch("wrong answer", f"{what}, but its caller's submit {fate.detail}")
        elif last.failure == "raises":
            yield Mismatch(
                "wrong answer", f"{what}, but its caller got {fate.detail}, not an error"
            )
        elif fate.kind == "another's result" or (fate.kind != "own result" and not last.failure):
            sentence = f"{what}, but its caller got {fate.detail}, not its own result"
            yield Mismatch("wrong answer", sentence)


_FAILED = {
    "raises": "raised",
    "too few": "gave too few results",
    "too many": "gave too many results",
}


def _cancelled_handlers(history: History) -> Iterator[Mismatch]:
    for emission in history.emissions:
        at = emission.cancelled_at
        if at is None or at >= history.run.left_at - history.instant:
            continue
        fates = [history.fates[request] for request in emission.requests]
        is_wanted = any(f.kind != "gave up" or f.at > at + history.instant for f in fates)
        if is_wanted and emission.until - emission.at <= _LONGEST_SAFE_HANDLER_MS + history.instant:
            shown = names(history.scenario, emission.members)
            yield Mismatch("handler cancelled", f"the handler of {shown} was cancelled at {ms(at)}")
