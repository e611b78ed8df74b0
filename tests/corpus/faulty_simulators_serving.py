"""Faults in which request runs when."""

import math
from collections import deque

from corpus import breaks
from corpus.simulator_base import Simulation, simulator


@breaks("arrival-order")
@simulator
class AssumesSortedInput(Simulation):
    def order(self, jobs):
        return jobs


@breaks("arrival-order")
@simulator
class TiesBrokenById(Simulation):
    def order(self, jobs):
        return sorted(jobs, key=lambda job: (job.arrival, job.id))


@breaks("arrival-order")
@simulator
class TiesShortestFirst(Simulation):
    def order(self, jobs):
        return sorted(jobs, key=lambda job: (job.arrival, job.tokens))


@breaks("arrival-order")
@simulator
class TiesReversed(Simulation):
    def order(self, jobs):
        return super().order(jobs[::-1])


@breaks("arrival-order")
@simulator
class SortsByWholeSeconds(Simulation):
    def order(self, jobs):
        return sorted(jobs, key=lambda job: int(job.arrival))


@breaks("arrival-order")
@simulator
class SortsArrivalsAsText(Simulation):
    def order(self, jobs):
        return sorted(jobs, key=lambda job: f"{job.arrival:.40f}")


@breaks("arrival-order")
@simulator
class UnstableSortPastSixteen(Simulation):
    """Like a library sort that is stable only on short inputs."""

    def order(self, jobs):
        return super().order(jobs if len(jobs) <= 16 else jobs[::2] + jobs[1::2])


@breaks("arrival-order")
@simulator
class RequestsKeyedById(Simulation):
    def setup(self):
        self.waiting = deque(self.order({job.id: job for job in self.jobs}.values()))


@breaks("admission")
@simulator
class ArrivalOnBoundaryWaits(Simulation):
    def arrived(self, job):
        return job.arrival < self.clock or job.arrival == self.woke

    def wake(self):
        super().wake()
        self.woke = self.clock


@breaks("admission")
@simulator
class JoinsStepInProgress(Simulation):
    def arrived(self, job):
        return job.arrival < self.clock + self.step_time


@breaks("admission")
@simulator
class JoinsAtNearestBoundary(Simulation):
    def arrived(self, job):
        return job.arrival - self.clock < self.step_time / 2


@breaks("admission", "no-hidden-limits")
@simulator
class AdmitsWithEpsilon(Simulation):
    def arrived(self, job):
        return job.arrival <= self.clock + 1e-9


@breaks("admission", "capacity")
@simulator
class AdmitsOnlyAfterCompletion(Simulation):
    open = True

    def admit(self):
        if self.open:
            super().admit()
        self.open = False

    def finish(self, job):
        super().finish(job)
        self.open = True


@breaks("capacity")
@simulator
class OneSlotTooMany(Simulation):
    def setup(self):
        self.slots += 1


@breaks("capacity")
@simulator
class KeepsOneSlotSpare(Simulation):
    def setup(self):
        self.slots = max(1, self.slots - 1)


@breaks("capacity")
@simulator
class LimitCountsNewcomersOnly(Simulation):
    def admit(self):
        self.veterans = sum(job.produced > 0 for job in self.running)
        super().admit()

    def has_room(self):
        return len(self.running) - self.veterans < self.slots


@breaks("capacity")
@simulator
class SizeRoundedUpToPowerOfTwo(Simulation):
    def setup(self):
        self.slots = 1 << (self.slots - 1).bit_length()


@breaks("capacity", "slot-refill", "admission")
@simulator
class LastTokenFreesSlotEarly(Simulation):
    def has_room(self):
        leaving = sum(0 < job.produced == job.tokens - 1 for job in self.running)
        return len(self.running) - leaving < self.slots


@breaks("slot-refill", "admission", "capacity")
@simulator
class StaticBatching(Simulation):
    def admit(self):
        if not self.running[0].produced:
            super().admit()


@breaks("slot-refill", "capacity")
@simulator
class FreedSlotRestsOneStep(Simulation):
    resting = 0

    def has_room(self):
        return len(self.running) + self.resting < self.slots

    def step(self):
        before = len(self.running)
        super().step()
        self.resting = before - len(self.running) if self.running else 0


@breaks("slot-refill", "capacity", "admission")
@simulator
class RefillsOneSlotPerStep(Simulation):
    def has_room(self):
        just_refilled = self.running[0].produced and not self.running[-1].produced
        return not just_refilled and super().has_room()


@breaks("slot-refill", "capacity")
@simulator
class RefillsOnlyWhenHalfEmpty(Simulation):
    def admit(self):
        backlog = self.waiting and self.waiting[0].arrival <= self.clock - self.step_time
        if not backlog or len(self.running) <= self.slots / 2:
            super().admit()


@breaks("decode-step")
@simulator
class StepTimeScalesWithBatch(Simulation):
    def tick(self):
        self.clock += self.step_time * len(self.running)


@breaks("decode-step")
@simulator
class LargeBatchStepsAreSlower(Simulation):
    def tick(self):
        self.clock += self.step_time * math.ceil(len(self.running) / 8)


@breaks("decode-step")
@simulator
class ExtraStepForEndToken(Simulation):
    def done(self, job):
        return job.produced > job.tokens


@breaks("decode-step")
@simulator
class FirstTokenIsFree(Simulation):
    def done(self, job):
        return job.produced + 1 >= job.tokens


@breaks("decode-step", "slot-refill")
@simulator
class RemovesWhileIterating(Simulation):
    """The request after a finished one misses its token."""

    def step(self):
        self.tick()
        for job in self.running:
            self.decode(job)
            if self.done(job):
                self.finish(job)
                self.running.remove(job)


@breaks("idle-skip", "admission")
@simulator
class IdlesInWholeSteps(Simulation):
    def wake(self):
        gap = max(0, self.waiting[0].arrival - self.clock)
        self.clock += math.ceil(gap / self.step_time) * self.step_time


@breaks("idle-skip", "admission")
@simulator
class JumpRunsClockBackwards(Simulation):
    def wake(self):
        self.clock = self.waiting[0].arrival


@breaks("idle-skip")
@simulator
class JumpCostsOneStep(Simulation):
    def wake(self):
        if self.waiting[0].arrival > self.clock:
            self.clock = self.waiting[0].arrival + self.step_time


@breaks("idle-skip")
@simulator
class ShortGapCostsWholeStep(Simulation):
    def wake(self):
        if self.waiting[0].arrival > self.clock:
            self.clock = max(self.waiting[0].arrival, self.clock + self.step_time)


@breaks("idle-skip")
@simulator
class StopsAtFirstIdleGap(Simulation):
    def step(self):
        super().step()
        if not self.running and self.waiting and not self.arrived(self.waiting[0]):
            self.waiting.clear()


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
