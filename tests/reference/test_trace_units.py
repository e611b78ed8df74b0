"""One workload has the same times in every unit and on every clock, or the reader asks."""

import json
import random
from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from batching_reference import TraceError, read_trace

UNIX = 1_759_813_207


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "trace").write_text(text)
        return read_trace(tmp_path / "trace", **options)

    return read


def table(column, times):
    return f"{column},num_tokens\n" + "".join(f"{time},1\n" for time in times)


def mooncake(times, **others):
    return "\n".join(json.dumps({"timestamp": at, "output_length": 1, **others}) for at in times)


@pytest.mark.parametrize("start", [0, 86_400, UNIX])
@pytest.mark.parametrize(("unit", "power"), [("s", 0), ("ms", 3), ("us", 6), ("ns", 9), ("", 0)])
def test_one_workload_has_the_same_floats_in_every_unit(read, start, unit, power):
    microseconds = [*random.Random(0).sample(range(10**8), 200), 0]
    times = [f"{(start + Decimal(each) / 10**6) * 10**power:f}" for each in microseconds]
    if unit == "ns":
        times = [time.partition(".")[0] for time in times]
    if not unit:
        times = [datetime(2025, 1, 1) + timedelta(0, start, each) for each in microseconds]
    trace = read(table(f"arrival_time {unit}", times))
    assert list(trace.arrival_times) == [each / 10**6 for each in microseconds]


@pytest.mark.parametrize(
    ("times", "origin"),
    [([60, 61], "zero"), ([4000, 9000], "zero"), ([4000, 4100], "first"), ([UNIX], "first")],
)
def test_a_plain_trace_counts_from_its_first_arrival_if_that_was_read_off_a_clock(
    read, times, origin
):
    assert read(table("arrival_time", times)).origin == origin
    assert read(table("arrival_time", times), origin="zero").arrival_times[0] == times[0]


@pytest.mark.parametrize("column", ["arrival_time", "arrived_at", "arrival_time_s"])
def test_unix_milliseconds_are_not_taken_for_seconds(read, column):
    text = table(column, [UNIX * 1000, UNIX * 1000 + 500])
    with pytest.raises(TraceError, match=r"too large for a time in s.* --time-unit"):
        read(text)
    assert list(read(text, time_unit="ms").arrival_times) == [0, 0.5]


@pytest.mark.parametrize(
    ("start", "gap", "others", "unit"),
    [
        (0, 300, {"hash_ids": [1]}, "ms"),
        (UNIX * 1000, 300, {"hash_ids": [1]}, "ms"),
        (0, 0.5, {}, "s"),
        (UNIX, 0.001, {}, "s"),
        (0, 1, {"hash_ids": [1]}, None),
        (0, 15, {"hash_ids": [1]}, None),
        (UNIX, 300, {"hash_ids": [1]}, None),
        (0, 0.5, {"hash_ids": [1]}, None),
        (0, 300.5, {"hash_ids": [1]}, None),
        (0.5, 1000, {}, None),
        (0, 300, {}, None),
        (0, 1, {}, None),
    ],
)
def test_mooncake_names_are_read_only_where_the_signs_agree(read, start, gap, others, unit):
    text = mooncake([start + gap * (row // 3) for row in range(60)], **others)
    if unit:
        assert read(text).time_unit == unit
    else:
        with pytest.raises(TraceError, match=r"signs .* disagree.* --time-unit"):
            read(text)
    assert read(text, time_unit="us").time_unit == "us"


def test_recorded_tokens_that_come_many_seconds_apart_need_their_unit_stated(read):
    text = "arrival_time,num_tokens,ttft,latency\n0,11,20,220\n"
    assert "tokens come 20 s apart" in read(text).unreadable["latencies"]
    assert list(read(text, time_unit="s").latencies) == [220]
