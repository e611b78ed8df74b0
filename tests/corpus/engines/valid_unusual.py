"""Valid engines that lean on what is left free: other ways to lag, and policies with a memory."""

import math
import random

from corpus import conforms
from corpus.engines.bases import ChunkByChunk, Engine, PrefixCaching, PromptsFirst


@conforms
class CollectsBeforeItSchedules(Engine):
    lag = 1
    in_flight = ()

    def step(self):
        outputs = self.deliver(self.in_flight)
        self.batch = {}
        self.schedule()
        self.in_flight = self.execute()
        return outputs


@conforms
class ChoosesAtRandom(PrefixCaching, ChunkByChunk):
    """Chunks, admissions and victims vary, so it never serves a workload twice in the same way."""

    def setup(self):
        super().setup()
        self.random = random.Random(self.max_batch_size)

    def chunk(self, request):
        return min(super().chunk(request), self.random.choice((1, 2, 5, 300)))

    def has_slot(self):
        has_admitted = any(not request.computed for request in self.batch)
        return super().has_slot() and not (has_admitted and self.random.random() < 0.5)

    def victim(self, needy):
        return self.random.choice(self.running[1:])


@conforms
class LearnsToReserve(PromptsFirst):
    """After each pre-emption it reserves more of `max_tokens`, and it never forgets."""

    share = 0

    def preempt(self, request):
        super().preempt(request)
        self.share = min(self.share + 0.5, 1)

    def wanted(self, request, count):
        reserved = request.prompt_length + math.ceil(self.share * request.max_tokens)
        return max(reserved, len(request.tokens))


@conforms
class BacksOffAfterPreempting(Engine):
    pause = 0

    def preempt(self, request):
        super().preempt(request)
        self.pause = 20

    def admit(self):
        self.pause -= 1
        if self.pause < 0 or not any(request.preemptions for request in self.waiting):
            super().admit()


@conforms
class RecomputesATokenAtATime(ChunkByChunk):
    def chunk(self, request):
        return min(super().chunk(request), 1 if request.preemptions else math.inf)

    def fits(self, request, count):
        return super().fits(request, request.remaining)


@conforms
class SlotsOnlyUnderALimit(Engine):
    def slots(self, request):
        return None if self.total_blocks == math.inf else super().slots(request)
