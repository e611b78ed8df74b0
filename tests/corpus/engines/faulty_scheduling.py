"""Engines with one fault each, in which request runs when, and on how many tokens."""

import math

from corpus import breaks
from corpus.engines.bases import Engine, OneStepLate, PrefixCaching, PromptsFirst
from corpus.engines.paged_bases import PagedScheduler
from corpus.engines.radix_base import RadixScheduler
from corpus.engines.router_base import Router


@breaks("capacity", "slot-hold")
class SeatCountMissesPartialPrefills(PagedScheduler):
    """A request in the middle of its prompt is not counted against the batch size."""

    def has_seat(self):
        seated = [r for r in self.running if r.num_output or r not in self.carried]
        return len(seated) < self.max_seqs

    def schedule_waiting(self, plan):
        self.carried = set(plan)
        super().schedule_waiting(plan)


@breaks("token-budget")
class ResumedRequestIsNotChunked(PagedScheduler):
    """Only prompts are split, so a pre-empted request with output is recomputed in one piece."""

    prefix_caching = False

    def chunk_size(self, request, start, budget):
        remaining = len(request.tokens) - start
        return remaining if request.num_output else min(remaining, budget)


@breaks("no-recompute")
class ChunkRestartsAtBlockBoundary(PagedScheduler):
    """A chunk that ends inside a block resumes from the start of that block."""

    def execute(self, plan):
        sampled = super().execute(plan)
        for request in plan:
            if request not in sampled:
                request.computed -= request.computed % self.block_size
        return sampled


@breaks("fcfs")
class LongestPrefixJumpsQueue(RadixScheduler):
    """The queue is sorted by the length of the cached prefix."""

    def candidates(self):
        return sorted(self.queue, key=lambda req: -len(self.cache.match(req.fill_ids[:-1])[1]))


@breaks("slot-refill")
class BatchFullFlagSurvivesAbort(RadixScheduler):
    """The flag that skips admission is cleared when a request finishes, but not on an abort."""

    batch_is_full = False

    def prefill_batch(self):
        if self.batch_is_full and self.running and not self.chunked:
            return {}
        batch = super().prefill_batch()
        self.batch_is_full = not self.seats
        return batch

    def retract(self, req):
        super().retract(req)
        self.batch_is_full = False

    def step(self):
        outputs = super().step()
        if any(finished for _, _, finished in outputs):
            self.batch_is_full = False
        return outputs


@breaks("token-budget")
class DecodesAreNotChargedToBudget(Router):
    """Prompts get the whole budget, and the decodes of the step come on top."""

    def prefill_budget(self, decodes):
        return self.token_budget


@breaks("fcfs")
class OverBudgetEntryGoesToBackOfQueue(Router):
    """An entry that does not fit this step is put back at the wrong end of the queue."""

    def put_back(self, entry):
        self.queue.append(entry)


@breaks("slot-refill")
class WaitsForEnoughQueuedRequests(Router):
    """It delays a prefill for some steps, unless the queue is long compared with the batch."""

    waiting_served_ratio = 0.3
    max_waiting_tokens = 20
    waited = 0

    def next_batch(self, budget):
        self.waited += 1
        min_size = int(len(self.batch) * self.waiting_served_ratio + 0.5)
        if len(self.queue) < min_size and self.waited < self.max_waiting_tokens:
            return []
        admitted = super().next_batch(budget)
        if admitted:
            self.waited = 0
        return admitted


@breaks("slot-hold")
class BatchSizeOnlyLimitsEachForward(Router):
    """Prefill passes admit without regard to running requests, which then wait to decode."""

    def room(self):
        return self.max_batch_size

    def decoding(self):
        return super().decoding()[: self.max_batch_size]

    def plan(self):
        for entry in self.batch:
            if not entry.generated:
                return [(entry, min(entry.input_length - entry.cache_length, self.token_budget))]
        admitted = self.next_batch(self.token_budget)
        self.batch += [entry for entry, _ in admitted]
        return admitted or [(entry, 1) for entry in self.decoding()]


@breaks("capacity", "slot-hold")
class OneRequestTooMany(Engine):
    def has_slot(self):
        return len(self.running) <= self.max_batch_size


@breaks("capacity")
class ResumedRequestSkipsTheLimit(Engine):
    """Victims go to the back of the queue, which is allowed, so others can take their place."""

    def requeue(self, request):
        self.waiting.append(request)

    def has_slot(self):
        return self.waiting[0].preemptions > 0 or super().has_slot()


@breaks("capacity")
class LongChunkTakesTwoRows(Engine):
    def call(self, rows):
        heads = [(id, start, tokens[:4], slots) for id, start, tokens, slots in rows if tokens[4:]]
        tails = [
            (id, start + 4, tokens[4:], slots) if tokens[4:] else (id, start, tokens, slots)
            for id, start, tokens, slots in rows
        ]
        return list(self.model(heads + tails))[len(heads) :]


@breaks("token-budget")
class DecodingIsNotCharged(Engine):
    def budget(self):
        return super().budget() + sum(request.decoding for request in self.batch)


@breaks("token-budget")
class LastPromptTokenRidesAlong(Engine):
    """Avoids a last chunk of one token by going one over."""

    def chunk(self, request):
        count = super().chunk(request)
        return count + 1 if 0 < count == request.remaining - 1 else count


@breaks("token-budget")
class RecomputeIsNotSplit(Engine):
    def chunk(self, request):
        resuming = request.preemptions and not request.computed
        return request.remaining if resuming else super().chunk(request)


@breaks("fcfs")
class ShortestPromptFirst(Engine):
    def next_up(self):
        return min(self.waiting, key=lambda request: request.prompt_length)


@breaks("fcfs")
class LongestCachedPrefixFirst(PrefixCaching):
    def next_up(self):
        return max(self.waiting, key=lambda request: len(self.hits(request)))


@breaks("fcfs")
class OvertakesAPromptThatMustBeSplit(Engine):
    def next_up(self):
        whole = (request for request in self.waiting if request.remaining <= self.budget())
        return next(whole, self.waiting[0])


@breaks("fcfs")
class AbortFillsTheGapWithTheNewest(Engine):
    def unlist(self, request):
        if request in self.waiting:
            self.waiting[self.waiting.index(request)] = self.waiting[-1]
            self.waiting.pop()
        else:
            super().unlist(request)


@breaks("slot-refill")
class StaticBatching(Engine):
    def admit(self):
        if not self.running:
            super().admit()


@breaks("slot-refill")
class FreedSlotRestsOneStep(Engine):
    resting = 0

    def finish(self, request):
        super().finish(request)
        self.resting += 1

    def has_slot(self):
        return len(self.running) + self.resting < self.max_batch_size

    def admit(self):
        super().admit()
        self.resting = 0


@breaks("slot-refill")
class DecodesSixteenAtMost(Engine):
    def runnable(self, request):
        return not request.decoding or len(self.batch) < 16


@breaks("slot-hold")
class TakesTurns(Engine):
    """Starts everybody, and serves whoever has had the fewest tokens."""

    def schedule(self):
        self.admit()
        idle = [request for request in self.running if request not in self.batch]
        self.advance(sorted(idle, key=lambda request: request.sent))

    def has_slot(self):
        return len(self.batch) < self.max_batch_size

    def runnable(self, request):
        return self.has_slot()


@breaks("slot-hold")
class PrefillsOneAhead(PromptsFirst):
    def has_slot(self):
        return len(self.running) <= self.max_batch_size and len(self.batch) < self.max_batch_size

    def runnable(self, request):
        return len(self.batch) < self.max_batch_size


@breaks("slot-hold")
class LongAnswerYieldsItsSlot(Engine):
    """After six tokens, a request is paused for any newcomer, and keeps its blocks."""

    def schedule(self):
        self.advance(request for request in self.running if request.sent < 6)
        self.admit()
        self.advance(request for request in self.running if request.sent >= 6)

    def has_slot(self):
        young = sum(request.sent < 6 for request in self.running)
        return max(young, len(self.batch)) < self.max_batch_size

    def runnable(self, request):
        return len(self.batch) < self.max_batch_size


@breaks("no-recompute")
class ChunksOverlapByOne(Engine):
    def mark_computed(self, request, count):
        super().mark_computed(request, count - (1 < count < request.remaining))


@breaks("no-recompute")
class DecodingRedoesTheLastPromptToken(Engine):
    """The pass over the prompt only fills the cache."""

    def mark_computed(self, request, count):
        super().mark_computed(request, count - (1 < count == request.remaining))


@breaks("no-recompute")
class AbortRestartsTheRestOfTheBatch(Engine):
    def cancel(self, request):
        was_running = request in self.running
        super().cancel(request)
        while was_running and self.running:
            self.preempt(self.running[-1])


@breaks("fcfs")
class QueueIsSortedById(Engine):
    def next_up(self):
        return min(self.waiting, key=lambda request: (len(request.id), request.id))


@breaks("slot-refill")
class LateAndStatic(OneStepLate):
    def admit(self):
        if not self.running:
            super().admit()


@breaks("slot-refill", "abort", "finish")
class LateWithoutSayingSo(OneStepLate):
    lag = 0


@breaks("slot-refill")
class ExactFitIsTurnedAway(Engine):
    """Beside others, a prompt is admitted only if it leaves some of the budget over."""

    def start(self, request):
        is_exact = self.running and request.remaining == self.budget()
        return not (is_exact and self.total_blocks == math.inf) and super().start(request)


@breaks("slot-refill")
class PausesEveryHundredSteps(Engine):
    steps = 0

    def schedule(self):
        self.steps += 1
        if self.steps % 100:
            super().schedule()


@breaks("no-recompute")
class LongAnswerIsPreemptedForTheQueue(Engine):
    def schedule(self):
        for request in list(self.running):
            if self.waiting and request.sent == 16 and not request.preemptions:
                self.preempt(request)
        super().schedule()


@breaks("slot-refill")
class WaitsForEachResult(OneStepLate):
    """It has no placeholders, so a request sits out the step in which its token is in flight."""

    def runnable(self, request):
        return not self.is_in_flight(request)


@breaks("slot-refill")
class PlansOneStepAhead(OneStepLate):
    """Arrivals and aborts take effect only in the step after next."""

    def setup(self):
        self.aborted = []

    def abort(self, id):
        self.aborted.append(id)

    def step(self):
        results = self.execute()
        while self.aborted:
            super().abort(self.aborted.pop())
        outputs = self.deliver(results)
        self.batch = {}
        self.schedule()
        return outputs


@breaks("fcfs", "slot-refill")
class OneAtATimeUnderALimit(Engine):
    """With a limit on the cache it serves the newest request first, and alone."""

    def has_slot(self):
        return super().has_slot() and (self.total_blocks == math.inf or not self.running)

    def next_up(self):
        return self.waiting[0 if self.total_blocks == math.inf else -1]


@breaks("fcfs")
class RadixShortestFirstUnderALimit(RadixScheduler):
    """With a limited cache it admits short requests first, and reserves nothing for decoding."""

    new_token_ratio = 0

    def __init__(self, model, max_batch_size, max_step_tokens, kv_tokens):
        super().__init__(model, max_batch_size, max_step_tokens, kv_tokens)
        self.limited = kv_tokens is not None

    def candidates(self):
        if self.limited:
            return sorted(self.queue, key=lambda req: len(req.fill_ids))
        return super().candidates()


@breaks("slot-refill")
class NeverBatchesWithACache(Engine):
    def has_slot(self):
        return super().has_slot() and (self.total_blocks == math.inf or not self.running)


@breaks("fcfs", "slot-refill")
class StaticLifoWithACache(Engine):
    def admit(self):
        if self.total_blocks == math.inf or not self.running:
            super().admit()

    def next_up(self):
        return self.waiting[0 if self.total_blocks == math.inf else -1]


@breaks("no-recompute")
class PreemptsWithRoomToSpare(Engine):
    """With a limit on the cache, each request starts again when it gets its second block."""

    def make_room(self, request, count):
        if (
            self.total_blocks < math.inf
            and self.missing(request, count)
            and not request.preemptions
        ):
            self.preempt(request)
            return False
        return super().make_room(request, count)


@breaks("slot-refill")
class RestsAPlace(OneStepLate):
    """A freed place stays empty a step longer than lag needs."""

    resting = 0

    def finish(self, request):
        super().finish(request)
        self.resting += 1

    def has_slot(self):
        return len(self.running) + self.resting < self.max_batch_size

    def schedule(self):
        super().schedule()
        self.resting = 0


@breaks("slot-refill")
class HalfSpeed(OneStepLate):
    steps = 0

    def schedule(self):
        self.steps += 1
        if self.steps % 2:
            super().schedule()
