"""What goes wrong with a trace, and how a file's own text is shown in a message."""

from collections.abc import Sequence

_SHOWN_CHARACTERS = 40
_SHOWN_NAMES = 12


class TraceError(ValueError):
    """A trace cannot be read. The message is one line, with the file, the line and the cause."""


class Problem(Exception):
    """A :class:`TraceError` in the making, from code that does not know the file's name."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line

    def in_file(self, name: str) -> TraceError:
        place = name if self.line is None else f"{name}, line {self.line}"
        return TraceError(printable(f"{place}: {self}"))


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def quote(text: str) -> str:
    """Quote the start of a cell or a name."""
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "...")


def quote_all(names: Sequence[str]) -> str:
    """Quote the first few of a file's names."""
    more = ", ..." if len(names) > _SHOWN_NAMES else ""
    return ", ".join(map(quote, names[:_SHOWN_NAMES])) + more
