"""The command line."""

import argparse
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from batching_reference._cli.plot import PLOT_FORMATS, format_of
from batching_reference._traces.errors import printable
from batching_reference._traces.model import CHOICES

STANDARD_STREAM = "-"
_MAX_DURATION = 1e9

_USAGE = """%(prog)s TRACE [options]
           --max-batch-size N[,N...]
           --time-per-token SECONDS"""
_DESCRIPTION = """\
Show what a trace of LLM requests would look
like under continuous batching: throughput,
queue time, time to first token (TTFT), latency
and slot utilisation."""
_EPILOG = """\
formats, recognised by their content:
  arrival_time (seconds) and num_tokens as CSV,
  JSON or JSON Lines; the traces of Azure,
  BurstGPT, LLMServingSim, Mooncake,
  Qwen-Bailian and Vidur; and the result of
  vllm bench serve --save-detailed

examples:
  %(prog)s trace.csv \\
    --max-batch-size 64 --time-per-token 0.025

  %(prog)s trace.csv --static --plot a.png \\
    --max-batch-size 16,64 --time-per-token 0.025

exit status:
  0 done, 1 a bad file, 2 a bad command line"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """Return the options, or exit with a usage message."""
    parser = _Parser(
        prog="batching-sim",
        usage=_USAGE,
        description=_DESCRIPTION,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument(
        "trace",
        metavar="TRACE",
        nargs="?",
        help="a file of requests, gzipped or not; - or nothing for standard input",
    )
    _add_server_options(parser)
    _add_output_options(parser)
    _add_reading_options(parser)
    args = parser.parse_args(argv)
    if args.trace is None:
        if sys.stdin is None or sys.stdin.isatty():
            parser.error("name a TRACE, or pipe one in")
        args.trace = STANDARD_STREAM
    if args.max_wait_ms is not None and not args.static:
        parser.error("--max-wait-ms needs --static: continuous batching never waits")
    if args.json and args.requests_csv == STANDARD_STREAM:
        parser.error("--json and --requests-csv - cannot both have standard output")
    return args


def _add_server_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the server").add_argument
    add(
        "--max-batch-size",
        metavar="N[,N...]",
        type=_batch_sizes,
        action="extend",
        required=True,
        help="how many requests run at once; give several sizes to compare them",
    )
    add(
        "--time-per-token",
        metavar="SECONDS",
        type=_duration,
        required=True,
        help="the time of one decode step, which gives each running request a token",
    )
    add(
        "--static",
        action="store_true",
        help="compare with static batching, where a batch runs until its longest request ends",
    )
    add(
        "--max-wait-ms",
        metavar="MS",
        type=_duration,
        help="how long a static batch may wait to fill up (default: 0)",
    )


def _add_output_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object instead of the table")
    add(
        "--requests-csv",
        metavar="FILE",
        help="write each request's times to FILE; - prints them instead of the table",
    )
    add(
        "--plot",
        metavar="FILE",
        type=_plot_file,
        help="draw the comparison as .png, .svg or .pdf (needs pytest-batching[plot])",
    )


def _add_reading_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading, where the content does not tell").add_argument
    add("--time-column", metavar="NAME", help="the column or key of the arrival times")
    add("--tokens-column", metavar="NAME", help="the column or key of the output tokens")
    add("--time-unit", choices=CHOICES["time_unit"], help="the unit of times that are numbers")
    add(
        "--origin",
        choices=CHOICES["origin"],
        help="count time from 0 or from the first arrival (default: from 0 for arrival_time only)",
    )
    add("--decimal", choices=CHOICES["decimal"], help="whether the mark before decimals is . or ,")
    add(
        "--date-order",
        choices=CHOICES["date_order"],
        help="whether 01/02/2024 has the day or the month first",
    )


def _batch_sizes(text: str) -> list[int]:
    sizes = text.split(",")
    # No leading zeros, or 1,024 would pass for the sizes 1 and 24.
    if not all(re.fullmatch(r"\s*[1-9][0-9]{0,17}\s*", size) for size in sizes):
        raise argparse.ArgumentTypeError(
            f"expected whole numbers of at least 1, like 64 or 16,64,1024, not {text!r}"
        )
    return [int(size) for size in sizes]


def _duration(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected a number with no unit, like 0.025, not {text!r}"
        ) from None
    if not 0 <= value <= _MAX_DURATION:
        raise argparse.ArgumentTypeError(f"must be from 0 to {_MAX_DURATION:.0e}, not {text!r}")
    return value


def _plot_file(text: str) -> str:
    if format_of(text) not in PLOT_FORMATS:
        endings = ", ".join(f".{name}" for name in PLOT_FORMATS)
        raise argparse.ArgumentTypeError(f"the name must end in one of {endings}, not {text!r}")
    return text
