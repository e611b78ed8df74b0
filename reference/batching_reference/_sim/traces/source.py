"""From a stream of bytes to lines of text, within the limits on size."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

import charset_normalizer

from batching_reference._sim.traces.errors import Problem

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MEBI = 2**20
BLOCK_BYTES = MEBI // 4
MAX_LINE = 16 * MEBI
MAX_DOCUMENT = 256 * MEBI
MAX_EXPANSION = 64 * MEBI  # Of one block. Real traces shrink 3 to 20 times, not 256.

# charset-normalizer scores a text as prose. A table is not, so it gets a short list to choose from
# and no limit on noise. Latin-1 takes any bytes, so there is always a match.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
_ANY_NOISE = 100.0
_MARK_IN_CP1252 = codecs.BOM_UTF8.decode("cp1252")
# The longest start of a block that ends between two characters, in each of those encodings.
_WHOLE_CHARACTERS = re.compile(rb"(?s)(?:.{4})*(?=[\0-\x7f]{2})")

_COMPRESSED = rb"\x1f\x8b|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd"
_NOT_TEXT = {
    rb"PK\x03\x04": "a zip archive or a spreadsheet",
    rb"\xd0\xcf\x11\xe0": "a spreadsheet",
    _COMPRESSED: "compressed twice",
    rb"PAR1": "a compressed Parquet file",
    rb"(?s).{99}\0.{157}ustar": "a tar archive",
}


class _Blocks(io.RawIOBase):
    """Blocks as a file for xopen, which counts them. It has no name, so the content decides."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._unread = memoryview(next(blocks, b""))
        self.count = 1

    def readable(self) -> bool:
        return True

    def peek(self, size: int) -> bytes:
        return bytes(self._unread[:size])

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if not self._unread:
            self._unread = memoryview(next(self._blocks, b""))
            self.count += 1
        target = memoryview(buffer)
        size = min(len(target), len(self._unread))
        target[:size], self._unread = self._unread[:size], self._unread[size:]
        return size


def _decompress(packed: _Blocks) -> Iterator[bytes]:
    from xopen import xopen

    # What one block unpacks to is held back, so that a bomb shows before any of it is parsed.
    held: list[bytes] = []
    count = packed.count
    with xopen(packed, "rb", threads=0) as file:  # type: ignore[call-overload]
        while block := _read_block(file):
            if packed.count > count:
                yield from held
                held, count = [], packed.count
            held.append(block)
            if sum(map(len, held)) > MAX_EXPANSION:
                raise Problem(
                    f"{BLOCK_BYTES // 1024} KiB of it unpack to more than the limit of "
                    f"{MAX_EXPANSION // MEBI} MiB; if you trust the file, give it uncompressed"
                )
    yield from held


def _read_block(file: io.BufferedIOBase) -> bytes:
    try:
        return file.read(BLOCK_BYTES)
    except EOFError:
        raise Problem("the compressed data is truncated: it ends in mid-stream") from None
    except Exception as error:  # Each of the libraries behind xopen has an error of its own.
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise Problem(f"the compressed data is damaged ({error})") from None


def decode(blocks: Iterator[bytes]) -> Iterator[str]:
    """Yield the text of a file, compressed or not, in pieces whose lines end in a line feed."""
    head = next(blocks, b"")
    # xopen would pass a plain file through, but importing it takes as long as reading 20,000 rows.
    if re.match(_COMPRESSED, head):
        blocks = _decompress(_Blocks(chain([head], blocks)))
        head = next(blocks, b"")
    for magic, kind in _NOT_TEXT.items():
        if re.match(magic, head):
            raise Problem(f"this is {kind}; unpack it, or save it as CSV, JSON or JSON Lines")
    whole = _WHOLE_CHARACTERS.match(head) if len(head) == BLOCK_BYTES else None
    sample = whole[0] if whole else head
    found = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=_ANY_NOISE)
    # A stray byte matters only in the columns that are read, and there it is reported.
    characters = codecs.getincrementaldecoder(found[0].encoding)(errors="replace")
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    for block in chain([head], blocks):
        # Files that were joined end to end have a byte order mark in the middle too.
        yield decoder.decode(block).replace("\ufeff", "").removeprefix(_MARK_IN_CP1252)
    yield decoder.decode(b"", final=True)


def split_lines(pieces: Iterable[str]) -> Iterator[str]:
    """Return the lines of a text, with their ends."""
    return chain.from_iterable(map(io.StringIO, _whole_lines(pieces)))


def _whole_lines(pieces: Iterable[str]) -> Iterator[str]:
    line, unfinished = 1, ""
    for piece in pieces:
        if len(unfinished) + len(piece.partition("\n")[0]) > MAX_LINE:
            raise Problem(f"the line is longer than the limit of {MAX_LINE // MEBI} MiB", line)
        if end := piece.rfind("\n") + 1:
            yield unfinished + piece[:end]
            line, unfinished = line + piece.count("\n"), ""
        unfinished += piece[end:]
    yield unfinished
