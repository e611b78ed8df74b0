"""Radix schedulers and routers with one fault each."""

from corpus import breaks
from corpus.fresh_bases_engines import EOS
from corpus.fresh_bases_engines_radix import RadixScheduler
from corpus.fresh_bases_engines_router import Router


@breaks("abort")
class AbortMissesChunkedRequest(RadixScheduler):
    """Abort searches the queue and the batch, but a half-done prompt is in neither."""

    def abort_chunked(self, id):
        pass


@breaks("no-leak", "progress")
class DuplicatePrefixSlotsLeak(RadixScheduler):
    """If two requests compute the same prefix, the second copy is never freed."""

    def free_duplicates(self, req, known):
        pass


@breaks("no-leak", "progress", "slot-refill")
class ChunkedAbortLeaksSeat(RadixScheduler):
    """An abort in the middle of a prompt frees the KV, but not the row of the request table."""

    def abort_chunked(self, id):
        if self.chunked and self.chunked.id == id:
            self.release_kv(self.chunked)
            self.chunked = None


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


@breaks("kv-limit")
class PaddingBlockIsHandedOut(Router):
    """The free list takes in the padding block, so it has one block more than the cache."""

    def make_blocks(self, count):
        return list(range(count + 1))


@breaks("exact-output")
class FirstTokenSkipsEosCheck(Router):
    """Only decodes are checked for token 0, so an answer that starts with it goes on."""

    def should_stop(self, entry, token):
        return entry.generated >= entry.max_new_tokens or (entry.generated > 1 and token == EOS)


@breaks("abort")
class ClosedQueueEntryIsStillPrefilled(Router):
    """A request aborted in the queue is only dropped after its first forward pass."""

    def filter_queue(self):
        pass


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
