"""Fit the step costs to a part of a recorded vLLM run, and forecast the run's second half.

    python tests/benchmarks/forecast_errors.py REQUESTS.jsonl...

The files are those in ``bench/examples`` of LLMServingSim. Beside each is the run's ``meta.json``,
with the same start to its name. Each cell has the error of the mean latency, then of the mean TTFT.
"""

import json
import math
import random
import sys
from collections.abc import Container
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from batching_reference import Configuration, Trace, fit_step_costs, read_trace, simulate_trace

LIGHT_RATE = 0.02
LIGHT_NOISE = 0.02


def limits_of(path: Path) -> dict:
    meta = json.loads(path.with_name(path.name.replace("requests.jsonl", "meta.json")).read_text())
    engine = meta["engine_kwargs"]
    return {
        "max_batch_size": engine["max_num_seqs"],
        "replicas": engine["data_parallel_size"],
        "max_step_tokens": engine["max_num_batched_tokens"],
        "kv_tokens": meta.get("kv_cache", {}).get("num_kv_tokens"),
    }


def timed_only_in(rows: Container[int], run: Trace) -> Trace:
    ttfts = [ttft if row in rows else math.nan for row, ttft in enumerate(run.ttfts)]
    return replace(run, ttfts=ttfts)


def first_rows(count: int, run: Trace) -> Trace:
    columns = "arrival_times", "num_tokens", "prompt_tokens", "ttfts", "latencies"
    return replace(run, **{name: getattr(run, name)[:count] for name in columns})


def lightly_loaded(run: Trace, server: Configuration) -> Trace:
    """No real run is light, so this one is simulated, with noise on each request's times."""
    served = simulate_trace(run, replace(server, rate=LIGHT_RATE)).requests()
    generator = random.Random(0)
    noise = [generator.gauss(1, LIGHT_NOISE) for _ in served]
    return replace(
        run,
        arrival_times=[each.arrival_time for each in served],
        ttfts=[each.ttft * factor for each, factor in zip(served, noise, strict=True)],
        latencies=[each.latency * factor for each, factor in zip(served, noise, strict=True)],
    )


def constant_steps(run: Trace, limits: dict) -> Configuration:
    times = zip(run.ttfts, run.latencies, run.num_tokens, strict=True)
    step = fmean((latency - ttft) / (tokens - 1) for ttft, latency, tokens in times)
    return Configuration(limits["max_batch_size"], step, replicas=limits["replicas"])


def report(label: str, run: Trace, server: Configuration | None) -> None:
    if server is None:
        print(f"  {label:<36}{'refused':>16}")
        return
    half = len(run.num_tokens) // 2
    served = simulate_trace(run, server).requests()[half:]
    latency = fmean(each.latency for each in served) / fmean(run.latencies[half:]) - 1
    ttft = fmean(each.ttft for each in served) / fmean(run.ttfts[half:]) - 1
    print(f"  {label:<36}{latency:>+8.1%}{ttft:>+8.1%}   step {server.time_per_token:.4f} s")


def measure(path: Path) -> None:
    run, limits = read_trace(path), limits_of(path)
    count = len(run.num_tokens)
    print(path)

    def fitted(recording: Trace, **changes: object) -> Configuration | None:
        try:
            server = fit_step_costs(recording, **limits | changes).configuration
        except ValueError:
            return None
        return replace(server, max_batch_size=limits["max_batch_size"])

    by_end = sorted(range(count), key=lambda row: run.arrival_times[row] + run.latencies[row])
    first_half = timed_only_in(range(count // 2), run)
    whole = fitted(run)
    report("constant steps", run, constant_steps(first_rows(count // 2, run), limits))
    report("fitted on the first half", run, fitted(first_half))
    report("on the first 30", run, fitted(timed_only_in(range(30), run)))
    report("on the first 5 to finish", run, fitted(timed_only_in(by_end[:5], run)))
    report("on the first half, the rest cut off", run, fitted(first_rows(count // 2, run)))
    report(
        "on a light run of 30, simulated", run, fitted(lightly_loaded(first_rows(30, run), whole))
    )
    report("on all", run, whole)
    if limits["kv_tokens"]:
        report("on the first half, no KV limit", run, fitted(first_half, kv_tokens=None))


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        measure(Path(argument))
