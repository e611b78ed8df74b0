"""A bad, ambiguous or oversized trace gets one line with the file, the line and the cause."""

import bz2
import gzip
import io
import itertools
import lzma
import random
import shutil

import pytest

from batching_reference import TraceError, read_trace
from batching_reference._sim.traces import json_files, source
from batching_reference._sim.traces.model import Options
from batching_reference._sim.traces.reader import read_source

CSV = "arrival_time,num_tokens\n0,1\n"
SEMICOLONS = CSV.replace(",", ";")
AZURE = "TIMESTAMP,GeneratedTokens\n"
GOOD = '{"arrival_time": 0, "num_tokens": 1}'
# With no time in it, since it ends up in test ids, on which xdist's workers must agree.
PACKED = gzip.compress(CSV.encode(), mtime=0)


class Endless(io.RawIOBase):
    def __init__(self, blocks):
        self.blocks = blocks

    def readable(self):
        return True

    def readinto(self, buffer):
        block = next(self.blocks)
        buffer[: len(block)] = block
        return len(block)


def read(content, **options):
    """Read a text, bytes, or an iterator of blocks."""
    if isinstance(content, str):
        content = content.encode()
    raw = io.BytesIO(content) if isinstance(content, bytes) else Endless(content)
    stream = io.BufferedReader(raw, 2**17)
    return read_source(stream, "t.csv", Options(**options))


def message_for(content, **options):
    with pytest.raises(TraceError) as raised:
        read(content, **options)
    return str(raised.value)


BAD_LINES = [
    (CSV + "soon,1", 3, "'soon' in 'arrival_time' is not a number"),
    (CSV + "nan,1", 3, "is not a finite number"),
    (CSV + "1e999,1", 3, "is not a finite number"),
    (CSV + ",1", 3, "'arrival_time' is empty"),
    (CSV + "1,", 3, "'num_tokens' is empty"),
    (CSV + "1,-2", 3, "'-2' in 'num_tokens' is negative"),
    (CSV + "1,2.5", 3, "is not a whole number"),
    (CSV + "1,2.500\n" + "1,1\n" * 600, 3, "is not a whole number"),
    (CSV + "1," + "9" * 30, 3, "is over the limit"),
    (CSV + "1,x", 3, "'x' in 'num_tokens'"),
    ("arrival_time,num_tokens,n\n0,1,2\narrival_time,n,num_tokens\n1,2,1", 3, "is not a number"),
    (CSV + "1", 3, "expected 2 cells as in the header, but found 1"),
    (CSV + "1,5,20", 3, "but found 3"),
    (CSV + '1,"2\n3,4\n', 3, "a quote is not closed"),
    ("title\n\n" + CSV + "\n1,1\n" * 700 + "x,1", 1405, "'x'"),
    ('arrival_time,num_tokens,note\n0,1,"a\nb\nc"\nx,1,', 5, "'x'"),
    ("id,arrival_time,num_tokens\na,1,1\nTotal,1,1\n,,\n", 3, "'Total' sums up the others"),
    (SEMICOLONS + "0,5;1\n1.5;1", 4, "is not a number with a decimal comma"),
    (SEMICOLONS + "1,250;1", 3, "is ambiguous.* --decimal"),
    (SEMICOLONS + "1.250;1", 3, "is ambiguous.* --decimal"),
    (CSV + '1,"2,000"', 3, "'2,000' in 'num_tokens' is ambiguous"),
    (AZURE + "01/02/2024 10:00,1", 2, "is ambiguous.* --date-order"),
    (AZURE + "13/01/2024,1\n01/13/2024,1", 3, "is not a date and time that exists"),
    (AZURE + "2024-02-30 10:00,1", 2, "is not a date and time that exists"),
    (AZURE + "01/02/03 10:00,1", 2, "is not a date and time"),
    (AZURE + "17:04.0,1", 2, "is not a date and time"),
    (AZURE + "2024-01-01 10:00,1\n2024-01-01 10:00Z,1", 3, "has a time zone, but"),
    (AZURE + "2024-01-01 10:00Z,1\n2024-01-01 10:00,1", 3, "has no time zone, but"),
    (AZURE + "45246.76,1", None, "the unit of '45246.76' .* --time-unit"),
    ("timestamp,num_tokens\n5,1", None, "the unit .* is ambiguous"),
    ("Monday\nsent;out\n1;2", 2, "found 'sent', 'out'; name the columns with --time-column"),
    ("0,1\n2,3", 1, "expected arrival_time and num_tokens"),
    ("arrival_time,Arrival Time,num_tokens\n1,2,3", 1, "duplicate columns"),
    (f"Monday\n{GOOD}\n{GOOD}", 2, "JSON starts here"),
    (f"{GOOD}\n\n{GOOD[:-1]}\n{GOOD}", 3, "not valid JSON"),
    (f"{GOOD[:-1]}\n{GOOD}", 2, "not valid JSON"),
    (f"{GOOD}\n{GOOD}{GOOD}", 2, "more after the first value"),
    (f"{GOOD}\n[1]", 2, "a request must be an object"),
    (f'{GOOD}\n{{"arrival_time": 1}}', 2, "'num_tokens' is empty or missing"),
    (f"{GOOD}\n{GOOD.replace('1', 'true')}", 2, "'true' in 'num_tokens' is not a number"),
    (f"{GOOD}\n{GOOD.replace('1', '9' * 5000)}", 2, "is not a finite number"),
    (f"[{GOOD}, {GOOD.replace('1', '2.5')}]", None, r"not a whole number \(request 2\)"),
    (
        "[\n" + f"{GOOD},\n" * 600 + GOOD.replace("0", "null") + "]",
        None,
        r"'null'.*\(request 601\)",
    ),
    (f'{{"a": "]",\n"requests": [\n{GOOD},\n{{}}]}}', None, "'arrival_time' is empty or missing"),
    (f"[\n{GOOD},\n", 3, "not valid JSON"),
    ('{"start_times": [1, 2],\n"output_lens": [1,\n-1]}', None, "is negative"),
    ('{"start_times": [1, 2],\n"output_lens": [1]}', None, "arrays of the same length"),
    ('{"request_throughput": 3}', None, "--save-detailed"),
    ('{"output_lens": [1], "model_id": "m"}\n' * 2, None, "this vLLM result lacks start_times"),
    ('{"backend": "sglang", "output_lens": [1]}', None, "SGLang's .* saves no arrival times"),
    (
        '{"backend": "vllm", "total_output_tokens_retokenized": 1, "request_throughput": 1}',
        None,
        "SGL",
    ),
    (
        '{"start_times": [1],\n"output_lens": [1], "queue_times": []}',
        None,
        "and 'queue_times' must",
    ),
    ("[" * 200_000, 1, "nested too deeply"),
    (f'{GOOD}\n{{"a": ' + "[" * 200_000, 2, "nested too deeply"),
]


@pytest.mark.parametrize(
    ("content", "line", "cause"), BAD_LINES, ids=[case[2] for case in BAD_LINES]
)
def test_a_bad_line_is_named(content, line, cause):
    place = f", line {line}" if line else ""
    with pytest.raises(TraceError, match=rf"^t\.csv{place}: .*{cause}"):
        read(content)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (gzip.compress(b" \n", mtime=0), "the file is empty"),
        (AZURE, "there are no requests"),
        ("[]", "there are no requests"),
        ("Timestamp,Response tokens\n1,0", "there are no requests but 1 failed"),
        ("arrived_at,num_decode_tokens\n-1e308,1\n1e308,1", "the times are further apart"),
        (PACKED[:-3], "the compressed data is damaged or truncated"),
        (lzma.compress(CSV.encode())[:-20], "the compressed data is damaged or truncated"),
        (PACKED[:-8] + bytes(8), "the compressed data is damaged"),
        (PACKED + b"and some more", "the compressed data is damaged"),
        (b"BZh9" + bytes(99), "the compressed data is damaged"),
        (gzip.compress(PACKED, mtime=0), "this is not text"),
        (b"PAR1" + bytes(99), "not a readable Parquet file"),
        (
            '{"start_times": [1], "output_lens": [1]}\n' * 2,
            "this holds 2 runs; pick one with --run",
        ),
        (f'{{"a": [{GOOD}], "b": [{GOOD}]}}', "this holds 2 runs ('a', 'b')"),
    ],
)
def test_a_bad_file_is_named(content, cause):
    assert message_for(content).startswith(f"t.csv: {cause}")


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_an_archive_is_named(tmp_path, kind):
    (tmp_path / "t.csv").write_text(CSV)
    with pytest.raises(TraceError, match="this is not text; unpack an archive"):
        read_trace(shutil.make_archive(tmp_path / "archive", kind, tmp_path, "t.csv"))


def test_a_missing_file_is_a_trace_error(tmp_path):
    with pytest.raises(TraceError, match=r"gone\.csv: cannot read it: No such file"):
        read_trace(tmp_path / "gone.csv")


def test_a_wrong_option_is_explained():
    assert "no column 'sent'; found 'arrival_time'" in message_for(CSV, time_column="sent")
    assert "cannot hold both" in message_for(CSV, time_column="num_tokens")
    assert "no column 'in'" in message_for(CSV, prompt_column="in")
    assert "there is no run 2: the file has only 1" in message_for(CSV, run=2)
    arrays = '{"start_times": [1], "output_lens": [1], "in": 5}'
    assert "and 'in' must be arrays" in message_for(arrays, prompt_column="in")
    with pytest.raises(ValueError, match="time_unit must be one of s, ms, us, ns, not 'h'"):
        read_trace("t.csv", time_unit="h")


@pytest.mark.parametrize(
    ("start", "filling", "cause"),
    [
        (CSV, "7", "line 3: the line is longer than the limit of 16 MiB"),
        (f"{GOOD}\n{GOOD}\n", "{", "line 3: the line is longer than the limit of 1 MiB"),
        ("a", "\0", "line 1: the line is longer than the limit"),
        (CSV + '1,"', "a" * 1023 + "\n", "line 3: a quoted cell is not closed within the limit"),
        ("\n", "\n", "no header in the first 100 lines"),
        ("[", " \n", "the JSON document is longer than the limit of 1 MiB"),
    ],
    ids=["CSV", "JSON Lines", "zeros", "quote", "empty lines", "JSON"],
)
def test_endless_input_is_refused(start, filling, cause, monkeypatch):
    monkeypatch.setattr(json_files, "MAX_DOCUMENT", 2**20)
    monkeypatch.setattr(source, "MAX_DOCUMENT", 2**20)
    block = (filling * (2**16 // len(filling))).encode()
    assert cause in message_for(itertools.chain([start.encode()], itertools.repeat(block)))


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_bomb_is_refused_before_it_is_parsed(compress):
    bomb = compress(CSV.encode()) + compress(b"x" * 2**20) * 100
    assert "unpacks to more than the limit of 256 times" in message_for(bomb)


@pytest.mark.parametrize("row", [511, 512, 513])
def test_only_the_last_row_can_be_a_total(row):
    text = "task,arrival_time,num_tokens\n" + "chat,0,1\n" * (row - 1) + "sum,0,1\n"
    assert len(read(text + "chat,0,1\n").num_tokens) == row + 1
    assert "'sum' sums up the others" in message_for(text + "\n" * 600)


def test_a_message_is_short_and_cannot_steer_the_terminal():
    message = message_for(CSV + '"\x1b[2J\u202e\n' + "x" * 999 + '",1')
    assert r"\x1b[2J\u202e" in message
    assert message.isprintable()
    assert len(message) < 150


@pytest.mark.parametrize(
    "sample",
    [
        SEMICOLONS + "1.000,5;2\n",
        AZURE + "13/01/2024 10:00:01.5 PM +01:00,1\n2024-01-01T00:00Z,2",
        f'{{"requests": [\n{GOOD},\n{GOOD}]}}',
        f"{GOOD}\n{GOOD}\n",
        '{"start_times": [1, 2], "output_lens": [1, 0]}',
        '{"start_times":[1],"output_lens":[1],"queue_times":[1],"ttfts":[1],"itls":[[1]]}',
        '{"benchmarks":[{"requests":{"successful":[{"request_start_time":1,"output_tokens":1}]}}]}',
        "arrival_time,num_tokens,prompt_tokens,first_token_time,latency\n0,1,1,,2\n0,1,1,1,2\n",
    ],
)
def test_a_damaged_file_raises_nothing_but_a_trace_error(sample):
    draw, refused = random.Random(sample), 0
    for _ in range(400):
        damaged = bytearray(sample.encode())
        for _ in range(draw.randint(1, 3)):
            at = draw.randrange(len(damaged))
            damaged[at : at + draw.randrange(4)] = draw.choices(b'\0\n\r "#,.:;[]{}-/09e\xff', k=1)
        try:
            read(bytes(damaged))
        except TraceError:
            refused += 1
    assert 0 < refused < 400
