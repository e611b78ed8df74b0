"""The steps of the command, from its arguments to its exit status.

The search, the fit and the plot are imported on use. Imports are most of a small run's time.
"""

import shutil
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from batching_reference._sim.cli import files, inputs, requests_csv
from batching_reference._sim.cli.arguments import STANDARD_STREAM, parse_arguments
from batching_reference._sim.cli.findings import Findings
from batching_reference._sim.cli.json_report import as_json
from batching_reference._sim.cli.text_report import as_text
from batching_reference._sim.extras import MissingExtra, require_extra
from batching_reference._sim.planning.configuration import ENGINE_OPTIONS, Configuration
from batching_reference._sim.planning.forecast import Forecast, summarise
from batching_reference._sim.planning.traffic import PlanningError, Traffic
from batching_reference._sim.traces.errors import TraceError, printable

_FOUND_NOTHING = 3
# What a shell reports for a process that these signals ended.
_INTERRUPTED = 130
_BROKEN_PIPE = 141

_Write = Callable[[str], object]


def main(argv: Sequence[str] | None = None) -> int:
    """Run ``batching-sim``, and return its exit status."""
    args = parse_arguments(argv)
    try:
        return _run(args)
    except (TraceError, PlanningError, MissingExtra, files.OutputError) as error:
        _tell("error", str(error))
    except MemoryError:
        _tell("error", f"{inputs.name_of(args.trace)}: there is not enough memory for this trace")
    except BrokenPipeError:
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 1


def _tell(kind: str, message: str) -> None:
    if sys.stderr is not None:  # print() would take None for standard output.
        print(f"batching-sim: {kind}: {printable(message)}", file=sys.stderr)


def _run(args: Namespace) -> int:
    _refuse_clashes(args)
    # What can fail for a mistyped folder or a missing library comes before the long work.
    if args.plot:
        require_extra("plot", "--plot")
    if args.fit is not None:
        require_extra("fit", "--fit")
    with ExitStack() as stack:
        image = stack.enter_context(files.output_file(args.plot)) if args.plot else None
        write_rows = stack.enter_context(_open_csv(args.requests_csv))
        findings, traffic = _investigate(args, write_rows)
        if image:
            from batching_reference._sim.cli.plot import draw

            with files.progress("drawing", "plot", 1), files.writing(args.plot):
                image.write(draw(findings, traffic, args.plot.rpartition(".")[2].lower()))
                image.flush()
    if args.json:
        files.print_out(as_json(findings))
    elif args.requests_csv != STANDARD_STREAM:
        # A file or a pipe has no right edge.
        width = shutil.get_terminal_size(fallback=(sys.maxsize, 0)).columns
        files.print_out(as_text(findings, width))
    elif findings.answer:
        _tell("note", findings.answer.sentence)
    for warning in findings.warnings:
        _tell("warning", warning)
    return _FOUND_NOTHING if findings.answer and findings.answer.value is None else 0


def _refuse_clashes(args: Namespace) -> None:
    sources = {"the recording": args.fit, "the trace": args.trace}
    taken = {role: sys.stdin if path == STANDARD_STREAM else path for role, path in sources.items()}
    outputs = {"--requests-csv": args.requests_csv, "--plot": args.plot}
    files.refuse_clashes(
        {"standard output": sys.stdout, **taken},
        {option: path for option, path in outputs.items() if path not in (None, STANDARD_STREAM)},
    )


@contextmanager
def _open_csv(path: str | None) -> Iterator[_Write | None]:
    if path is None:
        yield None
    elif path == STANDARD_STREAM:
        yield files.print_out
    else:
        with files.output_file(path) as file:
            yield lambda text: file.write(text.encode())


def _investigate(args: Namespace, write_rows: _Write | None) -> tuple[Findings, Traffic]:
    trace = inputs.read_trace(args)
    fit = inputs.fit_recording(args, trace) if args.fit is not None else None
    configurations = _configurations(args, fit.configuration if fit else None)
    traffic = Traffic(trace, configurations[0])
    # Of two limits on one figure, the lower counts.
    targets = {
        name: min(limit for other, limit in args.target if other == name) for name, _ in args.target
    }
    answer = None
    if args.find:
        from batching_reference._sim.planning.search import Search

        with files.progress("searching", "run") as advance:
            vary = args.find.replace("-", "_")
            answer = Search(traffic, configurations[0], vary, targets, advance).run()
        configurations = [answer.forecast.configuration]
    runs = _simulate(traffic, configurations, write_rows)
    if answer:
        runs = [answer.forecast]  # The same run, with the caveats of the search.
    name, recording_name = inputs.name_of(args.trace), inputs.name_of(args.fit or "")
    return Findings(name, trace, runs, targets, answer, recording_name, fit), traffic


def _configurations(args: Namespace, server: Configuration | None) -> list[Configuration]:
    if server is None:
        engine = {name: getattr(args, name) for name in ENGINE_OPTIONS}
        server = Configuration(1, args.time_per_token, **engine)
    server = replace(server, replicas=args.replicas, rate=args.rate)
    sizes = dict.fromkeys(args.max_batch_size or [server.max_batch_size])
    waits = [None, args.max_wait_ms or 0.0] if args.static else [None]
    return [
        replace(server, max_batch_size=size, max_wait_ms=wait) for size in sizes for wait in waits
    ]


def _simulate(
    traffic: Traffic, configurations: Sequence[Configuration], write_rows: _Write | None
) -> list[Forecast]:
    if write_rows:
        write_rows(requests_csv.header(configurations[0]))
    runs = []
    # Rows that go to the terminal would run into the progress line.
    is_shown = write_rows is not files.print_out
    with files.progress("simulating", "run", len(configurations), is_shown=is_shown) as advance:
        for configuration in configurations:
            outcome = traffic.play(configuration)
            runs.append(summarise(traffic, outcome))
            if write_rows:
                for text in requests_csv.rows(traffic, outcome):
                    write_rows(text)
            del outcome  # Or two would be in memory while the next is made.
            advance()
    return runs
