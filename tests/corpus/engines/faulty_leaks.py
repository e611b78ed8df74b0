"""Engines with one fault each, in what they give back when a request ends."""

import math

from corpus import breaks
from corpus.engines.bases import EOS, Engine, OneStepLate, PrefixCaching
from corpus.engines.paged_bases import OverlapScheduler, cdiv
from corpus.engines.radix_base import RadixScheduler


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


@breaks("no-leak", "slot-refill", "progress")
class AbortLeaksItsPlaceInTheBatch(Engine):
    def cancel(self, request):
        self.max_batch_size -= request in self.running
        super().cancel(request)


@breaks("no-leak", "progress")
class OverlapLeaksLookaheadBlock(OverlapScheduler):
    """It frees blocks by accepted tokens, and misses one taken for the row after token 0."""

    def free_blocks(self, request):
        if request.status == "finished" and request.tokens[-1] == 0:
            del request.blocks[cdiv(len(request.tokens) - 1, self.block_size) :]
        super().free_blocks(request)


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
