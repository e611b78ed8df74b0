"""The command line."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from typing import NoReturn

from batching_reference._sim.cli import values
from batching_reference._sim.planning.configuration import ENGINE_OPTIONS, STEP_COSTS
from batching_reference._sim.traces.errors import printable
from batching_reference._sim.traces.model import CHOICES

STANDARD_STREAM = "-"

_USAGE = """%(prog)s TRACE [options]
           --max-batch-size N[,N...]
           --time-per-token SECONDS"""
_DESCRIPTION = """\
Show what a trace of LLM requests would look
like under continuous batching: throughput,
queue time, time to first token (TTFT), latency
and slot utilisation. Or find the batch size,
the replicas or the rate that meets a target."""
_EPILOG = """\
formats, recognised by their content:
  arrival_time (seconds), num_tokens and perhaps
  prompt_tokens, as CSV, JSON, JSON Lines or
  Parquet; the traces of Azure, BurstGPT,
  LLMServingSim, Mooncake, Qwen-Bailian,
  Splitwise-sim and Vidur; and the results of
  AIPerf, GuideLLM and vllm bench serve

examples:
  %(prog)s trace.csv \\
    --max-batch-size 64 --time-per-token 0.025

  %(prog)s trace.csv --static --plot a.png \\
    --max-batch-size 16,64 --time-per-token 0.025

  %(prog)s trace.csv --fit recorded.json \\
    --max-step-tokens 2048 --kv-tokens 41408 \\
    --target ttft.p99=0.5 --find max-batch-size

exit status:
  0 done, 1 a bad file, 2 a bad command line,
  3 --find found nothing"""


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
        help="a file of requests, compressed or not; - or nothing for standard input",
    )
    _add_server_options(parser)
    _add_engine_options(parser)
    _add_question_options(parser)
    _add_output_options(parser)
    _add_reading_options(parser)
    args = parser.parse_args(argv)
    if mistake := next(_mistakes(args), None):
        parser.error(mistake)
    if args.trace is None:
        args.trace = STANDARD_STREAM
    return args


def flag(name: str) -> str:
    """Return the option that sets a field of a configuration."""
    return "--" + name.replace("_", "-")


def _mistakes(args: argparse.Namespace) -> Iterator[str]:
    """Yield what is wrong with the options together."""
    given = {name for name, value in vars(args).items() if value is not None}
    if args.max_batch_size is None and args.fit is None and args.find != "max-batch-size":
        yield "--max-batch-size is required, unless --find max-batch-size looks for it"
    if args.time_per_token is None and args.fit is None:
        yield "--time-per-token is required, unless --fit takes it from a recording"
    if args.trace is None and (sys.stdin is None or sys.stdin.isatty()):
        yield "name a TRACE, or pipe one in"
    if args.max_wait_ms is not None and not args.static:
        yield "--max-wait-ms needs --static: continuous batching never waits"
    if args.json and args.requests_csv == STANDARD_STREAM:
        yield "--json and --requests-csv - cannot both have standard output"
    for name in STEP_COSTS:
        if name in given and "fit" in given:
            yield f"--fit takes the place of {flag(name)}; give only one of them"
    for name in ("fit", *ENGINE_OPTIONS):
        if name in given and args.static:
            yield f"--static has no model of prompts and memory, so it cannot go with {flag(name)}"
    if args.fit_replicas and args.fit is None:
        yield "--fit-replicas needs --fit"
    if args.find and not args.target:
        yield "--find needs a --target, such as ttft.p99=0.5"
    if args.find and (args.static or len(set(args.max_batch_size or ())) > 1):
        yield "--find gives one run, so it cannot go with --static or with several batch sizes"


def _add_server_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the server").add_argument
    add(
        "--max-batch-size",
        metavar="N[,N...]",
        type=values.counts,
        action="extend",
        help="how many requests run at once; give several sizes to compare them",
    )
    add(
        "--time-per-token",
        metavar="SECONDS",
        type=values.duration,
        help="the time of one decode step, which gives each running request a token",
    )
    add(
        "--replicas",
        metavar="N",
        type=values.count,
        default=1,
        help="deal the requests in turn to N such servers (default: 1)",
    )
    add(
        "--static",
        action="store_true",
        help="compare with static batching, where a batch runs until its longest request ends",
    )
    add(
        "--max-wait-ms",
        metavar="MS",
        type=values.duration,
        help="how long a static batch may wait to fill up (default: 0)",
    )


def _add_engine_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("prompts and memory, left out without these").add_argument
    add(
        "--max-step-tokens",
        metavar="N",
        type=values.count,
        help="how many tokens a step computes; longer prompts are split (default: no limit)",
    )
    add(
        "--kv-tokens",
        metavar="N",
        type=values.cache_size,
        help="how many tokens a replica's KV cache holds, in blocks of 16 (default: no limit)",
    )
    add(
        "--prefill-time-per-token",
        metavar="SECONDS",
        type=values.duration,
        help="what each prompt token that a step computes adds to its time",
    )
    add(
        "--context-time-per-token",
        metavar="SECONDS",
        type=values.duration,
        help="what each token of context in the batch adds to a step's time",
    )
    add(
        "--fit",
        metavar="RECORDING",
        help="take the three times per token from a recorded run on a server with these limits "
        "(needs pytest-batching[fit])",
    )
    add(
        "--fit-replicas",
        metavar="N",
        type=values.count,
        help="how many replicas served the recording (default: --replicas, "
        "or 1 if that fits far better)",
    )


def _add_question_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the question").add_argument
    add(
        "--rate",
        metavar="X",
        type=values.rate,
        default=1.0,
        help="make the requests arrive X times as fast (default: 1)",
    )
    add(
        "--target",
        metavar="FIGURE=SECONDS",
        type=values.target,
        action="append",
        default=[],
        help="an upper limit, like ttft.p99=0.5, on the mean, median or p99 of queue_time, ttft, "
        "latency or tpot (time per output token); repeatable",
    )
    add(
        "--find",
        metavar="OPTION",
        choices=["max-batch-size", "replicas", "rate"],
        help="find the smallest max-batch-size, the fewest replicas or the highest rate that "
        "meets the targets",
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
        type=values.plot_file,
        help="draw the comparison as .png, .svg or .pdf (needs pytest-batching[plot])",
    )


def _add_reading_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading, where the content does not tell").add_argument
    add("--time-column", metavar="NAME", help="the column of the arrival times; a.b is nested")
    add("--tokens-column", metavar="NAME", help="the column of the output tokens")
    add("--prompt-column", metavar="NAME", help="the column of the prompt lengths")
    add("--run", metavar="N", type=values.count, help="which of a file's runs to read, from 1")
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
