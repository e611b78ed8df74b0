"""Simulators with one fault each, in what a call leaves behind."""

from corpus import breaks
from corpus.simulators.base import Simulation, simulator
from corpus.simulators.service_bases import LaneEngine


class _InPlace(LaneEngine):
    def load(self, requests):
        requests.sort(key=self.priority)
        return super().load(requests)


@breaks("pure")
def sorts_input_in_place(requests, max_batch_size, time_per_token):
    """Sorts the caller's list."""
    return _InPlace(max_batch_size, time_per_token).run(requests)


@breaks("pure")
@simulator
class SortsInputInPlace(Simulation):
    def setup(self):
        self.requests.sort(key=lambda request: request["arrival_time"])


@breaks("pure")
@simulator
class ConsumesInputList(Simulation):
    def setup(self):
        self.requests.clear()


@breaks("pure")
@simulator
class AnnotatesRequests(Simulation):
    def read(self, request):
        request["tokens_remaining"] = request["num_tokens"]
        return super().read(request)


@breaks("pure")
@simulator
class CoercesArrivalsInPlace(Simulation):
    """An int arrival becomes an equal float in the caller's dict."""

    def read(self, request):
        request["arrival_time"] = float(request["arrival_time"])
        return super().read(request)


@breaks("pure")
@simulator
class CountsCompletionsAcrossCalls(Simulation):
    completions = 0

    def report(self):
        type(self).completions += len(self.finished)
        return super().report() | {"completed": self.completions}


@breaks("pure")
@simulator
class ReusesResultDict(Simulation):
    def report(self, result={}):  # noqa: B006
        result.update(super().report())
        return result


@breaks("pure")
@simulator
class CacheIgnoresBatchSize(Simulation):
    cached = (None, None)

    def run(self):
        key = ([(job.arrival, job.tokens) for job in self.jobs], self.step_time)
        if self.cached[0] != key:
            type(self).cached = (key, super().run())
        return dict(self.cached[1])


@breaks("pure")
@simulator
class CacheKeyedByListIdentity(Simulation):
    """Misses a change that the caller makes to the same list."""

    cached = (None, None, None)

    def run(self):
        settings = (self.slots, self.step_time)
        if self.cached[0] is not self.requests or self.cached[1] != settings:
            type(self).cached = (self.requests, settings, super().run())
        return dict(self.cached[2])


@breaks("pure")
@simulator
class CacheHandsOutItsOwnDict(Simulation):
    """A caller that edits one result changes the next."""

    cached = (None, None)

    def run(self):
        key = ([(job.arrival, job.tokens) for job in self.jobs], self.slots, self.step_time)
        if self.cached[0] != key:
            type(self).cached = (key, super().run())
        return self.cached[1]
