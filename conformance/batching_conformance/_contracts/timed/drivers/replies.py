"""The form of a program's replies under the ``batcher`` contract, checked before any is judged."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from batching_conformance._contracts.timed.run import Traits
from batching_conformance._core.abort import Unusable
from batching_conformance._core.replies import BadReply, quote
from batching_conformance._declaration import declaration_from
from batching_conformance._syntax import JAVASCRIPT, Language

T = TypeVar("T")
# Floats hold whole numbers up to here, and no scenario comes near.
_LARGEST = 2**53


class Batch(NamedTuple):
    at: float
    call: int
    ids: list[Any]


class Answer(NamedTuple):
    at: float
    result: Any
    error: str | None
    rejected: bool


class Closing(NamedTuple):
    at: float
    ended_at: float | None
    error: str | None


class Crash(NamedTuple):
    at: float
    error: str


class Reply(NamedTuple):
    batches: list[Batch]
    # One for each request. None is a caller who got no answer.
    answers: list[Answer | None]
    # None if the batcher cannot be closed.
    closing: Closing | None
    crash: Crash | None
    jumped_at: float | None
    real_io: str | None


def traits_in(hello: dict[str, Any]) -> Traits:
    """Raises `Unusable` for a wrong declaration."""
    language: Language = next((one for one in JAVASCRIPT if one == hello.get("language")), "json")
    keywords = hello.get("declaration")
    if not isinstance(keywords, dict | None):
        raise Unusable(f"the declaration is {quote(keywords)}, and not an object")
    keywords = dict(keywords or {})
    cancels = keywords.pop("cancels", False)
    try:
        if not isinstance(cancels, bool):
            raise ValueError(f"cancels must be one of false, true, not {quote(cancels)}")
        declaration = declaration_from(keywords, language, also=["cancels"])
    except (TypeError, ValueError) as error:
        raise Unusable(f"wrong declaration: {error}") from None
    has_wall_clock = hello.get("wall_clock") is True
    return Traits(declaration, can_cancel=cancels, has_wall_clock=has_wall_clock, language=language)


def read_reply(fields: dict[str, Any], requests: int) -> Reply:
    """Raises `BadReply`. A key that may be null may also be missing."""
    batches = [_batch(_object(one, "a batch")) for one in _get(fields, "batches", list, "an array")]
    answers = _get(fields, "answers", list, "an array")
    if len(answers) != requests:
        raise BadReply(
            f'sent {len(answers)} "answers" for {requests} submitted (each request needs one, '
            "null if its caller got none)"
        )
    if [one.at for one in batches] != sorted(one.at for one in batches):
        raise BadReply('sent "batches" that are not in the order of their times')
    return Reply(
        batches,
        [None if one is None else _answer(_object(one, "an answer")) for one in answers],
        _optional(fields, "closing", _closing),
        _optional(fields, "crash", _crash),
        _optional(fields, "jumped_at", _number),
        _optional(fields, "real_io", _text),
    )


def _batch(fields: dict[str, Any]) -> Batch:
    call = int(_number(fields, "call"))
    return Batch(_number(fields, "at"), call, _get(fields, "ids", list, "an array"))


def _answer(fields: dict[str, Any]) -> Answer:
    error, is_rejected = _optional(fields, "error", _text), fields.get("rejected") is True
    return Answer(_number(fields, "at"), fields.get("result"), error, is_rejected)


def _closing(reply: dict[str, Any], key: str) -> Closing:
    fields = _get(reply, key, dict, "an object")
    ended_at, error = _optional(fields, "ended_at", _number), _optional(fields, "error", _text)
    return Closing(_number(fields, "at"), ended_at, error)


def _crash(reply: dict[str, Any], key: str) -> Crash:
    fields = _get(reply, key, dict, "an object")
    return Crash(_number(fields, "at"), _text(fields, "error"))


def _optional(fields: dict[str, Any], key: str, read: Callable[[Any, str], T]) -> T | None:
    return None if fields.get(key) is None else read(fields, key)


def _number(fields: dict[str, Any], key: str) -> float:
    value: Any = fields.get(key)
    if type(value) not in (int, float) or not 0 <= value < _LARGEST:
        raise _misfit(fields, key, "a number, 0 or more")
    return value  # type: ignore[no-any-return]


def _text(fields: dict[str, Any], key: str) -> str:
    return _get(fields, key, str, "a string")


def _get(fields: dict[str, Any], key: str, kind: type[T], noun: str) -> T:
    value = fields.get(key)
    if not isinstance(value, kind):
        raise _misfit(fields, key, noun)
    return value


def _object(value: object, noun: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise BadReply(f"sent {quote(value)} as {noun}, which must be an object")
    return value


def _misfit(fields: dict[str, Any], key: str, noun: str) -> BadReply:
    return BadReply(f'sent {quote(fields)}, whose "{key}" must be {noun}')
