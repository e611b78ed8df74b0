"""Engines with one fault each, in the calls of a step, or in the rows that they hand over."""

from corpus import breaks
from corpus.engines.bases import EOS, Engine, OneStepLate
from corpus.engines.extended_bases import MultiStep, SeparateCalls


@breaks("no-crash")
class SlotsGiveNone(Engine):
    def slots(self, request):
        return lambda position: None


@breaks("no-crash")
class DecodesHaveNoSlots(Engine):
    def slots(self, request):
        return None if request.decoding else super().slots(request)


@breaks("slot-refill")
class ACallForEachRequest(SeparateCalls):
    def groups(self, rows):
        return [[row] for row in rows]


@breaks("slot-refill")
class DecodesInPairs(SeparateCalls):
    def groups(self, rows):
        prompts, decodes = super().groups(rows)
        return prompts, *(decodes[n : n + 2] for n in range(0, len(decodes), 2))


@breaks("slot-refill")
class LaterRoundsAreForTheOldest(MultiStep):
    def next_round(self):
        return super().next_round()[:1]


@breaks("slot-refill")
class ServesAStaticBatchInOneStep(MultiStep):
    def step(self):
        outputs = Engine.step(self)
        while self.running:
            self.batch = {}
            self.advance(self.running)
            outputs += self.deliver(self.execute())
        return outputs


@breaks("no-leak")
class ManyRoundsAndAnAbortLeaksWhatWasDecoded(MultiStep):
    rounds = 16

    def cancel(self, request):
        del request.blocks[1 + request.prompt_length // self.block_size :]
        super().cancel(request)


@breaks("slot-hold")
class PromptsDoNotCountTowardsTheBatch(SeparateCalls):
    """Each call keeps to the limit, but together they have too many requests under way."""

    def has_slot(self):
        decoding = sum(request.decoding for request in self.running)
        return decoding < self.max_batch_size > len(self.running) - decoding

    def advance(self, requests):
        decodes = [request for request in requests if request.decoding]
        super().advance([r for r in requests if r not in decodes[self.max_batch_size :]])


@breaks("finish")
class ComputesAfterTheEnd(Engine):
    """An idle step goes on with the last request that finished, up to three times."""

    last, extra = None, 0

    def finish(self, request):
        self.last, self.extra = (request, self.slots(request), len(request.blocks)), 3
        super().finish(request)

    def step(self):
        if self.requests or not self.extra:
            return super().step()
        (request, slots, blocks), self.extra = self.last, self.extra - 1
        if request.computed < blocks * self.block_size:
            request.tokens += self.model(
                [(request.id, request.computed, request.tokens[-1:], slots)]
            )
            request.computed += 1
        return []


@breaks("finish")
class PadsTheBatchWithEndedRequests(Engine):
    """After token 0 its client hears no more, but it runs on to its limit."""

    def deliver(self, results):
        outputs = []
        for request, token in results:
            is_last = len(request.output) == request.max_tokens
            if EOS not in request.output[:-1]:
                outputs.append((request.id, token, is_last or token == EOS))
            if is_last:
                self.finish(request)
        return outputs


@breaks("finish")
class LateAndRunsTwoStepsPastTheEnd(OneStepLate):
    def setup(self):
        self.ending = []

    def finish(self, request):
        if request.sent + 2 > request.max_tokens:
            super().finish(request)
        else:
            request.ended = True
            self.ending.append(request)

    def step(self):
        ending, self.ending = self.ending, []
        outputs = super().step()
        for request in ending:
            if request.id in self.requests:
                self.retire(request)
        return outputs
