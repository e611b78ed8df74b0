"""From a stream of bytes to text: gzip, encodings, line ends, and the limits on size."""

import codecs
import io
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

from batching_reference._traces.errors import Problem

MEBI = 2**20
BLOCK_BYTES = MEBI // 4
MAX_LINE = 16 * MEBI
MAX_GZIP_EXPANSION = 64 * MEBI  # Of one block. Real traces shrink 3 to 20 times, not 256.

_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_WINDOW = zlib.MAX_WBITS | 16
_OTHER_MAGIC = {
    b"PK\x03\x04": "a zip archive or a spreadsheet",
    b"\xd0\xcf\x11\xe0": "a spreadsheet",
    b"PAR1": "a Parquet file",
    b"BZh9": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    _GZIP_MAGIC: "gzipped twice",
}
# The mark of UTF-32 starts with that of UTF-16, so it goes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}


def decode(blocks: Iterator[bytes]) -> Iterator[str]:
    """Yield the text of a file, gzipped or not, in pieces whose only line end is a line feed."""
    head = next(blocks, b"")
    if head.startswith(_GZIP_MAGIC):
        blocks = _gunzip(chain([head], blocks))
        head = next(blocks, b"")
    _refuse_other_containers(head)
    # A stray byte matters only in the two columns that are read, and there it is reported.
    characters = codecs.getincrementaldecoder(_encoding_of(head))(errors="replace")
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    for block in chain([head], blocks):
        # Files that were joined end to end have a byte order mark in the middle too.
        yield decoder.decode(block).replace("\ufeff", "")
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


def _gunzip(blocks: Iterable[bytes]) -> Iterator[bytes]:
    # Not gzip.open: a bomb has to show before the time goes into parsing what it holds.
    member = zlib.decompressobj(_GZIP_WINDOW)
    for block in blocks:
        unpacked = bytearray()
        while block := block.lstrip(b"\0") if member.eof else block:
            if member.eof:
                member = zlib.decompressobj(_GZIP_WINDOW)
            try:
                unpacked += member.decompress(block, MAX_GZIP_EXPANSION + 1 - len(unpacked))
            except zlib.error as error:
                raise Problem(f"the gzip data is damaged ({error})") from None
            if len(unpacked) > MAX_GZIP_EXPANSION:
                raise Problem(
                    f"{BLOCK_BYTES // 1024} KiB of gzip data unpack to more than the limit of "
                    f"{MAX_GZIP_EXPANSION // MEBI} MiB; if you trust the file, unpack it first"
                )
            block = member.unused_data
        for start in range(0, len(unpacked), BLOCK_BYTES):
            yield bytes(unpacked[start : start + BLOCK_BYTES])
    if not member.eof:
        raise Problem("the gzip data is truncated: it ends in mid-stream")


def _refuse_other_containers(head: bytes) -> None:
    kinds = [kind for magic, kind in _OTHER_MAGIC.items() if head.startswith(magic)]
    if head[257:262] == b"ustar" and b"\0" in head[:100]:
        kinds.append("a tar archive")
    if kinds:
        raise Problem(f"this is {kinds[0]}; unpack it, or save it as CSV, JSON or JSON Lines")


def _encoding_of(head: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    # In UTF-16, every other byte of a mostly Latin text is zero.
    even_zeros, odd_zeros = head[0::2].count(0), head[1::2].count(0)
    if abs(even_zeros - odd_zeros) > len(head) // 4:
        return "utf-16-be" if even_zeros > odd_zeros else "utf-16-le"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"
