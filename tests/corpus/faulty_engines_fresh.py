"""Paged and overlapped schedulers with one fault each."""

from corpus import breaks
from corpus.fresh_bases_engines import BlockPool, OverlapScheduler, PagedScheduler, cdiv


@breaks("no-crash")
class AbortOfPreemptedRaises(PagedScheduler):
    """It looks for a pre-empted request in the running list."""

    def dequeue(self, request):
        queue = self.waiting if request.status == "waiting" else self.running
        queue.remove(request)


class UnguardedPool(BlockPool):
    def touch(self, block):
        del self.free[block.id]
        block.refs += 1


@breaks("no-crash")
class HitOnLiveBlockRaises(PagedScheduler):
    """A cache hit unlinks the block from the free list, even if a request still holds it."""

    pool_class = UnguardedPool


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


@breaks("exact-output")
class PreemptionResetsMaxTokens(PagedScheduler):
    """Pre-emption folds the output into the prompt, and leaves max_tokens as it was."""

    def preempt(self, request):
        super().preempt(request)
        request.prompt_len = len(request.tokens)


@breaks("exact-output")
class OverlapDropsTokenOfPreempted(OverlapScheduler):
    """A token in flight joins the context of a pre-empted request, but is not sent."""

    def collect(self, results):
        paused = {request.id for request in results if request.status == "preempted"}
        return [out for out in super().collect(results) if out[2] or out[0] not in paused]


@breaks("exact-output", "progress")
class OverlapHoldsLastResultWhenIdle(OverlapScheduler):
    """A step with nothing to launch returns early, and leaves the last results unread."""

    def step(self):
        plan = self.schedule()
        if not plan:
            return []
        return self.collect(self.launch(plan))


@breaks("no-leak", "progress")
class OverlapLeaksLookaheadBlock(OverlapScheduler):
    """It frees blocks by accepted tokens, and misses one taken for the row after token 0."""

    def free_blocks(self, request):
        if request.status == "finished" and request.tokens[-1] == 0:
            del request.blocks[cdiv(len(request.tokens) - 1, self.block_size) :]
        super().free_blocks(request)


@breaks("progress")
class FullPrefixHitNeverRuns(PagedScheduler):
    """A prompt that is cached whole has nothing to compute, and blocks the queue."""

    def max_hit_length(self, request):
        return len(request.tokens)


@breaks("progress")
class WatermarkBlocksLoneRequest(PagedScheduler):
    """Admission keeps a fifth of the cache free, even if nothing is running."""

    def watermark(self, request):
        return self.num_blocks // 5


@breaks("no-recompute")
class ChunkRestartsAtBlockBoundary(PagedScheduler):
    """A chunk that ends inside a block resumes from the start of that block."""

    def execute(self, plan):
        sampled = super().execute(plan)
        for request in plan:
            if request not in sampled:
                request.computed -= request.computed % self.block_size
        return sampled
