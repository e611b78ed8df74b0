"""From a file to a :class:`Trace`. Importing each container's reader on use saves time."""

import io
import os
import re
from collections.abc import Callable
from contextlib import nullcontext
from typing import IO

from batching_reference._sim.traces import source
from batching_reference._sim.traces.delimited import read_delimited
from batching_reference._sim.traces.errors import Problem
from batching_reference._sim.traces.meaning import interpret
from batching_reference._sim.traces.model import (
    DateOrder,
    DecimalMark,
    Options,
    Origin,
    TimeUnit,
    Trace,
)
from batching_reference._sim.traces.table import Table

# The byte order mark of UTF-8. A stray byte elsewhere makes the file, and so the mark, cp1252.
_MARKS = "\ufeff", "ï»¿"
# Comments, then a bracket; but not the bracket of a title like "[draft] Monday".
_JSON = re.compile(r"((?:\s*+(?:#|//).*\n)*+)\s*+(?:\{|\[\s*+(?:[\[\]{]|\Z|[-\d\"].*,))")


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
        time_column, tokens_column, prompt_column, time_unit, origin, decimal, date_order, run
    )
    options.check()
    return read_source(os.fspath(path), os.fsdecode(path), options)


def read_source(
    path: str | bytes | IO[bytes],
    name: str,
    options: Options,
    on_bytes: Callable[[int], object] | None = None,
) -> Trace:
    """Read a path or an open stream. ``on_bytes`` is told the size of each block."""
    try:
        with open(path, "rb") if isinstance(path, str | bytes) else nullcontext(path) as stream:
            table = _read_table(stream, source.Metered(stream, on_bytes), options)
        if options.run and options.run > table.runs:
            raise Problem(f"there is no run {options.run}: the file has only {table.runs}")
        return interpret(table, options, name)
    except Problem as problem:
        raise problem.in_file(name) from None
    except OSError as error:
        raise Problem(f"cannot read it: {error.strerror or error}").in_file(name) from None


def _read_table(stream: IO[bytes], metered: source.Metered, options: Options) -> Table:
    file = io.BufferedReader(metered, source.BLOCK)
    if file.peek().startswith(b"PAR1"):
        from batching_reference._sim.traces.parquet import read_parquet

        return read_parquet(stream if stream.seekable() else file, options)
    text = source.as_text(file)
    start = text.read(source.BLOCK)
    for mark in _MARKS:
        start = start.removeprefix(mark)
    if start.lstrip().startswith("```"):  # It was copied from Markdown.
        start = re.sub(r"(?m)^```\w*$", "", start + text.read(source.MAX_LINE))
    if json := _JSON.match(start):
        from batching_reference._sim.traces.json_files import read_json

        start = "\n" * json[1].count("\n") + start[json.end(1) :]
        return read_json(source.blocks_of(text, start, source.MAX_DOCUMENT), options)
    return read_delimited(source.blocks_of(text, start, source.MAX_LINE), options)
