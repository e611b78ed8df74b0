"""Schedulers with one fault each, in when `add` emits."""

from corpus import breaks
from corpus.schedulers.base import Scheduler
from corpus.schedulers.service_bases import DequeScheduler, WindowScheduler


@breaks("size-limit")
class AdmitsOneTooMany(Scheduler):
    def full(self):
        return len(self.pending) > self.size


@breaks("size-limit")
class FullBatchWaitsForPoll(Scheduler):
    def full(self):
        return False

    def due(self):
        return super().full() or super().due()


@breaks("size-limit")
class FullBatchLeavesOnNextAdd(Scheduler):
    def add(self, request_id):
        batch = self.emit() if self.full() else None
        if not self.pending:
            self.start()
        self.store(request_id)
        return batch


@breaks("size-limit")
class FirstArrivalSkipsSizeCheck(Scheduler):
    """An `elif` after starting the timer; only size 1 shows it."""

    def full(self):
        return len(self.pending) > 1 and super().full()


@breaks("size-limit")
class CountSurvivesTimedFlush(Scheduler):
    count = 0

    def full(self):
        self.count = (self.count + 1) % self.size
        return self.count == 0

    def flush_all(self):
        self.count = 0
        return super().flush_all()


@breaks("size-limit", "no-hidden-limits")
class LargeSizeAlignedToEight(Scheduler):
    def setup(self):
        if self.size > 8:
            self.size -= self.size % 8


@breaks("size-limit")
class SizeShrinksAfterThreeTimeouts(Scheduler):
    """Adaptive sizing: three timed batches in a row lower the limit."""

    timeouts = 0

    def flush_due(self):
        streak = self.timeouts
        batch = super().flush_due()
        if batch:
            self.timeouts = streak + 1
            if self.timeouts == 3:
                self.size = max(1, self.size - 1)
        return batch

    def emit(self):
        self.timeouts = 0
        return super().emit()


@breaks("size-limit", "size-only-add")
class OverdueBatchSkipsSizeCheck(Scheduler):
    """Leaves an overdue batch to the next poll, even when it is full."""

    def full(self):
        return super().full() and self.age() <= self.wait


@breaks("size-only-add")
class AddChecksDeadline(Scheduler):
    def add(self, request_id):
        return super().add(request_id) or self.flush_due()


@breaks("size-only-add", "late-arrivals")
class AddEvictsOverdueBatchFirst(Scheduler):
    def add(self, request_id):
        overdue = self.flush_due()
        return super().add(request_id) or overdue


@breaks("size-only-add")
class AddRescuesStarvedBatch(Scheduler):
    def full(self):
        return super().full() or self.age() > 10 * self.wait > 0


@breaks("size-only-add")
class AddEmitsNearlyFullOverdueBatch(Scheduler):
    def full(self):
        return super().full() or (len(self.pending) >= 0.8 * self.size and self.due())


@breaks("size-only-add", "late-arrivals")
class AddAlsoPolls(WindowScheduler):
    """add emits an overdue batch to save the caller a poll."""

    def add(self, request_id):
        had_pending = self.window is not None
        batch = super().add(request_id)
        return self.flush_due() if batch is None and had_pending else batch


@breaks("size-limit")
class FirstAddSkipsSizeCheck(WindowScheduler):
    """Returns early after opening a window, so a size of 1 is overshot."""

    def add(self, request_id):
        if self.window is None:
            self.window = self._open()
            self.window.members.append(request_id)
            return None
        return super().add(request_id)


@breaks("size-limit")
class FullOnlyAboveLimit(DequeScheduler):
    """Compares the count with > and emits one request too late."""

    def _is_full(self):
        return len(self._queue) > self._size


@breaks("size-limit", "no-hidden-limits")
class FillRatioFallsShortOfOne(Scheduler):
    """Multiplies by the reciprocal of the size, and ``49 * (1 / 49)`` is under 1."""

    def start(self):
        super().start()
        self.fill = 0

    def store(self, request_id):
        super().store(request_id)
        self.fill += 1

    def full(self):
        return self.fill * (1 / self.size) >= 1
