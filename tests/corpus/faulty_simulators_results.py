"""Faults in what is reported, and in what a call leaves behind."""

import math
import statistics
import struct
from types import SimpleNamespace

from corpus import breaks
from corpus.simulator_base import Simulation, simulator


@breaks("result-shape")
@simulator
class RenamedThroughputKey(Simulation):
    def report(self):
        return {key.removesuffix("_tps"): value for key, value in super().report().items()}


@breaks("result-shape")
@simulator
class ReturnsAttributes(Simulation):
    def report(self):
        return SimpleNamespace(**super().report())


@breaks("result-shape")
@simulator
class ValuesFormattedAsText(Simulation):
    def rounded(self, value):
        return f"{value:.4f}"


@breaks("result-shape")
@simulator
class CompletedIsListOfIds(Simulation):
    def report(self):
        return super().report() | {"completed": [job.id for job in self.finished]}


@breaks("result-shape")
@simulator
class OmitsQueueTimeIfNobodyWaited(Simulation):
    def report(self):
        result = super().report()
        if self.jobs and not result["avg_queue_time"]:
            del result["avg_queue_time"]
        return result


@breaks("metrics")
@simulator
class LatencyFromAdmission(Simulation):
    def latency(self, job):
        return job.ended - job.began


@breaks("metrics")
@simulator
class QueueTimeIncludesFirstStep(Simulation):
    def queue_time(self, job):
        return super().queue_time(job) + self.step_time


@breaks("metrics")
@simulator
class QueueTimeInWholeSteps(Simulation):
    def queue_time(self, job):
        return super().queue_time(job) // self.step_time * self.step_time


@breaks("metrics", "idle-skip")
@simulator
class TotalTimeFromFirstArrival(Simulation):
    def duration(self):
        return self.clock - min(job.arrival for job in self.jobs) if self.jobs else 1


@breaks("metrics", "idle-skip")
@simulator
class ThroughputOverBusyTime(Simulation):
    def throughput(self):
        return self.tokens() / (self.steps * self.step_time or 1)


@breaks("metrics")
@simulator
class MeansSkipZeros(Simulation):
    def mean(self, values):
        return super().mean([value for value in values if value])


@breaks("metrics")
@simulator
class MedianForMean(Simulation):
    def mean(self, values):
        return statistics.median(values or [0])


@breaks("metrics", "empty-input")
@simulator
class TotalTimeAtLeastOne(Simulation):
    def duration(self):
        return max(self.clock, 1)


@breaks("rounding")
@simulator
class NeverRounds(Simulation):
    def rounded(self, value):
        return value


@breaks("rounding")
@simulator
class RoundsToThreeDecimals(Simulation):
    def rounded(self, value):
        return round(value, 3)


@breaks("rounding")
@simulator
class Truncates(Simulation):
    def rounded(self, value):
        return math.floor(value * 10_000) / 10_000


@breaks("rounding")
@simulator
class RoundsTwice(Simulation):
    def rounded(self, value):
        return round(round(value, 5), 4)


@breaks("rounding")
@simulator
class RoundsEachRequest(Simulation):
    def mean(self, values):
        return super().mean([round(value, 4) for value in values])


@breaks("rounding")
@simulator
class RoundsClockEveryStep(Simulation):
    def tick(self):
        self.clock = round(self.clock + self.step_time, 4)


@breaks("rounding")
@simulator
class ThroughputFromRoundedTime(Simulation):
    def throughput(self):
        return self.tokens() / (round(self.duration(), 4) or self.duration())


@breaks("rounding", "no-hidden-limits")
@simulator
class KeepsTenSignificantDigits(Simulation):
    def rounded(self, value):
        return float(f"{round(value, 4):.10g}")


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
