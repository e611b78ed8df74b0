"""The model that the kit plays. It has no weights: a digest of the context stands for the KV."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

from batching_conformance._contracts.engine.case import END_TOKEN, LAST_TOKEN, Request, Row
from batching_conformance._text import describe

_MULTIPLIER, _MODULUS = 0x1E3779B97F4A7C15, 2**61 - 1


class BrokenInterface(Exception):
    """The engine handed over something that the contract has no meaning for."""


class Context:
    """A request's prompt and output so far, and the digest of the context at each position."""

    def __init__(self, prompt: Iterable[int]) -> None:
        self.tokens: list[int] = []
        self.digests: list[int] = []
        self.extend(prompt)

    def extend(self, tokens: Iterable[int]) -> None:
        digest = self.digests[-1] if self.digests else 0
        for token in tokens:
            digest = (digest + token + 1) * _MULTIPLIER % _MODULUS
            self.tokens.append(token)
            self.digests.append(digest)


class Language:
    """Which token follows which context. Token 0 follows only where a request asks for an end."""

    def __init__(self, requests: Iterable[Request] = ()) -> None:
        # The contexts that end are found by running on as if none did.
        self._endings: set[int] = set()
        self._endings = {
            self._continued(request.prompt, request.ends_after).digests[-1]
            for request in requests
            if request.ends_after is not None
        }

    def next_token(self, digest: int) -> int:
        return END_TOKEN if digest in self._endings else 1 + digest % LAST_TOKEN

    def answer(self, request: Request) -> list[int]:
        """All the tokens that its client is to get."""
        tokens = self._continued(request.prompt, request.max_tokens).tokens[len(request.prompt) :]
        return tokens[: tokens.index(END_TOKEN) + 1] if END_TOKEN in tokens else tokens

    def _continued(self, prompt: Sequence[int], length: int) -> Context:
        context = Context(prompt)
        for _ in range(length):
            context.extend([self.next_token(context.digests[-1])])
        return context


class Model:
    """What an engine is given to call. It keeps the KV cache, and notes what it is asked.

    The driver calls `begin_step` before each step, and reads the notes after it.
    """

    def __init__(self, language: Language) -> None:
        self._language = language
        self._contexts: dict[str, Context] = {}
        # From a slot to the digest that was last written there.
        self.cache: dict[int, int] = {}
        self.has_slots = True
        # Every context that has been computed. With no slots, that is all that can be checked.
        self._computed: set[int] = set()
        self.complaint = ""
        self.begin_step()

    def expect(self, request: Request) -> None:
        self._contexts[request.id] = Context(request.prompt)

    def begin_step(self) -> None:
        self.rows: list[Row] = []
        self.calls = 0
        self.misread = ""

    def __call__(self, rows: Iterable[Any]) -> list[int]:
        self.calls += 1
        replies, reads = [], []
        for row in rows:
            id, start, tokens, slots = self._unpack(row)
            context, end = self._contexts[id], start + len(tokens)
            if tokens:
                self.rows.append((id, start, end))
            if not tokens or context.tokens[start:end] != tokens:
                self.misread = self.misread or _wrong_token(id, start, tokens, context)
                replies.append(LAST_TOKEN)  # There is no right reply.
                continue
            replies.append(self._language.next_token(context.digests[end - 1]))
            if end == len(context.tokens):
                context.extend(replies[-1:])
            reads.append((id, start, self._write(context.digests[start:end], start, slots)))
        # All rows write before any reads, as in a real forward pass.
        for id, start, where in reads:
            self.misread = self.misread or self._read(id, start, where)
        return replies

    def _unpack(self, row: Any) -> tuple[str, int, list[int], Any]:
        try:
            id, start, tokens, slots = row
            start, tokens = operator.index(start), list(map(operator.index, tokens))
            is_known = id in self._contexts
        except (TypeError, ValueError):
            raise self._refuse(f"{describe(row)}, not (id, start, tokens, slots)") from None
        if not is_known:
            raise self._refuse(f"a row for {describe(id)}, which was never added")
        if start < 0:
            raise self._refuse(f"a row that starts at position {start}")
        if slots is not None and not callable(slots):
            raise self._refuse(f"slots of {describe(slots)}, not a function or None")
        return str(id), start, tokens, slots

    def _write(self, digests: list[int], start: int, slots: Any) -> list[int]:
        """Store a row's digests, and return the slot of each position up to its end."""
        self._computed.update(digests)
        where = [None] if slots is None else list(map(slots, range(start + len(digests))))
        if not any(slot is not None for slot in where):
            self.has_slots = False
            return []
        try:
            numbers = list(map(operator.index, where))  # type: ignore[arg-type]
        except TypeError:
            raise self._refuse(f"the slots {describe(where)}, which are not all ints") from None
        self.cache.update(zip(numbers[start:], digests, strict=True))
        return numbers

    def _read(self, id: str, start: int, where: list[int]) -> str:
        digests = self._contexts[id].digests
        if not self.has_slots:
            if start and digests[start - 1] not in self._computed:
                return f"{id} runs from position {start}, but what comes before was never computed"
            return ""
        found = list(map(self.cache.get, where))
        if found == digests[: len(found)]:
            return ""
        position = next(n for n, digest in enumerate(found) if digest != digests[n])
        held = self._describe(found[position])
        return f"{id} reads position {position} from slot {where[position]}, which {held}"

    def _describe(self, digest: int | None) -> str:
        for id, context in self._contexts.items():
            if digest is not None and digest in context.digests:
                return f"holds position {context.digests.index(digest)} of {id}"
        return "was never written"

    def _refuse(self, what: str) -> BrokenInterface:
        # Kept as well as raised, since an engine may swallow its model's errors.
        self.complaint = self.complaint or f"gave the model {what}"
        return BrokenInterface(self.complaint)


def _wrong_token(id: str, start: int, tokens: list[int], context: Context) -> str:
    for position, token in enumerate(tokens, start):
        has = f"{id}'s row has token {describe(token)} at position {describe(position)}"
        if position >= len(context.tokens):
            return f"{has}, but its tokens end at position {len(context.tokens) - 1}"
        if token != context.tokens[position]:
            return f"{has}, where its own is {context.tokens[position]}"
    return ""
