"""Find the highest rate on a short random trace, and try it on a fresh one, ten times as long.

    python tests/benchmarks/found_rates.py

Each line has the long trace's P99 TTFT as a multiple of the target: the median and worst of 10.
"""

import random
from itertools import accumulate
from statistics import median

from batching_reference import Configuration, Trace, find_configuration, simulate_trace

REQUESTS = 300
COSTS = {"prefill_time_per_token": 1e-4, "context_time_per_token": 3e-7}
SERVERS = {
    "constant steps": Configuration(8, 0.02),
    "engine model": Configuration(32, 0.012, max_step_tokens=2048, kv_tokens=8192, **COSTS),
}


def poisson(seed: int, count: int) -> Trace:
    draw = random.Random(seed)
    return Trace(
        arrival_times=list(accumulate(draw.expovariate(2) for _ in range(count))),
        num_tokens=[1 + int(draw.expovariate(1 / 100)) for _ in range(count)],
        prompt_tokens=[draw.randint(20, 600) for _ in range(count)],
    )


def overshoot(seed: int, server: Configuration, limit: float) -> float:
    found = find_configuration(poisson(seed, REQUESTS), server, "rate", {"ttft.p99": limit})
    return simulate_trace(poisson(100 + seed, 10 * REQUESTS), found.configuration).ttft.p99 / limit


if __name__ == "__main__":
    for name, server in SERVERS.items():
        for limit in (1, 5):
            ratios = [overshoot(seed, server, limit) for seed in range(10)]
            print(f"{name:<16}target {limit} s{median(ratios):>8.1f}{max(ratios):>8.1f}")
