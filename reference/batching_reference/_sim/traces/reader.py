"""From a file to a :class:`Trace`."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from itertools import chain
from typing import IO

from batching_reference._sim.traces import parquet
from batching_reference._sim.traces.assembly import assemble
from batching_reference._sim.traces.delimited import read_delimited
from batching_reference._sim.traces.errors import Problem
from batching_reference._sim.traces.json_tables import is_json, read_json
from batching_reference._sim.traces.model import (
    DateOrder,
    DecimalMark,
    Options,
    Origin,
    Table,
    TimeUnit,
    Trace,
)
from batching_reference._sim.traces.source import BLOCK_BYTES, decode


def read_trace(
    path: str | os.PathLike[str],
    *,
    time_column: str | None = None,
    tokens_column: str | None = None,
    prompt_column: str | None = None,
    time_unit: TimeUnit | None = None,
    origin: Origin | None = None,
    decimal: DecimalMark | None = None,
    date_order: DateOrder | None = None,
    run: int | None = None,
) -> Trace:
    """Read a trace in CSV, JSON, JSON Lines or Parquet, or raise :class:`TraceError`.

    The keywords are the options of ``batching-sim``, for what the content does not tell.
    """
    options = Options(
        time_column=time_column,
        tokens_column=tokens_column,
        prompt_column=prompt_column,
        time_unit=time_unit,
        origin=origin,
        decimal=decimal,
        date_order=date_order,
        run=run,
    )
    return read_source(os.fspath(path), os.fsdecode(path), options)


def read_source(
    source: str | bytes | IO[bytes],
    name: str,
    options: Options,
    on_bytes: Callable[[int], object] = lambda size: None,
) -> Trace:
    """Read a path or an open stream. ``on_bytes`` is told the size of each block."""
    try:
        with open(source, "rb") if isinstance(source, str | bytes) else nullcontext(source) as file:
            table = _find_table(file, options, on_bytes)
            if options.run and options.run > table.runs:
                raise Problem(f"there is no run {options.run}: the file has only {table.runs}")
            return assemble(table, options, name)
    except Problem as problem:
        raise problem.in_file(name) from None
    except OSError as error:
        raise Problem(f"cannot read it: {error.strerror or error}").in_file(name) from None


def _find_table(stream: IO[bytes], options: Options, on_bytes: Callable[[int], object]) -> Table:
    def read_blocks() -> Iterator[bytes]:
        while block := stream.read(BLOCK_BYTES):
            on_bytes(len(block))
            yield block

    blocks = read_blocks()
    first = next(blocks, b"")
    if first.startswith(parquet.MAGIC):
        # Parquet keeps its schema at the end of the file.
        file = stream if stream.seekable() else parquet.in_memory(chain([first], blocks))
        return parquet.read_parquet(file, options)
    text = decode(chain([first], blocks))
    head = next(text) + next(text)
    if head.lstrip().startswith("```"):
        head, text = _without_fences(head), map(_without_fences, text)
    if is_json(head):
        return read_json(head, text, options)
    return read_delimited(chain([head], text), options)


def _without_fences(piece: str) -> str:
    """Blank the lines that come along with a trace copied from Markdown."""
    return re.sub(r"(?m)^```\w*$", "", piece)
