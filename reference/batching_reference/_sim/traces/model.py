"""A trace, and what a user can say about its file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from batching_reference._arguments import require_count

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
    warmup_rows: Sequence[int] = field(default=(), repr=False)
    """The rows that were left out as a load generator's warm-up."""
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
    left_out = {*trace.failed_rows, *trace.warmup_rows}
    rows = range(1, len(trace.num_tokens) + len(left_out) + 1)
    return (row for row in rows if row not in left_out)


class Options(NamedTuple):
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

    def check(self) -> None:
        """Raise ValueError or TypeError for a value that no file could suit."""
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        if self.run is not None:
            require_count("run", self.run, minimum=1)
