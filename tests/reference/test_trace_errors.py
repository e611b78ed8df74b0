"""A bad, ambiguous or oversized trace gets one line with the file, the line and the cause."""

import gzip
import itertools
import random

import pytest

from batching_reference import TraceError, read_trace
from batching_reference._traces import json_text
from batching_reference._traces.model import Options
from batching_reference._traces.reader import read_blocks
from batching_reference._traces.source import BLOCK_BYTES

CSV = "arrival_time,num_tokens\n0,1\n"
SEMICOLONS = CSV.replace(",", ";")
AZURE = "TIMESTAMP,GeneratedTokens\n"
GOOD = '{"arrival_time": 0, "num_tokens": 1}'
# With no time in it, since it ends up in test ids, on which xdist's workers must agree.
PACKED = gzip.compress(CSV.encode(), mtime=0)


def message_for(content, **options):
    if isinstance(content, str):
        content = content.encode()
    blocks = iter([content]) if isinstance(content, bytes) else content
    with pytest.raises(TraceError) as raised:
        read_blocks(blocks, "t.csv", Options(**options))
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
    (CSV + "1,x\ny,1", 3, "'x' in 'num_tokens'"),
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
    (AZURE + "01/02/03 10:00,1", 2, "is not a date and time like"),
    (AZURE + "17:04.0,1", 2, "is not a date and time like"),
    (AZURE + "2024-01-01 10:00,1\n2024-01-01 10:00Z,1", 3, "has a time zone, but"),
    (AZURE + "2024-01-01 10:00Z,1\n2024-01-01 10:00,1", 3, "has no time zone, but"),
    (AZURE + "45246.76,1", 2, "the unit of '45246.76' .* --time-unit"),
    ("timestamp,num_tokens\n5,1", 2, "the unit .* is ambiguous"),
    ("Monday\nsent;out\n1;2", 2, "found 'sent', 'out'; name the columns with --time-column"),
    ("0,1\n2,3", 1, "expected arrival_time and num_tokens"),
    ("arrival_time,Arrival Time,num_tokens\n1,2,3", 1, "duplicate columns"),
    (f"Monday\n{GOOD}\n{GOOD}", 2, "JSON starts here"),
    (f"{GOOD}\n\n{GOOD[:-1]}\n{GOOD}", 3, "not valid JSON"),
    (f"{GOOD[:-1]}\n{GOOD}", 1, "not valid JSON"),
    (f"{GOOD}\n{GOOD}{GOOD}", 2, "more after the first value"),
    (f"{GOOD}\n[1]", 2, "a request must be an object"),
    (f'{GOOD}\n{{"arrival_time": 1}}', 2, "a request has no 'num_tokens'"),
    (f"{GOOD}\n{GOOD.replace('1', 'true')}", 2, "'true' in 'num_tokens' is not a number"),
    (f"{GOOD}\n{GOOD.replace('1', '9' * 5000)}", 2, "too many digits"),
    (f"[{GOOD}, {GOOD.replace('1', '2.5')}]", 1, r"not a whole number \(request 2\)"),
    ("[\n" + f"{GOOD},\n" * 600 + GOOD.replace("0", "null") + "]", 602, "'null'"),
    (f'{{"a": "]",\n"requests": [\n{GOOD},\n{{}}]}}', 4, "a request has no 'arrival_time'"),
    (f'{{"a": [{GOOD}], "b": [{GOOD}]}}', 1, "more than one list of requests"),
    (f"[\n{GOOD},\n", 3, "not valid JSON"),
    ('{"start_times": [1, 2],\n"output_lens": [1,\n-1]}', 3, "is negative"),
    ('{"start_times": [1, 2],\n"output_lens": [1]}', 2, "arrays of the same length"),
    ('{"request_throughput": 3}', 1, "--save-detailed"),
    ('{"start_times": [1], "output_lens": [1]}\n' * 2, 1, "save one run to a file"),
    ("[" * 200_000, 1, "nested too deeply"),
    (f'{GOOD}\n{{"a": ' + "[" * 200_000, 2, "nested too deeply"),
]


@pytest.mark.parametrize(
    ("content", "line", "cause"), BAD_LINES, ids=[case[2] for case in BAD_LINES]
)
def test_a_bad_line_is_named(content, line, cause):
    with pytest.raises(TraceError, match=rf"^t\.csv, line {line}: .*{cause}"):
        read_blocks(iter([content.encode()]), "t.csv", Options())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (gzip.compress(b" \n", mtime=0), "the file is empty"),
        (AZURE, "there are no requests"),
        ("[]", "there are no requests"),
        ("Timestamp,Response tokens\n1,0", "there are no requests but 1 failed"),
        ("arrived_at,num_decode_tokens\n-1e308,1\n1e308,1", "the times are further apart"),
        (PACKED[:-3], "the gzip data is truncated"),
        (PACKED[:-8] + bytes(8), "the gzip data is damaged"),
        (PACKED + b"more", "the gzip data is damaged"),
        (b"PK\x03\x04", "this is a zip archive or a spreadsheet"),
    ],
)
def test_a_bad_file_is_named(content, cause):
    assert message_for(content).startswith(f"t.csv: {cause}")


def test_a_missing_file_is_a_trace_error(tmp_path):
    with pytest.raises(TraceError, match=r"gone\.csv: cannot read it: No such file"):
        read_trace(tmp_path / "gone.csv")


def test_a_wrong_option_is_explained():
    assert "no column 'sent'; found 'arrival_time'" in message_for(CSV, time_column="sent")
    assert "cannot hold both" in message_for(CSV, time_column="num_tokens")
    with pytest.raises(ValueError, match="time_unit must be one of s, ms, us, ns, not 'h'"):
        read_trace("t.csv", time_unit="h")


@pytest.mark.parametrize(
    ("start", "filling", "cause"),
    [
        (CSV, "7", "line 3: the line is longer than the limit of 16 MiB"),
        (f"{GOOD}\n{GOOD}\n", "{", "line 3: the line is longer than the limit"),
        ("a", "\0", "line 1: the line is longer than the limit"),
        (CSV + '1,"', "a" * 1023 + "\n", "line 3: a quoted cell is not closed within the limit"),
        ("\n", "\n", "no header in the first 100 lines"),
        ("[", " ", "the JSON document is longer than the limit of 1 MiB"),
    ],
    ids=["CSV", "JSON Lines", "zeros", "quote", "empty lines", "JSON"],
)
def test_endless_input_is_refused(start, filling, cause, monkeypatch):
    monkeypatch.setattr(json_text, "MAX_DOCUMENT", 2**20)
    block = (filling * (BLOCK_BYTES // len(filling))).encode()
    assert cause in message_for(itertools.chain([start.encode()], itertools.repeat(block)))


def test_a_gzip_bomb_is_refused_before_it_is_parsed():
    bomb = PACKED + gzip.compress(b"0,1\n" * 2**18) * 100
    assert "unpack to more than the limit of 64 MiB" in message_for(bomb)


def test_a_message_is_short_and_cannot_steer_the_terminal():
    message = message_for(CSV + '"\x1b[2J\u202e\n' + "x" * 999 + '",1')
    assert r"\x1b[2J\u202e\n" in message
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
            read_blocks(iter([bytes(damaged)]), "t.csv", Options())
        except TraceError:
            refused += 1
    assert 0 < refused < 400
