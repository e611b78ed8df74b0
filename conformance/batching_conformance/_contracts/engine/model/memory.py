"""The slots that the model reads and writes, and a log that says how each came by its contents."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from batching_conformance._text import describe

# How many of a slot's latest changes a finding lists.
_CHANGES_SHOWN = 3


class _Write(NamedTuple):
    """A row of request ``id`` put the positions from ``start`` on into ``slots``."""

    step: int
    slots: Sequence[Hashable]
    id: str
    start: int
    is_state: bool = False


class _Copy(NamedTuple):
    step: int
    # From each target to its source.
    slots: dict[Hashable, Hashable]


class Memory:
    """The KV cache on the device, whose slots are ints, and all that is kept under other names.

    A KV slot holds the digest of its position's context. A recurrent state is the complement of
    such a digest, so that neither can pass for the other. A copy of an unwritten slot holds None.
    """

    def __init__(self) -> None:
        self.device: dict[Hashable, int | None] = {}
        self._elsewhere: dict[Hashable, int | None] = {}
        self._log: list[_Write | _Copy] = []

    def write(self, step: int, id: str, start: int, slots: list[int], digests: list[int]) -> None:
        """``slots`` are those of the positions from ``start`` on; ``digests`` are of them all."""
        for position, slot in enumerate(slots, start):
            self.device[slot] = digests[position]
        self._log.append(_Write(step, slots, id, start))

    def write_state(self, step: int, id: str, position: int, slot: Hashable, digest: int) -> None:
        self._elsewhere[slot] = ~digest
        self._log.append(_Write(step, [slot], id, position, is_state=True))

    def holds_state(self, slot: Hashable, digest: int) -> bool:
        return self._elsewhere.get(slot) == ~digest

    def copy(self, step: int, sources: dict[Hashable, Hashable]) -> None:
        """Give each target the contents of its source. All are read before any is written."""
        contents = [self._place_of(source).get(source) for source in sources.values()]
        for target, content in zip(sources, contents, strict=True):
            self._place_of(target)[target] = content
        self._log.append(_Copy(step, sources))

    def _place_of(self, slot: Hashable) -> dict[Hashable, int | None]:
        return self.device if isinstance(slot, int) else self._elsewhere

    def contents(self, slot: Hashable) -> str:
        """What a slot holds and who put it there, to complete "the slot, which ..."."""
        origins = [(self._log[index], place) for index, place in self._origins(slot)]
        if not origins:
            return "was never written"
        (latest, _), (earliest, first_place) = origins[0], origins[-1]
        copied = ""
        if isinstance(latest, _Copy):
            copied = f"step {latest.step} copied it from slot {describe(latest.slots[slot])}, and "
        if isinstance(earliest, _Copy):
            source = describe(earliest.slots[first_place])
            return f"holds nothing; {copied}slot {source} had never been written"
        what = _written(earliest, first_place)
        return (
            f"holds {what} of {earliest.id}; {copied}{earliest.id} wrote it in step {earliest.step}"
        )

    def history(self, slot: Hashable) -> tuple[str, ...]:
        """A line for each of its latest changes, and for each that its contents came through."""
        changes = [(index, slot) for index, entry in enumerate(self._log) if slot in entry.slots]
        shown = dict([*changes[-_CHANGES_SHOWN:], *self._origins(slot)])
        lines = []
        for index in sorted(shown):
            entry, place = self._log[index], shown[index]
            if isinstance(entry, _Copy):
                event = f"slot {describe(entry.slots[place])} is copied"
            else:
                event = f"{entry.id} writes {_written(entry, place)}"
            lines.append(f"step {entry.step}: {event} to slot {describe(place)}")
        return tuple(lines)

    def _origins(self, slot: Hashable) -> Iterator[tuple[int, Hashable]]:
        """Follow a slot's contents back through copies. Each is a place in the log, and a slot."""
        for index in reversed(range(len(self._log))):
            entry = self._log[index]
            if slot in entry.slots:
                yield index, slot
                if isinstance(entry, _Write):
                    return
                slot = entry.slots[slot]


def _written(write: _Write, slot: Hashable) -> str:
    # If a row has one slot for several positions, the last of them is what stays.
    position = max(n for n, other in enumerate(write.slots, write.start) if other == slot)
    return f"the state after position {position}" if write.is_state else f"position {position}"
