"""Whatever a program sends, the reader gives a result to judge or a short complaint."""

import json

import pytest
from hypothesis import HealthCheck, example, given, seed, settings
from hypothesis import strategies as st

from batching_conformance._contracts.scheduler.case import Trace, add, flush_due
from batching_conformance._contracts.scheduler.contract import CONTRACT as SCHEDULER
from batching_conformance._contracts.scheduler.ids import STRINGS, Odd
from batching_conformance._contracts.simulator.case import KEYS, Group, Workload
from batching_conformance._contracts.simulator.contract import CONTRACT as SIMULATOR
from batching_conformance._core.contract import Counterexample
from batching_conformance._core.replies import MAX_NESTING, BadReply, parse_reply

TRACE = Trace(((3, 10),), (add(0, "a"), add(1, "b"), flush_due(10)))
WORKLOAD = Workload((Group(0, 2), Group(0.5, 1)), 2, 0.5)
CASES = {"scheduler": (SCHEDULER, TRACE), "simulator": (SIMULATOR, WORKLOAD)}

texts = st.sampled_from(["a", "b", "", "\x1b[2J", "\ud800", "\u2028", "x" * 9000])
numbers = st.floats() | st.integers() | st.sampled_from([10**400, -(10**400)])
values = st.recursive(
    st.none() | st.booleans() | numbers | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=5,
)
replies = st.fixed_dictionaries(
    {},
    optional={
        "results": st.lists(
            st.none() | st.lists(texts, max_size=3) | values, min_size=3, max_size=3
        )
        | values,
        "result": st.fixed_dictionaries(dict.fromkeys(KEYS, numbers))
        | st.fixed_dictionaries(dict.fromkeys(KEYS, values))
        | values,
    },
)
encoded = replies.map(lambda reply: json.dumps(reply).encode())


@st.composite
def damaged(draw):
    line = draw(encoded)
    at = draw(st.integers(0, len(line)))
    return line[:at] + draw(st.binary(max_size=3)) + line[at + draw(st.integers(0, 9)) :]


def what_the_user_reads(contract, case, line):
    try:
        observed = contract.wire.read(case, parse_reply(line), {})
    except BadReply as error:
        return [str(error)]
    mismatch = next(contract.judge(case, observed), None)
    if mismatch is None:
        return []
    sentence, timeline = contract.explain(Counterexample(case, observed, mismatch))
    return [sentence, *timeline]


@seed(0)
@settings(max_examples=200, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(encoded | damaged() | st.binary())
@example(b"[" * 100_000)
@example(b'{"results": ' + b"[" * 900 + b"]" * 900 + b"}")
@example(b'{"result": ' + b"9" * 5000 + b"}")
@example(json.dumps({"result": dict.fromkeys(KEYS, 10**400)}).encode())
@example(json.dumps({"result": dict.fromkeys(KEYS, float("nan"))}).encode())
def test_any_line_is_read_or_refused_in_a_few_printable_words(line):
    for contract, case in CASES.values():
        for text in what_the_user_reads(contract, case, line):
            assert text.isprintable()
            assert len(text) < 600


@pytest.mark.parametrize(("contract", "case"), CASES.values(), ids=CASES)
def test_the_right_reply_is_read_as_right(contract, case):
    assert what_the_user_reads(contract, case, contract.wire.right_reply.text(case).encode()) == []


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_each_odd_string_crosses_the_wire_and_comes_back(ensure_ascii):
    trace = Trace(((1, 10),), tuple(add(0, Odd(source)) for source in STRINGS))
    message = SCHEDULER.wire.message(trace)
    assert message.isascii()
    reply = {"results": [[call["id"]] for call in json.loads(message)["calls"]]}
    line = json.dumps(reply, ensure_ascii=ensure_ascii).encode()
    assert what_the_user_reads(SCHEDULER, trace, line) == []


def test_only_nesting_counts_as_nesting():
    reply = {"text": "[{" * MAX_NESTING, "results": [["a"]] * 2 * MAX_NESTING}
    assert parse_reply(json.dumps(reply).encode()) == reply


def test_a_plain_id_may_be_the_text_of_an_odd_one():
    trace = Trace(((1, 10),), (add(0, "A"),))
    assert "'A'" in STRINGS
    assert what_the_user_reads(SCHEDULER, trace, b'{"results": [["A"]]}') == []
