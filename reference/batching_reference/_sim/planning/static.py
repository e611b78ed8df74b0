"""Static batching, to compare with: no request joins a batch that has started."""

import math

from batching_reference._drift import DriftingClock
from batching_reference._scheduler import BatchScheduler
from batching_reference._timeline import Timeline


def run_static(
    timeline: Timeline, max_batch_size: int, time_per_token: float, max_wait: float
) -> None:
    """Fill ``timeline``. A :class:`BatchScheduler` forms the batches, and one server runs them.

    The server polls only while it is idle, so a partial batch keeps growing behind a running one.
    """
    now = 0.0
    # The scheduler works in any unit, and seconds spare the rounding of a conversion.
    scheduler = BatchScheduler[int](max_batch_size, max_wait, lambda: now)
    server = _Server(timeline, time_per_token)

    def poll_before(moment: float) -> None:
        nonlocal now
        deadline = scheduler.deadline_ms
        if deadline is not None and (poll := max(deadline, server.free_at)) < moment:
            now = poll
            server.run(scheduler.flush_due(), now)

    for arrival, tokens in zip(timeline.arrivals, timeline.tokens, strict=True):
        poll_before(arrival)
        now = arrival
        server.run(scheduler.add(tokens or 1), now)
    poll_before(math.inf)


class _Server:
    """Runs one batch at a time, until its longest request ends. Each request streams its tokens."""

    def __init__(self, timeline: Timeline, time_per_token: float) -> None:
        self._timeline = timeline
        self._clock = DriftingClock(time_per_token)
        self._step = 0
        self.free_at = 0.0

    def run(self, lengths: list[int] | None, formed_at: float) -> None:
        if lengths is None:
            return
        self._clock.jump_to(max(formed_at, self.free_at))
        for length in lengths:
            self._timeline.starts.append(self._clock.now)
            self._timeline.finishes.append(self._clock.reading_after(length))
            self._timeline.finish_steps.append(self._step + length)
        self._step += max(lengths)
        self.free_at = self._clock.reading_after(max(lengths))
