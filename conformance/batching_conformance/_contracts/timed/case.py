"""A case for a timer-driven batcher, and the record of its run. All times are in milliseconds."""

import math
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from batching_conformance._core.abort import Abort
from batching_conformance._virtual.holds import Hold

TOLERANCE_MS = 0.01
MOST_LAG_TURNS = 1000
ORDER_OF_EVENTS = (
    "there must be arrivals, in order, from 0 on, "
    "and each cancellation must come after its arrival and before leave_at"
)

# What goes wrong in a call of the handler.
Failure = Literal["raises", "too few", "too many"]
FAILURES: tuple[Failure, ...] = ("raises", "too few", "too many")


class Request(NamedTuple):
    at: float
    id: str
    cancel_at: float | None = None


class Scenario(NamedTuple):
    """A case: requests to one batcher, how its handler behaves, and when it is closed."""

    size: int
    wait: float
    requests: tuple[Request, ...]
    # How long the handler takes, call after call, in turn.
    handler_ms: tuple[float, ...] = ()
    # When the context is left. If None, that is once all is done.
    leave_at: float | None = None
    # Turns of the loop before each event, which let it fall inside a flush. On threads, any
    # number above 0 lets the batcher's threads go first.
    lag_turns: int = 0
    # The calls of the handler that go wrong, by their number from 0.
    failures: tuple[tuple[int, Failure], ...] = ()
    # Where threads are pre-empted.
    holds: tuple[Hold, ...] = ()
    tolerance_ms: float = TOLERANCE_MS
    # Whether the run is to list the points for one more hold.
    lists_points: bool = False

    def handling_time(self, call: int) -> float:
        return self.handler_ms[call % len(self.handler_ms)] if self.handler_ms else 0

    @property
    def closing_time(self) -> float:
        return math.inf if self.leave_at is None else self.leave_at

    @property
    def has_cancellations(self) -> bool:
        return any(request.cancel_at is not None for request in self.requests)


class Emission(NamedTuple):
    """One call of the handler. A member is a request's index, or describes an unknown item."""

    at: float
    members: tuple[int | str, ...]
    # When the handler was to end, and when it was cancelled instead, if it was.
    until: float = 0
    cancelled_at: float | None = None
    failure: Failure | None = None

    @property
    def requests(self) -> list[int]:
        return [member for member in self.members if isinstance(member, int)]


FateKind = Literal[
    "own result",
    "another's result",
    "wrong result",
    "no result",
    "error",
    "rejected",
    "gave up",
    "hangs",
    "not sent",
]


class Fate(NamedTuple):
    """What became of a caller, and when. ``detail`` describes a wrong result or an error."""

    kind: FateKind = "not sent"
    at: float = math.inf
    detail: str = ""
    # Later than planned if the batcher blocked the caller's event loop.
    sent_at: float = math.inf
    # The first request of its instant whose submit was still under way. Their order is free.
    overlaps_from: int | None = None
    # When its submit returned, on a thread.
    returned_at: float = 0


class Run(NamedTuple):
    """All that a driver saw."""

    emissions: list[Emission]
    fates: list[Fate]
    left_at: float
    # The adapter failed or got stuck, while ``leaving`` or before.
    abort: Abort | None = None
    leaving: bool = False
    # It raised `Unsupported`; or it is a context manager of the other kind.
    refused: bool = False
    is_other_kind: bool = False
    # An error in one of the batcher's own tasks or threads. It may explain a failure.
    side_error: Abort | None = None
    # Repeated IDs came back as copies, and a cancellation makes it unclear which is which.
    ambiguous: bool = False
    emits_on_threads: bool = False
    callers_are_threads: bool = False
    can_cancel: bool = True
    # Noise in the times, on the real clock.
    noise_ms: float = 0

    # The rest is from virtual time.
    was_nudged: bool = False
    # From here on the clock jumped over the batcher's timers, so lateness may be invented.
    blind_from: float = math.inf
    # Something that virtual time cannot follow, and whether the run surely depended on it.
    outside: str | None = None
    is_surely_outside: bool = False
    # Whether it has threads or locks that outlive a case, and so must be imported in virtual time.
    needs_isolation: bool = False
    # Where each thread waited, if callers or the closing were stuck.
    waiting_threads: tuple[str, ...] = ()
    # The holds that took place, in words, and the points for one more.
    held: tuple[str, ...] = ()
    points: tuple[Hold, ...] = ()


class Event(NamedTuple):
    """A request as the rules' situations see it."""

    request: Request
    is_repeat: bool
    comes_after_closing: bool


def events(scenario: Scenario) -> Iterator[Event]:
    seen = set()
    for request in scenario.requests:
        yield Event(request, request.id in seen, request.at >= scenario.closing_time)
        seen.add(request.id)


def drop_events(scenario: Scenario, is_unwanted: Callable[[Event], bool]) -> Scenario | None:
    requests = tuple(event.request for event in events(scenario) if not is_unwanted(event))
    return scenario._replace(requests=requests) if requests else None


def with_tolerance(scenario: Scenario, tolerance_ms: float) -> Scenario:
    """Never less than the default, which virtual time itself needs."""
    return scenario._replace(tolerance_ms=max(tolerance_ms, TOLERANCE_MS))


def weigh(scenario: Scenario) -> int:
    return len(scenario.requests)


def is_well_formed(scenario: Scenario) -> bool:
    arrivals = [request.at for request in scenario.requests]
    end = scenario.closing_time
    return (
        bool(arrivals)
        and arrivals == sorted(arrivals)
        and min(arrivals[0], end) >= 0
        and all(r.cancel_at is None or r.at < r.cancel_at < end for r in scenario.requests)
    )
