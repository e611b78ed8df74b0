"""The record of a run, arranged for the judge; and what the judge says about it."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from batching_conformance._contracts.timed.case import (
    TOLERANCE_MS,
    Emission,
    Fate,
    Request,
    Run,
    Scenario,
)
from batching_conformance._core.abort import Abort
from batching_conformance._text import bracket, number

Kind = Literal[
    "adapter failed",
    "extra emission",
    "lost",
    "refused",
    "abandoned",
    "unanswered at closing",
    "closing failed",
    "order",
    "too large",
    "one too many",
    "full batch waits",
    "early",
    "late",
    "empty",
    "wrong answer",
    "no answer",
    "handler cancelled",
    "overdue in backlog",
    "full in backlog",
    "not merged",
]


@dataclass(frozen=True)
class Mismatch:
    """One thing that went wrong, in a sentence."""

    kind: Kind
    sentence: str
    abort: Abort | None = None
    # For a mistimed batch: whether another came before it, and whether the batcher had a past of
    # any other sort, such as idle time or a cancelled request.
    follows_a_batch: bool = False
    has_a_past: bool = False

    @property
    def ends_case(self) -> bool:
        """Once requests are lost or doubled, little else in the run can be trusted."""
        return self.kind in ("adapter failed", "extra emission", "lost", "refused")


def ms(value: float) -> str:
    return number(round(value, 3) + 0.0)


def names(scenario: Scenario, members: tuple[int | str, ...]) -> str:
    return bracket([scenario.requests[m].id if isinstance(m, int) else m for m in members])


class History:
    """Answers the questions that the judge's checks share. Requests go by their index."""

    def __init__(self, scenario: Scenario, run: Run) -> None:
        self.scenario, self.run, self.fates = scenario, run, run.fates
        self.tolerance = max(scenario.tolerance_ms, run.noise_ms)
        # Times this close together are one instant.
        self.instant = max(TOLERANCE_MS, run.noise_ms)
        self.emissions = self._in_order() if run.emits_on_threads else run.emissions
        # For each request, the batches that held it. A dict keeps the order in which they left.
        self.batches_of: dict[int, list[int]] = defaultdict(list)
        for batch, emission in enumerate(self.emissions):
            for request in emission.requests:
                self.batches_of[request].append(batch)
        self.batches_of = dict(self.batches_of)
        self.arrivals = list(map(self._arrival, scenario.requests, run.fates))
        self.busy_until = self._ends_of_handlers()

    def name(self, request: int) -> str:
        return self.scenario.requests[request].id

    def emitted_at(self, request: int) -> float:
        """When it was first emitted."""
        if request not in self.batches_of:
            return math.inf
        return self.emissions[self.batches_of[request][0]].at

    def is_slow(self, batch: int) -> bool:
        return self.busy_until[batch] > self.emissions[batch].at + self.instant

    def is_retried(self, batch: int) -> bool:
        return any(self.batches_of[n][-1] > batch for n in self.emissions[batch].requests)

    def withdrawn_at(self, request: int) -> float:
        """When it stopped being wanted, having been pending for a while."""
        fate = self.fates[request]
        was_pending = fate.at > self.arrivals[request] + self.instant
        if fate.kind == "gave up" or (fate.kind == "rejected" and was_pending):
            return fate.at
        return math.inf

    def _arrival(self, request: Request, fate: Fate) -> float:
        """A model that blocks the event loop delays callers. A batcher that does has no excuse."""
        if not request.at + self.instant < fate.sent_at < math.inf:
            return request.at
        first_batch_at = self.emissions[0].at if self.emissions else math.inf
        is_the_batchers = self.fates[0].sent_at < request.at < first_batch_at - self.instant
        return request.at if is_the_batchers else fate.sent_at

    def _ends_of_handlers(self) -> list[float]:
        """A model may take time of its own after it calls emit. That shows in late answers.

        Where no caller was left to answer, it is taken to be the longest that was seen.
        """
        # An answer that comes only as the context is left at last was not the handler's doing.
        cutoff = self.run.left_at if self.scenario.leave_at is None else math.inf
        answered: list[float | None] = []
        own_time = 0.0
        for emission in self.emissions:
            fates = [self.fates[request] for request in emission.requests]
            times = [fate.at for fate in fates if fate.kind != "gave up" and fate.at < cutoff]
            answered.append(max(times, default=None))
            if times and not emission.failure:
                own_time = max(own_time, max(times) - emission.until)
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
