"""Simulators with one fault each, in the order of service."""

from collections import deque

from corpus import breaks
from corpus.simulators.base import Simulation, simulator
from corpus.simulators.service_bases import EventEngine, LaneEngine


class _ShortestTie(LaneEngine):
    def priority(self, request):
        return request["arrival_time"], request["num_tokens"]


@breaks("arrival-order")
def ties_go_to_the_shortest(requests, max_batch_size, time_per_token):
    """Breaks ties by length and not by input order."""
    return _ShortestTie(max_batch_size, time_per_token).run(requests)


class _IdTie(EventEngine):
    def priority(self, request):
        return request["arrival_time"], str(request["id"])


@breaks("arrival-order")
def ties_go_by_id(requests, max_batch_size, time_per_token):
    """Breaks ties by the text of the ID, to be deterministic."""
    return _IdTie(max_batch_size, time_per_token).run(requests)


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
