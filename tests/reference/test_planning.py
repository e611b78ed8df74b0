"""Forecasts from Python: the engine model, replicas and rate, the search and the fit."""

import math
import random
from dataclasses import replace

import numpy
import pytest

from batching_reference import (
    Configuration,
    ContinuousBatcher,
    Trace,
    continuous_batching_sim,
    find_configuration,
    fit_step_costs,
    simulate_requests,
    simulate_trace,
)
from batching_reference._sim.planning import search
from batching_reference._sim.planning.fit import Fitter
from batching_reference._sim.planning.forecast import TIMES, spread
from batching_reference._sim.planning.traffic import Traffic

SERVER = Configuration(
    8, 0.01, prefill_time_per_token=1e-4, context_time_per_token=4e-6, max_step_tokens=256
)


def trace_of(*rows):
    """Each row is an arrival, a prompt length and an output length."""
    arrivals, prompts, outputs = zip(*rows, strict=True)
    return Trace(arrival_times=arrivals, prompt_tokens=prompts, num_tokens=outputs)


def chat(seed, count, gap=0.1):
    draw = random.Random(seed)
    arrivals = sorted(draw.uniform(0, count * gap) for _ in range(count))
    return trace_of(*((at, draw.randint(1, 500), draw.randint(1, 60)) for at in arrivals))


def served_by_the_reference_engine(trace, server):
    """Return each request's start, first token and finish; the pre-emptions; the peak of blocks."""
    times, now, computed, preemptions, peak = {}, 0.0, {}, 0, 0

    def model(rows):
        nonlocal now, preemptions, peak
        prefill = context = 0
        for name, start, tokens, _ in rows:
            is_decoding = start > 0 and computed[name] == "all"
            preemptions += start == 0 and name in times
            prefill += 0 if is_decoding else len(tokens)
            context += start + len(tokens)
            computed[name] = "some"
            times.setdefault(name, [now, None, None])
        peak = max(peak, sum(math.ceil((start + len(new)) / 16) for _, start, new, _ in rows))
        now += server.time_per_token + server.prefill_time_per_token * prefill
        now += server.context_time_per_token * context
        return [7] * len(rows)

    limits = server.max_batch_size, server.max_step_tokens, server.kv_tokens
    engine = ContinuousBatcher(model, *limits, block_size=16)
    arrivals, added, unfinished = trace.arrival_times, 0, 0
    while added < len(arrivals) or unfinished:
        if not unfinished:
            now = max(now, arrivals[added])
        while added < len(arrivals) and arrivals[added] <= now:
            engine.add(added, [1] * trace.prompt_tokens[added], trace.num_tokens[added])
            added, unfinished = added + 1, unfinished + 1
        for name, _, finished in engine.step():
            computed[name] = "all"
            times[name][1:] = times[name][1] or now, now
            unfinished -= finished
    return [tuple(times[name]) for name in range(added)], preemptions, peak


def test_the_engine_model_takes_the_steps_of_the_reference_engine():
    # Whole costs keep the clock exact, and make it depend on every token of every step.
    all_preemptions = 0
    for seed in range(300):
        draw = random.Random(seed)
        arrivals = sorted(draw.randrange(draw.choice([1, 10**4, 10**5])) for _ in range(12))
        trace = trace_of(*((at, draw.randint(1, 50), draw.randint(1, 40)) for at in arrivals))
        server = Configuration(
            draw.choice([1, 2, 4, 12]),
            100,
            prefill_time_per_token=7,
            context_time_per_token=1,
            max_step_tokens=draw.choice([None, 1, 3, 16, 33]),
            kv_tokens=draw.choice([None, 96, 120, 200]),
        )
        expected, preemptions, peak = served_by_the_reference_engine(trace, server)
        forecast = simulate_trace(trace, server)
        got = [(r.start_time, r.arrival_time + r.ttft, r.finish_time) for r in forecast.requests()]
        assert got == expected, seed
        assert (forecast.preemptions, forecast.peak_kv_tokens) == (preemptions, peak * 16), seed
        all_preemptions += preemptions
    assert all_preemptions > 100


def test_the_figures_of_a_small_run():
    # Steps: 16 of the prompt (1 + 4 + 2); its other 8 (1 + 2 + 3); two tokens (4.125 and 4.25).
    server = Configuration(
        2, 1, prefill_time_per_token=0.25, context_time_per_token=0.125, max_step_tokens=16
    )
    forecast = simulate_trace(trace_of((0, 24, 3)), server)
    assert (forecast.ttft.mean, forecast.latency.p99) == (13, 21.375)
    assert (forecast.tpot.median, forecast.peak_kv_tokens) == (4.1875, 32)
    assert (forecast.slot_utilisation, forecast.mean_batch_size) == (0.5, 0.75)


def test_free_prompts_and_no_limits_give_the_times_of_constant_steps():
    trace = chat(0, 200, gap=0.05)
    expected = simulate_requests(trace.requests(), 8, 0.01)
    for server in (Configuration(8, 0.01), Configuration(8, 0.01, prefill_time_per_token=0)):
        forecast = simulate_trace(trace, server)
        assert forecast.requests() == expected
        assert forecast.result == continuous_batching_sim(trace.requests(), 8, 0.01)


def test_a_request_that_can_never_fit_is_counted_and_holds_up_nobody():
    trace = trace_of((0, 30, 4), (1, 30, 3), (0, 1, 1))
    forecast = simulate_trace(trace, Configuration(4, 1, kv_tokens=47))
    assert (forecast.never_fit, forecast.result["completed"]) == (1, 2)
    assert [(each.id, each.latency) for each in forecast.requests()] == [(2, 3), (3, 1)]


@pytest.mark.parametrize("server", [SERVER, Configuration(2, 0.01)], ids=["engine", "constant"])
def test_replicas_get_the_requests_in_turn_and_a_rate_divides_the_times(server):
    rows = [(index * 0.25, 100 + index, 40 + index) for index in range(20)]
    whole = simulate_trace(trace_of(*reversed(rows)), replace(server, replicas=3, rate=4))
    latencies = [each.latency for each in reversed(whole.requests())]
    for replica in range(3):
        share = trace_of(*((at / 4, *lengths) for at, *lengths in rows[replica::3]))
        alone = simulate_trace(share, server).requests()
        assert latencies[replica::3] == [each.latency for each in alone]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Configuration(0, 1), "max_batch_size must be at least 1"),
        (lambda: Configuration(1, 1, kv_tokens=8), "kv_tokens must be at least 16"),
        (lambda: Configuration(1, 1, kv_tokens=64, max_wait_ms=5), "static batching"),
        (lambda: simulate_trace(trace_of((0, -1, 1)), SERVER), "must be at least 0"),
        (lambda: simulate_trace(trace_of((0, 1, 10**9)), SERVER), "over the limit of 10,000,000"),
        (lambda: simulate_trace(chat(0, 3), replace(SERVER, kv_tokens=16)), "no request fits 16"),
        (lambda: find_configuration(chat(0, 3), SERVER, "size", {}), "vary must be one of"),
        (lambda: find_configuration(chat(0, 3), SERVER, "rate", {"ttft": 1}), "is no figure"),
        (lambda: fit_step_costs(chat(0, 3)), "first_token_time and last_token_time"),
    ],
)
def test_a_bad_argument_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("vary", ["max_batch_size", "replicas"])
@pytest.mark.parametrize("time", TIMES)
@pytest.mark.parametrize("statistic", ["mean", "median", "p99"])
def test_on_a_burst_a_search_finds_what_trying_every_count_finds(vary, time, statistic):
    trace, name = chat(1, 40, gap=0.002), f"{time}.{statistic}"
    runs = [simulate_trace(trace, replace(SERVER, **{vary: count})) for count in range(1, 41)]
    figures = [run.figure(name) for run in runs]
    for limit in {figures[1], figures[5], min(figures), max(min(figures) - 1e-4, 0)}:
        expected = next((run for run in runs if run.figure(name) <= limit), None)
        assert find_configuration(trace, SERVER, vary, {name: limit}) == expected


def test_a_search_finds_a_size_between_too_small_and_too_large():
    trace = chat(2, 60, gap=0.003)
    at_five = simulate_trace(trace, replace(SERVER, max_batch_size=5))
    targets = {"ttft.mean": at_five.ttft.mean, "tpot.mean": at_five.tpot.mean}
    assert simulate_trace(trace, replace(SERVER, max_batch_size=6)).tpot.mean > at_five.tpot.mean
    assert find_configuration(trace, SERVER, "max_batch_size", targets) == at_five


@pytest.mark.parametrize(("budget", "warnings"), [(10**9, 0), (0, 1)])
def test_a_long_search_says_when_it_skipped_counts(monkeypatch, budget, warnings):
    monkeypatch.setattr(search, "_REQUESTS_TO_PLAY", budget)
    server = Configuration(1, 1)
    traffic = Traffic(trace_of(*[(0, 1, 1)] * 151, *[(0.5, 1, 1)] * 5), server)
    answer = search.Search(traffic, server, "max_batch_size", {"queue_time.mean": 0.017}).run()
    assert (answer.value, len(answer.forecast.warnings)) == (151, warnings)


def test_the_highest_rate_is_found_to_three_digits():
    # One slot and a second of work every 7.77 seconds: nobody waits up to that rate.
    trace = trace_of(*((index * 7.77, 1, 1) for index in range(70)))
    found = find_configuration(trace, Configuration(1, 1), "rate", {"latency.p99": 1})
    assert 7.73 <= found.configuration.rate <= 7.77
    assert found == simulate_trace(trace, found.configuration)
    assert find_configuration(trace, Configuration(1, 1), "rate", {"latency.p99": 0.9}) is None


def steady(count):
    """A request of 50 tokens each second."""
    return trace_of(*((at, 1, 50) for at in range(count)))


def repeated(trace, copies):
    times = trace.arrival_times
    period = (times[-1] - times[0]) * len(times) / (len(times) - 1)
    rows = list(zip(times, trace.prompt_tokens, trace.num_tokens, strict=True))
    return trace_of(*((at + n * period, *rest) for n in range(copies) for at, *rest in rows))


@pytest.mark.parametrize(
    ("vary", "server", "value"),
    [
        ("rate", Configuration(4, 0.02), pytest.approx(3.99, abs=0.011)),
        ("max_batch_size", Configuration(1, 0.02, rate=4.5), 5),
        ("replicas", Configuration(1, 0.02, rate=4.5), 5),
    ],
)
def test_an_answer_keeps_up_though_less_would_do_for_the_trace(vary, server, value):
    # Each slot serves one request a second.
    found = find_configuration(steady(100), server, vary, {"ttft.p99": 5})
    assert getattr(found.configuration, vary) == value
    assert "not safe for more such traffic" in found.notes[-1]


@pytest.mark.parametrize("targets", [{"ttft.p99": 1.5}, {"latency.mean": 1}, {"tpot.mean": 0.018}])
def test_the_rate_that_is_found_holds_for_ten_times_as_long(targets):
    trace, [(name, limit)] = chat(4, 60), targets.items()
    found = find_configuration(trace, SERVER, "rate", targets).configuration
    assert simulate_trace(repeated(trace, 10), found).figure(name) <= limit
    faster = replace(found, rate=1.3 * found.rate)
    assert simulate_trace(repeated(trace, 10), faster).figure(name) > limit


def test_no_size_is_found_for_a_server_that_only_gets_through_the_trace():
    # The cache holds two requests, which is half of what the traffic needs.
    server = Configuration(1, 0.02, kv_tokens=128, rate=4)
    answer = search.Search(Traffic(steady(20), server), server, "max_batch_size", {"ttft.p99": 30})
    assert answer.run().sentence.endswith("for longer than this trace lasts.")


def test_a_trace_that_is_too_short_for_a_rate_says_so():
    with pytest.raises(ValueError, match="too short to tell"):
        find_configuration(steady(12), Configuration(4, 0.02), "rate", {"ttft.p99": 5})


@pytest.mark.parametrize("count", [1, 2, 150, 30_000])
def test_percentiles_are_those_of_a_full_sort(count):
    draw = random.Random(count)
    smooth = [draw.expovariate(1) for _ in range(count)]
    misleading = [draw.random() * (index % 101 != 0) for index in range(count)]
    for values in (smooth, misleading, [round(value) for value in smooth]):
        assert spread(values)[1:] == pytest.approx(numpy.percentile(values, [50, 99]))


def recorded(trace, server, timed=None):
    served = simulate_trace(trace, server).requests()[:timed]
    gaps = [math.nan] * (len(trace.num_tokens) - len(served))
    ttfts, latencies = [each.ttft for each in served], [each.latency for each in served]
    return replace(trace, ttfts=ttfts + gaps, latencies=latencies + gaps)


def costs_of(server):
    return server.time_per_token, server.prefill_time_per_token, server.context_time_per_token


@pytest.mark.parametrize(("size", "stated"), [(8, 8), (8, None), (6, 2), (6, 64)])
def test_a_fit_finds_the_costs_and_the_size_of_the_recorded_server(size, stated):
    # The later rows have no times, but they slow those that do.
    recording = recorded(chat(3, 40, gap=0.05), replace(SERVER, max_batch_size=size), timed=20)
    fit = fit_step_costs(recording, max_batch_size=stated, max_step_tokens=256)
    assert (fit.fitted_requests, fit.configuration.max_batch_size) == (20, size)
    assert costs_of(fit.configuration) == pytest.approx(costs_of(SERVER), rel=0.03)
    assert fit.latency.rms_error < 0.01 * fit.latency.recorded_mean


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_fit_tells_one_recorded_replica_from_as_many_as_are_asked_about(replicas):
    recording = recorded(chat(3, 30, gap=0.03), replace(SERVER, replicas=replicas))
    fit = Fitter(recording, 256, None).run(8, 2, may_be_one=True)
    assert fit.configuration.replicas == replicas
    assert costs_of(fit.configuration) == pytest.approx(costs_of(SERVER), rel=0.03)


def test_a_forecast_far_from_the_recorded_load_warns_from_python_too():
    trace = chat(3, 30, gap=0.03)
    server = fit_step_costs(recorded(trace, SERVER), max_step_tokens=256).configuration
    assert simulate_trace(trace, server).warnings == ()
    assert "nearer this load" in simulate_trace(trace, replace(server, rate=0.01)).warnings[0]


def test_an_only_token_may_be_recorded_as_last_just_before_it_is_first():
    trace = trace_of((0, 10, 1), (5, 20, 1), (9, 30, 1))
    recording = replace(trace, ttfts=[0.2, 0.3, 0.4], latencies=[0.199999, 0.3, 0.4])
    assert fit_step_costs(recording).ttft.rms_error < 0.001


@pytest.mark.parametrize(
    ("change", "limits", "message"),
    [
        ({"ttfts": [math.nan] * 3 + [0, 0]}, {}, "3 or more requests with both times, not 2"),
        ({"ttfts": [0, 0, 99, 0, 0]}, {}, "row 3 has its first token 99 s .* check the units"),
        ({"prompt_tokens": None}, {}, "prompt length"),
        ({"prompt_tokens": [1, 1, 1, 1, 999]}, {"kv_tokens": 128}, "1 of the recorded requests"),
    ],
)
def test_a_recording_that_cannot_be_fitted_is_explained(change, limits, message):
    with pytest.raises(ValueError, match=message):
        fit_step_costs(replace(recorded(chat(0, 5), SERVER), **change), **limits)
