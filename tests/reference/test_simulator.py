"""The fast simulator gives what a step-by-step loop gives, for every float."""

import copy
import json
import math
import random
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest

from batching_reference import RequestResult, continuous_batching_sim, simulate_requests

VECTORS = Path(__file__).with_name("simulator_vectors.jsonl").read_text().splitlines()
LARGEST = sys.float_info.max


def workload(*pairs):
    return [{"id": i, "arrival_time": at, "num_tokens": n} for i, (at, n) in enumerate(pairs)]


def step_through(requests, slots, step):
    """Return the last clock reading, and (request, start, finish) in order of completion."""
    waiting = sorted(requests, key=lambda request: request["arrival_time"])[::-1]
    now, ticks, running, done = 0.0, 0, [], []
    while waiting or running:
        if not running and waiting[-1]["arrival_time"] > now:
            now = waiting[-1]["arrival_time"]
        while waiting and len(running) < slots and waiting[-1]["arrival_time"] <= now:
            request = waiting.pop()
            running.append((ticks + request["num_tokens"], request, now))
        now, ticks = now + step, ticks + 1
        done += [(request, start, now) for last, request, start in running if last <= ticks]
        running = [entry for entry in running if entry[0] > ticks]
    return now, done


def assert_same_as_stepping(requests, slots, step):
    end, done = step_through(requests, slots, step)
    tokens = sum(request["num_tokens"] for request in requests)
    latency = sum(finish - request["arrival_time"] for request, _, finish in done)
    queue_time = sum(start - request["arrival_time"] for request, start, _ in done)
    case = (requests, slots, step)
    # Rounding would hide a wrong last bit, so the raw times are compared as well.
    times = {each.id: (each.start_time, each.finish_time) for each in simulate_requests(*case)}
    assert times == {request["id"]: (start, finish) for request, start, finish in done}, case
    assert continuous_batching_sim(*case) == {
        "completed": len(done),
        "total_tokens_generated": tokens,
        "total_time": round(end or 1, 4),
        "throughput_tps": round(tokens / (end or 1), 4),
        "avg_latency": round(latency / len(done), 4),
        "avg_queue_time": round(queue_time / len(done), 4),
    }, case


def decimal_times(draw):
    return draw.choice([0.1, 0.025, 0.3, 1 / 3]), lambda: draw.randrange(60) / 10


def near_a_power_of_two(*exponents):
    """Steps of a few gaps between floats: ties to even, crossings, and a clock that sticks."""

    def kind(draw):
        power = 2.0 ** draw.choice(exponents)
        gap = math.ulp(power)
        step = gap * draw.randrange(20) / draw.choice([1, 2, 4, 8])
        return step, lambda: power + draw.randrange(-60, 60) * gap / 2

    return kind


def across_many_powers(draw):
    scale = 2.0 ** draw.randrange(-60, 60)
    return scale * draw.random(), lambda: scale * draw.choice([0, draw.uniform(0, 99)])


def negative_arrivals(draw):
    """So large that the order in which the waits are added shows in the mean."""
    return draw.choice([0, 0.0, 0.1, 1e14 / 3]), lambda: draw.uniform(-1e16, 1e15)


def huge_int_arrivals(draw):
    base = 2 ** draw.choice([53, 54, 60])
    step = draw.choice([0, 1, 3, 0.0, 0.5, 1.0, 3.0, 128.0, 200.0])
    return step, lambda: draw.choice([int, int, float])(base + draw.randrange(-300, 300))


def overflow(draw):
    step = draw.choice([LARGEST / draw.randrange(1, 99), math.ulp(LARGEST) * draw.random() * 3])
    near_the_end = [LARGEST - math.ulp(LARGEST) * draw.randrange(50) for _ in range(5)]
    return step, lambda: draw.choice([*near_the_end, LARGEST * draw.uniform(-1, 1)])


KINDS = {
    "decimal times": decimal_times,
    "near a power of two": near_a_power_of_two(-3, 0, 1, 40, 52, 53, 54, 500, 1023),
    "subnormals": near_a_power_of_two(-1074, -1060, -1022, -1021, -1020),
    "across many powers": across_many_powers,
    "negative arrivals": negative_arrivals,
    "ints that no float holds": huge_int_arrivals,
    "overflow": overflow,
}


@pytest.mark.parametrize("name", KINDS)
def test_it_equals_stepping_on_random_workloads(name):
    draw = random.Random(name)
    for _ in range(1000):
        step, arrival = KINDS[name](draw)
        lengths = [draw.choice([0, 1, 2, draw.randrange(70)]) for _ in range(draw.randint(1, 9))]
        requests = workload(*((arrival(), length) for length in lengths))
        assert_same_as_stepping(requests, draw.randint(1, 4), step)


@pytest.mark.parametrize("slots", [1, 8, 64, 10**30])
def test_it_equals_stepping_on_a_long_run(slots):
    draw = random.Random(slots)
    pairs = [(round(draw.uniform(0, 200), 2), draw.randrange(200)) for _ in range(500)]
    assert_same_as_stepping(workload(*pairs), slots, 0.025)


def test_it_gives_the_recorded_results():
    cases = [json.loads(line) for line in VECTORS]
    expected = [case.pop("result") for case in cases]
    assert [continuous_batching_sim(**case) for case in cases] == expected


def test_drift_makes_an_arrival_miss_its_step():
    late = simulate_requests(workload((0, 20), (0.8, 1)), 2, 0.1)[1]
    assert late.start_time == pytest.approx(0.9)


def test_a_million_steps_keep_their_drift():
    clock = 0.0
    for _ in range(10**6):
        clock += 0.1
    assert simulate_requests(workload((0, 10**6)), 1, 0.1)[0].finish_time == clock != 10**5


@pytest.mark.parametrize(("tokens", "end"), [(10**9, 10**9), (10**15, 10**15), (10**99, 2**53)])
def test_the_number_of_tokens_costs_nothing(tokens, end):
    result = continuous_batching_sim(workload((0, tokens), (10**8 + 0.5, 1)), 2, 1.0)
    assert (result["total_time"], result["avg_queue_time"]) == (end, 0.25)


def test_a_clock_of_ints_is_never_rounded():
    start = 2**60 + 1
    assert (
        continuous_batching_sim(workload((start, 10**18)), 1, 3)["total_time"] == start + 3 * 10**18
    )


def test_each_request_is_described_in_input_order():
    assert simulate_requests(workload((1, 2), (0, 4), (0.25, 0)), 2, 0.5) == [
        RequestResult(0, 1, 2, start_time=1, finish_time=2, queue_time=0, ttft=0.5, latency=1),
        RequestResult(1, 0, 4, start_time=0, finish_time=2, queue_time=0, ttft=0.5, latency=2),
        RequestResult(2, 0.25, 0, 0.5, finish_time=1, queue_time=0.25, ttft=0.75, latency=0.75),
    ]


@pytest.mark.parametrize("function", [continuous_batching_sim, simulate_requests])
def test_the_input_is_left_alone(function):
    requests = workload((2, 3.0), (1, 0))
    before = copy.deepcopy(requests)
    function(requests, 1, 0.5)
    assert repr(requests) == repr(before)


def test_any_iterable_and_any_real_number_will_do():
    unusual = iter(workload((Fraction(1, 2), 3.0)))
    usual = workload((0.5, 3))
    assert continuous_batching_sim(unusual, 1, Fraction(1, 4)) == continuous_batching_sim(
        usual, 1, 0.25
    )


@pytest.mark.parametrize(
    ("requests", "error", "message"),
    [
        (workload((0, 1), (math.nan, 1)), ValueError, r"\[1\]\['arrival_time'\] must be finite"),
        (workload((math.inf, 1), (-math.inf, 1)), ValueError, r"\[0\].* must be finite"),
        (workload((10**400, 1)), ValueError, "too large for a float"),
        (workload(("0", 1)), TypeError, "must be a number, not '0'"),
        (workload((0, -1)), ValueError, r"\['num_tokens'\] must be at least 0"),
        (workload((0, 1.5)), ValueError, "must be a whole number, not 1.5"),
        (workload((0, math.inf)), ValueError, "must be finite"),
        (workload((0, True)), TypeError, "must be a number, not True"),
        ([{"id": 0, "arrival_time": 0}], ValueError, r"\[0\] has no 'num_tokens' key"),
        ([{"arrival_time": 0, "num_tokens": 1}], ValueError, "has no 'id' key"),
        ([(0, 1)], TypeError, r"requests\[0\] must be a dict"),
        (workload((0, 1))[0], TypeError, "must be a list of dicts"),
        (None, TypeError, "must be a list of dicts"),
    ],
)
def test_a_bad_request_is_named(requests, error, message):
    with pytest.raises(error, match=message):
        continuous_batching_sim(requests, 1, 0.1)


@pytest.mark.parametrize(
    ("slots", "step", "error", "message"),
    [
        (0, 0.1, ValueError, "max_batch_size must be at least 1"),
        (1.5, 0.1, TypeError, "max_batch_size must be an integer"),
        (1, -0.1, ValueError, "time_per_token must be at least 0"),
        (1, math.nan, ValueError, "time_per_token must be finite"),
    ],
)
def test_a_bad_server_is_refused_even_without_requests(slots, step, error, message):
    with pytest.raises(error, match=message):
        continuous_batching_sim([], slots, step)


def test_importing_the_package_loads_no_heavy_module():
    script = (
        "import sys; before = set(sys.modules); import batching_reference; "
        "print({'asyncio', 'csv', 'json', 'matplotlib'} & (set(sys.modules) - before))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_every_public_name_exists():
    import batching_reference

    names = batching_reference.__all__
    assert [getattr(batching_reference, name).__name__ for name in names] == names
    assert set(names) <= set(dir(batching_reference))
    assert not hasattr(batching_reference, "read_traces")
