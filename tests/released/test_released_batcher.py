"""The ``batcher`` contract of protocol 1, as release 2.0.0 spoke it with two drivers."""

import json
from pathlib import Path

import pytest

from batching_conformance._contracts.timed.contract import IN_A_PROGRAM as CONTRACT

LINES = Path(__file__).with_name("protocol_1_batcher.jsonl").read_text("utf-8").splitlines()
# How long to wait is the kit's choice, which a driver follows.
MAY_CHANGE = {"patience_ms": 0, "quiet_ms": 0}


@pytest.mark.parametrize("line", LINES, ids=range(len(LINES)))
def test_a_case_gives_the_same_message_and_its_reply_the_same_judgement(line):
    stored = json.loads(line)
    case = CONTRACT.from_json(stored["case"])
    assert json.loads(CONTRACT.wire.message(case)) | MAY_CHANGE == stored["message"] | MAY_CHANGE
    run = CONTRACT.wire.read(case, stored["reply"], stored["hello"])
    case = CONTRACT.with_design(case, run.traits.declaration)
    assert any(CONTRACT.judge(case, run)) == stored["is_faulty"]
