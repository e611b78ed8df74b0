"""How load generators arrange their results in JSON: which runs a file has, and where."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from batching_reference._sim.traces.errors import Problem
from batching_reference._sim.traces.formats import AIPERF, AIPERF_COLUMNS, VLLM
from batching_reference._sim.traces.json_text import Path


class Run(NamedTuple):
    """The requests of one run, as a list of objects or an object of arrays, and their place."""

    path: Path
    value: Any
    # Names that help to tell the format, though no request has them.
    marks: Sequence[str] = ()
    failed_apart: int = 0
    warnings: Sequence[str] = ()
    label: str = ""


def value_at(value: Any, *keys: str) -> Any:
    """Return ``value[key][key]...``, or None if there is no such thing."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def guidellm_runs(path: Path, report: Any) -> list[Run]:
    """Return the runs of GuideLLM's ``benchmarks.json``, and none for any other value."""
    benchmarks, runs = value_at(report, "benchmarks"), []
    for index, benchmark in enumerate(benchmarks if isinstance(benchmarks, list) else []):
        requests = value_at(benchmark, "requests", "successful")
        if not isinstance(requests, list):
            return []
        failed = [value_at(benchmark, "requests", status) for status in ("errored", "incomplete")]
        failed_apart = sum(len(each) for each in failed if isinstance(each, list))
        total, warnings = value_at(benchmark, "metrics", "request_totals", "successful"), []
        if isinstance(total, int) and total > len(requests):
            warnings.append(
                f"GuideLLM saved only {len(requests):,} of this run's {total:,} requests, "
                "so the traffic here is lighter than it was"
            )
        place = (*path, "benchmarks", index, "requests", "successful")
        runs.append(Run(place, requests, ["benchmarks"], failed_apart, warnings))
    return runs


def implied_columns(names: Sequence[str]) -> list[str]:
    """Return the columns that later requests may have, though the first has only ``names``."""
    return [name for name in AIPERF_COLUMNS if AIPERF.time in names and name not in names]


def add_latencies(result: dict[str, Any]) -> None:
    """Older results of vLLM have the gaps between a request's tokens, but not its latency."""
    if VLLM.time in result and "latencies" not in result:
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            times = zip(result["ttfts"], result["itls"], strict=True)
            result["latencies"] = [ttft and ttft + sum(gaps) for ttft, gaps in times]


def is_serving_result(value: Any) -> bool:
    """Return whether ``value`` is a whole run, as vLLM and SGLang save one."""
    return isinstance(value, dict) and (
        "request_throughput" in value or isinstance(value.get(VLLM.tokens), list)
    )


def lacks_arrivals(result: dict[str, Any]) -> bool:
    """Return whether ``result`` is such a run, saved without its arrival times."""
    return is_serving_result(result) and VLLM.time not in result


def explain_lack(result: dict[str, Any], line: int) -> Problem:
    """Explain a run of vLLM or SGLang that is of no use as a trace."""
    is_sglang = str(result.get("backend")).startswith("sglang") and "model_id" not in result
    if is_sglang or "total_output_tokens_retokenized" in result:
        cause = (
            "SGLang's bench_serving saves no arrival times; give the trace that it replayed, "
            "or record the run with vllm bench serve, AIPerf or GuideLLM"
        )
    elif VLLM.tokens in result:
        cause = "this vLLM result lacks start_times, which --save-detailed adds in a newer vLLM"
    else:
        cause = "this vLLM result lacks start_times and output_lens, which --save-detailed adds"
    return Problem(cause, line)
