"""Conforming simulators in the style of production code."""

import copy
from collections import OrderedDict
from fractions import Fraction
from operator import itemgetter

from corpus import conforms
from corpus.simulators.service_bases import EventEngine, LaneEngine, StepEngine


class _Profiled(StepEngine):
    peak = 0

    def tick(self):
        self.peak = max(self.peak, len(self.running))
        super().tick()


@conforms
def stepwise_with_peak(requests, max_batch_size, time_per_token):
    """Steps through the run, and adds the peak batch size as an extra key."""
    engine = _Profiled(max_batch_size, time_per_token)
    return {**engine.run(requests), "peak_batch_size": engine.peak}


@conforms
def heap_of_completions(requests, max_batch_size, time_per_token):
    """Jumps between events, with a heap of completions."""
    return EventEngine(max_batch_size, time_per_token).run(requests)


@conforms
def exact_lanes(requests, max_batch_size, time_per_token):
    """Books lanes in exact arithmetic and reports floats."""
    exact = [{**r, "arrival_time": Fraction(r["arrival_time"])} for r in requests]
    report = LaneEngine(max_batch_size, Fraction(time_per_token)).run(exact)
    return OrderedDict((key, float(value)) for key, value in report.items())


@conforms
def annotates_a_deep_copy(requests, max_batch_size, time_per_token):
    """Writes its bookkeeping into a deep copy of the requests."""
    jobs = sorted(copy.deepcopy(requests), key=itemgetter("arrival_time"))
    active, cursor, clock = [], 0, 0.0
    while active or cursor < len(jobs):
        if not active:
            clock = max(clock, jobs[cursor]["arrival_time"])
        for job in jobs[cursor : cursor + max_batch_size - len(active)]:
            if job["arrival_time"] > clock:
                break
            job.update(queued=clock - job["arrival_time"], left=job["num_tokens"])
            active.append(job)
            cursor += 1
        clock += time_per_token
        for job in active:
            job["left"] -= 1
            job["latency"] = clock - job["arrival_time"]
        active = [job for job in active if job["left"] > 0]

    def mean(key):
        return round(sum(job[key] for job in jobs) / len(jobs), 4) if jobs else 0.0

    tokens = sum(job["num_tokens"] for job in jobs)
    total_time = clock if jobs else 1.0
    return {
        "completed": len(jobs),
        "total_tokens_generated": tokens,
        "total_time": round(total_time, 4),
        "throughput_tps": round(tokens / total_time, 4),
        "avg_latency": mean("latency"),
        "avg_queue_time": mean("queued"),
    }
