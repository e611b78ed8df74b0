"""Time `run_batcher` and `run_engine` on a tiny input and on a large one.

python tests/benchmarks/run_speed.py
"""

import sys
import timeit
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from batching_conformance import run_batcher, run_engine
from batching_reference import ContinuousBatcher
from corpus.async_batchers.reference import adapter
from corpus.threaded_batchers.valid_designs import ConditionAndWorker

TINY, LARGE = 3, 10_000


def play_batcher(adapter, count):
    run = run_batcher(adapter, 8, 10, [1.7 * n for n in range(count)])
    assert not run.violations


def play_engine(count):
    requests = [
        {"id": str(n), "prompt": [1 + n % 999] * 20, "max_tokens": 10, "add_at": n}
        for n in range(count)
    ]
    run = run_engine(ContinuousBatcher, requests, max_batch_size=16, kv_tokens=1024)
    assert not run.violations


PLAYS = {
    "run_batcher on asyncio": partial(play_batcher, adapter),
    "run_batcher on threads": partial(play_batcher, ConditionAndWorker),
    "run_engine": play_engine,
}

if __name__ == "__main__":
    for name, play in PLAYS.items():
        tiny, large = (
            min(timeit.repeat(partial(play, count), number=1, repeat=repeat))
            for count, repeat in ((TINY, 50), (LARGE, 3))
        )
        ratio = (large / LARGE) / (tiny / TINY)
        print(f"{name:24}{1000 * tiny:6.2f} ms {large:6.2f} s  {ratio:.2f} x for each request")
