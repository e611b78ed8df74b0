"""From a file to a :class:`Trace`."""

import math
import os
import re
from array import array
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, compress, count, repeat
from operator import not_, sub, truediv
from typing import BinaryIO, Literal

from batching_reference._traces.columns import ColumnReader, Columns
from batching_reference._traces.delimited import read_delimited
from batching_reference._traces.errors import Problem, quote
from batching_reference._traces.json_tables import is_json, read_json
from batching_reference._traces.model import (
    DateOrder,
    DecimalMark,
    Layout,
    Options,
    Origin,
    Table,
    TimeUnit,
    Trace,
)
from batching_reference._traces.source import BLOCK_BYTES, decode

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9, "date": 1e6}


def read_trace(
    path: str | os.PathLike[str],
    *,
    time_column: str | None = None,
    tokens_column: str | None = None,
    time_unit: TimeUnit | None = None,
    origin: Origin | None = None,
    decimal: DecimalMark | None = None,
    date_order: DateOrder | None = None,
) -> Trace:
    """Read a trace in CSV, JSON or JSON Lines, gzipped or not, or raise :class:`TraceError`.

    The keywords are the options of ``batching-sim``, for what the content does not tell.
    """
    options = Options(
        time_column=time_column,
        tokens_column=tokens_column,
        time_unit=time_unit,
        origin=origin,
        decimal=decimal,
        date_order=date_order,
    )
    with closing(blocks_of_file(path)) as blocks:
        return read_blocks(blocks, os.fsdecode(path), options)


def blocks_of_file(path: str | os.PathLike[str]) -> Generator[bytes, None, None]:
    """Yield a file's bytes. It is opened late, so that :func:`read_blocks` reports a failure."""
    with open(path, "rb") as file:
        yield from blocks_of(file)


def blocks_of(stream: BinaryIO) -> Iterator[bytes]:
    """Return a stream's bytes, in the blocks that :func:`read_blocks` expects."""
    return iter(partial(stream.read, BLOCK_BYTES), b"")


def read_blocks(blocks: Iterator[bytes], name: str, options: Options) -> Trace:
    """Like :func:`read_trace`, from any source of bytes. ``name`` goes into error messages."""
    try:
        return _read_table(_find_table(decode(blocks), options), options)
    except Problem as problem:
        raise problem.in_file(name) from None
    except OSError as error:
        raise Problem(f"cannot read it: {error.strerror or error}").in_file(name) from None


def _find_table(text: Iterator[str], options: Options) -> Table:
    head = next(text) + next(text)
    if head.lstrip().startswith("```"):
        head, text = _without_fences(head), map(_without_fences, text)
    if is_json(head):
        return read_json(head, text, options)
    return read_delimited(chain([head], text), options)


def _without_fences(piece: str) -> str:
    """Blank the lines that come along with a trace copied from Markdown."""
    return re.sub(r"(?m)^```\w*$", "", piece)


def _read_table(table: Table, options: Options) -> Trace:
    first = next(table.chunks, None)
    if first is None:
        raise Problem("there are no requests")
    reader = ColumnReader(table, options, first.times[0])
    reader.add(first)
    unit: TimeUnit | Literal["date"] | None = "date" if reader.has_dates else table.layout.time_unit
    if unit is None:
        raise Problem(
            f"the unit of {quote(first.times[0])} in {quote(table.layout.time_column)} is "
            "ambiguous; say which it is with --time-unit s, ms, us or ns",
            first.line_of(0),
        )
    for chunk in table.chunks:
        reader.add(chunk)
    return _assemble(reader.finish(), table.layout, unit)


def _assemble(columns: Columns, layout: Layout, unit: TimeUnit | Literal["date"]) -> Trace:
    failed_rows = _remove_failed(columns) if layout.zero_is_failure else array("q")
    origin = "first" if unit == "date" else layout.origin
    return Trace(
        arrival_times=_to_seconds(columns.times, origin, _PER_SECOND[unit]),
        num_tokens=columns.tokens,
        failed_rows=failed_rows,
        format=layout.format,
        time_column=layout.time_column,
        tokens_column=layout.tokens_column,
        time_unit=unit,
        origin=origin,
    )


def _remove_failed(columns: Columns) -> "array[int]":
    failed_rows = array("q", compress(count(1), map(not_, columns.tokens)))
    if len(failed_rows) == len(columns.tokens):
        raise Problem(f"there are no requests but {len(failed_rows):,} failed ones (0 tokens)")
    columns.times = array("d", compress(columns.times, columns.tokens))
    columns.tokens = array("q", filter(None, columns.tokens))
    return failed_rows


def _to_seconds(times: "array[float]", origin: Origin, per_second: float) -> "array[float]":
    start = min(times) if origin == "first" else 0
    if not start and per_second == 1:
        return times
    if not math.isfinite(max(times) - start):
        raise Problem("the times are further apart than a float can hold")
    # Subtracting first is exact for whole numbers, which leaves a single rounding.
    return array("d", map(truediv, map(sub, times, repeat(start)), repeat(per_second)))
