"""Time ``continuous_batching_sim`` against the gate's step-by-step model.

    python tests/benchmarks/simulator_speed.py

The workload has the shape of an hour of chat traffic. Times are CPU time, the best of
interleaved rounds.
"""

import random
import sys
import time
from collections.abc import Callable
from functools import partial

from batching_conformance._contracts.simulator.model import simulate as step_by_step
from batching_reference import continuous_batching_sim

ROUNDS = 7
REQUESTS = 20_000
REQUESTS_PER_SECOND = 5.5
MEAN_TOKENS = 210
SERVER = {"max_batch_size": 64, "time_per_token": 0.025}


def conversation(count: int, token_scale: int = 1) -> list[dict]:
    generator, now, requests = random.Random(0), 0.0, []
    for index in range(count):
        now += generator.expovariate(REQUESTS_PER_SECOND)
        tokens = 1 + int(generator.gammavariate(2, MEAN_TOKENS / 2))
        requests.append({"id": index, "arrival_time": now, "num_tokens": tokens * token_scale})
    return requests


def seconds(call: Callable[[], object]) -> float:
    started = time.process_time()
    call()
    return time.process_time() - started


def main() -> None:
    usual = conversation(REQUESTS)
    if continuous_batching_sim(usual, **SERVER) != step_by_step(usual, **SERVER):
        sys.exit("the two simulators disagree")
    fast = partial(continuous_batching_sim, **SERVER)
    calls = {
        f"{REQUESTS:,} requests": partial(fast, usual),
        "the same, step by step": partial(step_by_step, usual, **SERVER),
        "10 times the requests": partial(fast, conversation(10 * REQUESTS)),
        "1,000 times the tokens": partial(fast, conversation(REQUESTS, token_scale=1000)),
        "one request, 1e9 tokens": partial(fast, [{**usual[0], "num_tokens": 10**9}]),
    }
    rounds = [[seconds(call) for call in calls.values()] for _ in range(ROUNDS)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    for label, taken in zip(calls, best, strict=True):
        print(f"{label:<24}{taken * 1000:>9.2f} ms{taken / best[0]:>8.2f} times the first")


if __name__ == "__main__":
    main()
