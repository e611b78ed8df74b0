"""Faults that need a rare state, a long history or an unusual input."""

import math

from corpus import breaks
from corpus.engine_base import EOS, ChunkByChunk, Engine, OneStepLate, PrefixCaching


@breaks("own-context")
class HashIgnoresOrder(PrefixCaching):
    def key(self, parent, tokens):
        return super().key(parent, sorted(tokens))


@breaks("own-context")
class HashKeepsOneByteOfEachToken(PrefixCaching):
    def key(self, parent, tokens):
        return super().key(parent, [token % 256 for token in tokens])


@breaks("own-context")
class HashLooksBackOneBlock(PrefixCaching):
    """A block's key covers its own tokens and those of the block before, but no earlier ones."""

    def keys(self, tokens):
        size = self.block_size
        for end in range(size, len(tokens) + 1, size):
            yield self.key(end, tokens[max(end - 2 * size, 0) : end])


@breaks("own-context")
class EndAtTheLimitFreesTwice(Engine):
    def send(self, request, token):
        blocks, output = request.blocks, super().send(request, token)
        if token == EOS and request.sent == request.max_tokens:
            self.free += blocks
        return output


@breaks("own-context")
class SecondAbortFreesAgain(Engine):
    def setup(self):
        self.last_held = {}

    def abort(self, id):
        self.free += self.last_held.pop(id, [])
        if id in self.requests:
            self.last_held[id] = self.requests[id].blocks
        super().abort(id)


@breaks("own-context")
class BlockNumbersAreOneByte(Engine):
    def slots(self, request):
        slot = super().slots(request)
        return lambda position: slot(position) % (256 * self.block_size)


@breaks("own-context")
class SecondPreemptionKeepsItsPosition(Engine):
    def rewind(self, request):
        if request.preemptions < 2:
            super().rewind(request)


@breaks("exact-output")
class EndTokenOfAPartialChunkEnds(Engine):
    def call(self, rows):
        self.replies = dict(zip(self.batch, self.model(rows), strict=True))
        return self.replies.values()

    def samples(self, request):
        return super().samples(request) or self.replies[request] == EOS


@breaks("exact-output")
class WrongTokensWithoutSlots(Engine):
    def slots(self, request):
        return None

    def mark_computed(self, request, count):
        super().mark_computed(request, count + (request.remaining > count + 1))


@breaks("progress")
class AbortMatchesAPrefixOfTheId(Engine):
    def abort(self, id):
        for other in list(self.requests):
            if other.startswith(id):
                super().abort(other)


@breaks("progress")
class GivesUpAtTheThirdPreemption(Engine):
    def requeue(self, request):
        if request.preemptions < 3:
            super().requeue(request)
        else:
            del self.requests[request.id]


@breaks("progress")
class QueueHoldsAThousand(Engine):
    def enqueue(self, request):
        if len(self.waiting) < 1024:
            super().enqueue(request)


@breaks("no-leak")
class AbortLeaksOneSlot(Engine):
    block_size = 1

    def cancel(self, request):
        del request.blocks[-1:]
        super().cancel(request)


@breaks("no-leak")
class AbortWithinAPromptLeaksABlock(Engine):
    def cancel(self, request):
        if 0 < request.computed < request.prompt_length:
            request.blocks.pop()
        super().cancel(request)


@breaks("no-leak")
class AbortOfAVictimLosesABlock(Engine):
    def cancel(self, request):
        self.total_blocks -= request.preemptions > 0 and request in self.waiting
        super().cancel(request)


@breaks("no-leak")
class AbortOfALastTokenInFlightLeaks(OneStepLate):
    def cancel(self, request):
        if self.is_in_flight(request) and not self.runnable(request):
            del request.blocks[-1:]
        super().cancel(request)


@breaks("no-leak")
class SharedBlockIsNeverFreed(PrefixCaching):
    def share(self, block):
        self.references[block] += self.references[block] > 0
        super().share(block)


@breaks("no-leak", "progress")
class PreemptionLeaksItsPlaceInTheBatch(Engine):
    def preempt(self, request):
        super().preempt(request)
        self.max_batch_size -= 1


@breaks("no-leak", "progress", "slot-refill")
class AbortKeepsItsShareOfTheBudget(Engine):
    def cancel(self, request):
        if 0 < request.computed < request.prompt_length:
            self.max_step_tokens -= min(request.remaining, 2)
        super().cancel(request)


@breaks("kv-limit")
class OneSlotTooMany(ChunkByChunk):
    block_size = 1

    def setup(self):
        self.total_blocks += 1


@breaks("fcfs")
class QueueIsSortedById(Engine):
    def next_up(self):
        return min(self.waiting, key=lambda request: (len(request.id), request.id))


@breaks("slot-refill")
class LateAndStatic(OneStepLate):
    def admit(self):
        if not self.running:
            super().admit()


@breaks("slot-refill", "abort")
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
