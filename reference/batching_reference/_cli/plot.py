"""The comparison as a picture. Only these functions import matplotlib."""

import io
import os
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from batching_reference._cli.errors import CommandError
from batching_reference._cli.runs import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PLOT_FORMATS = ("png", "svg", "pdf")

_PANELS: dict[str, Callable[[Run], float]] = {
    "Median latency (s)": lambda run: run.waits["latency"].median,
    "Median TTFT (s)": lambda run: run.waits["ttft"].median,
    "Throughput (tokens/s)": lambda run: run.result["throughput_tps"],
    "P99 latency (s)": lambda run: run.waits["latency"].p99,
    "P99 TTFT (s)": lambda run: run.waits["ttft"].p99,
    "Slot utilisation (%)": lambda run: 100 * run.slot_utilisation,
}
# Told apart in grey and by the colour-blind too: colour, then marker and line.
_LOOKS = {"continuous": ("#0072B2", "o-"), "static": ("#D55E00", "s--")}
_LOG_SCALE_RATIO = 30
_MAX_TICKS = 8


def format_of(path: str) -> str:
    """Return the image format that a file's name asks for."""
    return os.path.splitext(path)[1].removeprefix(".").lower()


def require_matplotlib() -> None:
    """Fail before the work, rather than after it."""
    try:
        import_module("matplotlib.figure")
    except ImportError as error:
        raise CommandError(
            f"--plot needs matplotlib ({error}); run: pip install 'pytest-batching[plot]'"
        ) from None


def draw(runs: Sequence[Run], title: str, image_format: str) -> bytes:
    """Return the image. ``title`` is shown as it is, whatever signs it holds."""
    import matplotlib

    image = io.BytesIO()
    plain_text = matplotlib.rc_context(
        {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}
    )
    with plain_text, warnings.catch_warnings():
        # A file name in a script that the font lacks is no reason to alarm anyone.
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not")
        _figure(runs, title).savefig(image, format=image_format, dpi=130)
    return image.getvalue()


def _figure(runs: Sequence[Run], title: str) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 6.5), layout="constrained")
    figure.suptitle(title)
    by_size = sorted(runs, key=lambda run: run.configuration.max_batch_size)
    for place, (label, value_of) in enumerate(_PANELS.items(), start=1):
        axes = figure.add_subplot(2, 3, place)
        axes.set_title(label, fontsize="medium", loc="left")
        _draw_lines(axes, by_size, value_of)
        _scale_sizes(axes, sorted({run.configuration.max_batch_size for run in runs}))
        _scale_values(axes, [value_of(run) for run in runs])
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False)
    return figure


def _draw_lines(axes: "Axes", runs: Sequence[Run], value_of: Callable[[Run], float]) -> None:
    for batching, (colour, style) in _LOOKS.items():
        if own := [run for run in runs if run.configuration.batching == batching]:
            sizes = [run.configuration.max_batch_size for run in own]
            values = [value_of(run) for run in own]
            axes.plot(sizes, values, style, color=colour, label=f"{batching} batching")
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)


def _scale_sizes(axes: "Axes", sizes: Sequence[int]) -> None:
    axes.set_xscale("log", base=2)
    ticks = sizes[:: 1 + (len(sizes) - 1) // _MAX_TICKS]
    axes.set_xticks(ticks, [str(size) for size in ticks])
    axes.set_xlabel("max batch size")
    axes.minorticks_off()


def _scale_values(axes: "Axes", values: Sequence[float]) -> None:
    # An overloaded server's waits would flatten all the others on a linear scale.
    if 0 < min(values) < max(values) / _LOG_SCALE_RATIO:
        axes.set_yscale("log")
        axes.set_title("log scale", fontsize="small", loc="right", color="dimgrey")
        axes.minorticks_off()
    else:
        axes.set_ylim(0, 1.08 * max(values) or 1)
    axes.yaxis.set_major_formatter("{x:,.10g}")
