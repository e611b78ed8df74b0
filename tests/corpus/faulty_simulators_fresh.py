"""Simulators with one fault each."""

import logging
from statistics import fmean

from corpus import breaks
from corpus.fresh_bases_simulators import EventEngine, LaneEngine, StepEngine

log = logging.getLogger(__name__)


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


class _Makespan(EventEngine):
    def elapsed(self):
        if not self.done:
            return 1
        return self.clock - min(s.arrival for s in self.done)


@breaks("metrics", "idle-skip")
def total_time_from_first_arrival(requests, max_batch_size, time_per_token):
    """Reports the makespan and leaves out the leading idle time."""
    return _Makespan(max_batch_size, time_per_token).run(requests)


class _FloorPlusOne(EventEngine):
    def steps_until(self, moment):
        return int((moment - self.clock) // self.step_time) + 1


@breaks("admission")
def boundary_arrival_waits_a_step(requests, max_batch_size, time_per_token):
    """Uses floor plus one as a ceiling, which overshoots at a step boundary."""
    return _FloorPlusOne(max_batch_size, time_per_token).run(requests)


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


class _FreeZero(LaneEngine):
    def service_time(self, sequence):
        return sequence.tokens * self.step_time


@breaks("zero-tokens")
def zero_tokens_take_no_time(requests, max_batch_size, time_per_token):
    """A request for 0 tokens finishes as it starts."""
    return _FreeZero(max_batch_size, time_per_token).run(requests)


class _BareClock(EventEngine):
    def elapsed(self):
        return self.clock


@breaks("empty-input")
def empty_run_takes_no_time(requests, max_batch_size, time_per_token):
    """Reports a total time of 0 for no requests."""
    return _BareClock(max_batch_size, time_per_token).run(requests)


class _EarlyRound(StepEngine):
    def elapsed(self):
        return round(super().elapsed(), 4)


@breaks("rounding", "metrics", "no-hidden-limits")
def throughput_from_rounded_time(requests, max_batch_size, time_per_token):
    """Rounds the total time before it divides by it."""
    return _EarlyRound(max_batch_size, time_per_token).run(requests)


class _InPlace(LaneEngine):
    def load(self, requests):
        requests.sort(key=self.priority)
        return super().load(requests)


@breaks("pure")
def sorts_input_in_place(requests, max_batch_size, time_per_token):
    """Sorts the caller's list."""
    return _InPlace(max_batch_size, time_per_token).run(requests)


class _Budgeted(StepEngine):
    MAX_STEPS = 10_000

    def loop(self):
        self.running = []
        for _ in range(self.MAX_STEPS):
            if not self.running:
                if not self.waiting:
                    return
                self.idle()
            self.admit()
            self.tick()
            self.decode()
        log.debug("step budget used up")


@breaks("no-hidden-limits")
def stops_at_step_budget(requests, max_batch_size, time_per_token):
    """A guard against endless loops cuts long runs short."""
    return _Budgeted(max_batch_size, time_per_token).run(requests)


class _ServiceLatency(EventEngine):
    def report(self):
        spans = [s.finished - s.started for s in self.done]
        return super().report() | {"avg_latency": round(fmean(spans), 4) if spans else 0}


@breaks("metrics", "capacity", "admission")
def latency_leaves_out_queueing(requests, max_batch_size, time_per_token):
    """Counts latency from admission."""
    return _ServiceLatency(max_batch_size, time_per_token).run(requests)
