"""A case for an asyncio batcher, and the record of its run. All times are in milliseconds."""

import math
from typing import Literal, NamedTuple

from batching_conformance._abort import Abort

TOLERANCE_MS = 0.01
MOST_LAG_TURNS = 1000
ORDER_OF_EVENTS = (
    "there must be arrivals, in order, from 0 on, "
    "and each before its cancellation and before leave_at"
)


class Request(NamedTuple):
    at: float
    id: str
    cancel_at: float | None = None


class Scenario(NamedTuple):
    """Batches take turns at ``handler_ms``. The context is left at ``leave_at``, or when done."""

    size: int
    wait: float
    requests: tuple[Request, ...]
    handler_ms: tuple[float, ...] = ()
    leave_at: float | None = None
    # Turns of the loop before each arrival or cancellation, which let it fall inside a flush.
    lag_turns: int = 0

    def handling_time(self, batch: int) -> float:
        return self.handler_ms[batch % len(self.handler_ms)] if self.handler_ms else 0


class Emission(NamedTuple):
    """Each member is a request's place in the scenario, or the description of a stranger."""

    at: float
    members: tuple[int | str, ...]


class Fate(NamedTuple):
    """What became of a caller, and when. ``detail`` describes a wrong result or an error."""

    kind: Literal["own result", "wrong result", "no result", "error", "gave up", "waiting"]
    at: float = math.inf
    detail: str = ""


class Run(NamedTuple):
    emissions: list[Emission]
    fates: list[Fate]
    left_at: float
    # The adapter failed or hung, while ``leaving`` or before.
    abort: Abort | None = None
    leaving: bool = False
    # An error in one of the batcher's own tasks. It may explain a failure, but is none itself.
    side_error: Abort | None = None
    refused: bool = False
    nudged: bool = False
    # From here on the clock jumped over the batcher's timers, so lateness may be invented.
    blind_from: float = math.inf
    # Repeated IDs came back as copies, and a cancellation makes it unclear which is which.
    ambiguous: bool = False
    has_threads: bool = False
    driven_by_thread: bool = False
    tolerance: float = TOLERANCE_MS


def weigh(scenario: Scenario) -> int:
    return len(scenario.requests)


def has_equal_ids(scenario: Scenario) -> bool:
    return len({request.id for request in scenario.requests}) < len(scenario.requests)


def cancellations(scenario: Scenario) -> int:
    return sum(request.cancel_at is not None for request in scenario.requests)


def is_well_formed(scenario: Scenario) -> bool:
    """Arrivals are in order, and come before their cancellations and before leaving."""
    arrivals = [request.at for request in scenario.requests]
    end = math.inf if scenario.leave_at is None else scenario.leave_at
    return (
        bool(arrivals)
        and arrivals == sorted(arrivals)
        and arrivals[0] >= 0
        and arrivals[-1] < end
        and all(r.cancel_at is None or r.at < r.cancel_at < end for r in scenario.requests)
    )
