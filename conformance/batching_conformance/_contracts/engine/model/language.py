"""What the kit's model says. It has no weights: the next token is a function of the context.

A context is known by its digest, a rolling hash of its tokens. A digest also stands for the keys
and values of a position, and for a recurrent state, which likewise depend on all that came before.
"""

from collections.abc import Iterable
from functools import lru_cache

from batching_conformance._contracts.engine.case import END_TOKEN, LAST_TOKEN, Request

_MULTIPLIER, _MODULUS = 0x1E3779B97F4A7C15, 2**61 - 1


class Language:
    """Which token follows which context. Token 0 follows only where a request asks for an end."""

    def __init__(self, requests: Iterable[Request] = ()) -> None:
        self._endings = {
            _endless_answer(request.prompt, request.ends_after + 1)[-1]
            for request in requests
            if request.ends_after is not None
        }

    def next_token(self, digest: int) -> int:
        return END_TOKEN if digest in self._endings else 1 + digest % LAST_TOKEN

    def answer(self, request: Request) -> list[int]:
        """All the tokens that its client is to get."""
        tokens = list(map(self.next_token, _endless_answer(request.prompt, request.max_tokens)))
        return tokens[: tokens.index(END_TOKEN) + 1] if END_TOKEN in tokens else tokens


_ENDLESS = Language()


class Context:
    """A request's prompt and output so far, and the digest of the context at each position."""

    def __init__(self, language: Language, request: Request) -> None:
        self._language = language
        self.tokens = list(request.prompt)
        self.digests = list(_digests(request.prompt))

    def token_after(self, length: int) -> int:
        """The token that follows the first ``length``. If those are all, the context gains it."""
        digest = self.digests[length - 1]
        token = self._language.next_token(digest)
        if length == len(self.tokens):
            self.tokens.append(token)
            self.digests.append(_extended(digest, token))
        return token


def _extended(digest: int, token: int) -> int:
    return (digest + token + 1) * _MULTIPLIER % _MODULUS


# These two are cached, since one case often has the requests of the case before.
@lru_cache(maxsize=256)
def _digests(prompt: tuple[int, ...]) -> tuple[int, ...]:
    digest = 0
    return tuple([digest := _extended(digest, token) for token in prompt])


@lru_cache(maxsize=256)
def _endless_answer(prompt: tuple[int, ...], length: int) -> tuple[int, ...]:
    """The digest from which each token of an answer follows, as long as nothing ends it."""
    digests = [_digests(prompt)[-1]]
    while len(digests) < length:
        digests.append(_extended(digests[-1], _ENDLESS.next_token(digests[-1])))
    return tuple(digests)
