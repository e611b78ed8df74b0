"""What the adapter of a timer-driven batcher says of its design."""

import functools
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict, TypeVar, Unpack, cast, get_args

from batching_conformance._syntax import Language, keyword, literal
from batching_conformance._text import describe, suggestion

Adapter = TypeVar("Adapter", bound=Callable[..., Any])
Timer = Literal["oldest", "idle", "periodic", "adaptive", "none"]
Weights = Literal["sum", "padded"]

# Virtual time itself needs this much, so no tolerance is smaller.
TOLERANCE_MS = 0.01
MOST_TOLERANCE_MS = 3_600_000
_ATTRIBUTE = "__batching_declared__"
_CHOICES: dict[str, tuple[object, ...]] = {
    "timer": get_args(Timer),
    "full_batch_waits": (False, True),
    "results": (None, False, True),
    "weights": (None, *get_args(Weights)),
    "keys": (False, True),
}


class Keywords(TypedDict, total=False):
    timer: Timer
    full_batch_waits: bool
    tolerance_ms: float
    results: bool | None
    weights: Weights | None
    keys: bool


class Declaration(NamedTuple):
    """The keywords of `declare`, with their defaults. Each case carries the one it is judged by."""

    timer: Timer = "oldest"
    full_batch_waits: bool = False
    tolerance_ms: float = TOLERANCE_MS
    results: bool | None = None
    weights: Weights | None = None
    keys: bool = False

    @property
    def keywords(self) -> dict[str, Any]:
        """Those that differ from their defaults."""
        defaults = self._field_defaults
        return {name: value for name, value in self._asdict().items() if value != defaults[name]}


def declare(**keywords: Unpack[Keywords]) -> Callable[[Adapter], Adapter]:
    """A decorator for an adapter. It says what the batcher promises, and the gate holds it to that.

    ``timer``
        When a partial batch leaves. With ``"oldest"``, the default, that is one wait after its
        first request. ``"idle"`` lets an arrival restart the wait, ``"periodic"`` is a tick or a
        wait that runs from the last batch, ``"adaptive"`` may send as soon as it likes, and
        ``"none"`` sends whenever a handler is free.
    ``full_batch_waits``
        A full batch may wait as long as a partial one could.
    ``tolerance_ms``
        How far off the timing of a batcher that polls or rounds may be.
    ``results``
        Whether callers get results. By default the gate finds that out.
    ``weights``
        ``"sum"`` or ``"padded"``: how a batch is weighed. The adapter then also gets
        ``max_batch_weight``, and each ID has a ``weight``.
    ``keys``
        Each ID has a ``key``, and no batch mixes two.

    The decorator leaves the adapter as it was, and returns a new one. If it is applied twice, the
    outer keywords win.
    """
    declaration_from(keywords)

    def decorate(adapter: Adapter) -> Adapter:
        if not callable(adapter):
            raise TypeError(f"declare() decorates an adapter, not {describe(adapter)}")
        declared = _copy_of(adapter)
        setattr(declared, _ATTRIBUTE, {**_keywords_of(adapter), **keywords})
        return cast(Adapter, declared)

    return decorate


def declaration_of(adapter: object) -> Declaration:
    return Declaration(**_keywords_of(adapter))


def declaration_from(
    keywords: Mapping[str, Any], language: Language = "python", also: Sequence[str] = ()
) -> Declaration:
    """Raises TypeError for an unknown keyword, and ValueError for a wrong value.

    The keywords are spelled as in ``language``. ``also`` are any that the caller took out.
    """
    fields = {keyword(field, language): field for field in Declaration._fields}
    show = functools.partial(literal, language=language)
    for name, value in keywords.items():
        if name not in fields:
            known = [*fields, *also]
            hint = suggestion(name, known) or f"it has {', '.join(known)}"
            raise TypeError(f"a declaration has no keyword {describe(name)}; {hint}")
        if choices := _CHOICES.get(fields[name]):
            is_usable = any(isinstance(value, type(one)) and value == one for one in choices)
            allowed = f"one of {', '.join(map(show, choices))}"
        else:
            is_usable = isinstance(value, int | float) and not isinstance(value, bool)
            is_usable = is_usable and 0 <= value <= MOST_TOLERANCE_MS
            allowed = f"a number from 0 to {MOST_TOLERANCE_MS:,}"
        if not is_usable:
            shown = describe(value) if language == "python" else describe(value, show=show)
            raise ValueError(f"{name} must be {allowed}, not {shown}")
    return Declaration(**{fields[name]: value for name, value in keywords.items()})


def _keywords_of(adapter: object) -> dict[str, Any]:
    while isinstance(adapter, functools.partial) and not hasattr(adapter, _ATTRIBUTE):
        adapter = adapter.func
    return dict(getattr(adapter, _ATTRIBUTE, {}))


def _copy_of(adapter: Callable[..., Any]) -> Callable[..., Any]:
    """A class stays a class, so that it can still be inherited from."""
    if isinstance(adapter, type):
        subclass = types.new_class(adapter.__name__, (adapter,))
        for name in ("__module__", "__qualname__", "__doc__"):
            setattr(subclass, name, getattr(adapter, name))
        return subclass

    @functools.wraps(adapter)
    def declared(*args: Any, **kwargs: Any) -> Any:
        return adapter(*args, **kwargs)

    return declared
