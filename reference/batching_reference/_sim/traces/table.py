"""The cells that were cut out of a file, as text.

Whether ``1,250`` or ``01/02/2024`` means one thing or the other can depend on the file's last row.
So all cells are collected before any is parsed.
"""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from batching_reference._sim.traces.errors import Problem, quote
from batching_reference._sim.traces.formats import Layout, Role

# Enough rows to handle them at C speed, and few enough to stay in the processor's cache.
BATCH_ROWS = 512


class Column:
    """Cells, joined into a string for each batch. A string for each would take six times more."""

    def __init__(self, cells: Iterable[str] = ()) -> None:
        self._batches: list[str] = []
        cells = iter(cells)
        while batch := list(islice(cells, BATCH_ROWS)):
            self.extend(batch)

    def extend(self, cells: Sequence[str]) -> None:
        joined = "\n".join(cells)
        if joined.count("\n") >= len(cells):  # A cell has a line feed of its own.
            joined = "\n".join(cell.replace("\n", "\v") for cell in cells)
        if cells:
            self._batches.append(joined)

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(batch.split("\n") for batch in self._batches)

    def converted(self, typecode: str, convert: Callable[[str], Any]) -> "array[Any]":
        """Return ``array(typecode, map(convert, self))``, which is faster a list at a time."""
        values = array(typecode)
        for batch in self._batches:
            values.fromlist(list(map(convert, batch.split("\n"))))
        return values

    def __bool__(self) -> bool:
        return bool(self._batches)

    def __getitem__(self, index: int) -> str:
        return next(islice(self, index, None))

    def has_comma(self) -> bool:
        return any("," in batch for batch in self._batches)


class Table:
    """The columns of a layout, which the reader of a container fills."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.columns = {role: Column() for role in layout.names}
        # The lines of each batch's rows, unless the container's rows are not lines.
        self.lines: list[Sequence[int]] = []
        self.has_semicolons = False
        self.runs = 1
        # How many failed requests the file lists apart from these rows.
        self.failed_apart = 0
        self.warnings: Sequence[str] = ()

    def blame(self, role: Role, index: int, cause: str) -> Problem:
        """Return the problem of one cell. ``cause`` finishes a sentence about it."""
        cell, name = self.columns[role][index], quote(self.layout.names[role])
        cause = (
            f"{quote(cell)} in {name} {cause}" if cell.strip() else f"{name} is empty or missing"
        )
        if line := next(islice(chain(*self.lines), index, None), None):
            return Problem(cause, line)
        return Problem(f"{cause} (request {index + 1})")
