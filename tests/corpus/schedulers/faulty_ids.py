"""Schedulers with one fault each, in what may be an ID."""

import array
import asyncio
import concurrent.futures
import copy
import dataclasses
import enum
import logging
import unicodedata
import uuid
import weakref
from contextlib import suppress

from corpus import breaks
from corpus.schedulers.base import Scheduler
from corpus.schedulers.service_bases import DequeScheduler, SlotScheduler

log = logging.getLogger(__name__)


@breaks("opaque-ids")
class NoneMeansFreeSlot(SlotScheduler):
    """Skips free slots by value, and so loses an ID of None."""

    def _collect(self):
        return [slot for slot in self.slots if slot is not None]


@breaks("opaque-ids")
class LogLineChokesOnTuples(DequeScheduler):
    """Formats the ID with %, which raises for most tuples."""

    ENQUEUED = "enqueued request %r"

    def add(self, request_id):
        message = self.ENQUEUED % request_id
        log.debug(message)
        return super().add(request_id)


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


@breaks("opaque-ids", "size-limit", "no-hidden-limits")
class PayloadBudgetOfOneMegabyte(Scheduler):
    """Also counts a batch as full once its strings and bytes pass 1 MiB."""

    def setup(self):
        self.weight = 0

    def start(self):
        super().start()
        self.weight = 0

    def store(self, request_id):
        super().store(request_id)
        if type(request_id) in (str, bytes):
            self.weight += len(request_id)

    def full(self):
        return super().full() or self.weight > 2**20


@breaks("opaque-ids")
class UuidsComeBackAsText(Scheduler):
    """Makes UUIDs ready for JSON."""

    def store(self, request_id):
        super().store(str(request_id) if isinstance(request_id, uuid.UUID) else request_id)


@breaks("opaque-ids")
class SkipsFinishedFutures(Scheduler):
    """Leaves out an ID that is a future and already done or cancelled."""

    def emit(self):
        futures = (asyncio.Future, concurrent.futures.Future)
        return [i for i in super().emit() if not (isinstance(i, futures) and i.done())]


@breaks("opaque-ids")
class SnapshotsDataclasses(Scheduler):
    """Stores a copy of a dataclass instance."""

    def store(self, request_id):
        if dataclasses.is_dataclass(type(request_id)):
            request_id = dataclasses.replace(request_id)
        super().store(request_id)


@breaks("opaque-ids")
class UnwrapsEnums(Scheduler):
    """Stores the value of an enum member."""

    def store(self, request_id):
        super().store(request_id.value if isinstance(request_id, enum.Enum) else request_id)


@breaks("opaque-ids")
class PacksAllIntBatches(Scheduler):
    """Packs a batch of 16 or more ints into an array, which turns bools into ints."""

    def emit(self):
        batch = super().emit()
        if len(batch) >= 16 and all(type(i) in (int, bool) and abs(i) < 2**63 for i in batch):
            return array.array("q", batch).tolist()
        return batch


@breaks("opaque-ids")
class EncodesIdForByteCount(Scheduler):
    """Encodes a string to count its bytes, which fails on a lone surrogate."""

    def store(self, request_id):
        if type(request_id) is str:
            self.nbytes = len(request_id.encode())
        super().store(request_id)
