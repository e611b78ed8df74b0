"""Conforming engines in the style of real inference servers."""

from corpus import conforms
from corpus.engines.paged_bases import OverlapScheduler, PagedScheduler
from corpus.engines.radix_base import RadixScheduler
from corpus.engines.router_base import Router


@conforms
class PagedWithPrefixCache(PagedScheduler):
    """Chunked prefill and pre-emption, with blocks shared even between the rows of one step."""


@conforms
class PagedWithShortChunksAndWatermark(PagedScheduler):
    """Prompts run three tokens at a time, and admission keeps headroom for running requests."""

    block_size = 1

    def chunk_size(self, request, start, budget):
        return min(super().chunk_size(request, start, budget), 3)

    def watermark(self, request):
        return len(self.running)


@conforms
class OverlapWithPreemption(OverlapScheduler):
    """Results come one step late, and a request may be pre-empted with a token in flight."""


@conforms
class OverlapWithDeferredAborts(OverlapScheduler):
    """An abort waits until the next step has been launched."""

    block_size = 4
    prefix_caching = False

    def __init__(self, *args):
        super().__init__(*args)
        self.aborts = []

    def abort(self, id):
        self.aborts.append(id)

    def step(self):
        outputs = super().step()
        while self.aborts:
            super().abort(self.aborts.pop())
        return outputs


@conforms
class RadixPrefillFirst(RadixScheduler):
    """Prompts run before decodes, over a radix cache with eviction and retraction."""


@conforms
class RouterWithLazyAborts(Router):
    """It reserves blocks at admission, and drops closed requests at the start of a step."""


@conforms
class RouterWithOpaqueCache(Router):
    """It admits one request in a step, cannot name its slots, and yields its results."""

    def room(self):
        return min(super().room(), 1)

    def slots(self, entry):
        return None

    def step(self):
        yield from super().step()


@conforms
class RadixShortestFirstUnderPressure(RadixScheduler):
    """When its queue outgrows the cache it admits short requests first. It reserves nothing."""

    new_token_ratio = 0

    def __init__(self, model, max_batch_size, max_step_tokens, kv_tokens):
        super().__init__(model, max_batch_size, max_step_tokens, kv_tokens)
        self.capacity = kv_tokens

    def candidates(self):
        queued = sum(len(req.fill_ids) for req in self.queue)
        if self.capacity is not None and 2 * queued > self.capacity:
            return sorted(self.queue, key=lambda req: len(req.fill_ids))
        return super().candidates()
