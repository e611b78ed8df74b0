"""Lay out a table as lines of text."""

from collections.abc import Sequence

GAP = "  "


def table(rows: Sequence[Sequence[str]], *, right_from: int | None = None) -> list[str]:
    """Align the columns: to the left, or to the right from column ``right_from`` onwards.

    A row of one cell spans the table, and sets no column's width.
    """
    columns = zip(*(row for row in rows if len(row) > 1), strict=True)
    widths = [max(map(len, column)) for column in columns]
    lines = []
    for row in rows:
        cells = list(row)
        if len(row) > 1:
            for index, width in enumerate(widths):
                is_left = right_from is None or index < right_from
                cells[index] = row[index].ljust(width) if is_left else row[index].rjust(width)
        lines.append(GAP.join(cells).rstrip())
    return lines
