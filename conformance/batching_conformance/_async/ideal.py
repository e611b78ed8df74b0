"""The ideal batcher: the reference scheduler, polled exactly at each deadline."""

import math

from batching_conformance._async.scenario import Emission, Scenario
from batching_reference import BatchScheduler, FakeClock


def ideal_emissions(scenario: Scenario) -> list[Emission]:
    """It ignores cancellations and slow handlers, and flushes when the context is left."""
    clock, emissions = FakeClock(), []
    scheduler = BatchScheduler[int](scenario.size, scenario.wait, clock)

    def record(batch: list[int] | None) -> None:
        if batch:
            emissions.append(Emission(clock(), tuple(batch)))

    def poll_until(end: float) -> None:
        if scheduler.deadline_ms is not None and scheduler.deadline_ms <= end:
            clock.move_to(scheduler.deadline_ms)
            record(scheduler.flush_due())

    for place, request in enumerate(scenario.requests):
        poll_until(request.at)
        clock.move_to(request.at)
        record(scheduler.add(place))
    poll_until(math.inf if scenario.leave_at is None else scenario.leave_at)
    if scenario.leave_at is not None:
        clock.move_to(scenario.leave_at)
        record(scheduler.flush_all())
    return emissions
