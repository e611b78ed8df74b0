"""The model that an engine is given to call."""

from collections.abc import Hashable, Iterable
from operator import index
from typing import Any

from batching_conformance._contracts.engine.case import LAST_TOKEN, Misread, Request, Row
from batching_conformance._contracts.engine.design import BrokenInterface
from batching_conformance._contracts.engine.model.language import Context, Language
from batching_conformance._contracts.engine.model.memory import Memory
from batching_conformance._text import describe

# The slot from which a row reads its recurrent state, and the one to which it writes the next.
State = tuple[Hashable, Hashable]
# A request's ID, the first position that its row reads, the slots from there on if it shows any,
# and the digests that they must hold.
_Read = tuple[str, int, list[int] | None, list[int]]


class Model:
    """Computes rows as a forward pass would, and notes what it is asked and what is wrong with it.

    The engine calls it and its `copy`. The rest is for the driver, which reads the notes after
    each step and then calls `next_step`. A wrong context is only noted, so the run goes on.
    """

    def __init__(self, language: Language) -> None:
        self._language = language
        self._contexts: dict[str, Context] = {}
        self._step = 0
        # Every context that was computed without slots. No more than that can be checked there.
        self._computed: set[int] = set()
        self.memory = Memory()
        self.window: int | None = None
        # The first row decides this for all.
        self.has_slots: bool | None = None
        self.has_state = False
        self.misreads: dict[str, tuple[int, Misread]] = {}
        # How the engine broke the interface. It is kept, since an engine may swallow our errors.
        self.complaint = ""
        self.was_called = False
        self.calls: list[list[Row]] = []
        self.copies: dict[tuple[int, str], int] = {}

    def expect(self, request: Request) -> None:
        self._contexts[request.id] = Context(self._language, request)

    def next_step(self) -> None:
        self._step += 1
        self.was_called, self.calls, self.copies = False, [], {}

    def __call__(self, rows: Iterable[Any]) -> list[int]:
        """The next token of each row."""
        self.was_called = True
        call: list[Row] = []
        replies, reads, states = [], [], []
        for row in rows:
            id, start, tokens, slots, state = self._unpack(row)
            if not tokens:
                replies.append(LAST_TOKEN)  # There is no right reply.
                continue
            context, end = self._contexts[id], start + len(tokens)
            if not call:
                self.calls.append(call)
            call.append((id, start, end))
            if context.tokens[start:end] != tokens:
                self._note(id, _wrong_token(id, start, tokens, context))
                replies.append(LAST_TOKEN)
                continue
            replies.append(context.token_after(end))
            if (slots is not None) is not self.has_slots:
                self._learn_whether_it_has_slots(slots is not None)
            reads.append(self._write(id, context.digests, start, end, slots))
            if state is not None:
                states.append((id, start, end, state))
        if states:
            self._advance_states(states)
        # All rows write their KV before any reads, as in a real forward pass.
        for id, first, where, wanted in reads:
            if where is None:
                self._check_computed(id, first)
            elif list(map(self.memory.device.get, where)) != wanted:
                self._note_wrong_kv(id, first, where, wanted)
        return replies

    def copy(self, pairs: Iterable[Any]) -> None:
        """Copy slots. Each pair is a source and a target, and all are copied at the same time."""
        if not isinstance(pairs, Iterable):
            raise self._refuse(f"{describe(pairs)} to copy, not a list")
        sources = {}
        for pair in pairs:
            source, target = self._two_slots(pair, "to copy")
            sources[target] = source
            direction = _DIRECTIONS[isinstance(source, int), isinstance(target, int)]
            kind = len(self.calls), direction
            self.copies[kind] = self.copies.get(kind, 0) + 1
        if sources:
            self.memory.copy(self._step, sources)

    def _learn_whether_it_has_slots(self, has_slots: bool) -> None:
        if self.has_slots is not None:
            raise self._refuse("slots in some rows, and None in others")
        self.has_slots = has_slots

    def _write(self, id: str, digests: list[int], start: int, end: int, slots: Any) -> _Read:
        """Store a row's KV, and say what it has to read once all rows have done so."""
        if slots is None:
            self._computed.update(digests[start:end])
            return id, start, None, []
        first = 0 if self.window is None else max(start - self.window + 1, 0)
        try:
            where = list(map(index, map(slots, range(first, end))))
        except TypeError:
            given = list(map(slots, range(first, end)))  # If the error was its own, it comes again.
            raise self._refuse(f"the slots {describe(given)}, which are not all ints") from None
        self.memory.write(self._step, id, start, where[start - first :], digests)
        return id, first, where, digests[first:end]

    def _check_computed(self, id: str, start: int) -> None:
        if start and self._contexts[id].digests[start - 1] not in self._computed:
            runs = f"{id} runs from position {start}"
            self._note(id, f"{runs}, but what comes before was never computed")

    def _note_wrong_kv(self, id: str, first: int, where: list[int], wanted: list[int]) -> None:
        held = self.memory.device
        wrong = next(n for n, slot in enumerate(where) if held.get(slot) != wanted[n])
        self._note_slot(id, f"position {first + wrong}", where[wrong])

    def _advance_states(self, states: list[tuple[str, int, int, State]]) -> None:
        """All are read before any is written, so a row may take over another's slot."""
        self.has_state = True
        for id, start, _, (source, _) in states:
            if start == 0:
                if source is not None:
                    self._note_slot(id, "a state for position 0, which needs none,", source)
            elif source is None:
                self._note(id, f"{id} runs from position {start} with no state")
            elif not self.memory.holds_state(source, self._contexts[id].digests[start - 1]):
                self._note_slot(id, f"the state after position {start - 1}", source)
        for id, _, end, (_, target) in states:
            digest = self._contexts[id].digests[end - 1]
            self.memory.write_state(self._step, id, end - 1, target, digest)

    def _note(self, id: str, sentence: str, history: tuple[str, ...] = ()) -> None:
        self.misreads.setdefault(id, (self._step, Misread(id, sentence, history)))

    def _note_slot(self, id: str, wanted: str, slot: Hashable) -> None:
        if id in self.misreads:
            return  # Searching the log again in each step would take long.
        reading = f"{id} reads {wanted} from slot {describe(slot)}"
        history = (*self.memory.history(slot), f"step {self._step}: {reading}")
        self._note(id, f"{reading}, which {self.memory.contents(slot)}", history)

    def _unpack(self, row: Any) -> tuple[str, int, list[int], Any, State | None]:
        try:
            id, start, tokens, slots, *more = row
            [state] = more or (None,)
            start, tokens = index(start), list(map(index, tokens))
            is_known = id in self._contexts
        except (TypeError, ValueError):
            raise self._refuse(f"{describe(row)}, not (id, start, tokens, slots)") from None
        if not is_known:
            raise self._refuse(f"a row for {describe(id)}, which was never added")
        if start < 0:
            raise self._refuse(f"a row that starts at position {start}")
        if slots is not None and not callable(slots):
            raise self._refuse(f"slots of {describe(slots)}, not a function or None")
        if state is not None:
            state = self._two_slots(state, "as a row's state")
            if any(isinstance(slot, int) for slot in state):
                raise self._refuse(f"the state slots {describe(state)}, but an int is a KV slot")
        return str(id), start, tokens, slots, state

    def _two_slots(self, pair: Any, purpose: str) -> tuple[Hashable, Hashable]:
        try:
            source, target = pair
            hash((source, target))
            return _as_slot(source), _as_slot(target)
        except (TypeError, ValueError):
            what = f"{describe(pair)} {purpose}, not a hashable source and target"
            raise self._refuse(what) from None

    def _refuse(self, what: str) -> BrokenInterface:
        self.complaint = self.complaint or f"gave the model {what}"
        return BrokenInterface(self.complaint)


# By whether the source and the target are on the device.
_DIRECTIONS = {
    (False, True): "load",
    (True, False): "store",
    (True, True): "copy",
    (False, False): "copy",
}


def _as_slot(value: Any) -> Any:
    """An integer of NumPy or PyTorch names the same slot as the plain int does."""
    return index(value) if hasattr(value, "__index__") else value


def _wrong_token(id: str, start: int, tokens: list[int], context: Context) -> str:
    own = context.tokens
    position, token = next(
        (position, token)
        for position, token in enumerate(tokens, start)
        if position >= len(own) or token != own[position]
    )
    has = f"{id}'s row has token {describe(token)} at position {describe(position)}"
    if position >= len(own):
        return f"{has}, but its tokens end at position {len(own) - 1}"
    return f"{has}, where its own is {own[position]}"
