"""The record of a run, arranged for the judge."""

import math
from collections.abc import Iterator
from functools import cached_property

from batching_conformance._contracts.timed.case import Request, Scenario
from batching_conformance._contracts.timed.mismatch import ms, name
from batching_conformance._contracts.timed.policy import Policy
from batching_conformance._contracts.timed.run import CallerOutcome, Emission, Run
from batching_conformance._declaration import TOLERANCE_MS

# A batcher may fail a caller who has waited this long.
_CALLER_TIMEOUT_MS = 30_000 - TOLERANCE_MS
_WITHOUT_RESULT = ("gave up", "error", "rejected")


class History:
    """Answers the questions that the judge's checks share.

    Requests go by their index in the scenario, and batches by theirs in ``emissions``.
    """

    def __init__(self, scenario: Scenario, run: Run) -> None:
        self.scenario, self.run, self.outcomes = scenario, run, list(run.outcomes)
        # A poller may be off by just its tolerance, and the clock's own error comes on top.
        granted = scenario.tolerance if scenario.tolerance > TOLERANCE_MS else 0
        clock_error = max(TOLERANCE_MS, run.clock.noise_ms)
        self.tolerance = max(granted, run.clock.rounding_ms) + clock_error
        # Times this close together are one instant.
        self.instant = clock_error
        self.emissions = self._in_order() if run.traits.emits_on_threads else run.emissions
        # For each batch, the requests that it held.
        self.requests_in = [emission.requests for emission in self.emissions]
        # For each request, the batches that held it. The dict keeps the order in which they left.
        self.batches_of: dict[int, list[int]] = {}
        # The batches with a request that left again later.
        self.retried: set[int] = set()
        for batch, requests in enumerate(self.requests_in):
            for request in requests:
                if request in self.batches_of:
                    self.retried.update(set(self.batches_of[request]) - {batch})
                self.batches_of.setdefault(request, []).append(batch)
        self.arrivals = list(map(self._arrival, scenario.requests, run.outcomes))
        self.policy = Policy(scenario, self.arrivals, self.tolerance)
        # For each batch, when its handler ended.
        self.busy_until = self._ends_of_handlers()
        # The requests whose callers got no result. Most runs have none.
        self.unserved = [n for n, one in enumerate(run.outcomes) if one.kind in _WITHOUT_RESULT]
        for request in self.unserved:
            self.outcomes[request] = self._with_timeout_as_giving_up(run.outcomes[request])

    def name(self, request: int) -> str:
        return name(self.scenario, request)

    def arrived(self, request: int) -> str:
        return f"{self.name(request)} arrived at {ms(self.arrivals[request])}"

    def emitted_at(self, request: int) -> float:
        """When it was first emitted."""
        if request not in self.batches_of:
            return math.inf
        return self.emissions[self.batches_of[request][0]].at

    def is_slow(self, batch: int) -> bool:
        return self.busy_until[batch] > self.emissions[batch].at + self.instant

    def is_turned_away(self, request: int) -> bool:
        """Whether it is one that a batcher need not take, and its caller was told so."""
        outcome, sent = self.outcomes[request], self.scenario.requests[request]
        if outcome.kind not in ("error", "rejected") or request in self.batches_of:
            return False
        is_told_in_time = outcome.at < self.run.left_at and not self.stalled_until(outcome.at)
        return is_told_in_time and (not sent.id or self.scenario.is_oversized(sent))

    def withdrawn_at(self, request: int) -> float:
        """When it stopped being wanted, having been pending for a while."""
        outcome = self.outcomes[request]
        if outcome.kind == "gave up":
            return outcome.at
        if outcome.kind == "rejected" or self.is_turned_away(request):
            was_pending = outcome.at > self.arrivals[request] + self.instant
            # An oversized request is no excuse for mistiming the others.
            if was_pending and not self.scenario.is_oversized(self.scenario.requests[request]):
                return outcome.at
        return math.inf

    @cached_property
    def long_silences(self) -> list[tuple[float, float]]:
        """The stretches with no arrival and no handler that no pending request may outlast."""
        return [
            (start, end)
            for start, end in self._silences()
            if end > start + self.policy.stall_ms + self.tolerance
        ]

    def stalled_until(self, at: float) -> bool:
        """Whether, by this time, the batcher had done nothing for too long."""
        limit = self.policy.stall_ms + self.tolerance
        return any(start + limit < at <= end + self.instant for start, end in self.long_silences)

    def _silences(self) -> Iterator[tuple[float, float]]:
        activity = [(at, at) for at in self.arrivals]
        for emission, until in zip(self.emissions, self.busy_until, strict=True):
            if emission.members:
                activity.append((emission.at, until))
        quiet_from = math.inf
        for start, end in sorted(activity):
            if start > quiet_from:
                yield quiet_from, start
            quiet_from = end if quiet_from == math.inf else max(quiet_from, end)
        yield quiet_from, math.inf

    def _with_timeout_as_giving_up(self, outcome: CallerOutcome) -> CallerOutcome:
        """That is so only if the scenario kept the caller waiting, and not the batcher."""
        if _has_timed_out(outcome) and not self.stalled_until(outcome.at):
            return outcome._replace(kind="gave up")
        return outcome

    def _arrival(self, request: Request, outcome: CallerOutcome) -> float:
        """A model that blocks the event loop delays callers. A batcher that does has no excuse."""
        if not request.at + self.instant < outcome.sent_at < math.inf:
            return request.at
        first_batch_at = self.emissions[0].at if self.emissions else math.inf
        is_the_batchers = self.outcomes[0].sent_at < request.at < first_batch_at - self.instant
        return request.at if is_the_batchers else outcome.sent_at

    def _ends_of_handlers(self) -> list[float]:
        """A model may take time of its own after it calls emit. That shows in late answers.

        Where no caller was left to answer, it is taken to be the longest that was seen.
        """
        # An answer that comes only as the context is left at last was not the handler's doing.
        cutoff = self.run.left_at if self.scenario.leave_at is None else math.inf
        answered: list[float | None] = []
        own_time = 0.0
        answers = {
            request: outcome.at
            for request, outcome in enumerate(self.outcomes)
            if outcome.at < cutoff and outcome.kind != "gave up" and not _has_timed_out(outcome)
        }
        for emission, requests in zip(self.emissions, self.requests_in, strict=True):
            times = [answers[request] for request in requests if request in answers]
            answered.append(at := max(times) if times else None)
            if at is not None and not emission.failure and at - emission.until > own_time:
                own_time = at - emission.until
        return [
            max(emission.at, emission.until + own_time if at is None else max(emission.until, at))
            for emission, at in zip(self.emissions, answered, strict=True)
        ]

    def _in_order(self) -> list[Emission]:
        """On threads, the batches of one instant may reach the handler in any order."""
        keyed, start = [], -math.inf
        for emission in self.run.emissions:
            if emission.at > start + self.instant:
                start = emission.at
            keyed.append(((start, min(emission.requests, default=math.inf)), emission))
        return [emission for _, emission in sorted(keyed, key=lambda pair: pair[0])]


def _has_timed_out(outcome: CallerOutcome) -> bool:
    return outcome.kind == "error" and outcome.at - outcome.sent_at >= _CALLER_TIMEOUT_MS
