"""The results as a table, for people."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from batching_reference._sim.cli.arguments import flag
from batching_reference._sim.cli.findings import Findings
from batching_reference._sim.planning.caveats import count
from batching_reference._sim.planning.configuration import STEP_COSTS
from batching_reference._sim.planning.forecast import Forecast
from batching_reference._sim.traces.errors import printable, quote
from batching_reference._table import GAP, table

_PROSE_WIDTH = 80
_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}

# Labels and their cells. A rule is drawn between one section and the next.
_Sections = list[dict[str, str]]


def as_text(findings: Findings, width: int) -> str:
    """Return what was recognised, and a table that is continued below if ``width`` is short."""
    paragraphs = [_prose(_heading(findings), width), *_describe_fit(findings, width)]
    paragraphs += _tables(findings, width)
    paragraphs.append(_prose(findings.notes, width))
    if findings.answer:
        paragraphs.append(_prose([findings.answer.sentence], width))
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _heading(findings: Findings) -> Iterator[str]:
    trace = findings.trace
    yield findings.describe_requests(findings.name)
    if trace.failed_rows:
        mark = "" if trace.format in ("AIPerf", "GuideLLM") else " (0 tokens)"
        yield f"Left out {count(len(trace.failed_rows), 'failed request')}{mark}."
    if trace.warmup_rows:
        yield f"Left out {count(len(trace.warmup_rows), 'warm-up request')}."
    times = " minus ".join(map(quote, filter(None, [trace.time_column, trace.client_wait_column])))
    origin = "0" if trace.origin == "zero" else "the first"
    yield f"Arrivals: {times}, {_UNITS.get(trace.time_unit, 'dates')}, counted from {origin}."
    tokens = f"Output tokens: {quote(trace.tokens_column)}."
    if findings.runs[0].configuration.models_engine and trace.prompt_column:
        tokens += f" Prompt tokens: {quote(trace.prompt_column)}."
    yield tokens
    yield from findings.describe_server()


def _prose(lines: Iterable[str], width: int) -> str:
    wrapper = textwrap.TextWrapper(
        min(width, _PROSE_WIDTH),
        subsequent_indent=GAP,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(wrapper.fill(printable(line)) for line in lines)


def _describe_fit(findings: Findings, width: int) -> list[str]:
    if not (fit := findings.fit):
        return []
    name, server = findings.recording_name, fit.configuration
    heading = (
        f"Fitted to {count(fit.fitted_requests, 'request')} of {name}, as served by "
        f"{count(server.replicas, 'replica')} of max batch size {server.max_batch_size}:"
    )
    options = [f"{GAP}{flag(cost)} {getattr(server, cost):g}" for cost in STEP_COSTS]
    rows = [["error of the fit", "recorded mean", "fitted mean", "off by", "RMS error"]]
    for label, (recorded, simulated, rms_error) in (("TTFT", fit.ttft), ("latency", fit.latency)):
        off_by = f"{simulated / recorded - 1:+.1%}" if recorded else "-"
        rows.append(
            [f"{label} (s)", *map(_number, (recorded, simulated)), off_by, _number(rms_error)]
        )
    return ["\n".join([_prose([heading], width), *options]), "\n".join(table(rows, right_from=1))]


def _tables(findings: Findings, width: int) -> Iterator[str]:
    columns = [_figures(run, findings) for run in findings.runs]
    label_width = max(len(label) for section in columns[0] for label in section)
    while columns:
        edges = accumulate(len(GAP) + _width_of(column) for column in columns)
        fitting = max(sum(label_width + edge <= width for edge in edges), 1)
        if fitting > 1 and findings.runs[-1].configuration.batching == "static":
            fitting -= fitting % 2  # Each static run stays beside its continuous one.
        yield _table_of(columns[:fitting])
        del columns[:fitting]


def _width_of(column: _Sections) -> int:
    return max(len(cell) for section in column for cell in section.values())


def _table_of(columns: Sequence[_Sections]) -> str:
    rows = []
    for sections in zip(*columns, strict=True):
        rows += [[label, *(section[label] for section in sections)] for label in sections[0]]
        rows.append([])
    lines = table(rows[:-1], right_from=1)
    return "\n".join(line or "-" * len(lines[0]) for line in lines)


def _figures(run: Forecast, findings: Findings) -> _Sections:
    configuration, searched = run.configuration, findings.answer and findings.answer.vary
    server = {
        "batching": configuration.batching,
        "max_batch_size": str(configuration.max_batch_size),
    }
    if configuration.replicas != 1 or searched == "replicas":
        server["replicas"] = str(configuration.replicas)
    if configuration.rate != 1 or searched == "rate":
        server["rate"] = f"{configuration.rate:.10g}"
    six_values = {
        "completed": str(run.result["completed"]),
        "total_tokens_generated": str(run.result["total_tokens_generated"]),
        "total_time (s)": _number(run.result["total_time"]),
        "throughput_tps": _number(run.result["throughput_tps"]),
        "avg_latency (s)": _number(run.result["avg_latency"]),
        "avg_queue_time (s)": _number(run.result["avg_queue_time"]),
    }
    spreads = {"queue time": run.queue_time, "TTFT": run.ttft, "latency": run.latency}
    if configuration.models_engine:
        spreads["TPOT"] = run.tpot
    times = {
        f"{label} {statistic} (s)": _number(value)
        for label, spread in spreads.items()
        for statistic, value in zip(("mean", "median", "P99"), spread, strict=True)
    }
    sections = [server, six_values, {**times, "slot utilisation": f"{run.slot_utilisation:.2%}"}]
    if configuration.models_engine:
        engine = {
            "mean batch size": f"{run.mean_batch_size:.1f}",
            "peak KV cache (tokens)": str(run.peak_kv_tokens),
            "pre-emptions": str(run.preemptions),
            "requests that never fit": str(run.never_fit),
        }
        sections.append(engine)
    if findings.targets:
        verdicts = {
            f"{name} <= {limit:g} s": "met" if run.meets({name: limit}) else "missed"
            for name, limit in findings.targets.items()
        }
        sections.append(verdicts)
    return sections


def _number(value: float) -> str:
    return f"{value:.4f}" if value < 1e15 else f"{value:.4e}"
