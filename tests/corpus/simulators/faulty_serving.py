"""Simulators with one fault each, in which request runs when."""

import math

from corpus import breaks
from corpus.simulators.base import Simulation, simulator
from corpus.simulators.service_bases import EventEngine, LaneEngine, StepEngine


class _Static(StepEngine):
    def admit(self):
        if not self.running:
            super().admit()


@breaks("slot-refill", "admission")
def static_batches(requests, max_batch_size, time_per_token):
    """Admits new requests only when the whole batch has finished."""
    return _Static(max_batch_size, time_per_token).run(requests)


class _LiveList(StepEngine):
    def decode(self):
        for sequence in self.running:
            self.advance(sequence)


@breaks("decode-step")
def removes_while_iterating(requests, max_batch_size, time_per_token):
    """Removes from the list that it walks, so a neighbour misses a token."""
    return _LiveList(max_batch_size, time_per_token).run(requests)


class _OnePerStep(StepEngine):
    def admit(self):
        has_room = len(self.running) < self.slots
        if has_room and self.waiting and self.waiting[0].arrival <= self.clock:
            sequence = self.waiting.popleft()
            sequence.started = self.clock
            self.running.append(sequence)


@breaks("capacity", "decode-step", "admission", "slot-refill")
def admits_one_per_step(requests, max_batch_size, time_per_token):
    """Admits with `if` where a loop is needed."""
    return _OnePerStep(max_batch_size, time_per_token).run(requests)


class _FixedGrid(LaneEngine):
    def restart(self, arrival):
        return 0


@breaks("idle-skip")
def idles_on_the_step_grid(requests, max_batch_size, time_per_token):
    """Keeps the step grid through idle time."""
    return _FixedGrid(max_batch_size, time_per_token).run(requests)


class _FloorPlusOne(EventEngine):
    def steps_until(self, moment):
        return int((moment - self.clock) // self.step_time) + 1


@breaks("admission")
def boundary_arrival_waits_a_step(requests, max_batch_size, time_per_token):
    """Uses floor plus one as a ceiling, which overshoots at a step boundary."""
    return _FloorPlusOne(max_batch_size, time_per_token).run(requests)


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


@breaks("admission", "no-hidden-limits")
@simulator
class LongLeapOvershootsArrivalOnBoundary(Simulation):
    """Leaps over 64 or more quiet steps, one too far if the next arrival is on a boundary."""

    def step(self):
        quiet_steps = min(job.tokens - job.produced for job in self.running)
        if quiet_steps >= 64 and self.waiting and self.has_room():
            gap = (self.waiting[0].arrival - self.clock) / self.step_time
            if 64 <= gap < quiet_steps:
                for _ in range(int(gap)):
                    super().step()
        super().step()
