"""Judging what was emitted: each request once and in order, in batches that keep their limits."""

import math
from collections.abc import Iterator
from itertools import pairwise

from batching_conformance._contracts.timed.judge.history import History
from batching_conformance._contracts.timed.mismatch import Mismatch, ms, names
from batching_conformance._contracts.timed.run import Emission


def mismatches(history: History) -> Iterator[Mismatch]:
    yield from _extra_emissions(history)
    for request, outcome in enumerate(history.outcomes):
        if outcome.kind == "rejected":
            yield from _rejection(history, request)
        elif request not in history.batches_of:
            yield from _missing(history, request)
    has_budget_or_keys = history.scenario.has_budget_or_keys
    for emission in history.emissions:
        if not 0 < len(emission.members) <= history.scenario.size:
            yield _wrong_size(history, emission)
        if has_budget_or_keys:
            yield from _budget_and_keys(history, emission.requests)
    yield from _order(history)


def _extra_emissions(history: History) -> Iterator[Mismatch]:
    for emission in history.emissions:
        for member in emission.members:
            if isinstance(member, str):
                yield Mismatch("extra emission", f"{member} was emitted, but never submitted")
    for request, batches in history.batches_of.items():
        for earlier, later in pairwise(batches) if len(batches) > 1 else ():
            is_retry = earlier != later and history.emissions[earlier].failure
            if not is_retry:
                again = ms(history.emissions[later].at)
                sentence = f"{history.name(request)} was emitted again at {again}"
                yield Mismatch("extra emission", sentence, request)


def _missing(history: History, request: int) -> Iterator[Mismatch]:
    scenario, outcome = history.scenario, history.outcomes[request]
    if outcome.kind in ("gave up", "not sent") or history.is_turned_away(request):
        return
    arrived = history.arrived(request)
    if history.arrivals[request] >= scenario.closing_time:
        arrived += f", once closing had begun at {ms(scenario.closing_time)}"
    lost = f"{arrived}, but was never emitted"
    if not history.emissions and outcome.kind == "wrong result":
        lost += " (does the handler call emit?)"
    if scenario.leave_at is None:
        reason = f": submit {outcome.detail}" if outcome.kind == "error" else ""
        yield Mismatch("lost", lost + reason, request)
    elif outcome.kind != "error":
        what = "hangs" if outcome.kind == "hangs" else "got no error"
        yield Mismatch("abandoned", f"{lost}, and its caller {what}", request)


def _rejection(history: History, request: int) -> Iterator[Mismatch]:
    outcome = history.outcomes[request]
    rejected = f"{history.name(request)} was rejected at {ms(outcome.at)}"
    if request in history.batches_of:
        emitted = f"emitted at {ms(history.emitted_at(request))}"
        yield Mismatch("refused", f"{rejected}, but {emitted}", request)
    elif history.is_turned_away(request):
        return
    elif not any(_is_busy(history, at) for at in (outcome.sent_at, outcome.at)):
        idle = f"no handler was running and fewer than {history.scenario.size} were unfinished"
        yield Mismatch("refused", f"{rejected}, although {idle}", request)


def _is_busy(history: History, at: float) -> bool:
    """Whether it may shed load. What begins or ends in this very instant counts in its favour."""
    before, after = at - history.instant, at + history.instant
    if after >= history.run.left_at:
        return True
    for emission, until in zip(history.emissions, history.busy_until, strict=True):
        if emission.at <= after and until >= before:
            return True
    unfinished = 0
    for request, outcome in enumerate(history.outcomes):
        if outcome.kind in ("rejected", "not sent") or history.arrivals[request] > after:
            continue
        ends_at = history.emitted_at(request)
        if ends_at == math.inf and (outcome.kind == "gave up" or history.is_turned_away(request)):
            # It may keep its place in the queue until its batch is cut.
            ends_at = max(outcome.at, history.policy.not_after(request, at))
        unfinished += ends_at >= before
    return unfinished >= history.scenario.size


def _wrong_size(history: History, emission: Emission) -> Mismatch:
    if not emission.members:
        return Mismatch("empty", f"the handler got an empty batch at {ms(emission.at)}")
    size = history.scenario.size
    arrivals = [history.arrivals[request] for request in emission.requests]
    waited_for_it = len(arrivals) == size + 1 and (
        arrivals[-2] + history.instant < emission.at <= arrivals[-1] + history.instant
    )
    has = f"{names(history.scenario, emission.members)} has {len(emission.members)} requests"
    sentence = f"{has}, but the limit is {size}"
    return Mismatch("one too many" if waited_for_it else "too large", sentence)


def _budget_and_keys(history: History, requests: list[int]) -> Iterator[Mismatch]:
    scenario = history.scenario
    if not history.policy.fit(requests):
        weighs = f"{names(scenario, requests)} weighs {history.policy.weight(requests)}"
        if scenario.design.weights == "padded":
            weighs += " when padded"
        yield Mismatch("too heavy", f"{weighs}, but the limit is {scenario.budget}", max(requests))
    keys = list(dict.fromkeys(scenario.requests[request].key for request in requests))
    if len(keys) > 1:
        sentence = f"{names(scenario, requests)} mixes the keys {keys[0]} and {keys[1]}"
        yield Mismatch("mixed keys", sentence, max(requests))


def _order(history: History) -> Iterator[Mismatch]:
    """Only within a key."""
    newest_of_key: dict[str, int] = {}
    for request in history.batches_of:
        key = history.scenario.requests[request].key
        newest = newest_of_key.get(key, -1)
        if request < newest and not _may_overtake(history, newest, request):
            first, second = history.name(request), history.name(newest)
            yield Mismatch("order", f"{first} arrived before {second}, but left after it", newest)
        if request > newest:
            newest_of_key[key] = request


def _may_overtake(history: History, later: int, earlier: int) -> bool:
    """On threads, two calls of submit may compete for their place in the queue."""
    calls = history.run.thread_calls
    if later not in calls or earlier not in calls:
        return False
    overlaps_from = calls[later].overlaps_from
    if overlaps_from is not None and overlaps_from <= earlier:
        return True
    at, outcome = history.arrivals[later], history.outcomes[earlier]
    if not history.arrivals[earlier] < at - history.instant <= calls[earlier].returned_at:
        return False
    if history.run.traits.can_cancel or outcome.kind == "no result":
        return True  # This submit does not wait for a result, so it was waiting for room.
    # The earlier caller may have been waiting for the lock that a slow handler lets go just now.
    return any(
        history.is_slow(batch) and abs(until - at) <= history.instant
        for batch, until in enumerate(history.busy_until)
    )
