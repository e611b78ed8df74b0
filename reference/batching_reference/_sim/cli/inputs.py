"""Read the trace, and read and fit the recording."""

import sys
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from batching_reference._sim.cli import files
from batching_reference._sim.cli.arguments import READING_OPTIONS, STANDARD_STREAM, flag
from batching_reference._sim.planning.configuration import ENGINE_OPTIONS
from batching_reference._sim.planning.traffic import PlanningError
from batching_reference._sim.traces.errors import TraceError
from batching_reference._sim.traces.model import Options, Trace
from batching_reference._sim.traces.reader import read_source

if TYPE_CHECKING:
    from batching_reference._sim.planning.fit import Fit


def name_of(path: str) -> str:
    """Return what messages call an input."""
    return "<stdin>" if path == STANDARD_STREAM else path


def read_trace(args: Namespace) -> Trace:
    """Read TRACE as the options say."""
    wants_details = any(getattr(args, name) is not None for name in ("fit", *ENGINE_OPTIONS))
    return _read(args.trace, Options(**_stated(args), wants_details=wants_details))


def fit_recording(args: Namespace, trace: Trace) -> "Fit":
    """Fit the step costs to RECORDING."""
    from batching_reference._sim.planning.fit import Fitter

    # Several sizes are a comparison, and say nothing about the recorded server.
    size = args.max_batch_size[0] if len(set(args.max_batch_size or ())) == 1 else None
    is_the_trace = args.fit == args.trace and not _stated(args, "fit_")
    try:
        recording = trace if is_the_trace else _read_recording(args, trace)
        with files.progress("fitting", "run") as advance:
            fitter = Fitter(recording, args.max_step_tokens, args.kv_tokens, advance)
            replicas = args.fit_replicas or args.replicas
            return fitter.run(size, replicas, may_be_one=args.fit_replicas is None)
    except PlanningError as error:
        raise PlanningError(f"{name_of(args.fit)}: {error}") from None
    except TraceError as error:
        if is_the_trace:
            raise
        # The reader names the options of a trace, and a recording has its own.
        message = str(error)
        for name in READING_OPTIONS:
            message = message.replace(f" {flag(name)}", f" {flag('fit_' + name)}")
        raise TraceError(message) from None


def _read_recording(args: Namespace, trace: Trace) -> Trace:
    inherited = _stated(args) if args.fit == args.trace else {}
    recording = _read(args.fit, Options(**inherited | _stated(args, "fit_")))
    is_alike = recording.time_column == trace.time_column and recording.time_unit != "date"
    if is_alike and not args.fit_time_unit and args.time_unit not in (None, recording.time_unit):
        raise PlanningError(
            "it has the trace's columns, but --time-unit is for the trace alone; "
            f"say which unit it has, as in --fit-time-unit {args.time_unit}"
        )
    return recording


def _stated(args: Namespace, prefix: str = "") -> dict[str, Any]:
    given = {name: getattr(args, prefix + name) for name in READING_OPTIONS}
    return {name: value for name, value in given.items() if value is not None}


def _read(path: str, options: Options) -> Trace:
    if path == STANDARD_STREAM and sys.stdin is None:
        raise TraceError("standard input is closed")
    source = sys.stdin.buffer if path == STANDARD_STREAM else path
    status = files.status_of(source)
    with files.progress("reading", "B", status.st_size if status else None) as advance:
        return read_source(source, name_of(path), options, advance)
