"""The command line."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from batching_reference._sim.cli import values
from batching_reference._sim.planning.configuration import ENGINE_OPTIONS, STEP_COSTS
from batching_reference._sim.traces.errors import printable
from batching_reference._sim.traces.model import CHOICES

STANDARD_STREAM = "-"
# Each has a twin for the recording, such as --fit-run.
READING_OPTIONS = {
    "time_column": "the column of the arrival times; a.b is nested",
    "tokens_column": "the column of the output tokens",
    "prompt_column": "the column of the prompt lengths",
    "run": "which of a file's runs to read, from 1",
    "time_unit": "the unit of times that are numbers",
    "origin": "count time from 0 or from the first arrival",
    "decimal": "whether the mark before decimals is . or ,",
    "date_order": "whether 01/02/2024 has the day or the month first",
}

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
  3 --find has no answer"""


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
    _add_options(parser)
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
    for name in given:
        if name.startswith("fit_") and args.fit is None:
            yield f"{flag(name)} needs --fit"
    if args.find and not args.target:
        yield "--find needs a --target, such as ttft.p99=0.5"
    if args.find and (args.static or len(set(args.max_batch_size or ())) > 1):
        yield "--find gives one run, so it cannot go with --static or with several batch sizes"


def _add_options(parser: argparse.ArgumentParser) -> None:
    def add(usage: str, convert: Callable[[str], object], meaning: str, **more: Any) -> None:
        option, metavar = usage.split()
        group.add_argument(option, metavar=metavar, type=convert, help=meaning, **more)

    count, seconds = values.count, values.duration
    group = parser.add_argument_group("the server")
    sizes = "how many requests run at once; give several sizes to compare them"
    add("--max-batch-size N[,N...]", values.counts, sizes, action="extend")
    add("--time-per-token SECONDS", seconds, "one step, which gives each running request a token")
    add("--replicas N", count, "deal the requests in turn to N such servers", default=1)
    group.add_argument("--static", action="store_true", help="compare with static batching")
    add("--max-wait-ms MS", seconds, "how long a static batch may wait to fill up (default: 0)")

    group = parser.add_argument_group("prompts and memory, left out without these")
    add("--max-step-tokens N", count, "how many tokens a step computes; longer prompts are split")
    add("--kv-tokens N", values.cache_size, "how many tokens a replica's KV cache holds")
    add("--prefill-time-per-token SECONDS", seconds, "what each prompt token adds to a step")
    add("--context-time-per-token SECONDS", seconds, "what each token of context adds to a step")
    add("--fit RECORDING", str, "take the three times from a run on a server with these limits")
    add("--fit-replicas N", count, "how many replicas served it (default: --replicas, or 1)")

    group = parser.add_argument_group("the question")
    add("--rate X", values.rate, "make the requests arrive X times as fast", default=1.0)
    limit = (
        "an upper limit, like ttft.p99=0.5, on the mean, median or p99 of queue_time, ttft, "
        "latency or tpot (time per output token); repeatable"
    )
    add("--target FIGURE=SECONDS", values.target, limit, action="append", default=[])
    best = "the smallest max-batch-size, fewest replicas or highest rate that keeps the targets"
    add("--find OPTION", str, best, choices=["max-batch-size", "replicas", "rate"])

    group = parser.add_argument_group("output")
    group.add_argument("--json", action="store_true", help="print one JSON object, not the table")
    add("--requests-csv FILE", str, "write each request's times; - prints them, not the table")
    add("--plot FILE", values.plot_file, "draw the comparison as .png, .svg or .pdf")


def _add_reading_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "reading, where the content does not tell",
        "For the recording, start each with --fit-,\nas in --fit-time-unit.",
    )
    for name, meaning in READING_OPTIONS.items():
        accepts: dict[str, Any] = {"metavar": "NAME"}
        if name in CHOICES:
            accepts = {"choices": CHOICES[name]}
        elif name == "run":
            accepts = {"metavar": "N", "type": values.count}
        group.add_argument(flag(name), help=meaning, **accepts)
        group.add_argument(flag(f"fit_{name}"), help=argparse.SUPPRESS, **accepts)
