"""Engines that keep every rule, in ways as unlike as the rules allow."""

from corpus import conforms
from corpus.engines.bases import ChunkByChunk, Engine, OneStepLate, PrefixCaching, PromptsFirst


@conforms
class Mixed(Engine):
    pass


@conforms
class PromptsBeforeDecoding(PromptsFirst):
    block_size = 2


@conforms
class ReservesEverything(Engine):
    """Never pre-empts."""

    def wanted(self, request, count):
        return request.prompt_length + request.max_tokens


@conforms
class CachesPrefixes(PrefixCaching):
    pass


@conforms
class SharesWithinAStep(PrefixCaching, ChunkByChunk):
    """A row may read slots that another row of the same step writes, even a later row."""

    block_size = 1

    def plan(self, request, count):
        super().plan(request, count)
        self.publish(request, request.computed + count)

    def call(self, rows):
        return list(self.model(rows[::-1]))[::-1]


@conforms
class Late(OneStepLate):
    pass


@conforms
class LateWithPrefixCache(OneStepLate, PrefixCaching, ChunkByChunk):
    block_size = 2


@conforms
class LateWithoutForesight(OneStepLate, PromptsFirst):
    """Runs one step past `max_tokens` too, and drops that token."""

    def runnable(self, request):
        return True


@conforms
class LateButRefillsAtOnce(OneStepLate):
    """Gives a request's place away while its last token is in flight."""

    def has_slot(self):
        return sum(map(self.runnable, self.running)) < self.max_batch_size


@conforms
class LateToAbort(OneStepLate):
    """A request that is aborted in flight runs one more step, and gets the token that was due."""

    doomed = ()

    def cancel(self, request):
        if self.is_in_flight(request) and self.runnable(request):
            self.doomed = [*self.doomed, request]
        else:
            super().cancel(request)

    def step(self):
        outputs = super().step()
        for request in self.doomed:
            if not request.ended:
                self.retire(request)
        self.doomed = ()
        return outputs


@conforms
class OneAdmissionAStep(Engine):
    block_size = 1

    def admit(self):
        if self.waiting and self.has_slot() and self.budget() > 0:
            self.start(self.waiting[0])


@conforms
class PreemptsTheOldest(Engine):
    """The victim also goes to the back of the queue."""

    block_size = 2

    def victim(self, needy):
        return next((request for request in self.running if request is not needy), needy)

    def requeue(self, request):
        self.waiting.append(request)


@conforms
class PreemptsWhoeverAsks(Engine):
    """Under memory pressure it also admits whatever fits, in any order."""

    def victim(self, needy):
        return needy

    def next_up(self):
        return next((request for request in self.waiting if self.fits(request, 1)), self.waiting[0])


@conforms
class SmallFixedChunks(ChunkByChunk):
    """Several prompts are under way at once, and a later one can get its first token sooner."""

    max_chunk = 2


@conforms
class ReluctantToSplitPrompts(Engine):
    """While others run, it admits nobody unless some whole prompt fits the rest of the budget."""

    def start(self, request):
        worthwhile = any(other.remaining <= self.budget() for other in self.waiting)
        return (worthwhile or not self.running) and super().start(request)


@conforms
class KeepsAWatermark(PrefixCaching):
    """Leaves two blocks free for those that run. A request that would be alone may take them."""

    def fits(self, request, count):
        return self.missing(request, count) + (2 if self.running else 0) <= self.available()


@conforms
class UsesTheDefaultLimits(Engine):
    """It also walks through the whole cache before it reuses a block, and numbers slots oddly."""

    def __init__(self, model, max_batch_size, max_step_tokens, kv_tokens):
        super().__init__(model, max_batch_size, max_step_tokens or 256, kv_tokens or 2048)

    def take_block(self):
        return self.new_block() if self.blocks_made < self.total_blocks else self.free.pop(0)

    def slots(self, request):
        slot = super().slots(request)
        return lambda position: 1_000_000 - 7 * slot(position)


@conforms
class TuplesAndGenerators(Engine):
    """Nothing happens in a step until its result is read."""

    lag = 0

    def call(self, rows):
        return self.model(
            tuple((id, start, tuple(tokens), slots) for id, start, tokens, slots in rows)
        )

    def step(self):
        yield from reversed(super().step())


@conforms
class WithoutSlots(PrefixCaching):
    """Its rows may start past position 0, with nothing to show where the rest is kept."""

    def slots(self, request):
        return None


@conforms
class WithoutAbort:
    """Has `add` and `step`, and nothing else."""

    def __init__(self, *arguments):
        engine = Engine(*arguments)
        self.add = engine.add
        self.step = lambda: tuple(engine.step())
