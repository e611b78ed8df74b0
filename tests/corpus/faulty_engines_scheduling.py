"""Faults in which request runs when, and on how many tokens."""

from corpus import breaks
from corpus.engine_base import ChunkByChunk, Engine, PrefixCaching, PromptsFirst


@breaks("no-crash")
class IdleStepRaises(Engine):
    def execute(self):
        self.widest_row = max(self.batch.values())
        return super().execute()


@breaks("no-crash")
class SeparateCallsForPromptsAndDecoding(Engine):
    def call(self, rows):
        tokens = {}
        for decoding in (True, False):
            if part := [row for row in rows if self.requests[row[0]].decoding == decoding]:
                tokens.update(zip([row[0] for row in part], self.model(part), strict=True))
        return [tokens[row[0]] for row in rows]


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


@breaks("progress")
class WatermarkStopsALoneRequest(Engine):
    def fits(self, request, count):
        return self.missing(request, count) + min(2, self.total_blocks / 4) <= self.available()


@breaks("progress")
class PromptsEvictEachOther(ChunkByChunk):
    """A livelock: every step computes something, and none of it is new."""

    max_chunk = 2

    def victim(self, needy):
        return max(self.running, key=lambda request: request.computed)


@breaks("progress", "exact-output")
class VictimIsForgotten(Engine):
    def requeue(self, request):
        del self.requests[request.id]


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
