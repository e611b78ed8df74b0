"""The results as a table for people, and as JSON for scripts."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from itertools import accumulate

from batching_reference._cli.runs import Configuration, Run
from batching_reference._traces.errors import printable, quote
from batching_reference._traces.model import Trace

JSON_FORMAT = 1

_GAP = "  "
_PROSE_WIDTH = 80
_UNIX_TIME_IN_2001 = 1e9
_UNIT_NAMES = {
    "s": "seconds",
    "ms": "milliseconds",
    "us": "microseconds",
    "ns": "nanoseconds",
    "date": "dates",
}


def as_json(name: str, trace: Trace, runs: Sequence[Run]) -> str:
    """Return one object. The figures of a lone run are at its top level."""
    described = [_describe_run(run) for run in runs]
    figures = described[0] if len(runs) == 1 else {"runs": described}
    source = {
        "name": name,
        "format": trace.format,
        "time_column": trace.time_column,
        "tokens_column": trace.tokens_column,
        "time_unit": trace.time_unit,
        "origin": trace.origin,
        "requests": len(trace.num_tokens),
        "failed_requests": len(trace.failed_rows),
    }
    return json.dumps({"format": JSON_FORMAT, **figures, "trace": source}, indent=2) + "\n"


def _describe_run(run: Run) -> dict[str, object]:
    return {
        "batching": run.configuration.batching,
        **{key: value for key, value in run.configuration._asdict().items() if value is not None},
        **run.result,
        **{name: spread._asdict() for name, spread in run.waits.items()},
        "slot_utilisation": run.slot_utilisation,
    }


def as_text(name: str, trace: Trace, runs: Sequence[Run], width: int) -> str:
    """Return what was recognised, and a table that is continued below if ``width`` is short."""
    sentences = [*_describe_trace(name, trace), describe_server(runs[-1].configuration)]
    prose = [
        textwrap.fill(
            printable(sentence),
            min(width, _PROSE_WIDTH),
            subsequent_indent=_GAP,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for sentence in sentences
    ]
    return "\n\n".join(["\n".join(prose), *_tables(runs, width)]) + "\n"


def describe_requests(name: str, trace: Trace) -> str:
    """Return what the file turned out to be."""
    return f"{name}: {_count(len(trace.num_tokens), 'request')}, {trace.format} format."


def describe_server(configuration: Configuration) -> str:
    """Return the settings that all runs share."""
    sentence = f"A step takes {configuration.time_per_token:g} s."
    if configuration.max_wait_ms is not None:
        sentence += f" A static batch waits up to {configuration.max_wait_ms:g} ms to fill."
    return sentence


def _describe_trace(name: str, trace: Trace) -> Iterator[str]:
    yield describe_requests(name, trace)
    if trace.failed_rows:
        yield f"Left out {_count(len(trace.failed_rows), 'failed request')} (0 tokens)."
    origin = "0" if trace.origin == "zero" else "the first"
    unit = _UNIT_NAMES[trace.time_unit]
    yield f"Arrivals: {quote(trace.time_column)}, {unit}, counted from {origin}."
    yield f"Output tokens: {quote(trace.tokens_column)}."
    if (trace.format, trace.time_unit) == ("Mooncake", "ms"):
        yield "If these times are seconds, add --time-unit s."
    if min(trace.arrival_times) >= _UNIX_TIME_IN_2001:
        yield "These look like Unix times: see --origin first, and --time-unit."


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _tables(runs: Sequence[Run], width: int) -> Iterator[str]:
    figures = [_figures(run) for run in runs]
    labels = _pad(list(figures[0]), "<")
    columns = [_pad(list(cells.values()), ">") for cells in figures]
    while columns:
        edges = accumulate(len(_GAP) + len(column[0]) for column in columns)
        fitting = max(sum(len(labels[0]) + edge <= width for edge in edges), 1)
        if fitting > 1 and runs[-1].configuration.batching == "static":
            fitting -= fitting % 2  # Each static run stays beside its continuous one.
        yield _join([labels, *columns[:fitting]])
        del columns[:fitting]


def _figures(run: Run) -> dict[str, str]:
    return {
        "batching": run.configuration.batching,
        "max_batch_size": str(run.configuration.max_batch_size),
        "completed": str(run.result["completed"]),
        "total_tokens_generated": str(run.result["total_tokens_generated"]),
        "total_time (s)": _number(run.result["total_time"]),
        "throughput_tps": _number(run.result["throughput_tps"]),
        "avg_latency (s)": _number(run.result["avg_latency"]),
        "avg_queue_time (s)": _number(run.result["avg_queue_time"]),
        **{
            f"{label} {statistic} (s)": _number(value)
            for label, spread in zip(
                ("queue time", "TTFT", "latency"), run.waits.values(), strict=True
            )
            for statistic, value in zip(("mean", "median", "P99"), spread, strict=True)
        },
        "slot utilisation": f"{run.slot_utilisation:.2%}",
    }


def _number(value: float) -> str:
    return f"{value:.4f}" if value < 1e15 else f"{value:.4e}"


def _pad(cells: Sequence[str], alignment: str) -> list[str]:
    width = max(map(len, cells))
    return [f"{cell:{alignment}{width}}" for cell in cells]


def _join(columns: Sequence[Sequence[str]]) -> str:
    lines = [_GAP.join(cells) for cells in zip(*columns, strict=True)]
    rule = "-" * len(lines[0])
    # The configuration, the six values, and the figures that go beyond them.
    return "\n".join([*lines[:2], rule, *lines[2:8], rule, *lines[8:]])
