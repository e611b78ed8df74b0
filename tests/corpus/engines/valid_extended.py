"""Valid engines with large blocks, whole prompts, several calls, copies, windows or state."""

from corpus import conforms
from corpus.engines.bases import Engine, OneStepLate, PrefixCaching
from corpus.engines.extended_bases import (
    CachedWindow,
    Checkpointing,
    CopyOnWrite,
    HostCacheOnly,
    MultiStep,
    Offloading,
    Recurrent,
    SeparateCalls,
    SlidingWindow,
    Swapping,
    WholePrompts,
)
from corpus.engines.paged_bases import OverlapScheduler


@conforms
class BlocksOfSixteen(OverlapScheduler):
    block_size = 16


@conforms
class BlocksOfThree(PrefixCaching):
    block_size = 3


@conforms
class WholePromptsInHugeBlocks(WholePrompts, PrefixCaching):
    """It also insists on what the contract promises it."""

    block_size = 128

    def __init__(self, model, max_batch_size, max_step_tokens, kv_tokens):
        super().__init__(model, max_batch_size, max_step_tokens or 256, kv_tokens or 2048)
        assert (kv_tokens or 2048) % self.block_size == 0

    def add(self, id, prompt, max_tokens):
        assert len(prompt) <= self.max_step_tokens
        assert len(prompt) + max_tokens <= (self.total_blocks - 1) * self.block_size
        super().add(id, prompt, max_tokens)


@conforms
class NeverSplitsAPrompt(WholePrompts):
    pass


@conforms
class SeparateCallsForPromptsAndDecoding(SeparateCalls):
    pass


@conforms
class ACallForEachPrompt(SeparateCalls):
    def groups(self, rows):
        prompts, decodes = super().groups(rows)
        return *([row] for row in prompts), decodes


@conforms
class PromptsTakeTheStepsBudgetFirst(SeparateCalls):
    def schedule(self):
        self.advance(request for request in self.running if not request.decoding)
        self.admit()
        self.advance(request for request in self.running if request.decoding)


@conforms
class ThreeRoundsAStep(MultiStep):
    pass


@conforms
class DrainsItsQueueInOneStep(Engine):
    """It batches continuously, all within the step."""

    def step(self):
        outputs = []
        while self.requests:
            outputs += super().step()
        return outputs


@conforms
class CopiesOnWrite(CopyOnWrite):
    block_size = 8


@conforms
class SwapsItsVictims(Swapping):
    pass


@conforms
class OffloadsEvictedBlocks(Offloading):
    pass


@conforms
class KeepsItsPrefixCacheOnTheHost(HostCacheOnly):
    pass


@conforms
class SlidesAWindow(SlidingWindow):
    pass


@conforms
class LateWithACachedWindow(OneStepLate, CachedWindow):
    window = 40


@conforms
class WindowOfOne(SlidingWindow):
    window = 1


@conforms
class StateWithoutKv(Recurrent):
    def slots(self, request):
        return None


@conforms
class CheckpointsItsState(Checkpointing):
    pass
