"""Playing one scenario in virtual time, with either driver."""

import gc
import random
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from batching_conformance._contracts.timed.case import Scenario
from batching_conformance._contracts.timed.drivers.in_process import (
    session_for,
    with_shared_threads,
)
from batching_conformance._contracts.timed.drivers.stage import Stage
from batching_conformance._contracts.timed.judge import timing
from batching_conformance._contracts.timed.judge.history import History
from batching_conformance._contracts.timed.run import Run
from batching_conformance._core.runner import STEP, Heartbeat
from batching_conformance._virtual.session import Episode


@contextmanager
def _seeded(scenario: Scenario) -> Iterator[None]:
    """A batcher that adds jitter then does the same in each run of a scenario."""
    state = random.getstate()
    random.seed(
        hash((scenario.size, scenario.wait, *(request.at for request in scenario.requests)))
    )
    try:
        yield
    finally:
        random.setstate(state)


def in_virtual_time(
    stage: Callable[[Any, Scenario, Episode], Stage],
    adapter: Any,
    scenario: Scenario,
    heartbeat: Heartbeat,
) -> Run:
    def beat() -> None:
        heartbeat[STEP] += 1

    def play(slack: int) -> Run:
        with _seeded(scenario), session.episode(slack, beat) as episode:
            run = stage(adapter, scenario, episode).play()
        # asyncio looks through all the tasks in the process, so dead ones would slow each case.
        gc.collect(0)
        return with_shared_threads(run, adapter, session, episode)

    with session_for(adapter) as session:
        largest_burst = max(Counter(request.at for request in scenario.requests).values())
        run = play(4 * max(largest_burst, min(scenario.size, len(scenario.requests))))
        if run.clock.was_nudged and any(
            mismatch.kind != "early" for mismatch in timing.mismatches(History(scenario, run))
        ):
            # It may have been busy, not polling. Lateness counts if it outlasts much more patience.
            return play(40 * len(scenario.requests) + 1500)
        return run
