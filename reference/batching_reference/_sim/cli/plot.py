"""The runs as a picture. Importing this needs matplotlib."""

import io
import math
import os
import textwrap
import warnings
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from batching_reference._sim.cli.findings import Findings
from batching_reference._sim.planning.configuration import MAX_RATE, MIN_RATE
from batching_reference._sim.planning.forecast import Forecast, split_figure, summarise
from batching_reference._sim.planning.search import Answer, varied
from batching_reference._sim.planning.traffic import Traffic
from batching_reference._sim.traces.errors import printable

_TIME_NAMES = {"queue_time": "queue time", "ttft": "TTFT", "latency": "latency", "tpot": "TPOT"}
_AXIS_NAMES = {
    "max_batch_size": "max batch size",
    "replicas": "replicas",
    "rate": "rate (times the trace's)",
}
# Told apart in grey and by the colour-blind too: colour, then marker and line.
_LOOKS = {"continuous": ("#0072B2", "o-"), "static": ("#D55E00", "s--")}
_TARGET_COLOUR = "#B2182B"
_ANSWER_COLOUR = "#009E73"
_AROUND_THE_ANSWER = (0.35, 0.5, 0.7, 1, 1.4, 2, 2.8)
_LOG_SCALE_RATIO = 30
_MAX_TICKS = 8
_MAX_TITLE_NAME = 70
_CHARACTERS_PER_LINE = 120


class _Panel(NamedTuple):
    title: str
    value_of: Callable[[Forecast], float]
    target: float | None = None


def draw(findings: Findings, traffic: Traffic, image_format: str) -> bytes:
    """Return the image. A file's name is shown as it is, whatever signs it holds."""
    image = io.BytesIO()
    runs = _runs_around(findings.answer, traffic) if findings.answer else findings.runs
    plain_text = matplotlib.rc_context(
        {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}
    )
    with plain_text, warnings.catch_warnings():
        # A file name in a script that the font lacks is no reason to alarm anyone.
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not")
        _figure(findings, runs).savefig(image, format=image_format, dpi=130)
    return image.getvalue()


def _runs_around(answer: Answer, traffic: Traffic) -> list[Forecast]:
    """A search gives one run, and a line needs more."""
    configuration, vary = answer.forecast.configuration, answer.vary
    last = getattr(configuration, vary)
    values: set[float]
    if vary == "rate" and answer.value is None:
        values = {last, 0.01, 0.1, 1.0}
    elif vary == "rate":
        rates = (float(f"{last * factor:.3g}") for factor in _AROUND_THE_ANSWER)
        values = {rate for rate in rates if MIN_RATE <= rate <= MAX_RATE}
    elif answer.value is None:
        values = {math.ceil(last / 2**halvings) for halvings in range(_MAX_TICKS)}
    else:
        values = {math.ceil(last * factor) for factor in _AROUND_THE_ANSWER}
    outcomes = (traffic.play(varied(configuration, vary, value)) for value in values)
    return [summarise(traffic, outcome) for outcome in outcomes]


def _figure(findings: Findings, runs: Sequence[Forecast]) -> Figure:
    answer = findings.answer
    vary = answer.vary if answer else "max_batch_size"
    place_of = attrgetter(f"configuration.{vary}")
    runs, panels = sorted(runs, key=place_of), _panels(findings)
    columns = math.ceil(len(panels) / 2)
    figure = Figure(figsize=(2 + 3 * columns, 7), layout="constrained")
    figure.suptitle(_title(findings), fontsize="medium")
    legend: dict[str, Artist] = {}
    grid = figure.add_gridspec(2, columns)
    for index, panel in enumerate(panels):
        axes = figure.add_subplot(grid[index % 2, index // 2])
        _draw_panel(axes, panel, runs, place_of)
        _scale_places(axes, sorted(set(map(place_of, runs))), _AXIS_NAMES[vary])
        if answer and answer.value:
            axes.axvline(answer.value, color=_ANSWER_COLOUR, linestyle=":", label="the answer")
        handles, labels = axes.get_legend_handles_labels()
        legend.update(zip(labels, handles, strict=True))
    caveats = _wrapped([*findings.notes, *(f"Warning: {each}." for each in findings.warnings)])
    figure.legend(
        handles=legend.values(), loc="outside lower center", ncols=4, frameon=False, title=caveats
    )
    return figure


def _title(findings: Findings) -> str:
    name = printable(os.path.basename(findings.name))[:_MAX_TITLE_NAME]
    configuration = findings.runs[-1].configuration
    step, *limits = findings.describe_server()
    fixed = {"replicas": configuration.replicas, "rate": configuration.rate}
    fixed = {key: value for key, value in fixed.items() if value != 1}
    if findings.answer:
        fixed = {"max_batch_size": configuration.max_batch_size, **fixed}
        fixed.pop(findings.answer.vary, None)
    limits += [f"{key.replace('_', ' ').capitalize()}: {each:g}." for key, each in fixed.items()]
    answer = findings.answer.sentence if findings.answer else ""
    return _wrapped([findings.describe_requests(name), step, " ".join(limits), answer])


def _wrapped(sentences: Sequence[str]) -> str:
    return "\n".join(textwrap.fill(each, _CHARACTERS_PER_LINE) for each in sentences if each)


def _panels(findings: Findings) -> list[_Panel]:
    """Return the panels, column by column. A target on any other figure adds one."""

    def time_panel(name: str) -> _Panel:
        time, statistic = split_figure(name)
        title = f"{statistic.capitalize()} {_TIME_NAMES[time]} (s)"
        return _Panel(title, attrgetter(name), findings.targets.get(name))

    panels = [
        *map(time_panel, ["latency.median", "latency.p99", "ttft.median", "ttft.p99"]),
        _Panel("Throughput (tokens/s)", lambda run: run.result["throughput_tps"]),
        _Panel("Slot utilisation (%)", lambda run: 100 * run.slot_utilisation),
    ]
    configuration = findings.runs[0].configuration
    if configuration.models_engine:
        crowding = _Panel("Mean batch size", attrgetter("mean_batch_size"))
        if configuration.kv_tokens:
            crowding = _Panel("Pre-emptions", attrgetter("preemptions"))
        panels += [crowding, time_panel("tpot.p99")]
    panels += map(time_panel, findings.targets)
    return list({panel.title: panel for panel in panels}.values())


def _draw_panel(
    axes: Axes, panel: _Panel, runs: Sequence[Forecast], place_of: Callable[[Forecast], float]
) -> None:
    axes.set_title(panel.title, fontsize="medium", loc="left")
    for batching, (colour, style) in _LOOKS.items():
        if own := [run for run in runs if run.configuration.batching == batching]:
            places, values = list(map(place_of, own)), list(map(panel.value_of, own))
            axes.plot(places, values, style, color=colour, label=f"{batching} batching")
    shown = list(map(panel.value_of, runs))
    if panel.target is not None:
        shown.append(panel.target)
        line = axes.axhline(panel.target, color=_TARGET_COLOUR, linestyle="-.", label="target")
        axes.annotate(
            f"target {panel.target:g} s",
            xy=(0, 1),
            xycoords=line,
            xytext=(4, 3),
            textcoords="offset points",
            color=_TARGET_COLOUR,
        )
    _scale_values(axes, shown)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)


def _scale_places(axes: Axes, places: Sequence[float], name: str) -> None:
    axes.set_xscale("log", base=2)
    ticks = places[:: 1 + (len(places) - 1) // _MAX_TICKS]
    axes.set_xticks(ticks, [f"{place:.10g}" for place in ticks], fontsize="small")
    axes.set_xlabel(name)
    axes.minorticks_off()


def _scale_values(axes: Axes, values: Sequence[float]) -> None:
    # An overloaded server's waits would flatten all the others on a linear scale.
    if 0 < min(values) < max(values) / _LOG_SCALE_RATIO:
        axes.set_yscale("log")
        is_narrow = max(values) < min(values) * _LOG_SCALE_RATIO**2
        axes.yaxis.set_major_locator(LogLocator(subs=[1, 3] if is_narrow else [1]))
        axes.minorticks_off()
        axes.set_title("log scale", fontsize="small", loc="right", color="dimgrey")
    else:
        axes.set_ylim(0, 1.12 * max(values) or 1)
    axes.yaxis.set_major_formatter("{x:,.10g}")
