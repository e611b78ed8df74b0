"""Request IDs. A plain one is a short string; an `Odd` one names an entry in a fixed catalogue."""

from functools import cache
from types import CodeType
from typing import Any, NamedTuple

from batching_conformance._text import clip


class Odd(NamedTuple):
    """``source`` makes the value. Objects of one source but another ``copy`` are not identical."""

    source: str
    copy: int = 0


class UnknownId(NamedTuple):
    """Something in a batch that was never put in."""

    description: str


Id = str | Odd

# They are source, so that the gate and the test to paste run the very same code.
DEFINITIONS = {
    "Untouchable": """\
class Untouchable:
    def refuse(self, *args):
        raise AssertionError("the scheduler looked into an ID")

    def refuse_to_compare(self, *args):
        raise AssertionError("the scheduler compared or hashed an ID")

    __bool__ = __len__ = __iter__ = refuse
    __eq__ = __lt__ = __gt__ = __hash__ = refuse_to_compare""",
    "EqualToAll": """\
class EqualToAll:
    def __eq__(self, other):
        return True

    def __hash__(self):
        return 0""",
    "Text": "class Text(str):\n    pass",
    "Level": "import enum\nLevel = enum.IntEnum('Level', 'LOW HIGH')",
    "Record": "import dataclasses\nRecord = dataclasses.make_dataclass('Record', ['id'])",
    "Pair": "import collections\nPair = collections.namedtuple('Pair', 'id priority')",
    "cancelled": """\
def cancelled():
    import concurrent.futures

    future = concurrent.futures.Future()
    future.cancel()
    return future""",
    "UUID": "from uuid import UUID",
    "Decimal": "from decimal import Decimal",
    "SimpleNamespace": "from types import SimpleNamespace",
}

HUGE = Odd("'x' * 1_100_000")
INTEGERS = tuple(Odd(str(n)) for n in range(40))

# fmt: off
STRINGS = (
    "''", "' a '", "'A'", "'0'", "'007'", "'1e3'", "'null'", "'None'", "'__proto__'", "'a,b'",
    "'a b|c;d:e'", "'%s{}'", r"'a\nb'", r"""'"\\'""", r"'a\x00b'", r"'\xe9'", r"'e\u0301'",
    r"'\u2028'", r"'\U0001f600'", "'x' * 300", "'x' * 5000", HUGE.source,
)
# Immutable built-ins. They may come back as equal values, so the gate holds no reference to them.
VALUES = (
    "None", "0", "1", "-1", "False", "True", "0.0", "1.0", "0.5", "10**30", "1j", "...", "b''",
    "b'a'", "()", "('a',)", "('a', 'b')", "(1, None)", "frozenset()", "frozenset({1})",
    "float('nan')", "float('inf')", r"'\ud800'", *STRINGS,
)
OBJECTS = (
    "object()", "[]", "['a', 'b']", "{}", "{'id': 1, 'priority': 2}", "set()", "bytearray(b'a')",
    "Untouchable()", "EqualToAll()", "Text('a')", "iter('ab')", "ValueError('a')", "lambda: None",
    "StopIteration()", "SimpleNamespace(id=1, priority=2, cancelled=True, deadline=0)",
    "Level(1)", "Record(1)", "Pair(1, 2)", "cancelled()", "UUID(int=1)", "Decimal('1.0')",
)
# fmt: on
VALUE_TYPES = (type(None), type(...), bool, int, float, complex, str, bytes, tuple, frozenset)

SOURCES = frozenset((*VALUES, *OBJECTS, *(odd.source for odd in INTEGERS)))
CATALOGUE = tuple(Odd(source) for source in (*VALUES, *OBJECTS) if source != HUGE.source)
# Each pair is equal, yet two arrivals.
TWINS = (
    (Odd("1"), Odd("1.0")),
    (Odd("True"), Odd("1")),
    (Odd("0"), Odd("False")),
    (Odd("[]"), Odd("[]", 1)),
    (Odd("Text('a')"), Odd("Text('a')", 1)),
    (Odd("EqualToAll()"), Odd("EqualToAll()", 1)),
)


def make(odd: Odd) -> Any:
    return eval(_compiled(odd.source), _namespace())


@cache
def _compiled(source: str) -> CodeType:
    # Reports name IDs by their source, and reading a report must not run what it says.
    if source not in SOURCES:
        raise ValueError(f"{source!r} is not an ID that this version knows")
    return compile(source, "<id>", "eval")


@cache
def _namespace() -> dict[str, Any]:
    namespace: dict[str, Any] = {"__name__": __name__}
    exec(compile("\n".join(DEFINITIONS.values()), "<frozen ids>", "exec"), namespace)
    return namespace


@cache
def are_equal(one: Id, other: Id) -> bool:
    """Whether a scheduler that removes duplicates would take them for one."""
    if Odd("Untouchable()") in (one, other):
        return one == other
    left, right = (make(name) if isinstance(name, Odd) else name for name in (one, other))
    return one == other or bool(left == right)


@cache
def is_hashable(odd: Odd) -> bool:
    try:
        hash(make(odd))
    except (TypeError, AssertionError):
        return False
    return True


def label(request_id: Id | UnknownId) -> str:
    """The ID as a timeline shows it."""
    if isinstance(request_id, Odd):
        return clip(request_id.source, 30) + (f"#{request_id.copy + 1}" if request_id.copy else "")
    if isinstance(request_id, UnknownId):
        return request_id.description
    return (
        request_id if request_id.isalnum() and len(request_id) < 20 else clip(ascii(request_id), 30)
    )
