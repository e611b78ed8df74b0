"""Simulators with one fault each, which shows on very small or very large input."""

import logging
import math
import struct

from corpus import breaks
from corpus.simulators.base import Simulation, simulator
from corpus.simulators.service_bases import EventEngine, LaneEngine, StepEngine

log = logging.getLogger(__name__)


class _FreeZero(LaneEngine):
    def service_time(self, sequence):
        return sequence.tokens * self.step_time


@breaks("zero-tokens")
def zero_tokens_take_no_time(requests, max_batch_size, time_per_token):
    """A request for 0 tokens finishes as it starts."""
    return _FreeZero(max_batch_size, time_per_token).run(requests)


class _BareClock(EventEngine):
    def elapsed(self):
        return self.clock


@breaks("empty-input")
def empty_run_takes_no_time(requests, max_batch_size, time_per_token):
    """Reports a total time of 0 for no requests."""
    return _BareClock(max_batch_size, time_per_token).run(requests)


class _Budgeted(StepEngine):
    MAX_STEPS = 10_000

    def loop(self):
        self.running = []
        for _ in range(self.MAX_STEPS):
            if not self.running:
                if not self.waiting:
                    return
                self.idle()
            self.admit()
            self.tick()
            self.decode()
        log.debug("step budget used up")


@breaks("no-hidden-limits")
def stops_at_step_budget(requests, max_batch_size, time_per_token):
    """A guard against endless loops cuts long runs short."""
    return _Budgeted(max_batch_size, time_per_token).run(requests)


@breaks("empty-input")
@simulator
class EmptyTotalTimeIsZero(Simulation):
    def report(self):
        return super().report() | ({} if self.jobs else {"total_time": 0})


@breaks("empty-input")
@simulator
class EmptyMeanDividesByZero(Simulation):
    def mean(self, values):
        return sum(values) / len(values)


@breaks("empty-input")
@simulator
class EmptyMeanIsNan(Simulation):
    def mean(self, values):
        return super().mean(values) if values else math.nan


@breaks("empty-input", "result-shape")
@simulator
class EmptyInputGivesEmptyDict(Simulation):
    def report(self):
        return super().report() if self.jobs else {}


@breaks("empty-input")
@simulator
class EmptyRunLastsOneStep(Simulation):
    def duration(self):
        return self.clock or self.step_time


@breaks("zero-tokens", "empty-input")
@simulator
class NoTokensTreatedAsNoRequests(Simulation):
    def setup(self):
        if not self.tokens():
            self.waiting.clear()


@breaks("no-hidden-limits")
@simulator
class ArrivalsHeldAsFloat32(Simulation):
    def read(self, request):
        job = super().read(request)
        (job.arrival,) = struct.unpack("f", struct.pack("f", job.arrival))
        return job


@breaks("no-hidden-limits", "metrics")
@simulator
class MeansOverLastThousand(Simulation):
    def mean(self, values):
        return super().mean(values[-1000:])


@breaks("no-hidden-limits")
@simulator
class TokenTotalWrapsAt16Bits(Simulation):
    def tokens(self):
        return super().tokens() % 2**16


@breaks("zero-tokens")
@simulator
class ZeroTokenRequestsDropped(Simulation):
    def order(self, jobs):
        return super().order([job for job in jobs if job.tokens])


@breaks("zero-tokens")
@simulator
class ZeroTokensCountAsOne(Simulation):
    def tokens(self):
        return sum(job.produced for job in self.finished)


@breaks("zero-tokens")
@simulator
class ZeroTokenRequestNeedsNoSlot(Simulation):
    def has_room(self):
        return not self.waiting[0].tokens or super().has_room()


@breaks("zero-tokens")
@simulator
class ZeroTokenRequestEndsAsItBegins(Simulation):
    def latency(self, job):
        return super().latency(job) if job.tokens else self.queue_time(job)


@breaks("zero-tokens")
@simulator
class StepWithoutTokensTakesNoTime(Simulation):
    def tick(self):
        if any(job.tokens for job in self.running):
            super().tick()


@breaks("no-hidden-limits")
@simulator
class BatchCappedAt256(Simulation):
    def setup(self):
        self.slots = min(self.slots, 256)


@breaks("no-hidden-limits")
@simulator
class QueueHolds1024(Simulation):
    def order(self, jobs):
        return super().order(jobs)[:1024]


@breaks("no-hidden-limits")
@simulator
class StopsAfterTenThousandSteps(Simulation):
    def step(self):
        super().step()
        if self.steps == 10_000:
            self.waiting.clear()
            self.running.clear()


@breaks("no-hidden-limits")
@simulator
class OutputCappedAt4096Tokens(Simulation):
    def done(self, job):
        return job.produced >= min(job.tokens, 4096)


@breaks("no-hidden-limits")
@simulator
class StepAtLeastOneMicrosecond(Simulation):
    def setup(self):
        self.step_time = max(self.step_time, 1e-6)


@breaks("no-hidden-limits", "admission")
@simulator
class AdmitsWithIsclose(Simulation):
    def arrived(self, job):
        return super().arrived(job) or math.isclose(job.arrival, self.clock)


@breaks("no-hidden-limits", "arrival-order")
@simulator
class DeepQueueServesShortestFirst(Simulation):
    """Lets a shorter request overtake its neighbour when more than 200 wait."""

    def admit(self):
        queue = self.waiting
        if (
            len(queue) > 200
            and self.has_room()
            and self.arrived(queue[200])
            and (queue[1].tokens < queue[0].tokens)
        ):
            queue[0], queue[1] = (queue[1], queue[0])
        super().admit()


@breaks("no-hidden-limits", "admission")
@simulator
class DropsAfterHourInQueue(Simulation):
    """Drops a request that has waited both an hour and a thousand steps."""

    def admit(self):
        while self.waiting and self.clock - self.waiting[0].arrival > max(
            3600, 1000 * self.step_time
        ):
            self.waiting.popleft()
        super().admit()
