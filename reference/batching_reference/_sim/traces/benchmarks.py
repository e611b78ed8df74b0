"""How load generators arrange their results in JSON. Numbers are still text here."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from batching_reference._sim.traces.errors import Problem
from batching_reference._sim.traces.formats import VLLM

# GuideLLM's strategies that send as soon as they can. Their dispatch delay is no request's wait.
_UNSCHEDULED = ("synchronous", "concurrent", "throughput")


class Run(NamedTuple):
    """The requests of one run, as a list of objects or as an object of arrays."""

    requests: Any
    label: str = ""
    failed_apart: int = 0
    warnings: Sequence[str] = ()


def value_at(value: Any, *keys: str, default: Any = None) -> Any:
    """Return ``value[key][key]...``, or ``default`` if there is no such thing."""
    for key in keys:
        if not isinstance(value, dict) or key not in value:
            return default
        value = value[key]
    return value


def guidellm_runs(report: dict[str, Any]) -> list[Run]:
    """Return the runs of GuideLLM's ``benchmarks.json``, and none for any other object."""
    benchmarks, runs = report.get("benchmarks"), []
    for benchmark in benchmarks if isinstance(benchmarks, list) else []:
        requests = value_at(benchmark, "requests", "successful")
        if not isinstance(requests, list):
            return []
        for request in requests:
            if isinstance(request, dict):
                _apply_benchmark(benchmark, request)
        failed = [value_at(benchmark, "requests", status) for status in ("errored", "incomplete")]
        failed_apart = sum(len(each) for each in failed if isinstance(each, list))
        total, warnings = value_at(benchmark, "metrics", "request_totals", "successful"), []
        with suppress(TypeError, ValueError):
            if int(total) > len(requests):
                warnings.append(
                    f"GuideLLM saved only {len(requests):,} of this run's {int(total):,} "
                    "requests, so the traffic here is lighter than it was"
                )
        runs.append(Run(requests, "", failed_apart, warnings))
    return runs


def _apply_benchmark(benchmark: dict[str, Any], request: dict[str, Any]) -> None:
    """Give a request of GuideLLM what only its benchmark knows."""
    request["benchmark_phase"] = "profiling"
    with suppress(KeyError, TypeError, ValueError):
        # GuideLLM saves these too, but leaves them out of its own figures.
        if float(request["request_end_time"]) < float(benchmark["start_time"]):
            request["benchmark_phase"] = "warmup"
    if value_at(benchmark, "config", "strategy", "type_") in _UNSCHEDULED:
        request.pop("request_dispatch_delay", None)


def add_latencies(result: dict[str, Any]) -> None:
    """Older results of vLLM have the gaps between a request's tokens, but not its latency."""
    if VLLM.time in result and "latencies" not in result:
        with suppress(KeyError, TypeError, ValueError):
            times = zip(result["ttfts"], result["itls"], strict=True)
            result["latencies"] = [ttft and sum(map(float, [ttft, *gaps])) for ttft, gaps in times]


def is_serving_result(value: dict[str, Any]) -> bool:
    """Return whether ``value`` is a whole run, as vLLM and SGLang save one."""
    return "request_throughput" in value or isinstance(value.get(VLLM.tokens), list)


def explain_lack_of_arrivals(result: dict[str, Any]) -> Problem:
    """Explain a run of vLLM or SGLang that is of no use as a trace."""
    is_sglang = str(result.get("backend")).startswith("sglang") and "model_id" not in result
    if is_sglang or "total_output_tokens_retokenized" in result:
        return Problem(
            "SGLang's bench_serving saves no arrival times; give the trace that it replayed, "
            "or record the run with vllm bench serve, AIPerf or GuideLLM"
        )
    return Problem("this vLLM result lacks start_times, which a recent --save-detailed adds")
