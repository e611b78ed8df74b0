"""What ``batching-sim --json`` printed in a release is all in what it prints now."""

import json
from pathlib import Path

import pytest

from batching_reference._sim.cli import main

HERE = Path(__file__).parent
SAVED = {
    "sim_1_run.json": "--max-batch-size 8",
    "sim_1_comparison.json": "--max-batch-size 8,16 --static --max-wait-ms 200",
}


def without_new_keys(now, saved):
    if isinstance(saved, dict):
        return {key: without_new_keys(now[key], saved[key]) for key in saved}
    if isinstance(saved, list):
        return [without_new_keys(*pair) for pair in zip(now, saved, strict=True)]
    return now


@pytest.mark.parametrize(("name", "options"), SAVED.items(), ids=SAVED)
def test_the_json_of_the_first_release_is_held_whole(name, options, capsys, monkeypatch):
    monkeypatch.chdir(HERE.parents[1])
    main(["docs/examples/trace.csv", "--time-per-token=0.025", "--json", *options.split()])
    saved = json.loads((HERE / name).read_text("utf-8"))
    assert without_new_keys(json.loads(capsys.readouterr().out), saved) == saved
