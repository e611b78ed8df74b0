"""Engines with one fault each, which stops a request from ever finishing."""

from corpus import breaks
from corpus.engines.bases import ChunkByChunk, Engine, OneStepLate, PrefixCaching
from corpus.engines.paged_bases import PagedScheduler


@breaks("progress", "slot-refill", "fcfs")
class FullyCachedPromptHasNothingToRun(PrefixCaching):
    def reusable(self, request):
        return request.tokens

    def plan(self, request, count):
        if count:
            super().plan(request, count)


@breaks("progress", "exact-output")
class LastResultsAreNeverCollected(OneStepLate):
    def deliver(self, results):
        return super().deliver(results) if self.batch else []


@breaks("progress", "no-leak")
class AbortLeavesAdmissionClosed(Engine):
    """A pre-emption closes admission until a request finishes, and an abort doesn't count."""

    closed = False

    def preempt(self, request):
        super().preempt(request)
        self.closed = True

    def finish(self, request):
        super().finish(request)
        self.closed = False

    def admit(self):
        if not self.closed:
            super().admit()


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
