"""Each format is recognised by its content, however the file was saved."""

import bz2
import codecs
import csv
import gzip
import json
import lzma
import struct

import pytest

from batching_reference import read_trace

# Every sample in this file holds these three requests.
REQUESTS = ([0, 1.5, 1250.25], [7, 1200, 3])
CLEAN = "arrival_time,num_tokens\n0,7\n1.5,1200\n1250.25,3\n"
RECORDS = [{"arrival_time": at, "num_tokens": n} for at, n in zip(*REQUESTS, strict=True)]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "trace"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_trace(path, **options)

    return read


def requests_of(trace):
    return list(trace.arrival_times), list(trace.num_tokens)


def table(header, *times, separator=","):
    rows = (f"{at}{separator}{tokens}" for at, tokens in zip(times, REQUESTS[1], strict=True))
    return "\n".join([header, *rows])


def lines(time_key, tokens_key, *times, **others):
    rows = zip(times, REQUESTS[1], strict=True)
    return "".join(json.dumps({**others, time_key: at, tokens_key: n}) + "\n" for at, n in rows)


def dated(*dates):
    return table("TIMESTAMP;GeneratedTokens", *dates, separator=";")


BURSTGPT = (
    "Timestamp,Session ID,Model,Request tokens,Response tokens,Log Type\n"
    "4999999,,A,5,0,API log\n5000000.0,s,A,5,7,API log\n5000001.5,,B,5,1200,API log\n"
    "5000002,,B,5,0,API log\n5001250.25,,A,5,3,API log\n"
)
VLLM = {"duration": 9, "start_times": [80, 0.0, 81.5, 1330.25], "output_lens": [7, 0, 1200, 3]}
FORMATS = [
    ("plain", CLEAN),
    ("plain", lines("arrival_time", "num_tokens", *REQUESTS[0])),
    ("plain", json.dumps(RECORDS)),
    (
        "Azure",
        "TIMESTAMP,ContextTokens,GeneratedTokens\r\n2023-01-31 23:59:59.0000010,9,7\r\n"
        "2023-02-01 00:00:00.5000010,9,1200\r\n2023-02-01 00:20:49.2500010,9,3",
    ),
    (
        "Azure",
        dated(
            "2024-05-01 00:00:00+00:00",
            "2024-05-01 00:00:01.500000+00:00",
            "2024-05-01 02:20:50.25+02:00",
        ),
    ),
    ("Azure", dated("2025-05-01T00:00:00Z", "2025-05-01T00:00:01.5Z", "2025-05-01T00:20:50.250Z")),
    ("Vidur", table("arrived_at,num_decode_tokens", 2, 3.5, 1252.25)),
    ("BurstGPT", BURSTGPT),
    ("Mooncake", lines("timestamp", "output_length", 40, 1540, 1250290, hash_ids=[1, 2])),
    ("Qwen-Bailian", lines("timestamp", "output_length", 40, 41.5, 1290.25, chat_id=0)),
    ("LLMServingSim", lines("queued_ts", "output_toks", 90, 91.5, 1340.25, arrival_time=1.7e9)),
    ("vLLM bench", json.dumps(VLLM)),
    ("vLLM bench", json.dumps(VLLM, indent=2)),
    ("custom", table("arrived_at,output_length", 2, 3.5, 1252.25)),
]


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["raw", "gzip"])
@pytest.mark.parametrize(("name", "text"), FORMATS, ids=[name for name, _ in FORMATS])
def test_a_format_is_recognised(read, name, text, pack):
    trace = read(pack(text.encode()))
    assert (trace.format, requests_of(trace)) == (name, REQUESTS)


HEADER = "arrival_time,num_tokens"
# One frame with one raw block.
ZSTD = b"\x28\xb5\x2f\xfd\x20%c%c%c\0%s" % (
    len(CLEAN),
    *reversed(divmod(len(CLEAN) << 3 | 1, 256)),
    CLEAN.encode(),
)
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": "# " + CLEAN.replace(",", "   "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": table(HEADER, 0, '"1,5"', '"1250,25"'),
    "thousands commas": f'{HEADER}\n0,7\n1.5,"1,200"\n"1,250.25",3',
    "thousands points": "arrival_time;num_tokens\n0;7\n1,500;1.200\n1.250,25;3",
    "thousands spaces": "arrival_time\tnum_tokens\n0\t7\n1,5\t1\u00a0200\n1\u202f250,25\t3",
    "exponents": f"{HEADER}\n0e0,7.0\n15E-1,1.2e3\n+1250.25,3",
    "names as words": CLEAN.replace(HEADER, " Arrival Time , NumTokens "),
    "a unit in the name": table("arrival_time (ms),num_tokens", 0, 1500, 1250250),
    "titles": f'sep=,\nOur "arrival_time" and num_tokens\nexported,today\n\n{CLEAN}',
    "a title in brackets": f"[draft] Monday\n{CLEAN}",
    "empty rows": CLEAN.replace("\n", "\n\n,\n  \n"),
    "a separator ends each row": CLEAN.replace("\n", ",\n"),
    "the header again": CLEAN.replace("1.5", f"\ufeff{HEADER}\n1.5"),
    "other columns": 'note,num_tokens,arrival_time\n"a,\nb",7,0\n=1,1200,1.5\n\0,3,1250.25',
    "a long cell": f"{HEADER},prompt\n0,7,{'x' * 600_000}\n1.5,1200,\n1250.25,3,",
    "a Markdown fence": f"```csv\n{CLEAN}```\n",
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "UTF-8 with a mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 BE": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "UTF-32": CLEAN.encode("utf-32"),
    "Windows-1252": f"Données\n{CLEAN}".replace("1200", "1\u00a0200").encode("cp1252"),
    "two gzip members": gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()),
    "padded gzip": gzip.compress(CLEAN.encode("utf-16")) + bytes(99),
    "zstd": ZSTD,
    "zstd after a skippable frame": struct.pack("<III", 0x184D2A50, 4, len(ZSTD)) + ZSTD,
    "bzip2": bz2.compress(CLEAN.encode(), compresslevel=1),
    "xz": lzma.compress(CLEAN.encode(), preset=0),
    "a stray byte in UTF-8 with a mark": table(HEADER + ",n", *REQUESTS[0])
    .replace("\n1", ",\n1")
    .encode("utf-8-sig")
    + b",\x81",
    "indented JSON": json.dumps(RECORDS, indent=2),
    "JSON in UTF-16": json.dumps(RECORDS).upper().encode("utf-16"),
    "JSON under a comment": f"// Monday\n{json.dumps(RECORDS)}",
    "wrapped JSON": json.dumps({"tags": [{"a": 1}], "requests": RECORDS}),
    "wrapped JSON, a request a line": json.dumps({"r": RECORDS}).replace("{", "\n{"),
    "indented objects in a row": "".join(json.dumps(record, indent=1) for record in RECORDS),
    "JSON arrays": json.dumps({"arrival_time": REQUESTS[0], "num_tokens": REQUESTS[1]}),
    "JSON strings": lines("arrival_time", "num_tokens", "0", "1.5", " 1250.25"),
    "JSON Lines with gaps": lines("arrival_time", "num_tokens", *REQUESTS[0]).replace(
        "\n", "\r\n\n"
    ),
    "day first": dated("12/01/2024 23:59:59", "13/01/2024 0:00:00,5", "13/01/2024 0:20:49,25"),
    "month first": dated(
        "1/12/2024 11:59:59 PM", "1/13/2024 12:00:00.5 AM", "1/13/2024 12:20:49.25 AM"
    ),
    "dotted dates": dated("01.02.2024 23:59:59", "02.02.2024 00:00:00.5", "2.2.2024 00:20:49.25"),
    "month names": dated(
        "1 Feb 2024 9:00 UTC", "February 1, 2024 09:00:01.5Z", "2024/2/1 10:20:50.25 +0100"
    ),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_the_way_a_file_was_saved_changes_nothing(read, content):
    assert requests_of(read(content)) == REQUESTS


@pytest.mark.parametrize("padding", ["", " "], ids=["even", "odd"])
def test_a_tiny_windows_1252_file_is_not_utf_16(read, padding):
    text = f"arrival_time;num_tokens;€\n0;50;€5\n1;50;€5{padding}\n"
    assert requests_of(read(text.encode("cp1252"))) == ([0, 1], [50, 50])


def test_failed_requests_are_left_out_and_their_rows_keep_their_numbers(read):
    trace = read(BURSTGPT)
    assert list(trace.failed_rows) == [1, 4]
    assert [request["id"] for request in trace.requests()] == [2, 3, 5]


def test_other_formats_keep_a_request_for_no_tokens(read):
    trace = read("arrived_at,num_decode_tokens\n0,0")
    assert trace.requests() == [{"id": 1, "arrival_time": 0, "num_tokens": 0}]


@pytest.mark.parametrize(
    ("header", "options", "times"),
    [
        (HEADER, {}, [9, 5, 7]),
        (HEADER, {"origin": "first"}, [4, 0, 2]),
        (HEADER, {"time_unit": "ms"}, [0.009, 0.005, 0.007]),
        ("arrived_at,num_decode_tokens", {}, [4, 0, 2]),
        ("arrived_at,num_decode_tokens", {"origin": "zero"}, [9, 5, 7]),
        (
            "sent,out",
            {"time_column": "SENT", "tokens_column": "out", "time_unit": "ns"},
            [4e-9, 0, 2e-9],
        ),
        ("sentMs,num_tokens", {"time_column": "sentMs"}, [0.004, 0, 0.002]),
        ("arrival_time,out", {"tokens_column": "out"}, [9, 5, 7]),
    ],
)
def test_origin_and_unit_of_unsorted_rows(read, header, options, times):
    assert requests_of(read(table(header, 9, 5, 7), **options)) == (times, REQUESTS[1])


def test_a_named_column_wins_over_the_known_one(read):
    trace = read(BURSTGPT, tokens_column="Request tokens")
    assert list(trace.num_tokens) == [5] * 5


@pytest.mark.parametrize(("decimal", "time"), [("point", 1250), ("comma", 1.25)])
def test_an_option_settles_the_decimal_mark(read, decimal, time):
    assert read("arrival_time;num_tokens\n1,250;1", decimal=decimal).arrival_times[0] == time


@pytest.mark.parametrize(("order", "days"), [("dmy", 1), ("mdy", 31)])
def test_an_option_settles_the_order_of_a_date(read, order, days):
    trace = read(dated("01/02/2024", "02/02/2024", "02/02/2024"), date_order=order)
    assert trace.arrival_times[1] == days * 86_400


@pytest.mark.parametrize(("last", "first"), [("0,5", 1.25), ("0.5", 1250)])
def test_a_row_far_down_settles_the_decimal_mark(read, last, first):
    text = "arrival_time;num_tokens\n" + "3;1\n" * 600 + "1,250;1\n" * 600 + f"{last};1"
    assert list(read(text).arrival_times) == [3] * 600 + [first] * 600 + [0.5]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_no_row_is_lost_between_blocks(read, encoding):
    rows = range(40_000)
    text = f"{HEADER},note\r\n" + "".join(f"{row},{row},€\r\n" for row in rows)
    packed = gzip.compress(text.encode(encoding), compresslevel=0)
    assert requests_of(read(packed)) == (list(rows), list(rows))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
@pytest.mark.parametrize("shift", range(4))
def test_a_block_that_ends_within_a_character_keeps_its_encoding(read, encoding, shift):
    note = " " * shift + "\N{GRINNING FACE}" * 70_000
    trace = read(f"{HEADER},note\n0,1\u202f200,{note}\n".encode(encoding))
    assert list(trace.num_tokens) == [1200]


def test_the_name_of_a_file_says_nothing_of_its_compression(tmp_path):
    (tmp_path / "trace.xz").write_bytes(gzip.compress(CLEAN.encode()))
    assert requests_of(read_trace(tmp_path / "trace.xz")) == REQUESTS


def test_the_csv_module_keeps_its_settings(read):
    limit = csv.field_size_limit()
    read(CLEAN)
    assert csv.field_size_limit() == limit
