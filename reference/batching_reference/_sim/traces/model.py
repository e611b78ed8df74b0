"""The values that pass between the stages of reading a trace."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from batching_reference._arguments import require_count

TimeUnit = Literal["s", "ms", "us", "ns"]
Origin = Literal["zero", "first"]
DecimalMark = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy"]

# What a column can hold. `first_token` and `last_token` are on the clock of `time`, while `ttft`
# and `latency` count from it. `client_wait` is how long before `time` the request arose.
Role = Literal[
    "time",
    "tokens",
    "prompt",
    "client_wait",
    "first_token",
    "last_token",
    "ttft",
    "latency",
    "error",
]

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
    prompt_tokens: Sequence[int] | None = field(default=None, repr=False)
    ttfts: Sequence[float] | None = field(default=None, repr=False)
    """Recorded seconds from the arrival to the first token, or NaN for a row that has none."""
    latencies: Sequence[float] | None = field(default=None, repr=False)
    """The same to the last token."""
    failed_rows: Sequence[int] = field(default=(), repr=False)
    """The rows that were left out as failed requests. The first row of data is 1."""
    format: str = "plain"
    time_column: str = "arrival_time"
    tokens_column: str = "num_tokens"
    prompt_column: str | None = None
    client_wait_column: str | None = None
    """The column that was subtracted from the times, if any."""
    time_unit: TimeUnit | Literal["date"] = "s"
    origin: Origin = "zero"
    warnings: Sequence[str] = ()
    unreadable: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Why ``prompt_tokens``, ``ttfts`` or ``latencies`` is None, where the file has the column."""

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
    prompt_column: str | None = None
    time_unit: TimeUnit | None = None
    origin: Origin | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    run: int | None = None
    # False saves the time of reading prompt lengths and recorded times.
    wants_details: bool = True

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        if self.run is not None:
            require_count("run", self.run, minimum=1)


class Layout(NamedTuple):
    """Which columns of a file are read, under the file's own names, and what their values mean."""

    format: str
    columns: dict[Role, str]
    units: dict[Role, TimeUnit | None]
    origin: Origin
    zero_is_failure: bool
    # Two formats have these column names, and only the times tell which unit is meant.
    unit_is_open: bool
    has_hash_ids: bool


class Chunk(NamedTuple):
    """The cells of some rows, never of none, and a way to find the line of a row's cell."""

    cells: dict[Role, Sequence[str]]
    line_of: Callable[[Role, int], int | None]


class Table(NamedTuple):
    """A file whose columns are known and whose rows are still to be read."""

    layout: Layout
    chunks: Iterator[Chunk]
    separator: str | None = None
    runs: int = 1
    failed_apart: int = 0
    """How many failed requests the file lists apart from these rows."""
    warnings: Sequence[str] = ()
