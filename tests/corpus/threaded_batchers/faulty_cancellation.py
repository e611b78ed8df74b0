"""Threaded batchers with one fault each, which shows when a caller gives up."""

import logging
from concurrent.futures import InvalidStateError
from contextlib import suppress

from corpus import breaks
from corpus.threaded_batchers.bases import QueueBatcher, TimerBatcher, WorkerBatcher
from corpus.threaded_batchers.service_bases import ServiceQueueBatcher

log = logging.getLogger(__name__)


@breaks("cancellation")
class CancelledCallerStrandsOthers(WorkerBatcher):
    """N=3; 0, 2, 30, with a cancelled at 5: b is never answered."""

    def answer(self, batch, results):
        with suppress(InvalidStateError):
            for position, request in enumerate(batch):
                request.answer.set_result(results[position])


@breaks("cancellation")
class MisalignsResultsAfterDrop(QueueBatcher):
    """Leaves cancelled requests out of the batch, but not out of the callers to be answered."""

    def handle(self, batch):
        self.everyone = batch
        if wanted := [request for request in batch if not request.answer.cancelled()]:
            super().handle(wanted)

    def answer(self, batch, results):
        super().answer(self.everyone, results)


@breaks("cancellation")
class CancelledHeadDiscardsBatch(TimerBatcher):
    """Looks only at the oldest caller to decide whether a batch is still wanted."""

    def handle(self, batch):
        if not batch[0].answer.cancelled():
            super().handle(batch)


@breaks("cancellation")
class CancelledFutureAbortsDelivery(ServiceQueueBatcher):
    """One try block wraps all the answers, so a cancelled caller strands the rest."""

    def claim(self, batch):
        return batch

    def resolve(self, batch, results):
        try:
            super().resolve(batch, results)
        except InvalidStateError:
            log.debug("the caller went away")
