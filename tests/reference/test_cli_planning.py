"""What ``batching-sim`` says about prompts, memory, targets, a search and a fit."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from batching_reference import Configuration, read_trace, simulate_trace
from batching_reference._sim.cli import main

# Three requests at once, each of 20 prompt tokens and 4 output tokens.
BURST = "arrival_time,prompt_tokens,num_tokens\n" + "0,20,4\n" * 3
STEP = "--time-per-token=1"
OMISSION = "Prompts and memory were left out"


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(BURST)


@pytest.fixture
def run(capsys):
    def run(options, status=0):
        assert main(["t.csv", *options.split()]) == status
        return capsys.readouterr()

    return run


def text_of(svg):
    return " ".join(ElementTree.parse(svg).getroot().itertext())


def test_the_table_and_the_plot_say_what_constant_steps_leave_out(run):
    out = run(f"{STEP} --max-batch-size 2,3 --target ttft.p99=2 --plot a.svg").out
    assert out.splitlines()[-1].startswith(OMISSION)
    assert out.splitlines()[-3].split() == ["ttft.p99", "<=", "2", "s", "missed", "met"]
    assert OMISSION in text_of("a.svg")
    assert "target 2 s" in text_of("a.svg")


@pytest.mark.parametrize(
    "option",
    ["max-step-tokens=99", "kv-tokens=99", "prefill-time-per-token=0", "context-time-per-token=0"],
)
def test_each_engine_option_switches_the_model_on(run, option):
    out = run(f"{STEP} --max-batch-size 3 --{option}").out
    assert OMISSION not in out
    assert "pre-emptions" in out
    assert out.splitlines()[-1].startswith("Left out: ")


def test_json_and_csv_have_the_figures_of_the_engine_model(run):
    Path("t.csv").write_text("arrival_time,prompt_tokens,num_tokens\n0,99,1\n0,16,2\n0,16,2\n")
    out, err = run(f"{STEP} --max-batch-size 2 --kv-tokens 32 --json --requests-csv out.csv")
    report = json.loads(out)
    assert [report[key] for key in ("preemptions", "peak_kv_tokens", "never_fit")] == [1, 32, 1]
    assert report["tpot"]["mean"] == 1.5
    assert err == f"batching-sim: warning: {report['warnings'][0]}\n"
    assert "1 request that can never fit" in err
    assert Path("out.csv").read_text().splitlines()[1:] == [
        "continuous,2,2,0.0,2,0.000000,2.000000,0.000000,1.000000,2.000000,16",
        "continuous,2,3,0.0,2,0.000000,3.000000,0.000000,1.000000,3.000000,16",
    ]


def test_a_target_is_missed_while_requests_go_unserved(run):
    Path("t.csv").write_text(BURST + "0,5000,4\n")
    question = f"{STEP} --max-batch-size 4 --kv-tokens 1024 --target ttft.p99=9"
    assert "missed" in run(question).out
    assert not json.loads(run(f"{question} --json").out)["meets_targets"]
    assert "since some requests" in run(f"{question} --find replicas", status=3).out


@pytest.mark.parametrize("kv_tokens", [None, 32])
def test_the_text_the_json_and_python_have_the_same_caveats(run, kv_tokens):
    rows = "".join(f"{at},{2 if at else 40}\n" for at in range(50))
    Path("t.csv").write_text("arrival_time,num_tokens\n" + rows)
    options = f"{STEP} --max-batch-size 1" + (f" --kv-tokens {kv_tokens}" if kv_tokens else "")
    forecast = simulate_trace(read_trace("t.csv"), Configuration(1, 1, kv_tokens=kv_tokens))
    assert (len(forecast.notes), len(forecast.warnings)) == (2, 2 if kv_tokens else 0)
    assert "cannot keep up" in forecast.notes[0]
    report, (out, err) = json.loads(run(f"{options} --json").out), run(options)
    assert (report["notes"], report["warnings"]) == ([*forecast.notes], [*forecast.warnings])
    assert out.splitlines()[-2:] == report["notes"]
    assert err == "".join(f"batching-sim: warning: {each}\n" for each in report["warnings"])


def test_a_trace_that_meets_the_target_at_any_rate_gives_no_rate(run):
    Path("t.csv").write_text("arrival_time,num_tokens\n0,1\n1,1\n2,1\n")
    question = f"{STEP} --max-batch-size 1 --target ttft.p99=5 --find rate"
    assert "too short to tell" in run(question, status=3).out
    find = json.loads(run(f"{question} --json", status=3).out)["find"]
    assert find["found"] is None
    assert "too short to tell" in find["answer"]


@pytest.mark.parametrize(
    ("given", "option", "answer"),
    [
        ("", "max-batch-size", 3),
        ("--max-batch-size 2", "replicas", 2),
        ("--max-batch-size 1", "rate", pytest.approx(2, rel=0.006)),
    ],
)
def test_an_answer_is_an_ordinary_run(run, given, option, answer):
    if option == "rate":
        Path("t.csv").write_text("arrival_time,num_tokens\n0,4\n8,4\n")
    question = f"{STEP} {given} --target ttft.p99=1 --json"
    found = json.loads(run(f"{question} --find {option}").out)
    value = found.pop("find")["found"]
    assert value == answer
    ordinary = json.loads(run(f"{question} --{option} {value}").out)
    assert set(found.pop("notes")) >= set(ordinary.pop("notes"))
    assert found == ordinary


def test_the_answer_ends_the_table_and_heads_the_plot(run):
    out = run(f"{STEP} --target ttft.p99=1 --find max-batch-size --plot a.svg").out
    answer = "The smallest max batch size that meets ttft.p99 <= 1 s is 3."
    assert out.splitlines()[-1] == answer
    assert answer in text_of("a.svg")


@pytest.mark.parametrize("option", ["max-batch-size", "replicas", "rate"])
def test_it_says_when_nothing_meets_the_target(run, option):
    question = f"{STEP} --max-batch-size 1 --target ttft.p99=0.5 --find {option}"
    assert run(question, status=3).out.splitlines()[-1].startswith("No ")
    report = json.loads(run(f"{question} --json", status=3).out)
    assert (report["find"]["found"], report["meets_targets"]) == (None, False)


def test_the_rows_of_a_run_are_a_recording_that_gives_its_costs_back(run):
    rows = (f"{index * 0.3},{20 + index * 37 % 200},{5 + index * 7 % 30}\n" for index in range(20))
    Path("t.csv").write_text(BURST + "".join(rows))
    costs = "--time-per-token 0.05 --prefill-time-per-token 0.001 --context-time-per-token 0.0001"
    run(f"{costs} --max-batch-size 8 --requests-csv recording.csv")
    out, err = run("--fit recording.csv --max-batch-size 8 --json")
    fit = json.loads(out)["fit"]
    found = fit["time_per_token"], fit["prefill_time_per_token"], fit["context_time_per_token"]
    assert (found, err) == (pytest.approx((0.05, 0.001, 0.0001), rel=0.02), "")
    out, err = run("--fit recording.csv --max-batch-size 8 --rate 0.01")
    assert "--prefill-time-per-token 0.00" in out
    assert "RMS error" in out
    assert "record a run nearer this load" in err


RECORDED = "arrival_time,prompt_tokens,num_tokens,ttft,latency\n"


def test_a_fit_that_misses_only_a_network_delay_gets_a_warning(run):
    rows = "".join(f"{at * 100},{9 if at else 9000},1000,0.04,10.04\n" for at in range(6))
    Path("t.csv").write_text(RECORDED + rows)
    err = run("--fit t.csv --max-batch-size 8 --replicas 2").err
    assert "do not plan with its TTFT" in err
    assert "--fit-replicas" in err


def test_a_recording_that_the_model_cannot_repeat_gives_no_forecast(run):
    rows = "".join(f"{at * 100},9,9,0.1,{1 + at % 2 * 9}\n" for at in range(6))
    Path("t.csv").write_text(RECORDED + rows)
    out, err = run("--fit t.csv", status=1)
    assert (out, "t.csv: no step costs repeat this recording" in err) == ("", True)


def test_a_recording_has_reading_options_of_its_own(run):
    rows = (f"{5000 * n},9,{20 + n},{5000 * n + 20},{5020 * n + 400}\n" for n in range(9))
    header = "arrival_time,prompt_tokens,num_tokens,first_token_time,last_token_time\n"
    Path("ms.csv").write_text(header + "".join(rows))
    assert "unit is in doubt; give it with --fit-time-unit" in run("--fit ms.csv", status=1).err
    assert "as in --fit-time-unit ms" in run("--fit ms.csv --time-unit ms", status=1).err
    report = json.loads(run("--fit ms.csv --fit-time-unit ms --json").out)
    assert report["time_per_token"] == pytest.approx(0.02, rel=0.02)
    assert report["trace"]["time_unit"] == "s"


def test_a_fit_names_what_it_lacks(run, monkeypatch):
    assert "t.csv: a recording needs the times" in run("--fit t.csv", status=1).err
    monkeypatch.setitem(sys.modules, "scipy.optimize", None)
    assert "needs scipy; run: pip install 'pytest-batching[fit]'" in run("--fit t.csv", 1).err


def test_forecasts_need_the_standard_library_alone():
    code = (
        "import sys; before = set(sys.modules)\n"
        "from batching_reference import Configuration, Trace, find_configuration, simulate_trace\n"
        "packages = {name.partition('.')[0] for name in set(sys.modules) - before}\n"
        "print(*packages - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"batching_reference"]
