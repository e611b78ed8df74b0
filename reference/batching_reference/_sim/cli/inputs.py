"""Read the trace, and read and fit the recording."""

import sys
from argparse import Namespace
from dataclasses import fields

from batching_reference._sim.cli import files, sentences
from batching_reference._sim.cli.arguments import STANDARD_STREAM
from batching_reference._sim.cli.errors import CommandError
from batching_reference._sim.cli.progress import progress
from batching_reference._sim.planning.configuration import ENGINE_OPTIONS
from batching_reference._sim.planning.fit import Fit, Fitter
from batching_reference._sim.planning.traffic import PlanningError
from batching_reference._sim.traces.errors import TraceError
from batching_reference._sim.traces.model import Options, Trace
from batching_reference._sim.traces.reader import read_source


def name_of(path: str) -> str:
    """Return what messages call an input."""
    return "<stdin>" if path == STANDARD_STREAM else path


def read_trace(args: Namespace) -> Trace:
    """Read TRACE as the options say."""
    stated = {each.name: vars(args)[each.name] for each in fields(Options) if each.name in args}
    wants_details = any(getattr(args, name) is not None for name in ("fit", *ENGINE_OPTIONS))
    return _read(args.trace, Options(**stated, wants_details=wants_details))


def fit_recording(args: Namespace, trace: Trace, warnings: list[str]) -> Fit:
    """Fit the step costs to RECORDING, and add any doubts about that to ``warnings``."""
    name, recording = name_of(args.fit), trace
    if args.fit != args.trace:
        try:
            recording = _read(args.fit, Options())
        except TraceError as error:
            hint = " (for that, give the recording as TRACE too)" if " --" in str(error) else ""
            raise TraceError(f"{error}{hint}") from None
        warnings += [f"{name}: {warning}" for warning in recording.warnings]
    # Several sizes are a comparison, and say nothing about the recorded server.
    size = args.max_batch_size[0] if len(set(args.max_batch_size or ())) == 1 else None
    replicas, is_a_guess = args.fit_replicas or args.replicas, args.fit_replicas is None
    try:
        with progress("fitting", "run") as advance:
            fitter = Fitter(recording, args.max_step_tokens, args.kv_tokens, advance)
            fit = fitter.run(size, replicas, may_be_one=is_a_guess)
    except PlanningError as error:
        raise CommandError(f"{name}: {error}") from None
    warnings += sentences.fit_warnings(fit, guessed_replicas=is_a_guess and replicas > 1)
    return fit


def _read(path: str, options: Options) -> Trace:
    if path == STANDARD_STREAM and sys.stdin is None:
        raise CommandError("standard input is closed")
    source = sys.stdin.buffer if path == STANDARD_STREAM else path
    status = files.status_of(source)
    with progress("reading", "B", status.st_size if status else None) as advance:
        return read_source(source, name_of(path), options, advance)
