"""Faults in what clients receive, and in what an abort does."""

from corpus import breaks
from corpus.engine_base import EOS, Engine, OneStepLate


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


@breaks("own-context", "exact-output")
class PreemptionLeavesAPlaceholderInTheContext(OneStepLate):
    def preempt(self, request):
        if self.is_in_flight(request):
            request.tokens[-1] = -1
        super().preempt(request)


@breaks("progress", "exact-output")
class LastResultsAreNeverCollected(OneStepLate):
    def deliver(self, results):
        return super().deliver(results) if self.batch else []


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


@breaks("no-leak", "slot-refill", "progress")
class AbortLeaksItsPlaceInTheBatch(Engine):
    def cancel(self, request):
        self.max_batch_size -= request in self.running
        super().cancel(request)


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
