"""What ``batching-sim --json`` printed in a release is all in what it prints now."""

import json
from pathlib import Path

import pytest

from batching_reference._sim.cli import main

HERE = Path(__file__).parent
CONSTANT = "docs/examples/trace.csv --time-per-token 0.025"
ENGINE = (
    "docs/examples/chat.csv --time-per-token 0.012 --prefill-time-per-token 1e-4 "
    "--kv-tokens 41408 --target ttft.p99=0.5"
)
SAVED = {
    "sim_1_run.json": f"{CONSTANT} --max-batch-size 8",
    "sim_1_comparison.json": f"{CONSTANT} --max-batch-size 8,16 --static --max-wait-ms 200",
    "sim_1_1_search.json": f"{ENGINE} --find max-batch-size",
    "sim_2_0_search.json": f"{ENGINE} --max-batch-size 16 --find rate",
}


def without_new_keys(now, saved):
    if isinstance(saved, dict):
        return {key: without_new_keys(now[key], saved[key]) for key in saved}
    if isinstance(saved, list):
        return [without_new_keys(*pair) for pair in zip(now, saved, strict=True)]
    return now


@pytest.mark.parametrize(("name", "options"), SAVED.items(), ids=SAVED)
def test_the_json_of_each_release_is_held_whole(name, options, capsys, monkeypatch):
    monkeypatch.chdir(HERE.parents[1])
    main(["--json", *options.split()])
    saved = json.loads((HERE / name).read_text("utf-8"))
    assert without_new_keys(json.loads(capsys.readouterr().out), saved) == saved
