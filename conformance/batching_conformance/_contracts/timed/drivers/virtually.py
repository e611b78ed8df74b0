"""Playing one scenario in virtual time, with either driver."""

import random
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from batching_conformance._contracts.timed.case import Scenario
from batching_conformance._contracts.timed.drivers.in_process import (
    own_session,
    worker_in_real_time,
)
from batching_conformance._contracts.timed.drivers.stage import Stage
from batching_conformance._contracts.timed.judge import timing
from batching_conformance._contracts.timed.judge.history import History
from batching_conformance._contracts.timed.run import Run
from batching_conformance._core.runner import STEP, Heartbeat
from batching_conformance._virtual.session import Episode, Session, virtual_time
from batching_conformance._virtual.world import current


@contextmanager
def for_a_gate() -> Iterator[None]:
    """The environment of both drivers: one session for all the cases."""
    state = random.getstate()
    try:
        with virtual_time(pins_threads=True):
            yield
    finally:
        random.setstate(state)  # Each episode is seeded, and this may be the user's own process.


def in_virtual_time(
    stage: Callable[[Any, Scenario, Episode], Stage],
    adapter: Any,
    scenario: Scenario,
    heartbeat: Heartbeat,
) -> Run:
    episodes: list[Episode] = []
    arrivals = [request.at for request in scenario.requests]

    def beat() -> None:
        heartbeat[STEP] += 1

    def play(slack: int) -> Run:
        # A batcher that adds jitter then does the same in each run of a scenario.
        random.seed(hash((scenario.size, scenario.wait, *arrivals)))
        with session.episode(slack, beat) as episode:
            episodes.append(episode)
            run = stage(adapter, scenario, episode).play()
        return _with_shared_threads(run, adapter, episode)

    under_way = Session.active if current() is not None else None
    with nullcontext(under_way) if under_way else own_session(adapter, episodes) as session:
        largest_burst = max(Counter(arrivals).values())
        run = play(4 * max(largest_burst, min(scenario.size, len(arrivals))))
        if run.clock.was_nudged and any(
            mismatch.kind != "early" for mismatch in timing.mismatches(History(scenario, run))
        ):
            # It may have been busy, not polling. Lateness counts if it outlasts much more patience.
            return play(40 * len(arrivals) + 1500)
        return run


def _with_shared_threads(run: Run, adapter: Any, episode: Episode) -> Run:
    """Add what the case shows of threads that all of a batcher's instances share."""
    if not run.clock.unsupported_reason and (reason := worker_in_real_time(adapter, episode)):
        run = run._replace(clock=run.clock._replace(unsupported_reason=reason))
    # A timer is no worker, and nor is a thread that was left because the case got stuck.
    left_a_worker = not run.clock.waiting_threads and any(
        not isinstance(member.thread, threading.Timer) for member in episode.left
    )
    if episode.used_shared_state or left_a_worker:
        run = run._replace(traits=run.traits._replace(needs_isolation=True))
    return run
