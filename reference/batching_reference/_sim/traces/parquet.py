"""Parquet, through pyarrow. Its values are written as text, so the rules of CSV judge them."""

import io
from typing import IO, Any

from batching_reference._sim.extras import MissingExtra, require_extra
from batching_reference._sim.traces import formats
from batching_reference._sim.traces.errors import Problem
from batching_reference._sim.traces.model import Options
from batching_reference._sim.traces.source import BLOCK, MAX_DOCUMENT, MAX_EXPANSION, MEBI
from batching_reference._sim.traces.table import BATCH_ROWS, Table

_SHORTEST_ROW_OF_CSV = len("0,1\n")


def read_parquet(file: IO[bytes], options: Options) -> Table:
    """Return the table of a file. A field of a struct is a column named ``a.b``."""
    try:
        require_extra("parquet", "Parquet")
    except MissingExtra as error:
        raise Problem(str(error)) from None
    import pyarrow.parquet  # type: ignore[import-untyped, unused-ignore]

    if not file.seekable():  # The schema is at the end.
        file = io.BytesIO(file.read(MAX_DOCUMENT + 1))
        if file.seek(0, io.SEEK_END) > MAX_DOCUMENT:
            raise Problem(f"piped Parquet has a limit of {MAX_DOCUMENT // MEBI} MiB; name the file")
    size = file.seek(0, io.SEEK_END)
    try:
        return _read(pyarrow.parquet.ParquetFile(file), size, options)
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise Problem(f"not a readable Parquet file: {str(error).strip()}") from None


def _read(parquet: Any, size: int, options: Options) -> Table:
    import pyarrow

    types = {each.name: each.type for each in _flat(parquet.schema_arrow.empty_table()).schema}
    layout = formats.recognise(list(types), options)
    if layout is None:
        raise formats.unrecognised(list(types), options)
    wanted = sorted(set(layout.names.values()))
    if _unpacked_size(parquet.metadata, wanted) > MAX_EXPANSION * (BLOCK + size):
        raise Problem(f"it unpacks to more than {MAX_EXPANSION} times its size; save it as CSV")
    for role, name in layout.names.items():
        if pyarrow.types.is_duration(types[name]):
            layout.units[role] = types[name].unit
    table = Table(layout)
    for batch in parquet.iter_batches(BATCH_ROWS, columns=wanted):
        rows = _flat(pyarrow.Table.from_batches([batch]))
        for role, name in layout.names.items():
            cells = ["[...]"] * len(rows)
            if not pyarrow.types.is_nested(types[name]):
                cells = rows[name].cast("string").fill_null("null").to_pylist()
            table.columns[role].extend(cells)
    return table


def _unpacked_size(metadata: Any, names: list[str]) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    parts = (group.column(index) for group in groups for index in range(group.num_columns))
    return sum(
        max(int(part.total_uncompressed_size), part.num_values * _SHORTEST_ROW_OF_CSV)
        for part in parts
        if part.path_in_schema in names
    )


def _flat(table: Any) -> Any:
    while (flatter := table.flatten()).column_names != table.column_names:
        table = flatter
    return table
