"""Engines with one fault each, in large blocks, whole prompts, copies, windows or state."""

from corpus import breaks
from corpus.engines.bases import Engine, PrefixCaching
from corpus.engines.extended_bases import (
    CachedWindow,
    Checkpointing,
    CopyOnWrite,
    HostCacheOnly,
    Offloading,
    Recurrent,
    SlidingWindow,
    Swapping,
    WholePrompts,
)

# Large blocks, and whole prompts


@breaks("own-context")
class LargeBlockHashIgnoresItsParent(PrefixCaching):
    block_size = 16

    def key(self, parent, tokens):
        return hash(tuple(tokens))


@breaks("own-context")
class LargeBlockHashSamplesItsTokens(PrefixCaching):
    block_size = 64

    def key(self, parent, tokens):
        return super().key(parent, tokens[:8])


@breaks("no-leak")
class AbortLeaksALargeBlock(Engine):
    block_size = 32

    def cancel(self, request):
        del request.blocks[1:2]
        super().cancel(request)


@breaks("progress")
class LargeBlocksWithoutSayingSo:
    def __init__(self, *arguments):
        engine = type("Paged", (Engine,), {"block_size": 16})(*arguments)
        self.add, self.abort, self.step = engine.add, engine.abort, engine.step


@breaks("progress")
class WholePromptsWithoutSayingSo(WholePrompts):
    splits_prompts = True


@breaks("token-budget")
class EachWholePromptHasTheWholeBudget(WholePrompts):
    def chunk(self, request):
        return request.remaining if self.budget() > 0 else 0


@breaks("no-leak")
class WholePromptLeaksOnAbort(WholePrompts):
    def cancel(self, request):
        del request.blocks[:1]
        super().cancel(request)


# Copies


@breaks("own-context")
class CopyOnWriteForgetsToCopy(CopyOnWrite):
    def fork(self, request, source, shared):
        pass


@breaks("own-context")
class CopyOnWriteStopsASlotShort(CopyOnWrite):
    """The last slot of a block is never needed. This one also leaves out the one before."""

    block_size = 16

    def copy(self, sources, targets):
        super().copy(sources[:-2], targets[:-2])


@breaks("own-context")
class SwapLeavesOutAPartialBlock(Swapping):
    def swap_in(self, request, count):
        super().swap_in(request, request.computed // self.block_size)


@breaks("own-context")
class VictimsShareTheirPlaceOnTheHost(Swapping):
    def host(self, name):
        return super().host(name[1])


@breaks("kv-limit")
class SwapsToTheDevice(Swapping):
    """Its swap space is more of the device's memory."""

    def setup(self):
        super().setup()
        self.places = {}

    def host(self, name):
        return self.device(self.total_blocks + self.places.setdefault(name, len(self.places)))


@breaks("own-context")
class LoadLandsInBlocksFreedByAnAbort(Offloading):
    def cancel(self, request):
        for load in self.loads:
            if load.request is request:
                self.end(load)
        super().cancel(request)

    def end(self, load):
        if not load.request.ended:
            super().end(load)


@breaks("no-leak")
class AbortDuringALoadLeaksItsBlocks(Offloading):
    def end(self, load):
        if not load.request.ended:
            super().end(load)


@breaks("own-context")
class RunsBeforeItsLoadHasLanded(Offloading):
    def begin(self, load):
        super().begin(load)
        load.request.computed = self.loaded_up_to(load)

    def runnable(self, request):
        return True


@breaks("own-context")
class StoresABlockAfterItWasReused(Offloading):
    def setup(self):
        super().setup()
        self.stores = []

    def store(self, block, key):
        self.stores.append((block, key))

    def step(self):
        outputs = super().step()
        while self.stores:
            super().store(*self.stores.pop())
        return outputs


@breaks("slot-refill")
class AllWaitForOneLoad(HostCacheOnly):
    def runnable(self, request):
        return not self.loads


# Sliding windows


@breaks("own-context")
class FreesABlockThatIsStillInTheWindow(SlidingWindow):
    """It goes by the end of the next chunk, and not by its start."""

    def slide(self, request):
        end = request.computed + min(request.remaining, self.max_step_tokens)
        for index in range(min(max(end - self.window, 0), request.computed) // self.block_size):
            if request.blocks[index] is not None:
                self.drop(request, index)

    def slots(self, request):
        return null_block_for_none(request.blocks, self.block_size)


@breaks("own-context")
class LongWindowIsOneShort(SlidingWindow):
    """The block table keeps a freed block, so all is well until another request fills it."""

    block_size, window = 16, 128

    def setup(self):
        self.dropped = {}

    def first_attended(self, request):
        return super().first_attended(request) + 1

    def drop(self, request, index):
        self.dropped[request, index] = request.blocks[index]
        super().drop(request, index)

    def take_block(self):
        return self.new_block() if self.blocks_made < self.total_blocks else self.free.pop(0)

    def slots(self, request):
        table = [
            self.dropped[request, index] if block is None else block
            for index, block in enumerate(request.blocks)
        ]
        return null_block_for_none(table, self.block_size)


@breaks("own-context")
class HitNeedsOnlyItsLastBlock(CachedWindow):
    window = 9

    def blocks_not_needed(self, hit_blocks):
        return max(hit_blocks - 1, 0)

    def slots(self, request):
        return null_block_for_none(request.blocks, self.block_size)


@breaks("no-leak")
class BlocksBehindTheWindowAreLost(SlidingWindow):
    window = 24

    def drop(self, request, index):
        request.blocks[index] = None


@breaks("no-leak")
class PreemptionPastTheWindowLosesBlocks(SlidingWindow):
    """It takes a block table that starts with None for one that was released already."""

    window = 10

    def preempt(self, request):
        if request.blocks[:1] == [None]:
            request.blocks = []
        super().preempt(request)


def null_block_for_none(blocks, size):
    def slot(position):
        block = blocks[position // size]
        return (-1 if block is None else block) * size + position % size

    return slot


# Recurrent state


@breaks("own-context")
class StateSlotIsNotReset(Recurrent):
    """A new slot starts from zeros. One that has been used starts from what it held."""

    def setup(self):
        super().setup()
        self.used = set()

    def source(self, request):
        slot = self.state_of[request]
        was_used = slot in self.used
        self.used.add(slot)
        return slot if was_used else None

    def slots(self, request):
        return None


@breaks("own-context")
class StateFollowsThePlaceInTheBatch(Recurrent):
    def row(self, request, count):
        self.state_of[request] = ("state", self.running.index(request))
        return super().row(request, count)


@breaks("own-context")
class CheckpointIsSavedPastItsEdge(Checkpointing):
    """A chunk that the budget ends inside a block has its state saved for the edge before."""

    def chunk(self, request):
        count = Engine.chunk(self, request)
        return count if count < request.remaining else super().chunk(request)

    def is_at_an_edge(self, request, count):
        return request.computed % self.block_size < count


@breaks("own-context")
class HitOutrunsItsCheckpoint(Checkpointing):
    """It takes all the cached KV, with the latest state that it has."""

    def hits(self, request):
        return PrefixCaching.hits(self, request) if super().hits(request) else []

    def restore(self, request, key):
        keys = self.keys(request.tokens[: request.computed])
        super().restore(request, [key for key in keys if key in self.checkpoints][-1])


@breaks("no-leak")
class AbortKeepsItsStateSlot(Recurrent):
    def cancel(self, request):
        self.state_of.pop(request, None)
        super().cancel(request)
