"""Threaded batchers that keep what they declare about their timer and their results."""

import math
import time
from concurrent.futures import wait

from batching_conformance import declare
from corpus import conforms
from corpus.threaded_batchers.bases import TimerBatcher, WorkerBatcher
from corpus.threaded_batchers.timer_bases import GroupCommit, Polling, QuietReader, Scheduled


@conforms
@declare(timer="idle")
class ReadsUntilQuiet(QuietReader):
    """A batch leaves when a read times out."""


@conforms
@declare(timer="idle")
class RestartsItsTimer(TimerBatcher):
    """Each arrival replaces the `threading.Timer`."""

    def add(self, request):
        self.disarm()
        self.pending.append(request)
        if self.is_full():
            self.flush()
        else:
            self.arm()


@conforms
@declare(timer="periodic")
class ExportsOnASchedule(Scheduled):
    """The wait runs from the last batch, full or not."""


@conforms
@declare(timer="periodic")
class TicksOnAGrid(Scheduled):
    """The ticks are fixed from the start. Those that a slow handler covers are skipped."""

    def reschedule(self, batch):
        if self.patience() == 0:
            missed = math.floor((time.monotonic() - self.next_tick) / self.wait_s)
            self.next_tick += (missed + 1) * self.wait_s

    def handle(self, batch):
        super().handle(batch)
        with self.lock:
            self.reschedule(batch)


@conforms
@declare(timer="periodic", full_batch_waits=True)
class EmptiesItsBufferEachTick(Scheduled):
    """Only the tick sends, and it goes on until the buffer is empty."""

    def is_full(self):
        return False

    def reschedule(self, batch):
        if not self.pending:
            super().reschedule(batch)


@conforms
@declare(timer="adaptive")
class LingersLessAsItFills(WorkerBatcher):
    """The fuller the batch, the less there is to gain by waiting."""

    def deadline(self):
        room = 1 - len(self.pending) / self.max_batch_size
        return self.pending[0].arrived + room * self.wait_s


@conforms
@declare(timer="none")
class CommitsInGroups(GroupCommit):
    """As a database writes its log."""


@conforms
@declare(tolerance_ms=2.5)
class PollsForEverything(Polling):
    """Full and partial batches are both up to 2 ms late."""


@conforms
@declare(results=False)
class BlocksUntilSent(WorkerBatcher):
    """`submit` blocks until the batch has been tried, and gives nothing."""

    def submit(self, item):
        wait([super().submit(item)])


@conforms
@declare(timer="periodic", results=False)
class HandsOutReceipts(Scheduled):
    """`submit` gives a receipt at once, which is no result."""

    def submit(self, item):
        super().submit(item)
        return f"queued {item}"
