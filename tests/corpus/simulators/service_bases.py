"""Three sound simulator designs."""

import heapq
import logging
import math
from collections import deque
from dataclasses import dataclass

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Sequence:
    request_id: object
    arrival: float
    tokens: int
    generated: int = 0
    started: float = 0.0
    finished: float = 0.0


class Engine:
    """Loads the requests and reports on them."""

    def __init__(self, max_batch_size: int, time_per_token: float) -> None:
        self.slots = max_batch_size
        self.step_time = time_per_token
        self.clock = 0
        self.done: list[Sequence] = []

    def load(self, requests: list[dict]) -> deque[Sequence]:
        ordered = sorted(requests, key=self.priority)
        return deque(Sequence(r["id"], r["arrival_time"], r["num_tokens"]) for r in ordered)

    def priority(self, request: dict):
        return request["arrival_time"]

    def run(self, requests: list[dict]) -> dict:
        self.waiting = self.load(requests)
        self.loop()
        log.debug("%d requests done at %s", len(self.done), self.clock)
        return self.report()

    def loop(self) -> None:
        raise NotImplementedError

    def elapsed(self) -> float:
        return self.clock if self.done else 1

    def report(self) -> dict:
        count = len(self.done) or 1
        tokens = sum(s.generated for s in self.done)
        elapsed = self.elapsed()
        return {
            "completed": len(self.done),
            "total_tokens_generated": tokens,
            "total_time": round(elapsed, 4),
            "throughput_tps": round(tokens / elapsed, 4) if elapsed else 0,
            "avg_latency": round(sum(s.finished - s.arrival for s in self.done) / count, 4),
            "avg_queue_time": round(sum(s.started - s.arrival for s in self.done) / count, 4),
        }


class StepEngine(Engine):
    """Advances one decode step at a time."""

    def loop(self):
        self.running: list[Sequence] = []
        while self.waiting or self.running:
            if not self.running:
                self.idle()
            self.admit()
            self.tick()
            self.decode()

    def idle(self):
        self.clock = max(self.clock, self.waiting[0].arrival)

    def admit(self):
        while self.waiting and len(self.running) < self.slots:
            if self.waiting[0].arrival > self.clock:
                break
            sequence = self.waiting.popleft()
            sequence.started = self.clock
            self.running.append(sequence)

    def tick(self):
        self.clock += self.step_time

    def decode(self):
        for sequence in list(self.running):
            self.advance(sequence)

    def advance(self, sequence):
        sequence.generated = min(sequence.generated + 1, sequence.tokens)
        if sequence.generated == sequence.tokens:
            sequence.finished = self.clock
            self.running.remove(sequence)
            self.done.append(sequence)


class EventEngine(Engine):
    """Jumps from one completion or arrival to the next."""

    def loop(self):
        heap, step, order = [], 0, 0
        while self.waiting or heap:
            if not heap:
                self.clock = max(self.clock, self.waiting[0].arrival)
            while self.waiting and len(heap) < self.slots and self.waiting[0].arrival <= self.clock:
                sequence = self.waiting.popleft()
                sequence.started = self.clock
                order += 1
                heapq.heappush(heap, (step + max(sequence.tokens, 1), order, sequence))
            jump = heap[0][0] - step
            if self.waiting and len(heap) < self.slots:
                jump = min(jump, self.steps_until(self.waiting[0].arrival))
            step += jump
            self.clock += jump * self.step_time
            while heap and heap[0][0] <= step:
                sequence = heapq.heappop(heap)[2]
                sequence.generated, sequence.finished = sequence.tokens, self.clock
                self.done.append(sequence)

    def steps_until(self, moment):
        return max(1, math.ceil((moment - self.clock) / self.step_time))


class LaneEngine(Engine):
    """Books each request on the lane that is free first."""

    def loop(self):
        lanes = [0] * min(self.slots, len(self.waiting))
        origin = 0
        for sequence in self.waiting:
            if sequence.arrival >= self.clock:
                origin = self.restart(sequence.arrival)
            steps = math.ceil((sequence.arrival - origin) / self.step_time)
            sequence.started = max(heapq.heappop(lanes), origin + steps * self.step_time)
            sequence.finished = sequence.started + self.service_time(sequence)
            sequence.generated = sequence.tokens
            heapq.heappush(lanes, sequence.finished)
            self.clock = max(self.clock, sequence.finished)
            self.done.append(sequence)

    def restart(self, arrival):
        return arrival

    def service_time(self, sequence):
        return max(sequence.tokens, 1) * self.step_time
