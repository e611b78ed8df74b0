"""Faults in who holds which block of the KV cache."""

import math

from corpus import breaks
from corpus.engine_base import EOS, Engine, OneStepLate, PrefixCaching


@breaks("kv-limit")
class OneBlockTooMany(Engine):
    def setup(self):
        self.total_blocks += 1


@breaks("kv-limit")
class OnlyAdmissionChecksForRoom(Engine):
    def make_room(self, request, count):
        self.grow(request, count)
        return True


@breaks("kv-limit")
class CachedBlocksAreNeverEvicted(PrefixCaching):
    def evict(self):
        return self.new_block()


@breaks("own-context")
class WorkerKeepsTheOldBlockTable(Engine):
    """The worker only ever appends to its copy, also when a request is resumed."""

    def setup(self):
        self.tables = {}

    def slots(self, request):
        table, size = self.tables.setdefault(request, []), self.block_size
        table += request.blocks[len(table) :]
        return lambda position: table[position // size] * size + position % size


@breaks("own-context")
class AbortAfterTheEndFreesAgain(Engine):
    def setup(self):
        self.last_held = {}

    def finish(self, request):
        self.last_held[request.id] = request.blocks
        super().finish(request)

    def abort(self, id):
        super().abort(id)
        self.free += self.last_held.pop(id, [])


@breaks("own-context")
class AbortOfAVictimFreesAgain(Engine):
    def setup(self):
        self.last_held = {}

    def preempt(self, request):
        self.last_held[request] = request.blocks
        super().preempt(request)

    def cancel(self, request):
        if request in self.waiting:
            self.free += self.last_held.pop(request, [])
        super().cancel(request)


@breaks("own-context")
class ChunkEdgeSkipsAToken(Engine):
    def mark_computed(self, request, count):
        super().mark_computed(request, count + (request.remaining > count + 1))


@breaks("own-context")
class HashIgnoresTheParentBlock(PrefixCaching):
    def key(self, parent, tokens):
        return super().key(0, tokens)


@breaks("own-context")
class SharesAPartialBlock(PrefixCaching):
    """A prompt that extends a running one writes into that one's last block, with no copy."""

    def attach(self, request):
        super().attach(request)
        for other in self.running:
            length = other.prompt_length
            if (
                request.computed < length <= min(other.computed, len(request.tokens) - 1)
                and length - request.computed < self.block_size
                and request.tokens[:length] == other.tokens[:length]
            ):
                request.blocks.append(other.blocks[len(request.blocks)])
                request.computed = length
                self.share(request.blocks[-1])
                break


@breaks("own-context")
class PublishesBlocksBeforeTheyAreComputed(PrefixCaching):
    """Harmless until a request is aborted or pre-empted in the middle of its prompt."""

    def plan(self, request, count):
        super().plan(request, count)
        self.publish(request, request.prompt_length)


@breaks("own-context")
class PublishesTheSlotOfTheNewToken(PrefixCaching):
    """A request's last token is never computed, so a follow-up prompt finds that slot unwritten."""

    def finish(self, request):
        self.publish(request, len(request.tokens))
        super().finish(request)


@breaks("own-context")
class EvictedBlockStaysInTheIndex(PrefixCaching):
    def forget(self, block):
        del self.key_of[block]


@breaks("own-context")
class SharedBlockIsFreedByItsFirstOwner(PrefixCaching):
    def share(self, block):
        self.references[block] = 1
        self.unused.pop(block, None)


@breaks("own-context")
class CacheHitStaysEvictable(PrefixCaching):
    def share(self, block):
        self.references[block] += 1


@breaks("progress", "slot-refill", "fcfs")
class FullyCachedPromptHasNothingToRun(PrefixCaching):
    def reusable(self, request):
        return request.tokens

    def plan(self, request, count):
        if count:
            super().plan(request, count)


@breaks("no-leak", "progress")
class AbortLeaksBlocks(Engine):
    def cancel(self, request):
        request.blocks = []
        super().cancel(request)


@breaks("no-leak", "progress")
class EarlyEndLeaksTheReservation(Engine):
    """Reserves for `max_tokens`, and gives back only what was used."""

    def wanted(self, request, count):
        return request.prompt_length + request.max_tokens

    def finish(self, request):
        del request.blocks[math.ceil(len(request.tokens) / self.block_size) :]
        super().finish(request)


@breaks("no-leak", "progress")
class PreemptionLeaksABlock(Engine):
    def preempt(self, request):
        request.blocks.pop()
        super().preempt(request)


@breaks("no-leak", "progress")
class LeaksABlockEveryTwentyRequests(Engine):
    served = 0

    def finish(self, request):
        self.served += 1
        if self.served % 20 == 0:
            request.blocks.pop()
        super().finish(request)


@breaks("no-leak", "progress")
class FailedAdmissionKeepsItsReferences(PrefixCaching):
    def detach(self, request):
        request.blocks = []
        super().detach(request)


@breaks("no-leak", "progress")
class LeaksTheBlockTakenAfterTheEnd(OneStepLate):
    """The step in flight after an end token can open a new block, which nobody gives back."""

    def finish(self, request):
        if request.output[request.sent - 1] == EOS:
            used = request.prompt_length + request.sent - 1
            del request.blocks[math.ceil(used / self.block_size) :]
        super().finish(request)
