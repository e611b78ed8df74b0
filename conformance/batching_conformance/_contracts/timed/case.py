"""A case for a timer-driven batcher. All times are in milliseconds."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from batching_conformance._core.abort import Unusable
from batching_conformance._declaration import MOST_TOLERANCE_MS, TOLERANCE_MS, Declaration
from batching_conformance._text import plain_ids
from batching_conformance._virtual.holds import Hold

PLAIN_KEY = "k1"
MOST_LAG_TURNS = 1000
# Far beyond any scenario, yet small enough for a batcher that allocates its budget.
_AMPLE_BUDGET = 1_000_000
ORDER_OF_EVENTS = (
    "there must be arrivals, in order, from 0 on, "
    "and each cancellation must come after its arrival and before leave_at"
)

# What a handler may raise besides an error of the kit's own: those that batchers catch for their
# own ends. StopIteration and CancelledError are missing, since Python's futures mishandle them.
ERRORS = (
    "TimeoutError",
    "queue.Empty",
    "asyncio.QueueEmpty",
    "queue.Full",
    "asyncio.QueueFull",
    "asyncio.InvalidStateError",
    "concurrent.futures.InvalidStateError",
    "RuntimeError",
    "ValueError",
    "TypeError",
    "KeyError",
    "IndexError",
    "AttributeError",
    "AssertionError",
    "ConnectionError",
)
# The message of every error that the handler raises, by which a driver knows it again.
HANDLER_ERROR = "the scenario has the handler fail here"
MISCOUNTS = ("too few", "too many")
# What can go wrong in a call of the handler.
FAILURES = ("raises", *MISCOUNTS, *(f"raises {error}" for error in ERRORS))


class Request(NamedTuple):
    at: float
    id: str
    cancel_at: float | None = None
    weight: int = 1
    key: str = PLAIN_KEY


class Failure(NamedTuple):
    """A call of the handler that goes wrong. Calls count from 0."""

    call: int
    how: str = "raises"


class Scenario(NamedTuple):
    """A case: requests to one batcher, how its handler behaves, and when it is closed.

    A new field also needs a row in fields.py, from which reports and pasted tests follow.
    """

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
    failures: tuple[Failure, ...] = ()
    # Where threads are pre-empted.
    holds: tuple[Hold, ...] = ()
    # The most that a batch may weigh. If None, the batcher gets a budget that is out of reach.
    budget: int | None = None
    # A Python literal that the handler gives for every item, in place of a result of its own.
    result: str | None = None
    # When the wall clock is stepped, and by how much.
    clock_step: tuple[float, float] | None = None
    # The user's. The declaration has one too, and the larger counts.
    tolerance_ms: float = TOLERANCE_MS

    # These two are not saved: a replay goes by what the adapter declares then.
    design: Declaration = Declaration()
    # Whether the run is to list the points for one more hold.
    lists_points: bool = False

    def handling_time(self, call: int) -> float:
        return self.handler_ms[call % len(self.handler_ms)] if self.handler_ms else 0

    def is_oversized(self, request: Request) -> bool:
        return self.budget is not None and request.weight > self.budget

    def patience_ms(self, *, is_virtual: bool) -> float:
        """How long a driver waits for what is undelivered, so as to tell late from lost."""
        patience = self.round_ms * (len(self.requests) + len(self.failures) + 8)
        if is_virtual:
            # Milliseconds may be taken for seconds, and a batcher may back off before each retry.
            patience += 2000 * self.round_ms + 60_000 * (1 + len(self.failures))
        return patience

    @property
    def quiet_ms(self) -> float:
        """How long a driver goes on watching once all is delivered, for what should not come."""
        return 2.25 * self.round_ms

    @property
    def round_ms(self) -> float:
        """About as long as one batch takes, from its first request to its answers."""
        return self.wait + max(self.handler_ms, default=0) or 1

    @property
    def budget_given(self) -> int:
        """The ``max_batch_weight`` that the batcher gets."""
        heaviest = max(request.weight for request in self.requests)
        return self.budget or max(_AMPLE_BUDGET, 2 * len(self.requests) * heaviest)

    @property
    def closing_time(self) -> float:
        return math.inf if self.leave_at is None else self.leave_at

    @property
    def tolerance(self) -> float:
        return max(self.tolerance_ms, self.design.tolerance_ms, TOLERANCE_MS)

    @property
    def has_cancellations(self) -> bool:
        return any(request.cancel_at is not None for request in self.requests)

    @property
    def has_several_keys(self) -> bool:
        first = self.requests[0].key
        return any(request.key != first for request in self.requests)

    @property
    def has_budget_or_keys(self) -> bool:
        """Whether anything but the size can keep two requests apart."""
        return self.budget is not None or self.has_several_keys


def arriving(times: Iterable[float]) -> tuple[Request, ...]:
    return tuple(map(Request, times, plain_ids()))


def giving_up(scenario: Scenario, times: Mapping[int, float]) -> Scenario:
    """The scenario with the callers of these indexes giving up at these times."""
    requests = (
        request._replace(cancel_at=times[index]) if index in times else request
        for index, request in enumerate(scenario.requests)
    )
    return scenario._replace(requests=tuple(requests))


class Event(NamedTuple):
    """A request as the rules' situations see it."""

    request: Request
    scenario: Scenario
    is_repeat: bool


def events(scenario: Scenario) -> Iterator[Event]:
    seen = set()
    for request in scenario.requests:
        yield Event(request, scenario, request.id in seen)
        seen.add(request.id)


def drop_events(scenario: Scenario, is_unwanted: Callable[[Event], bool]) -> Scenario | None:
    requests = tuple(event.request for event in events(scenario) if not is_unwanted(event))
    return scenario._replace(requests=requests) if requests else None


def with_tolerance(scenario: Scenario, tolerance_ms: float) -> Scenario:
    if tolerance_ms > MOST_TOLERANCE_MS:
        raise Unusable(f"a batcher's tolerance can be at most {MOST_TOLERANCE_MS:,} ms")
    return _slowed_for_tolerance(scenario._replace(tolerance_ms=max(tolerance_ms, TOLERANCE_MS)))


def with_design(scenario: Scenario, design: Declaration) -> Scenario:
    if scenario.design != design:
        scenario = scenario._replace(design=design)
    return _slowed_for_tolerance(scenario)


def _slowed_for_tolerance(scenario: Scenario) -> Scenario:
    """Timing would hardly be judged if the wait were not much longer than the tolerance."""
    least = 10 * scenario.tolerance
    if not 0 < scenario.wait < least:
        return scenario
    factor = math.ceil(least / scenario.wait)
    return scaled(scenario, lambda ms: ms * factor)


def scaled(scenario: Scenario, convert: Callable[[float], float]) -> Scenario:
    """The scenario with each of its moments and durations converted."""
    handler_ms = tuple(map(convert, scenario.handler_ms))
    return retimed(scenario, convert)._replace(wait=convert(scenario.wait), handler_ms=handler_ms)


def retimed(scenario: Scenario, convert: Callable[[float], float]) -> Scenario:
    """The scenario with each of its moments converted."""
    requests = tuple(
        request._replace(
            at=convert(request.at), cancel_at=request.cancel_at and convert(request.cancel_at)
        )
        for request in scenario.requests
    )
    step = scenario.clock_step
    return scenario._replace(
        requests=requests,
        leave_at=scenario.leave_at and convert(scenario.leave_at),
        clock_step=step and (convert(step[0]), step[1]),
    )


def work(scenario: Scenario) -> int:
    return len(scenario.requests)


def is_well_formed(scenario: Scenario) -> bool:
    requests, end = scenario.requests, scenario.closing_time
    return (
        bool(requests)
        and min(requests[0].at, end) >= 0
        and all(earlier.at <= later.at for earlier, later in pairwise(requests))
        and all(r.cancel_at is None or r.at < r.cancel_at < end for r in requests)
    )
