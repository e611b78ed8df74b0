"""The results of load generators, Parquet, prompt lengths and recorded times."""

import io
import json
import math
import os
import sys
from datetime import UTC, datetime, timedelta

import pyarrow
import pyarrow.parquet
import pytest

from batching_reference import Configuration, TraceError, read_trace, simulate_trace
from batching_reference._sim.traces.model import Options
from batching_reference._sim.traces.reader import read_source

# Arrival, prompt, output, TTFT and latency.
ROWS = [(0, 30, 7, 0.25, 1), (1.5, 40, 12, 0.5, 2)]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "trace"
        if isinstance(content, pyarrow.Table):
            pyarrow.parquet.write_table(content, path)
        else:
            path.write_text(content)
        return read_trace(path, **options)

    return read


def rows_of(trace):
    columns = trace.arrival_times, trace.prompt_tokens, trace.num_tokens
    return list(zip(*columns, trace.ttfts, trace.latencies, strict=True))


def lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def csv(header, row):
    return "\n".join([header, *(",".join(map(str, row(*each))) for each in ROWS)])


def aiperf(at, prompt, output, ttft, latency):
    metrics = {
        "input_sequence_length": {"value": prompt, "unit": "tokens"},
        "output_sequence_length": {"value": output, "unit": "tokens"},
        "time_to_first_token": {"value": ttft * 1000, "unit": "ms"},
        "request_latency": {"value": latency * 1000, "unit": "ms"},
    }
    return {"metadata": {"request_start_ns": 2**60 + int(at * 1e9)}, "metrics": metrics}


def guidellm(rows=ROWS, **others):
    successful = [
        {
            "info": {"status": "completed"},
            "request_start_time": 1.7e9 + at,
            "request_latency": latency,
            "prompt_tokens": prompt,
            "output_tokens": output,
            "time_to_first_token_ms": ttft * 1000,
        }
        for at, prompt, output, ttft, latency in rows
    ]
    return {"requests": {"successful": successful, "errored": [], "total": None}, **others}


VLLM = {
    "request_throughput": 1,
    "start_times": [80, 81.5],
    "input_lens": [30, 40],
    "output_lens": [7, 12],
    "ttfts": [0.25, 0.5],
}
RECORDINGS = [
    ("AIPerf", lines(aiperf(*row) for row in ROWS)),
    ("GuideLLM", json.dumps({"metadata": {}, "benchmarks": [guidellm()]})),
    ("vLLM bench", json.dumps({**VLLM, "latencies": [1, 2]})),
    ("vLLM bench", json.dumps({**VLLM, "itls": [[0.5, 0.25], [1.5]]})),
    (
        "vLLM bench",
        json.dumps(
            VLLM
            | {"start_times": [80, 81.75], "queue_times": [0, 0.25]}
            | {"ttfts": [0.25, 0.25], "latencies": [1, 1.75]}
        ),
    ),
    (
        "LLMServingSim sim.csv",
        csv(
            "input,output,arrival,latency,queuing_delay,TTFT",
            lambda at, p, o, ttft, e2e: (p, o, int(at * 1e9), int(e2e * 1e9), 0, int(ttft * 1e9)),
        ),
    ),
    (
        "LLMServingSim",
        csv(
            "arrival_time,queued_ts,input_toks,output_toks,first_token_ts,last_token_ts",
            lambda at, p, o, ttft, e2e: (1e9, 9 + at, p, o, 9 + at + ttft, 9 + at + e2e),
        ),
    ),
    ("plain", csv("arrival_time,prompt_tokens,num_tokens,ttft,latency", lambda *row: row)),
    (
        "plain",
        csv(
            "arrival_time,prompt_tokens,num_tokens,ttft_ms,last_token_time",
            lambda at, p, o, ttft, e2e: (at, p, o, ttft * 1000, at + e2e),
        ),
    ),
]


@pytest.mark.parametrize(("name", "text"), RECORDINGS, ids=[name for name, _ in RECORDINGS])
def test_a_recording_gives_its_prompts_and_times(read, name, text):
    trace = read(text)
    assert trace.format == name
    assert rows_of(trace) == [pytest.approx(row, abs=1e-6) for row in ROWS]


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("Splitwise-sim", "arrival_timestamp,prompt_size,token_size"),
        ("Vidur", "arrived_at,num_prefill_tokens,num_decode_tokens"),
        ("BurstGPT", "Timestamp,Request tokens,Response tokens"),
        ("timed trace", "timestamp,input_length,output_length"),
    ],
)
def test_a_trace_gives_its_prompts(read, name, header):
    trace = read(csv(header, lambda *row: row[:3]))
    assert (trace.format, list(trace.arrival_times)) == (name, [0, 1.5])
    assert (list(trace.prompt_tokens), trace.ttfts) == ([30, 40], None)


@pytest.mark.parametrize("place", [0, 1, 2])
def test_aiperf_marks_a_failed_request_with_an_error(read, place):
    records = [aiperf(*row) for row in ROWS]
    error = {"code": 503, "message": "busy"}
    records.insert(place, {"metadata": {"request_start_ns": 5}, "metrics": {}, "error": error})
    trace = read(lines(records))
    assert list(trace.failed_rows) == [place + 1]
    assert rows_of(trace) == [pytest.approx(row, abs=1e-6) for row in ROWS]


def test_aiperf_warm_up_and_rows_without_an_output_length_are_left_out_and_counted(read):
    records = [aiperf(-9, 1, 1, 1, 1), aiperf(*ROWS[0]), aiperf(1, 1, 1, 1, 1), aiperf(*ROWS[1])]
    for record, phase in zip(records, ["warmup", *["profiling"] * 3], strict=True):
        record["metadata"]["benchmark_phase"] = phase
    del records[2]["metrics"]["output_sequence_length"]
    trace = read(lines(records))
    assert (trace.warmup_rows, trace.failed_rows, rows_of(trace)) == ([1], [3], ROWS)
    assert [request["id"] for request in trace.requests()] == [2, 4]


def test_guidellm_warm_up_is_what_ended_before_the_measurement_began(read):
    run = guidellm([(-9, 1, 1, 1, 1), *ROWS], start_time=1.7e9 + 0.5)
    for request in run["requests"]["successful"]:
        request["request_end_time"] = request["request_start_time"] + request["request_latency"]
    trace = read(json.dumps({"benchmarks": [run]}))
    assert (trace.warmup_rows, rows_of(trace)) == ([1], ROWS)


@pytest.mark.parametrize(
    ("strategy", "second"), [("poisson", (1, 40, 12, 1, 2.5)), ("throughput", ROWS[1])]
)
def test_guidellm_gives_the_traffic_that_was_offered_if_it_had_a_schedule(read, strategy, second):
    run = guidellm(config={"strategy": {"type_": strategy}})
    for request, delay in zip(run["requests"]["successful"], [None, 0.5], strict=True):
        request["request_dispatch_delay"] = delay
    assert rows_of(read(json.dumps({"benchmarks": [run]}))) == [ROWS[0], second]


def test_guidellm_lists_its_failures_apart_and_may_save_only_a_sample(read):
    run = guidellm(metrics={"request_totals": {"successful": 90}})
    run["requests"] |= {"errored": [{}], "incomplete": [{}]}
    trace = read(json.dumps({"benchmarks": [run]}))
    assert (len(trace.failed_rows), [row["id"] for row in trace.requests()]) == (2, [1, 2])
    assert "only 2 of this run's 90 requests" in trace.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        lines([{"request_throughput": 1}, {**VLLM, "output_lens": [9, 9]}, VLLM]),
        json.dumps({"benchmarks": [guidellm([]), guidellm(ROWS[:1]), guidellm()]}, indent=1),
    ],
    ids=["vLLM", "GuideLLM"],
)
def test_one_of_several_runs_has_to_be_picked(read, text):
    assert list(read(text, run=3).num_tokens) == [7, 12]
    with pytest.raises(TraceError, match="3 runs; pick one with --run 1 to 3"):
        read(text)


NESTED = [{"at": {"sent_ms": at * 1000}, "use": {"in": p, "out": o}} for at, p, o, _, _ in ROWS]


@pytest.mark.parametrize(
    "content",
    [
        lines(NESTED),
        json.dumps({"log": {"calls": NESTED}}),
        json.dumps({"at": {"sent_ms": [0, 1500]}, "use": {"in": [30, 40], "out": [7, 12]}}),
        pyarrow.Table.from_pylist(NESTED),
    ],
    ids=["JSON Lines", "JSON", "arrays", "Parquet"],
)
def test_column_options_reach_nested_keys(read, content):
    trace = read(content, time_column="at.sent_ms", tokens_column="use.out", prompt_column="use.in")
    columns = trace.arrival_times, trace.prompt_tokens, trace.num_tokens
    assert list(zip(*columns, strict=True)) == [row[:3] for row in ROWS]


def test_a_recorded_time_may_be_missing(read):
    trace = read(lines({"arrival_time": 0, "num_tokens": 1, "ttft": ttft} for ttft in (None, 2)))
    assert math.isnan(trace.ttfts[0])
    assert trace.ttfts[1] == 2


def test_a_bad_prompt_length_matters_only_where_prompts_count(read):
    trace = read("arrival_time,num_tokens,prompt_tokens\n0,1,5\n0,1,many\n")
    assert simulate_trace(trace, Configuration(1, 1)).result["completed"] == 2
    with pytest.raises(TraceError, match="line 3: 'many' in 'prompt_tokens' is not a number"):
        simulate_trace(trace, Configuration(1, 1, kv_tokens=64))


def test_a_column_of_prompt_texts_is_not_taken_for_their_lengths(read):
    trace = read("arrival_time,num_tokens,input\n0,1,Hello\n")
    assert (trace.prompt_tokens, trace.unreadable) == (None, {})


@pytest.mark.parametrize(("name", "time"), [("TIMESTAMP", "2024-01-01 10:00"), ("TIMESTAMP_ms", 5)])
def test_a_duration_needs_a_unit_unless_the_times_are_seconds(read, name, time):
    trace = read(f"{name},GeneratedTokens,latency,ttft_ms\n{time},1,900,250\n")
    assert (list(trace.ttfts), trace.latencies) == ([0.25], None)
    assert "'latency' has no unit" in trace.unreadable["latencies"]


START = datetime(2024, 1, 31)
GAPS = [timedelta(0), timedelta(seconds=1.5)]


@pytest.mark.parametrize(
    "times",
    [
        pyarrow.array([0, 1.5], "float32"),
        pyarrow.array(["0", "1.5"]).dictionary_encode(),
        pyarrow.array(GAPS, pyarrow.duration("ms")),
        pyarrow.array([START + gap for gap in GAPS], pyarrow.timestamp("ns")),
        pyarrow.array([START.replace(tzinfo=UTC) + gap for gap in GAPS]),
    ],
    ids=lambda times: str(times.type),
)
def test_parquet_has_times_of_many_types(read, times):
    trace = read(pyarrow.table({"arrival_time": times, "num_tokens": [7, 12], "x": [[1], []]}))
    assert (list(trace.arrival_times), list(trace.num_tokens)) == ([0, 1.5], [7, 12])


def test_a_null_in_parquet_is_named_by_its_request(read):
    table = pyarrow.table({"arrival_time": [0] * 600, "num_tokens": [1] * 599 + [None]})
    with pytest.raises(TraceError, match=r"'null' in 'num_tokens' .* \(request 600\)"):
        read(table)


def test_parquet_can_be_piped():
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"arrival_time": [0], "num_tokens": [7]}), content)
    reader, writer = os.pipe()
    with open(writer, "wb") as pipe:
        pipe.write(content.getvalue())
    with open(reader, "rb") as pipe:
        assert list(read_source(pipe, "-", Options()).num_tokens) == [7]


def test_a_parquet_bomb_is_refused(read):
    ones = pyarrow.chunked_array([pyarrow.repeat(pyarrow.scalar(1, "int8"), 10**6)] * 12)
    with pytest.raises(TraceError, match="unpacks to more than 256 times its size"):
        read(pyarrow.table({"arrival_time": ones, "num_tokens": ones}))


def test_parquet_without_pyarrow_names_the_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(TraceError, match=r"Parquet needs pyarrow.*\[parquet\]"):
        read("PAR1")
