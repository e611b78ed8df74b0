"""Simulators with one fault each, in what they report."""

import math
import statistics
from statistics import fmean
from types import SimpleNamespace

from corpus import breaks
from corpus.simulators.base import Simulation, simulator
from corpus.simulators.service_bases import EventEngine, StepEngine


class _Makespan(EventEngine):
    def elapsed(self):
        if not self.done:
            return 1
        return self.clock - min(s.arrival for s in self.done)


@breaks("metrics", "idle-skip")
def total_time_from_first_arrival(requests, max_batch_size, time_per_token):
    """Reports the makespan and leaves out the leading idle time."""
    return _Makespan(max_batch_size, time_per_token).run(requests)


class _EarlyRound(StepEngine):
    def elapsed(self):
        return round(super().elapsed(), 4)


@breaks("rounding", "metrics", "no-hidden-limits")
def throughput_from_rounded_time(requests, max_batch_size, time_per_token):
    """Rounds the total time before it divides by it."""
    return _EarlyRound(max_batch_size, time_per_token).run(requests)


class _ServiceLatency(EventEngine):
    def report(self):
        spans = [s.finished - s.started for s in self.done]
        return super().report() | {"avg_latency": round(fmean(spans), 4) if spans else 0}


@breaks("metrics", "capacity", "admission")
def latency_leaves_out_queueing(requests, max_batch_size, time_per_token):
    """Counts latency from admission."""
    return _ServiceLatency(max_batch_size, time_per_token).run(requests)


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
