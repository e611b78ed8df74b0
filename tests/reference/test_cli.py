"""What ``batching-sim`` prints and writes, and what it does when it cannot."""

import csv
import gzip
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from batching_reference import continuous_batching_sim, read_trace
from batching_reference._sim.cli import command, main

# With 2 slots and steps of 1, the rows run from 2 to 3, from 0 to 4, and from 0 to 2.
TRACE = "arrival_time,num_tokens\n1,1\n0,4\n0,2\n"
SERVER = ["--max-batch-size", "2", "--time-per-token", "1"]
SCRIPT = [sys.executable, "-c", "from batching_reference._sim.cli import main; exit(main())"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    Path("t.csv").write_text(TRACE)


@pytest.fixture
def run(capsys):
    def run(*options, trace="t.csv", status=0):
        assert main([trace, *SERVER, *options]) == status
        out, err = capsys.readouterr()
        assert not (out if status else err)
        return err if status else out

    return run


def test_json_of_one_run_has_its_figures_at_the_top(run):
    assert json.loads(run("--json")) == {
        "format": 1,
        "batching": "continuous",
        "max_batch_size": 2,
        "time_per_token": 1,
        "replicas": 1,
        "rate": 1,
        **continuous_batching_sim(read_trace("t.csv").requests(), 2, 1),
        "queue_time": {"mean": 0.3333, "median": 0, "p99": 0.98},
        "ttft": {"mean": 1.3333, "median": 1, "p99": 1.98},
        "latency": {"mean": 2.6667, "median": 2, "p99": 3.96},
        "tpot": {"mean": 1, "median": 1, "p99": 1},
        "slot_utilisation": 7 / 8,
        "notes": ["Prompts and memory were left out, so real times can be far longer: see --fit."],
        "warnings": [],
        "trace": {
            "name": "t.csv",
            "format": "plain",
            "time_column": "arrival_time",
            "tokens_column": "num_tokens",
            "time_unit": "s",
            "origin": "zero",
            "requests": 3,
            "failed_requests": 0,
            "warmup_requests": 0,
        },
    }


def test_json_of_a_comparison_lists_the_runs(run):
    runs = json.loads(run("--json", "--max-batch-size=4,2", "--static", "--max-wait-ms=1500"))[
        "runs"
    ]
    assert [(each["batching"], each["max_batch_size"], each["total_time"]) for each in runs] == [
        ("continuous", 2, 4),
        ("static", 2, 5),
        ("continuous", 4, 4),
        ("static", 4, 5.5),
    ]
    assert [each.get("max_wait_ms") for each in runs] == [None, 1500, None, 1500]


def test_it_says_what_it_recognised_and_left_out(run):
    Path("b.csv").write_text("Timestamp,Response tokens\n5,0\n6,3\n")
    assert run(trace="b.csv").splitlines()[:3] == [
        "b.csv: 1 request, BurstGPT format.",
        "Left out 1 failed request (0 tokens).",
        "Arrivals: 'Timestamp', seconds, counted from the first.",
    ]


def test_unix_times_give_the_true_throughput(run):
    rows = "".join(f"{1_760_000_000 + at},1\n" for at in range(100))
    Path("t.csv").write_text("arrival_time,num_tokens\n" + rows)
    assert "counted from the first" in run()
    assert json.loads(run("--json"))["throughput_tps"] == 1


def test_warm_up_is_counted_in_the_text_and_the_json(run):
    Path("t.csv").write_text("arrival_time,num_tokens,benchmark_phase\n0,1,warmup\n1,1,profiling\n")
    assert "Left out 1 warm-up request." in run()
    assert json.loads(run("--json"))["trace"]["warmup_requests"] == 1


def test_the_reading_options_reach_the_reader(run):
    Path("t.csv").write_text("sent;out\n1,000;1\n3,000;1\n")
    options = ["--time-column=sent", "--tokens-column=out", "--time-unit=ms", "--decimal=point"]
    assert json.loads(run("--json", *options))["total_time"] == 3


@pytest.mark.parametrize(("width", "tables"), [(200, 1), (70, 2), (40, 6)])
def test_a_comparison_fits_the_terminal(run, monkeypatch, width, tables):
    monkeypatch.setenv("COLUMNS", str(width))
    text = run("--max-batch-size", "3,4", "--static")
    assert max(map(len, text.splitlines())) <= width
    assert (text.count("slot utilisation"), text.count("%")) == (tables, 6)


def test_each_request_gets_a_row_in_the_order_of_the_file(run):
    run("--requests-csv", "out.csv", "--static")
    text = Path("out.csv").read_text()
    assert text.splitlines()[:2] == [
        "batching,max_batch_size,row,arrival_time,num_tokens,"
        "start_time,finish_time,queue_time,ttft,latency",
        "continuous,2,1,1.0,1,2.000000,3.000000,1.000000,2.000000,2.000000",
    ]
    finishes = [float(row["finish_time"]) for row in csv.DictReader(text.splitlines())]
    assert finishes == [3, 4, 2, 5, 4, 2]
    assert run("--requests-csv", "-", "--static") == text


@pytest.mark.parametrize("trace", [["-"], []])
def test_it_reads_a_pipe(trace):
    packed = gzip.compress(TRACE.encode())
    out = subprocess.check_output([*SCRIPT, *trace, *SERVER, "--json"], input=packed)
    assert json.loads(out)["total_tokens_generated"] == 7


def test_a_step_of_zero_has_no_utilisation(run):
    Path("t.csv").write_text("arrival_time,num_tokens\n0,5\n")
    result = json.loads(run("--json", "--time-per-token=0"))
    assert (result["total_time"], result["slot_utilisation"]) == (1, 0)


def test_an_overflow_is_an_error_rather_than_invalid_json(run):
    Path("t.csv").write_text("arrival_time,num_tokens\n0,5\n")
    assert "overflow" in run("--json", "--time-per-token=1e-320", status=1)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--max-batch-size=0", "at least 1"),
        ("--max-batch-size=1,024", "at least 1"),
        ("--time-per-token=25ms", "no unit, like 0.025"),
        ("--time-per-token=-1", "must be from 0"),
        ("--time-per-token=nan", "must be from 0"),
        ("--max-wait-ms=5", "needs --static"),
        ("--kv-tokens=15", "at least one block of 16"),
        ("--rate=0", "must be from 1e-06"),
        ("--target=ttft.p95=1", "is no figure"),
        ("--target=ttft.p99", "like ttft.p99=0.5"),
        ("--target=ttft.p99=500ms", "0.5 for 500 ms"),
        ("--find=rate", "--find needs a --target"),
        ("--fit=t.csv", "--fit takes the place of --time-per-token"),
        ("--fit-replicas=2", "needs --fit"),
        ("--fit-time-unit=ms", "needs --fit"),
        ("--plot=a.txt", "must end in one of .png"),
        ("--requests-csv=-", "cannot both"),
        ("\x1b[2J", r"\x1b[2J"),
    ],
)
def test_a_bad_command_line_is_a_usage_error(capsys, option, message):
    with pytest.raises(SystemExit, match=r"^2$"):
        main(["t.csv", *SERVER, "--json", option])
    assert message in capsys.readouterr().err


def test_help_fits_a_narrow_terminal(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["--help"])
    assert max(map(len, capsys.readouterr().out.splitlines())) <= 50


def test_a_bad_trace_gives_one_line_and_keeps_the_old_output(run):
    Path("t.csv").write_text(TRACE + "x,1\n")
    Path("out.csv").write_text("old")
    assert run("--requests-csv", "out.csv", status=1) == (
        "batching-sim: error: t.csv, line 5: 'x' in 'arrival_time' is not a number\n"
    )
    assert (sorted(os.listdir()), Path("out.csv").read_text()) == (["out.csv", "t.csv"], "old")


def test_an_interrupt_leaves_no_half_written_file(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(command, "summarise", interrupt)
    assert run("--requests-csv", "out.csv", status=130) == ""
    assert os.listdir() == ["t.csv"]


@posix_only
@pytest.mark.parametrize("name", ["t.csv", "./t.csv", "soft.csv", "hard.csv"])
def test_the_trace_is_never_overwritten(run, name):
    os.symlink("t.csv", "soft.csv")
    os.link("t.csv", "hard.csv")
    assert "would overwrite the trace" in run("--requests-csv", name, status=1)
    assert Path("t.csv").read_text() == TRACE


def test_a_trace_on_standard_input_is_not_overwritten_either(run, monkeypatch):
    with open("t.csv") as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert "would overwrite the trace" in run("--requests-csv=t.csv", trace="-", status=1)


def test_two_outputs_cannot_share_a_file(run):
    assert "would overwrite" in run("--requests-csv=a.png", "--plot=a.png", status=1)


@pytest.mark.parametrize("path", ["no/folder.csv", "no/", ".", ""])
def test_an_unwritable_output_is_named(run, path):
    assert f"cannot write {path}: " in run("--requests-csv", path, status=1)
    assert os.listdir() == ["t.csv"]


@posix_only
def test_replacing_a_file_keeps_its_link_and_its_mode(run):
    Path("real.csv").touch(mode=0o600)
    os.symlink("real.csv", "link.csv")
    run("--requests-csv", "link.csv")
    assert Path("real.csv").read_text().startswith("batching,")
    assert Path("real.csv").stat().st_mode & 0o777 == 0o600


@posix_only
@pytest.mark.parametrize("options", [[], ["--requests-csv=-"]])
def test_a_closed_pipe_ends_it_quietly(options):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = subprocess.run(
            [*SCRIPT, "t.csv", *SERVER, *options],
            stdout=pipe,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONUNBUFFERED": ""},
        )
    assert (done.returncode, done.stderr) == (141, b"")


@posix_only
def test_a_file_name_stays_text_in_the_table_and_the_plot(run):
    name = "$\\bad{$ <b>\x1b[2J\N{CJK UNIFIED IDEOGRAPH-6587}.csv"
    shown = name.replace("\x1b", r"\x1b")
    os.rename("t.csv", name)
    assert run("--plot", "a.svg", "--static", trace=name).startswith(shown)
    drawn = "".join(ElementTree.parse("a.svg").getroot().itertext())
    assert shown in drawn
    assert "static batching" in drawn


def test_an_ascii_terminal_gets_escapes_rather_than_a_crash(monkeypatch):
    os.rename("t.csv", "é.csv")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    assert main(["é.csv", *SERVER]) == 0
    assert sys.stdout.buffer.getvalue().startswith(rb"\xe9.csv")


def test_a_missing_matplotlib_names_the_extra(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert "pip install 'pytest-batching[plot]'" in run("--plot", "a.png", status=1)
    assert os.listdir() == ["t.csv"]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_on_a_terminal_only_and_is_wiped(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    main(["t.csv", *SERVER])
    shown = capsys.readouterr().err
    assert ("reading" in shown, "simulating" in shown) == (is_terminal, is_terminal)
    assert "\n" not in shown
    assert not shown.rstrip("\r").rpartition("\r")[2].strip()
