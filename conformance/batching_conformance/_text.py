"""Putting other people's values into messages, safely and briefly."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from string import ascii_lowercase

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def printable(text: str) -> str:
    """Escape what a terminal would obey or an encoder refuse. Line breaks stay."""
    if type(text) is str and text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def one_line(text: str) -> str:
    """For a name or a reason, which must not be able to begin a line of a log."""
    return printable(text).replace("\n", "\\n")


def node_name(text: str) -> str:
    """A target or a command as one part of a node id, where ``::`` would start another."""
    return one_line(re.sub("::+", ":", text))


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def describe(value: object, limit: int = 60, show: Callable[[object], str] = repr) -> str:
    """One line about a value whose ``repr`` may be huge, or broken."""
    try:
        text = show(value)[: limit * 2]
    except BaseException:
        text = f"<{type(value).__name__} whose {show.__name__} fails>"
    # Addresses would make two runs of the same code read differently.
    return clip(printable(_ADDRESS.sub("", text)).replace("\n", " "), limit)


def plain_ids() -> Iterator[str]:
    """a to z, then r26, r27 and so on."""
    return itertools.chain(ascii_lowercase, map("r{}".format, itertools.count(26)))


def number(value: float) -> str:
    """A number with all its digits, but no needless ``.0``."""
    return repr(value).removesuffix(".0")


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def bracket(names: Sequence[str]) -> str:
    """``[a b c]``, with the middle of a long list left out."""
    if len(names) <= 6:
        return f"[{' '.join(names)}]"
    return f"[{names[0]} {names[1]} ... {names[-1]}] ({len(names):,})"


def fold(rows: Sequence[Sequence[str]], noun: str) -> list[Sequence[str]]:
    """Keep the first and last rows of a long table."""
    if len(rows) <= 14:
        return list(rows)
    return [*rows[:4], [f"... {count(len(rows) - 11, noun)} ..."], *rows[-7:]]


def suggestion(word: str, choices: list[str]) -> str:
    """``did you mean ...?``, or nothing if no choice comes close."""
    import difflib

    return "".join(f"did you mean {near}?" for near in difflib.get_close_matches(word, choices, 1))
