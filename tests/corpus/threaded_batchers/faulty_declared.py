"""Threaded batchers with one fault each, by which they break the design that they declare."""

import math
import threading

from batching_conformance import declare
from corpus import breaks
from corpus.threaded_batchers.bases import TimerBatcher, WorkerBatcher
from corpus.threaded_batchers.timer_bases import GroupCommit, Polling, QuietReader, Scheduled


@breaks("never-early")
@declare(timer="idle")
class QuietForHalfTheWait(QuietReader):
    """N=2; 0: [a]@5."""

    def time_left(self, batch):
        return self.wait_s / 2


@breaks("never-late", "deadline-reset")
@declare(timer="periodic")
class TicksHalfAsOften(Scheduled):
    """N=2; 0: [a]@20."""

    def interval(self):
        return 2 * self.wait_s


@breaks("never-early", "deadline-reset")
@declare(timer="periodic")
class TicksTwiceAsOften(Scheduled):
    """N=2; 1, 6: [a]@5, [b]@10."""

    def interval(self):
        return self.wait_s / 2


@breaks("no-stall", "never-late", "deadline-reset")
@declare(timer="periodic")
class ParksAfterAnEmptyTick(Scheduled):
    """N=2; 15: the worker saves its wake-ups, but only a full batch brings it back."""

    is_parked = False

    def reschedule(self, batch):
        self.is_parked = not batch
        super().reschedule(batch)

    def patience(self):
        return None if self.is_parked else super().patience()


@breaks("handler-error")
@declare(timer="periodic")
class ErrorSkipsTheNextTimer(Scheduled):
    """The next tick is set after the export, and an error jumps past that line."""

    has_tick = True

    def on_error(self, batch, error):
        self.has_tick = False
        super().on_error(batch, error)

    def patience(self):
        return super().patience() if self.has_tick else None


@breaks("batches-form", "never-early")
@declare(timer="periodic", results=False)
class ExportsEachItemAlone(Scheduled):
    """The threshold for a batch has been left at 1."""

    def is_full(self):
        return bool(self.pending)

    def batch_size(self):
        return 1


@breaks("no-stall", "never-late")
@declare(timer="adaptive")
class WaitsForASecondRequest(WorkerBatcher):
    """It sends as soon as it has two, and has no timer for one that stays alone."""

    def is_full(self):
        return len(self.pending) >= min(2, self.max_batch_size)

    def patience(self):
        return None


@breaks("batches-form")
@declare(timer="none")
class CommitsUnderTheLock(GroupCommit):
    """Each caller runs the handler with the lock held, so nothing gathers behind it."""

    def add(self, request):
        self.handle([request])


@breaks("never-late")
@declare(tolerance_ms=2.5)
class PollerAddsAFifthToTheWait(Polling):
    """Beside the polling, which it declares, it has a margin that grows with the wait."""

    def deadline(self):
        return super().deadline() + self.wait_s / 5


@breaks("full-batch", "never-late")
@declare(full_batch_waits=True)
class FillingRestartsTheWait(WorkerBatcher):
    """N=2; 0, 6: [ab]@16, though a partial batch would have left at 10."""

    def is_full(self):
        return False

    def deadline(self):
        if len(self.pending) >= self.max_batch_size:
            return self.pending[self.max_batch_size - 1].arrived + self.wait_s
        return super().deadline()


@breaks("deadline-reset", "never-early")
class RaceOrphansTheTicker(TimerBatcher):
    """N=2; 0, 0, 0, 15: two callers each start a ticker, and the one that is lost sends d at 20."""

    stop = None

    def accept(self, request):
        with self.lock:
            self.admit()
            self.add(request)
            is_first = len(self.pending) == 1
        with self.lock:  # Held here.
            if is_first and self.pending:
                self.stop = threading.Event()
                threading.Thread(target=self.tick, args=[self.stop], daemon=True).start()

    def arm(self):
        """`accept` starts a ticker."""

    def disarm(self):
        if self.stop is not None:
            self.stop.set()

    def tick(self, stop):
        while not stop.wait(self.wait_s) and not self.closed:
            with self.lock:
                if not stop.is_set():
                    self.flush()


@breaks("exactly-once", "no-stall", "never-late", "full-batch", "own-result", "shutdown")
class WaitsForInfinityWhenIdle(WorkerBatcher):
    """A real condition raises OverflowError for that timeout, which ends the worker."""

    def patience(self):
        return super().patience() if self.pending else math.inf
