"""The steps of the command, from its arguments to its exit status."""

import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from itertools import islice

from batching_reference._cli import files, plot, report
from batching_reference._cli.arguments import STANDARD_STREAM, parse_arguments
from batching_reference._cli.errors import CommandError
from batching_reference._cli.progress import Progress
from batching_reference._cli.runs import Configuration, Run, Traffic, summarise
from batching_reference._simulator import RequestResult
from batching_reference._traces.errors import TraceError, printable
from batching_reference._traces.model import Options, Trace
from batching_reference._traces.reader import blocks_of, blocks_of_file, read_blocks

# What a shell reports for a process that these signals ended.
_INTERRUPTED = 130
_BROKEN_PIPE = 141

_CSV_HEADER = ",".join(["batching", "max_batch_size", "row", *RequestResult._fields[1:]]) + "\n"
_CSV_ROWS_PER_WRITE = 10_000
_MAX_TITLE_NAME = 70

_Write = Callable[[str], object]


def main(argv: Sequence[str] | None = None) -> int:
    """Run ``batching-sim``, and return its exit status."""
    args = parse_arguments(argv)
    try:
        _run(args)
    except (TraceError, CommandError) as error:
        return _fail(str(error))
    except MemoryError:
        return _fail(f"{_name_of_trace(args)}: there is not enough memory for this trace")
    except BrokenPipeError:
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


def _fail(message: str) -> int:
    print(f"batching-sim: error: {printable(message)}", file=sys.stderr)
    return 1


def _run(args: Namespace) -> None:
    _refuse_clashes(args)
    if args.plot:
        plot.require_matplotlib()
    with ExitStack() as stack:
        progress = Progress()
        stack.callback(progress.clear)
        # Opened first, so that a mistyped folder does not cost a long simulation.
        image = stack.enter_context(files.replacing(args.plot)) if args.plot else None
        write_rows = stack.enter_context(_open_csv(args.requests_csv, progress))
        trace = _read(args, progress)
        runs = list(_simulate(trace, _configurations(args), write_rows, progress))
        if image:
            progress.show("drawing")
            with files.writing(args.plot):
                image.write(plot.draw(runs, _title(args, trace, runs), plot.format_of(args.plot)))
                image.flush()
    if args.requests_csv != STANDARD_STREAM:
        files.print_out(_report(args, trace, runs))


def _refuse_clashes(args: Namespace) -> None:
    outputs = {"--requests-csv": args.requests_csv, "--plot": args.plot}
    files.refuse_clashes(
        {
            "standard output": sys.stdout,
            "the trace": sys.stdin if args.trace == STANDARD_STREAM else args.trace,
        },
        {option: path for option, path in outputs.items() if path not in (None, STANDARD_STREAM)},
    )


@contextmanager
def _open_csv(path: str | None, progress: Progress) -> Iterator[_Write | None]:
    def print_rows(text: str) -> None:
        progress.clear()
        files.print_out(text)

    if path is None:
        yield None
    elif path == STANDARD_STREAM:
        yield print_rows
    else:
        with files.replacing(path) as file:
            yield lambda text: file.write(text.encode())


def _read(args: Namespace, progress: Progress) -> Trace:
    blocks: Iterator[bytes]
    if args.trace != STANDARD_STREAM:
        blocks, status = blocks_of_file(args.trace), files.status_of(args.trace)
    elif sys.stdin is not None:
        blocks, status = blocks_of(sys.stdin.buffer), files.status_of(sys.stdin)
    else:
        raise CommandError("standard input is closed")
    options = Options(**{option.name: getattr(args, option.name) for option in fields(Options)})
    watched = progress.watch(blocks, status.st_size if status else 0)
    return read_blocks(watched, _name_of_trace(args), options)


def _configurations(args: Namespace) -> list[Configuration]:
    waits = [None, args.max_wait_ms or 0.0] if args.static else [None]
    sizes = dict.fromkeys(args.max_batch_size)
    return [Configuration(size, args.time_per_token, wait) for size in sizes for wait in waits]


def _simulate(
    trace: Trace,
    configurations: Sequence[Configuration],
    write_rows: _Write | None,
    progress: Progress,
) -> Iterator[Run]:
    traffic = Traffic(trace)
    if write_rows:
        write_rows(_CSV_HEADER)
    for number, configuration in enumerate(configurations, start=1):
        progress.show(f"simulating: run {number} of {len(configurations)}")
        timeline = traffic.simulate(configuration)
        yield summarise(timeline, configuration)
        if write_rows:
            progress.show(f"writing: run {number} of {len(configurations)}")
            results = traffic.request_results(timeline, configuration.time_per_token)
            _write_results(write_rows, configuration, results)
        del timeline  # Or two would be in memory while the next is made.


def _write_results(
    write: _Write, configuration: Configuration, results: Iterator[RequestResult]
) -> None:
    # No cell comes from the trace's text, so there is nothing to quote and no formula to defuse.
    start = f"{configuration.batching},{configuration.max_batch_size}"
    template = start + ",%d,%r,%d" + ",%.6f" * 5 + "\n"
    while rows := [template % result for result in islice(results, _CSV_ROWS_PER_WRITE)]:
        write("".join(rows))


def _report(args: Namespace, trace: Trace, runs: Sequence[Run]) -> str:
    if args.json:
        return report.as_json(_name_of_trace(args), trace, runs)
    # A file or a pipe has no right edge.
    width = shutil.get_terminal_size(fallback=(sys.maxsize, 0)).columns
    return report.as_text(_name_of_trace(args), trace, runs, width)


def _title(args: Namespace, trace: Trace, runs: Sequence[Run]) -> str:
    name = printable(os.path.basename(_name_of_trace(args)))[:_MAX_TITLE_NAME]
    return (
        f"{report.describe_requests(name, trace)}\n{report.describe_server(runs[-1].configuration)}"
    )


def _name_of_trace(args: Namespace) -> str:
    return "<stdin>" if args.trace == STANDARD_STREAM else str(args.trace)
