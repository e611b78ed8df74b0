"""JSON syntax: parse it with errors that name the line, and find the line of a value."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from batching_reference._sim.traces.errors import Problem
from batching_reference._sim.traces.source import MAX_DOCUMENT, MEBI

# The way from a document's list of values to one inside them, by indexes and keys.
Path = tuple[int | str, ...]

_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"\s*")
_PUNCTUATION = re.compile(r"\s*[,:]?\s*")


class Document:
    """A whole text of one or more JSON values."""

    def __init__(self, pieces: Iterable[str]) -> None:
        self._text = "".join(within_limit(pieces))
        self._starts: list[int] = []
        self.values: list[Any] = []
        position = _skip(_SPACE, self._text, 0)
        while position < len(self._text):
            value, end = _parse_at(self._text, position, 1)
            self.values.append(value)
            self._starts.append(position)
            position = _skip(_SPACE, self._text, end)

    def line_of(self, path: Path) -> int:
        """Return where ``values[path[0]][path[1]]...`` starts. It is slow, and meant for errors."""
        position = self._starts[int(path[0])]
        for step in path[1:]:
            items = self._items_of(position)
            if isinstance(step, int):
                position = next(islice(items, step, None))[0]
            else:
                members = zip(items, items, strict=True)
                starts = {key: start for (_, key), (start, _) in members}
                if step not in starts:  # The value was derived, and is not in the text.
                    break
                position = starts[step]
        return self._text.count("\n", 0, position) + 1

    def _items_of(self, container: int) -> Iterator[tuple[int, Any]]:
        """Yield the start and the value of each element, or of keys and members in turn."""
        position = _skip(_SPACE, self._text, container + 1)
        while self._text[position] not in "]}":
            value, end = _DECODER.raw_decode(self._text, position)
            yield position, value
            position = _skip(_PUNCTUATION, self._text, end)


def parse_line(text: str, line: int) -> Any:
    """Return the one value on a line of JSON Lines."""
    text = text.strip()
    value, end = _parse_at(text, 0, line)
    if end < len(text):
        raise Problem("not valid JSON Lines: there is more after the first value", line)
    return value


def _parse_at(text: str, position: int, first_line: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, position)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        position = error.pos
    except RecursionError:
        cause = "the JSON is nested too deeply; the limit is about 1,000 levels"
    except ValueError:
        cause = "a number has too many digits"
    raise Problem(cause, first_line + text.count("\n", 0, position))


def within_limit(pieces: Iterable[str]) -> Iterator[str]:
    """Pass on the pieces of a text that is to be held whole."""
    size, line = 0, 1
    for piece in pieces:
        size, line = size + len(piece), line + piece.count("\n")
        if size > MAX_DOCUMENT:
            raise Problem(
                f"the JSON document is longer than the limit of {MAX_DOCUMENT // MEBI} MiB; "
                "JSON Lines and CSV can have any length",
                line,
            )
        yield piece


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position
