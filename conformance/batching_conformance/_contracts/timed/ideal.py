"""The ideal batcher: the reference scheduler, polled exactly at each deadline."""

from collections.abc import Collection

from batching_conformance._contracts.timed.case import Scenario
from batching_conformance._contracts.timed.run import Emission
from batching_reference import BatchScheduler, FakeClock


def ideal_emissions(scenario: Scenario, rejected: Collection[int] = ()) -> list[Emission]:
    """It ignores cancellations and the handler. It flushes when closing begins, and stops there."""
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
        if place in rejected or request.at >= scenario.closing_time:
            continue
        poll_until(request.at)
        clock.move_to(request.at)
        record(scheduler.add(place))
    poll_until(scenario.closing_time)
    if scenario.leave_at is not None:
        clock.move_to(scenario.leave_at)
        record(scheduler.flush_all())
    return emissions
