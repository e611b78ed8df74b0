"""Time both models of the simulator against the gate's step-by-step model.

    python tests/benchmarks/simulator_speed.py [TRACE]

Without a trace, the workload has the shape of an hour of chat traffic. Times are CPU time, the
best of interleaved rounds.
"""

import random
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import accumulate

from batching_conformance._contracts.simulator.model import simulate as step_by_step
from batching_reference import (
    Configuration,
    Trace,
    continuous_batching_sim,
    read_trace,
    simulate_trace,
)

ROUNDS = 5
REQUESTS = 20_000
REQUESTS_PER_SECOND = 5.5
MEAN_PROMPT = 1150
MEAN_TOKENS = 210
SERVER = {"max_batch_size": 64, "time_per_token": 0.025}
# The limits of an 8B model on a 24 GB card.
ENGINE = Configuration(
    64,
    0.013,
    max_step_tokens=2048,
    kv_tokens=41_408,
    prefill_time_per_token=7.5e-5,
    context_time_per_token=2.9e-7,
)


def conversation() -> Trace:
    generator = random.Random(0)

    def lengths(mean: int) -> list[int]:
        return [1 + int(generator.gammavariate(2, mean / 2)) for _ in range(REQUESTS)]

    gaps = [generator.expovariate(REQUESTS_PER_SECOND) for _ in range(REQUESTS)]
    return Trace(
        arrival_times=list(accumulate(gaps)),
        num_tokens=lengths(MEAN_TOKENS),
        prompt_tokens=lengths(MEAN_PROMPT),
    )


def repeated(trace: Trace, times: int) -> Trace:
    span = max(trace.arrival_times)
    return Trace(
        arrival_times=[turn * span + at for turn in range(times) for at in trace.arrival_times],
        num_tokens=list(trace.num_tokens) * times,
        prompt_tokens=list(trace.prompt_tokens) * times,
    )


def seconds(call: Callable[[], object]) -> float:
    started = time.process_time()
    call()
    return time.process_time() - started


def main(trace: Trace) -> None:
    usual, tenfold = repeated(trace, 1), repeated(trace, 10)
    requests = usual.requests()
    if continuous_batching_sim(requests, **SERVER) != step_by_step(requests, **SERVER):
        sys.exit("the two simulators disagree")
    fast = partial(continuous_batching_sim, **SERVER)
    longer = [{**each, "num_tokens": each["num_tokens"] * 1000} for each in requests]
    calls = {
        "step by step": partial(step_by_step, requests, **SERVER),
        "constant steps": partial(fast, requests),
        "  10 times the requests": partial(fast, tenfold.requests()),
        "  1,000 times the tokens": partial(fast, longer),
        "  one request, 1e9 tokens": partial(fast, [{**requests[0], "num_tokens": 10**9}]),
        "engine model": partial(simulate_trace, usual, ENGINE),
        "  10 times as many": partial(simulate_trace, tenfold, ENGINE),
        "  a tenth of the rate": partial(simulate_trace, usual, replace(ENGINE, rate=0.1)),
    }
    rounds = [[seconds(call) for call in calls.values()] for _ in range(ROUNDS)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    print(f"{len(requests):,} requests")
    for label, taken in zip(calls, best, strict=True):
        print(f"{label:<26}{taken * 1000:>9.2f} ms{taken / best[0]:>8.3f} times the first")


if __name__ == "__main__":
    main(read_trace(sys.argv[1]) if len(sys.argv) > 1 else conversation())
