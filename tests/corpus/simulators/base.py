"""A correct simulator cut into small steps, so that a variant overrides just one of them."""

from collections import deque
from dataclasses import dataclass


@dataclass(eq=False)
class Job:
    id: object
    arrival: float
    tokens: int
    produced: int = 0
    began: float = 0
    ended: float = 0


class Simulation:
    def __init__(self, requests, max_batch_size, time_per_token):
        self.requests = requests
        self.slots = max_batch_size
        self.step_time = time_per_token
        self.clock = 0.0
        self.steps = 0
        self.running = []
        self.finished = []
        self.jobs = [self.read(request) for request in requests]
        self.waiting = deque(self.order(self.jobs))

    def run(self):
        self.setup()
        while self.waiting or self.running:
            if not self.running:
                self.wake()
                self.begin(self.waiting.popleft())
            self.admit()
            self.step()
        return self.report()

    def setup(self):
        """Run before the first step."""

    def read(self, request):
        return Job(request["id"], request["arrival_time"], request["num_tokens"])

    def order(self, jobs):
        return sorted(jobs, key=lambda job: job.arrival)

    def wake(self):
        self.clock = max(self.clock, self.waiting[0].arrival)

    def arrived(self, job):
        return job.arrival <= self.clock

    def has_room(self):
        return len(self.running) < self.slots

    def admit(self):
        while self.waiting and self.has_room() and self.arrived(self.waiting[0]):
            self.begin(self.waiting.popleft())

    def begin(self, job):
        job.began = self.clock
        self.running.append(job)

    def step(self):
        self.tick()
        self.steps += 1
        batch, self.running = self.running, []
        for job in batch:
            self.decode(job)
            if self.done(job):
                self.finish(job)
            else:
                self.running.append(job)

    def tick(self):
        self.clock += self.step_time

    def decode(self, job):
        job.produced += 1

    def done(self, job):
        return job.produced >= job.tokens

    def finish(self, job):
        job.ended = self.clock
        self.finished.append(job)

    def latency(self, job):
        return job.ended - job.arrival

    def queue_time(self, job):
        return job.began - job.arrival

    def mean(self, values):
        return sum(values) / len(values) if values else 0

    def tokens(self):
        return sum(job.tokens for job in self.jobs)

    def duration(self):
        return self.clock or 1

    def throughput(self):
        return self.tokens() / self.duration()

    def rounded(self, value):
        return round(value, 4)

    def report(self):
        return {
            "completed": len(self.finished),
            "total_tokens_generated": self.tokens(),
            "total_time": self.rounded(self.duration()),
            "throughput_tps": self.rounded(self.throughput()),
            "avg_latency": self.rounded(self.mean([*map(self.latency, self.finished)])),
            "avg_queue_time": self.rounded(self.mean([*map(self.queue_time, self.finished)])),
        }


def simulator(simulation):
    """Turn a `Simulation` subclass into a function of the same name."""

    def simulate(requests, max_batch_size, time_per_token):
        return simulation(requests, max_batch_size, time_per_token).run()

    for attribute in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(simulate, attribute, getattr(simulation, attribute))
    return simulate
