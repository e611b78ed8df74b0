"""Engines with one fault each, in what clients receive or what an abort does."""

from corpus import breaks
from corpus.engines.bases import EOS, Engine, OneStepLate
from corpus.engines.paged_bases import BlockPool, OverlapScheduler, PagedScheduler
from corpus.engines.radix_base import RadixScheduler
from corpus.engines.router_base import Router


@breaks("exact-output")
class OneTokenTooMany(Engine):
    def is_last(self, request, token):
        return token == EOS or request.sent > request.max_tokens


@breaks("exact-output")
class EndAsFirstTokenIsMissed(Engine):
    def is_last(self, request, token):
        return (token == EOS and request.sent > 1) or request.sent >= request.max_tokens


@breaks("exact-output", "progress", "slot-hold")
class EndTokenIsTakenForNoToken(Engine):
    """To its client, the request never finishes."""

    def deliver(self, results):
        return [output for output in super().deliver(results) if output[1]]


@breaks("exact-output")
class SendsTheTokenOfAPartialChunk(Engine):
    def call(self, rows):
        self.sampled = dict(zip(self.batch, self.model(rows), strict=True))
        return self.sampled.values()

    def deliver(self, results):
        partial = [request for request in self.batch if request not in dict(results)]
        return super().deliver(results) + [(r.id, self.sampled[r], False) for r in partial]


@breaks("exact-output")
class ResendsAfterPreemption(Engine):
    def rewind(self, request):
        super().rewind(request)
        del request.tokens[request.prompt_length :]
        request.sent = 0


@breaks("exact-output")
class LimitRestartsAfterPreemption(Engine):
    """The output so far becomes part of the prompt, and `max_tokens` stays as it was."""

    def rewind(self, request):
        super().rewind(request)
        request.prompt_length, request.sent = len(request.tokens), 0


@breaks("exact-output")
class SendsTheTokenInFlightAfterTheEnd(OneStepLate):
    def deliver(self, results):
        ended = [(r, token) for r, token in self.in_flight if r.ended and EOS in r.output[: r.sent]]
        return super().deliver(results) + [(r.id, token, False) for r, token in ended]


@breaks("exact-output", "progress")
class PreemptionLosesTheTokenInFlight(OneStepLate):
    """The token stays in the context and is counted, but the client never sees it."""

    def deliver(self, results):
        victims = {request.id for request in self.waiting}
        return [output for output in super().deliver(results) if output[0] not in victims]


@breaks("no-crash")
class VictimThatEndsInFlightRaises(OneStepLate):
    def finish(self, request):
        self.running.index(request)
        super().finish(request)


@breaks("no-crash", "abort")
class AbortAfterTheEndRaises(Engine):
    def abort(self, id):
        self.cancel(self.requests[id])


@breaks("no-crash", "abort")
class ResultForAnAbortedRequestRaises(OneStepLate):
    def cancel(self, request):
        super().cancel(request)
        request.ended = False

    def send(self, request, token):
        return super().send(self.requests[request.id], token)


@breaks("abort")
class AbortMissesAWaitingRequest(Engine):
    def cancel(self, request):
        if request in self.running or request.preemptions:
            super().cancel(request)


@breaks("abort")
class AbortMissesAVictim(Engine):
    def cancel(self, request):
        if request in self.running or not request.preemptions:
            super().cancel(request)


@breaks("abort")
class AbortMissesARequestInFlight(OneStepLate):
    def cancel(self, request):
        if not self.is_in_flight(request):
            super().cancel(request)


@breaks("abort")
class OnlyTheLastAbortOfAStepCounts(Engine):
    doomed = None

    def abort(self, id):
        self.doomed = id

    def schedule(self):
        super().abort(self.doomed)
        self.doomed = None
        super().schedule()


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


@breaks("abort")
class AbortMissesChunkedRequest(RadixScheduler):
    """Abort searches the queue and the batch, but a half-done prompt is in neither."""

    def abort_chunked(self, id):
        pass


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


@breaks("no-crash")
class IdleStepRaises(Engine):
    def execute(self):
        self.widest_row = max(self.batch.values())
        return super().execute()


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
