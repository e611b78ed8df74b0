"""Engines with one fault each, in who holds which block of the KV cache."""

from corpus import breaks
from corpus.engines.bases import EOS, ChunkByChunk, Engine, OneStepLate, PrefixCaching
from corpus.engines.paged_bases import BlockPool, PagedScheduler
from corpus.engines.router_base import Router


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


@breaks("own-context", "exact-output")
class PreemptionLeavesAPlaceholderInTheContext(OneStepLate):
    def preempt(self, request):
        if self.is_in_flight(request):
            request.tokens[-1] = -1
        super().preempt(request)


@breaks("own-context")
class BlockHashIgnoresParent(PagedScheduler):
    """Blocks with the same tokens are shared, whatever came before them."""

    def hash_block(self, parent, tokens):
        return hash(tuple(tokens))


class StaleIndexPool(BlockPool):
    def evict(self, block):
        block.key = None


@breaks("own-context")
class ReusedBlockStaysInPrefixCache(PagedScheduler):
    """A block that is handed out again can still be found under its old hash."""

    pool_class = StaleIndexPool


@breaks("own-context")
class CachesUncomputedLastToken(PagedScheduler):
    """At the end it caches the block that the last token fills, though that token has no KV."""

    def finish(self, request):
        if request.num_output and request.computed == len(request.tokens) - 1:
            self.cache_blocks(request, len(request.tokens))
        super().finish(request)


class UncountedPool(BlockPool):
    def release(self, block):
        block.refs = 0
        self.free[block.id] = block


@breaks("own-context")
class SharedBlockFreedByFirstOwner(PagedScheduler):
    """The first request to end frees a prefix block that others still read."""

    pool_class = UncountedPool


@breaks("kv-limit")
class PaddingBlockIsHandedOut(Router):
    """The free list takes in the padding block, so it has one block more than the cache."""

    def make_blocks(self, count):
        return list(range(count + 1))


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


@breaks("kv-limit")
class OneSlotTooMany(ChunkByChunk):
    block_size = 1

    def setup(self):
        self.total_blocks += 1
