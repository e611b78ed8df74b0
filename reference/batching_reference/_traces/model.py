"""The values that pass between the stages of reading a trace."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

TimeUnit = Literal["s", "ms", "us", "ns"]
Origin = Literal["zero", "first"]
DecimalMark = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy"]

CHOICES: dict[str, tuple[str, ...]] = {
    "time_unit": get_args(TimeUnit),
    "origin": get_args(Origin),
    "decimal": get_args(DecimalMark),
    "date_order": get_args(DateOrder),
}

# Enough rows to parse a column at C speed, and few enough to stay in the processor's cache.
CHUNK_ROWS = 512


@dataclass(frozen=True, slots=True, kw_only=True)
class Trace:
    """The requests of a trace file, in the file's order, and how the file was understood."""

    arrival_times: Sequence[float] = field(repr=False)
    """Seconds from the origin."""
    num_tokens: Sequence[int] = field(repr=False)
    failed_rows: Sequence[int] = field(repr=False)
    """The rows that were left out as failed requests. The first row of data is 1."""
    format: str
    time_column: str
    tokens_column: str
    time_unit: TimeUnit | Literal["date"]
    origin: Origin

    def requests(self) -> list[dict[str, Any]]:
        """Return the input for a simulator. Each ``id`` is the number of its row."""
        rows = zip(row_numbers(self), self.arrival_times, self.num_tokens, strict=True)
        return [{"id": row, "arrival_time": at, "num_tokens": count} for row, at, count in rows]


def row_numbers(trace: Trace) -> Iterator[int]:
    """Return the number of each request's row."""
    failed = set(trace.failed_rows)
    rows = range(1, len(trace.num_tokens) + len(failed) + 1)
    return (row for row in rows if row not in failed)


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    """What the user says about a file. None leaves it to the content."""

    time_column: str | None = None
    tokens_column: str | None = None
    time_unit: TimeUnit | None = None
    origin: Origin | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


class Layout(NamedTuple):
    """Which columns hold a format's requests, and what their values mean."""

    format: str
    time_column: str
    tokens_column: str
    time_unit: TimeUnit | None
    origin: Origin = "first"
    zero_is_failure: bool = False


class Chunk(NamedTuple):
    """The two cells of some rows, never of none, and a way to find a row's line by its index."""

    times: Sequence[str]
    tokens: Sequence[str]
    line_of: Callable[[int], int]
    line_of_tokens: Callable[[int], int] | None = None
    """Given only where a row's two cells are apart, as in parallel arrays."""


class Table(NamedTuple):
    """A file whose columns are known and whose rows are still to be read."""

    layout: Layout
    chunks: Iterator[Chunk]
    separator: str | None = None
