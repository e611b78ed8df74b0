"""Parquet, through pyarrow. Its values are written as text, so the rules of CSV judge them."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

from batching_reference._sim.extras import MissingExtra, require_extra
from batching_reference._sim.traces import formats
from batching_reference._sim.traces.errors import Problem
from batching_reference._sim.traces.model import CHUNK_ROWS, Chunk, Layout, Options, Role, Table
from batching_reference._sim.traces.source import BLOCK_BYTES, MAX_DOCUMENT, MAX_EXPANSION, MEBI

MAGIC = b"PAR1"

_SHORTEST_ROW_OF_CSV = len("0,1\n")


def in_memory(blocks: Iterator[bytes]) -> IO[bytes]:
    """Return what a pipe holds as a file that can seek."""
    file = io.BytesIO()
    file.writelines(islice(blocks, MAX_DOCUMENT // BLOCK_BYTES))
    if next(blocks, None):
        raise Problem(f"piped Parquet has a limit of {MAX_DOCUMENT // MEBI} MiB; name the file")
    return file


def read_parquet(file: IO[bytes], options: Options) -> Table:
    """Return the table of a file that can seek. A field of a struct is a column named ``a.b``."""
    try:
        require_extra("parquet", "Parquet")
    except MissingExtra as error:
        raise Problem(str(error)) from None
    import pyarrow.parquet  # type: ignore[import-untyped, unused-ignore]

    size = file.seek(0, io.SEEK_END)
    with _blaming_the_file():
        parquet = pyarrow.parquet.ParquetFile(file)
        types = {each.name: each.type for each in _flat(parquet.schema_arrow.empty_table()).schema}
    layout = formats.recognise(list(types), options, None)
    if layout is None:
        raise formats.unrecognised(list(types), options, None)
    if _unpacked_size(parquet.metadata, layout) > MAX_EXPANSION * (1 + size / BLOCK_BYTES):
        limit = MAX_EXPANSION // BLOCK_BYTES
        raise Problem(f"it unpacks to more than {limit} times its size; save it as CSV")
    for role, name in layout.columns.items():
        if pyarrow.types.is_duration(types[name]):
            layout.units[role] = types[name].unit
    is_open = layout.unit_is_open and not pyarrow.types.is_duration(types[layout.columns["time"]])
    return Table(layout._replace(unit_is_open=is_open), _chunks(parquet, layout))


def _unpacked_size(metadata: Any, layout: Layout) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    parts = (group.column(index) for group in groups for index in range(group.num_columns))
    return sum(
        max(int(part.total_uncompressed_size), part.num_values * _SHORTEST_ROW_OF_CSV)
        for part in parts
        if part.path_in_schema in layout.columns.values()
    )


def _chunks(parquet: Any, layout: Layout) -> Iterator[Chunk]:
    import pyarrow

    with _blaming_the_file():
        for batch in parquet.iter_batches(CHUNK_ROWS, columns=sorted({*layout.columns.values()})):
            table = _flat(pyarrow.Table.from_batches([batch]))
            cells: dict[Role, Any] = {}
            for role, name in layout.columns.items():
                if pyarrow.types.is_nested(table[name].type):
                    cells[role] = ["[...]"] * len(table)
                else:
                    cells[role] = table[name].cast("string").fill_null("null").to_pylist()
            if len(table):
                yield Chunk(cells, lambda role, index: None)


def _flat(table: Any) -> Any:
    while (flatter := table.flatten()).column_names != table.column_names:
        table = flatter
    return table


@contextmanager
def _blaming_the_file() -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise Problem(f"not a readable Parquet file: {str(error).strip()}") from None
