"""Simulators whose fault needs a rare shape of input."""

from corpus import breaks
from corpus.simulator_base import Simulation, simulator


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


@breaks("arrival-order", "no-hidden-limits")
@simulator
class SortednessCheckedOnFirstHundred(Simulation):
    """Skips the sort if the first hundred requests are in order."""

    def order(self, jobs):
        head = [job.arrival for job in jobs[:100]]
        return jobs if head == sorted(head) else super().order(jobs)


@breaks("arrival-order")
@simulator
class ReversesDescendingInput(Simulation):
    """Reverses five or more requests that come newest first, and so their ties too."""

    def order(self, jobs):
        arrivals = [job.arrival for job in jobs]
        return (
            jobs[::-1]
            if len(arrivals) > 4
            and arrivals[0] > arrivals[-1]
            and (arrivals == sorted(arrivals, reverse=True))
            else super().order(jobs)
        )


@breaks("arrival-order", "result-shape")
@simulator
class ReadsFieldsByPosition(Simulation):
    """Unpacks ``request.values()``, so the order of the keys matters."""

    def read(self, request):
        return super().read(
            dict(zip(("id", "arrival_time", "num_tokens"), request.values(), strict=False))
        )


@breaks("metrics", "decode-step", "no-hidden-limits")
@simulator
class IntStepUsesFloorDivision(Simulation):
    """Stays in whole numbers if the step is an int."""

    def throughput(self):
        return (
            self.tokens() // self.duration()
            if type(self.step_time) is int
            else super().throughput()
        )
