"""Static batching: who shares a batch, and when it runs."""

import random

import pytest

from batching_reference._sim.planning.static import run_static
from batching_reference._simulator import run_continuous
from batching_reference._timeline import Timeline

# Requests as (arrival, tokens), the wait, and each request's (start, finish): 3 slots, steps of 1.
CASES = {
    "a full batch leaves at once": ([(0, 1), (1, 1), (2, 1)], 9, [(2, 3)] * 3),
    "a partial batch leaves at its deadline": ([(1, 2), (2, 1)], 4, [(5, 7), (5, 6)]),
    "an arrival at the deadline joins": ([(0, 1), (4, 1)], 4, [(4, 5)] * 2),
    "a burst shares a batch without a wait": ([(0, 1), (0, 1)], 0, [(0, 1)] * 2),
    "the longest request holds the server": (
        [(0, 1), (0, 9), (2, 1)],
        0,
        [(0, 1), (0, 9), (9, 10)],
    ),
    "a batch grows while the server is busy": (
        [(0, 5), (1, 1), (4, 1)],
        0,
        [(0, 5), (5, 6), (5, 6)],
    ),
    "full batches queue up": ([(0, 2)] * 7, 0, [(0, 2)] * 3 + [(2, 4)] * 3 + [(4, 6)]),
    "no tokens still take a step": ([(0, 0), (0.5, 0)], 0, [(0, 1), (1, 2)]),
    "nothing runs before 0": ([(-5, 1), (-1, 1)], 1, [(0, 1)] * 2),
}


@pytest.mark.parametrize(("requests", "wait", "expected"), CASES.values(), ids=CASES)
def test_batches(requests, wait, expected):
    timeline = Timeline(*zip(*requests, strict=True))
    run_static(timeline, 3, 1.0, wait)
    assert list(zip(timeline.starts, timeline.finishes, strict=True)) == expected


def test_with_one_slot_it_is_continuous_batching():
    draw = random.Random(0)
    arrivals = sorted(draw.uniform(0, 300) for _ in range(300))
    tokens = [draw.randrange(20) for _ in arrivals]
    static, continuous = Timeline(arrivals, tokens), Timeline(arrivals, tokens)
    run_static(static, 1, 0.1, 5)
    run_continuous(continuous, 1, 0.1)
    assert (static.starts, static.finishes) == (continuous.starts, continuous.finishes)
