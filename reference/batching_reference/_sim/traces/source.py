"""From a stream of bytes to text, within the limits on size."""

import io
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from batching_reference._sim.traces.errors import Problem

MEBI = 2**20
BLOCK = MEBI // 4
MAX_LINE = 16 * MEBI
MAX_DOCUMENT = 256 * MEBI
MAX_EXPANSION = 256  # Real traces shrink 3 to 20 times.

# charset-normalizer scores a text as prose. A table is not, so it gets a short list to choose from
# and no limit on noise. Latin-1 takes any bytes, so there is always a match.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_ANY_NOISE = 100.0
# The longest start of a block that ends between two characters, in each of those encodings.
_WHOLE_CHARACTERS = rb"(?s)(?:.{4})*(?=[\0-\x7f]{2})"
# pzstd starts a file with a skippable frame, which xopen does not take for zstd (RFC 8878, 3.1.2).
_SKIPPABLE_FRAME = rb"[\x50-\x5f]\x2a\x4d\x18"


class Metered(io.RawIOBase):
    """Counts the bytes of a stream. It has no name, so that xopen goes by the content."""

    def __init__(self, stream: Any, on_bytes: Callable[[int], object] | None = None) -> None:
        self._stream, self._on_bytes = stream, on_bytes
        self.total = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._stream.readinto(buffer)
        self.total += size
        if self._on_bytes:
            self._on_bytes(size)
        return size


class _Unpacked(Metered):
    """What a stream holds, compressed or not."""

    def __init__(self, file: "io.BufferedReader[Metered]") -> None:
        from xopen import xopen

        compression = "zst" if re.match(_SKIPPABLE_FRAME, file.peek()) else None
        super().__init__(xopen(file, "rb", threads=0, format=compression))
        self._packed = file.raw

    def readinto(self, buffer: Any) -> int:
        try:
            size = super().readinto(buffer)
        except Exception as error:  # Each of the libraries behind xopen has an error of its own.
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise
            raise Problem(f"the compressed data is damaged or truncated ({error})") from None
        if self.total > MAX_EXPANSION * max(self._packed.total, BLOCK):
            raise Problem(
                f"it unpacks to more than the limit of {MAX_EXPANSION} times its size; "
                "if you trust the file, give it uncompressed"
            )
        return size


def as_text(file: "io.BufferedReader[Any]") -> IO[str]:
    """Return the text of a :class:`Metered` stream. Every line ends in a line feed."""
    encoding, head = "utf_8", file.peek()
    # ASCII needs neither library, and importing them takes as long as all else on a small trace.
    if not head.isascii() or b"\0" in head:
        from charset_normalizer import from_bytes

        # With so large a buffer, a bomb passes the limit before any of it is parsed.
        file = io.BufferedReader(_Unpacked(file), MAX_EXPANSION * BLOCK + 1)
        head = file.peek()[:BLOCK]
        if len(head) == BLOCK and (whole := re.match(_WHOLE_CHARACTERS, head)):
            head = whole[0]
        # Any even number of bytes passes for UTF-16, but its digits would each have a zero byte.
        unmarked = ["utf_16_le", "utf_16_be"] if b"\0" in head else []
        matches = from_bytes(head, cp_isolation=_ENCODINGS + unmarked, threshold=_ANY_NOISE)
        encoding = matches[0].encoding
    # A stray byte matters only in the columns that are read, and there it is reported.
    return io.TextIOWrapper(file, encoding, errors="replace")


def blocks_of(text: IO[str], start: str, max_line: int) -> Iterator[str]:
    """Yield ``start`` and the rest of ``text``, in blocks of whole lines."""
    line, block = 1, start
    while block:
        line += block.count("\n")
        rest_of_line = text.readline(max_line)
        if len(rest_of_line) == max_line:
            raise Problem(f"the line is longer than the limit of {max_line // MEBI} MiB", line)
        line += 1
        # Files that were joined end to end have a byte order mark in the middle too.
        yield (block + rest_of_line).replace("\ufeff", "")
        block = text.read(BLOCK)
