"""Faults in the order of IDs, in repeats, and in what may be an ID."""

import copy
import unicodedata
import weakref
from contextlib import suppress

from corpus import breaks
from corpus.scheduler_base import Scheduler


class _EqualToAnything(list):
    def __eq__(self, other):
        return True

    def __ne__(self, other):
        return False


@breaks("fifo")
class NewestFirst(Scheduler):
    def emit(self):
        return super().emit()[::-1]


@breaks("fifo")
class FlushAllPopsFromTheEnd(Scheduler):
    def flush_all(self):
        self.pending.reverse()
        return super().flush_all()


@breaks("fifo")
class ReversedBehindLenientEquality(Scheduler):
    def emit(self):
        return _EqualToAnything(reversed(super().emit()))


@breaks("fifo", "opaque-ids")
class SortsIdsOfOneType(Scheduler):
    def emit(self):
        batch = super().emit()
        if {type(request_id) for request_id in batch} in ({str}, {int}):
            batch.sort()
        return batch


@breaks("fifo", "no-hidden-limits")
class SequenceNumbersSortedAsText(Scheduler):
    def emit(self):
        batch = super().emit()
        return [batch[position] for position in sorted(range(len(batch)), key=str)]


@breaks("fifo", "late-arrivals")
class LateArrivalJumpsQueue(Scheduler):
    def store(self, request_id):
        self.pending.insert(0 if self.age() > self.wait else len(self.pending), request_id)


@breaks("fifo", "deadline")
class EarlyPollRotatesQueue(Scheduler):
    """Peeks by popping the head, and puts it back at the tail."""

    def due(self):
        if super().due():
            return True
        self.pending.append(self.pending.pop(0))
        return False


@breaks("fifo")
class WrappedRingReadInSlotOrder(Scheduler):
    head = 0

    def emit(self):
        batch = super().emit()
        wrap = self.size - self.head
        self.head = (self.head + len(batch)) % self.size
        return batch[wrap:] + batch[:wrap]


@breaks("no-dedupe")
class SkipsPendingDuplicate(Scheduler):
    def store(self, request_id):
        if request_id not in self.pending:
            super().store(request_id)


@breaks("no-dedupe")
class SkipsImmediateRepeat(Scheduler):
    def store(self, request_id):
        if not self.pending or self.pending[-1] is not request_id:
            super().store(request_id)


@breaks("no-dedupe")
class DedupesOnTheWayOut(Scheduler):
    def emit(self):
        return list({id(request_id): request_id for request_id in super().emit()}.values())


@breaks("no-dedupe")
class SkipsRetryOfPreviousBatch(Scheduler):
    previous = frozenset()

    def store(self, request_id):
        if not (type(request_id) in (str, int) and request_id in self.previous):
            super().store(request_id)

    def emit(self):
        self.previous = {item for item in self.pending if type(item) in (str, int)}
        return super().emit()


@breaks("no-dedupe", "size-limit")
class RepeatsDoNotCountTowardsSize(Scheduler):
    def full(self):
        return super().full() and len(set(map(id, self.pending))) >= self.size


@breaks("no-dedupe", "fifo")
class RepeatsGroupedTogether(Scheduler):
    """Keeps a count for each ID, so a, b, a leaves as a, a, b."""

    def emit(self):
        groups = {}
        for request_id in super().emit():
            groups.setdefault(id(request_id), []).append(request_id)
        return [request_id for group in groups.values() for request_id in group]


@breaks("opaque-ids", "no-dedupe")
class InternsEqualIds(Scheduler):
    """1, 1.0 and True all come back as whichever arrived first."""

    def start(self):
        super().start()
        self.interned = {}

    def store(self, request_id):
        with suppress(TypeError):
            request_id = self.interned.setdefault(request_id, request_id)
        super().store(request_id)


@breaks("opaque-ids")
class DropsFalsyIds(Scheduler):
    def store(self, request_id):
        if request_id:
            super().store(request_id)


@breaks("opaque-ids")
class NoneMarksUnusedSlot(Scheduler):
    def emit(self):
        return [request_id for request_id in super().emit() if request_id is not None]


@breaks("opaque-ids")
class AllFalsyBatchLooksEmpty(Scheduler):
    def flush_all(self):
        return self.emit() if any(self.pending) else None


@breaks("opaque-ids")
class FalsyOldestIdNeverDue(Scheduler):
    def due(self):
        return bool(self.pending[0]) and super().due()


@breaks("opaque-ids")
class NeedsHashableIds(Scheduler):
    def store(self, request_id):
        self.shard = hash(request_id) % 4
        super().store(request_id)


@breaks("opaque-ids")
class ComparesIdWithStopMarker(Scheduler):
    """`==` where `is` was meant, so the ID's own `__eq__` decides."""

    STOP = object()

    def add(self, request_id):
        return self.flush_all() if request_id == self.STOP else super().add(request_id)


@breaks("opaque-ids")
class MinusOneMarksUnusedSlot(Scheduler):
    def emit(self):
        return [item for item in super().emit() if not (type(item) is int and item == -1)]


@breaks("opaque-ids")
class DropsNan(Scheduler):
    def store(self, request_id):
        if not isinstance(request_id, float) or request_id == request_id:
            super().store(request_id)


@breaks("opaque-ids")
class FlattensListIds(Scheduler):
    def store(self, request_id):
        self.pending += request_id if isinstance(request_id, list) else [request_id]


@breaks("opaque-ids")
class TupleIdBreaksLogFormat(Scheduler):
    def store(self, request_id):
        self.last_event = "queued %r" % request_id  # noqa: UP031
        super().store(request_id)


@breaks("opaque-ids")
class TuplesComeBackAsLists(Scheduler):
    def store(self, request_id):
        super().store(list(request_id) if type(request_id) is tuple else request_id)


@breaks("opaque-ids")
class StringifiesIds(Scheduler):
    def store(self, request_id):
        super().store(str(request_id))


@breaks("opaque-ids")
class StripsWhitespace(Scheduler):
    def store(self, request_id):
        super().store(request_id.strip() if type(request_id) is str else request_id)


@breaks("opaque-ids")
class NormalisesUnicode(Scheduler):
    def store(self, request_id):
        if type(request_id) is str:
            request_id = unicodedata.normalize("NFC", request_id)
        super().store(request_id)


@breaks("opaque-ids", "no-hidden-limits")
class TruncatesLongStrings(Scheduler):
    def store(self, request_id):
        super().store(request_id[:255] if type(request_id) is str else request_id)


@breaks("opaque-ids")
class DecodesBytes(Scheduler):
    def store(self, request_id):
        super().store(request_id.decode("latin-1") if type(request_id) is bytes else request_id)


@breaks("opaque-ids")
class IntsWrapAt64Bits(Scheduler):
    def store(self, request_id):
        if type(request_id) is int:
            request_id = (request_id + 2**63) % 2**64 - 2**63
        super().store(request_id)


@breaks("opaque-ids")
class IntSubclassesBecomeInts(Scheduler):
    """Booleans and enum members come back as plain, equal ints."""

    def store(self, request_id):
        super().store(int(request_id) if isinstance(request_id, int) else request_id)


@breaks("opaque-ids")
class CopiesMutableContainers(Scheduler):
    def store(self, request_id):
        mutable = type(request_id) in (list, dict, set)
        super().store(copy.copy(request_id) if mutable else request_id)


@breaks("opaque-ids")
class DeepCopiesBatch(Scheduler):
    def emit(self):
        return copy.deepcopy(super().emit())


@breaks("opaque-ids")
class CallsCallableIds(Scheduler):
    def store(self, request_id):
        super().store(request_id() if callable(request_id) else request_id)


@breaks("opaque-ids")
class RaisesExceptionIds(Scheduler):
    """Takes an exception for an error passed down the queue."""

    def store(self, request_id):
        if isinstance(request_id, Exception):
            raise RuntimeError("upstream failed")
        super().store(request_id)


@breaks("opaque-ids")
class HoldsIdsWeakly(Scheduler):
    """An ID that the caller no longer refers to is lost."""

    def store(self, request_id):
        try:
            super().store(weakref.ref(request_id))
        except TypeError:
            super().store(lambda: request_id)

    def emit(self):
        return [reference() for reference in super().emit()]
