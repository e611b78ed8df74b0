"""The engine judge on runs that are written out, at the edge of what each rule allows."""

import contextlib
from types import SimpleNamespace

import pytest

from batching_conformance import run_engine
from batching_conformance._contracts.engine.contract import CONTRACT
from batching_conformance._contracts.engine.drivers.python import PATIENCE
from batching_conformance._contracts.engine.judge.policy import MOST_ROUNDS
from batching_reference import ContinuousBatcher


def parse(steps):
    """From "a0-3 b4 | | b5 + b6" to the calls of each step, which have a plus between them."""
    return [[parse_rows(call) for call in step.split("+")] for step in steps.split("|")]


def parse_rows(call):
    rows = [(word[0], word[1:].split("-")) for word in call.split()]
    return [(id, int(span[0]), int(span[-1]) + 1) for id, span in rows]


def scripted(steps, lag=0, slot=lambda id, position: 100 * ord(id) + position, send=list):
    """An engine that computes just these rows. `send` may change what its clients get."""

    class Scripted:
        def __init__(self, model, *limits):
            self.model, self.lag, self.steps = model, lag, iter(parse(steps))
            self.tokens, self.left, self.in_flight = {}, {}, []

        def add(self, id, prompt, max_tokens):
            self.tokens[id], self.left[id] = prompt, max_tokens

        def abort(self, id):
            pass

        def row(self, id, start, end):
            return id, start, self.tokens[id][start:end], slot and (lambda at: slot(id, at))

        def call(self, rows):
            replies = self.model([self.row(*row) for row in rows])
            for (id, _, end), token in zip(rows, replies, strict=True):
                if end == len(self.tokens[id]):
                    self.tokens[id].append(token)
                    if self.left[id]:
                        self.left[id] = 0 if token == 0 else self.left[id] - 1
                        yield id, token, not self.left[id]

        def step(self):
            outputs = [output for rows in next(self.steps, []) for output in self.call(rows)]
            if lag:
                outputs, self.in_flight = self.in_flight, outputs
            return send(outputs)

    return Scripted


def request(prompt, max_tokens, **more):
    return {"prompt": list(map(int, prompt)), "max_tokens": max_tokens, **more}


def broken(engine, requests, size=2, budget=None, cache=None):
    violations = run_engine(engine, requests, size, budget, cache).violations
    return [violation.rule for violation in violations]


@pytest.mark.parametrize(
    "example",
    [
        pytest.param(example, id=f"{rule.id}-{n}")
        for rule in CONTRACT.rules
        for n, example in enumerate(rule.examples)
    ],
)
def test_the_reference_and_the_judge_agree_with_each_example(example):
    run = CONTRACT.driver.play(ContinuousBatcher, example.case, [0])
    rows = [step.rows for step in run.steps]
    expected = list(map(parse_rows, example.expected.split("|")))
    assert rows[: len(expected)] == expected
    assert not any(rows[len(expected) :])
    assert not list(CONTRACT.judge(example.case, run))


ONE_EACH = [request("1", 1), request("2", 1)]
TWO_EACH = [request("1", 2), request("2", 2)]
TWINS = [request("1234", 1), request("1234", 1)]
ABORTED = [request("1", 9, abort_at=[1])]


# fmt: off
@pytest.mark.parametrize(
    ("steps", "requests", "limits", "rules"),
    [
        ("a0 b0", ONE_EACH, (2,), []),
        ("a0 b0", ONE_EACH, (1,), ["capacity", "slot-hold"]),
        ("a0 a1", [request("12", 1)], (2,), ["capacity"]),
        ("a0-3 | a4", [request("12345", 1)], (1, 4), []),
        ("a0-4", [request("12345", 1)], (1, 4), ["token-budget"]),
        ("a0-2 | b0-2 | c0-1", [*[request("123", 1)] * 2, request("12", 1)], (1, None, 8), []),
        ("a0-2 | b0-2 | c0-2", [request("123", 1)] * 3, (1, None, 8), ["kv-limit"]),
        ("a1", [request("12", 1)], (1,), ["own-context"]),
        ("a0", ABORTED, (1,), []),
        ("a0 | a1", ABORTED, (1,), ["abort"]),
        ("b0 a0", ONE_EACH, (2,), []),
        ("b0 | a0", ONE_EACH, (2,), ["fcfs"]),
        ("b0 | a0", ONE_EACH, (2, None, 12), []),
        ("b0 | a0", ONE_EACH, (2, None, 16), ["fcfs"]),
        ("a0 | a1 | b0 | b1", TWO_EACH, (2, None, 12), []),
        ("a0 | a1 | b0 | b1", TWO_EACH, (2, None, 16), ["slot-refill"]),
        ("a0 | a1", [request("1", 1)], (1,), ["finish"]),
        ("a0 | | a0", [request("1", 1)], (1,), ["finish"]),
        ("a0 + a1", [request("1", 1)], (1,), ["finish"]),
        ("a0 | a1", [request("1", 5, ends_after=0)], (1,), ["finish"]),
        ("a0 + b0", ONE_EACH, (1,), []),
        ("a0 + b0 | a1 | b1", TWO_EACH, (1,), ["slot-hold"]),
        ("a0 + b0 | a1 b1", TWO_EACH, (2,), []),
        ("a0 + b0 | a1 + b1", TWO_EACH, (2,), ["slot-refill"]),
        ("a0 + a1 + b0 | b1", TWO_EACH, (2,), []),
        ("a0 b0 | a1 b1 + a2", [request("1", 3), request("2", 2)], (2,), []),
        ("a0 b0 | a1 b1 + a2 | b2", [request("1", 3), request("2", 3)], (2,), ["slot-refill"]),
        ("a0-3 + a4", [request("12345", 1)], (1, 4), []),
        ("a0 + a1-5", [request("123456", 1)], (1, 4), ["token-budget"]),
        ("a1 + a0", [request("12", 1)], (1,), ["own-context"]),
        ("a0 | b0 | a1 b1", TWO_EACH, (2,), []),
        ("a0 | a1 | b0 | b1", TWO_EACH, (2,), ["slot-refill"]),
        ("a0 b0 | a1 | b1", TWO_EACH, (2,), ["slot-refill"]),
        ("a0 | a1 | b0-3", [request("1", 2), request("2222", 1)], (2, 4), []),
        ("a0 | a1 | b0-3", [request("1", 2), request("2222", 1)], (2, 5), ["slot-refill"]),
        ("a0 | a1 | b0-2", [request("1", 2), {"prompt": [1, 727, 5], "max_tokens": 1}], (2,), []),
        ("a0 | b0 | a1 | b1", TWO_EACH, (1,), ["slot-hold"]),
        ("a0 | a0-1", [request("1", 2)], (1,), ["no-recompute"]),
        ("a0 | a0-1", [request("1", 2)], (1, None, 8), ["no-recompute"]),
        ("a0-3 | a0-4", [request("1234", 2)], (1, None, 12), []),
        ("|" * (PATIENCE - 1) + "a0-3", [request("1234", 1)], (1, None, 12), []),
        ("|" * PATIENCE + "a0", [request("1", 1)], (1, None, 8), ["progress"]),
        ("a0 |" * 999, [request("12", 1)], (1, None, 8), ["progress"]),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_without_lag(steps, requests, limits, rules):
    assert broken(scripted(steps), requests, *limits) == rules


@pytest.mark.parametrize(
    ("steps", "requests", "size", "rules"),
    [
        ("a0 | b0", ONE_EACH, 1, []),
        ("a0 | a1 | b0", ONE_EACH, 1, []),
        ("a0 | | b0", ONE_EACH, 1, []),
        ("a0 | | | b0", ONE_EACH, 1, ["slot-refill"]),
        ("| a0", [request("1", 1)], 1, ["slot-refill"]),
        ("a0 | | b0", [*ABORTED, request("2", 1)], 1, []),
        ("a0 | | | b0", [*ABORTED, request("2", 1)], 1, ["slot-refill"]),
        ("a0 | a1 | a2", [request("1", 1)], 1, ["finish"]),
        ("a0 | | a1", [request("1", 1)], 1, ["finish"]),
        ("a0 + a1", ABORTED, 1, []),
        ("a0 | a1", [request("1", 5, ends_after=0)], 1, []),
        ("a0 | | a1", [request("1", 2)], 1, ["slot-refill"]),
        ("a0", ABORTED, 1, []),
        ("a0 | a1", ABORTED, 1, ["abort"]),  # It gets a token for each of the two rows.
        ("a0 | a1", [request("123", 1, abort_at=[1])], 1, []),
        ("a0 | | a1", [request("123", 1, abort_at=[1])], 1, ["abort"]),
    ],
)
def test_with_lag(steps, requests, size, rules):
    assert broken(scripted(steps, lag=1), requests, size) == rules
# fmt: on


def test_a_step_may_not_decode_without_end_while_a_request_waits():
    def rules(rounds):
        steps = "+".join(f"a{position}" for position in range(rounds + 1)) + "| b0"
        return broken(scripted(steps), [request("1", rounds + 1), request("2", 1)])

    assert (rules(MOST_ROUNDS), rules(MOST_ROUNDS + 1)) == ([], ["slot-refill"])


def test_a_prefix_may_be_shared_only_if_it_is_the_same():
    sharing = scripted("b3 a0-3", slot=lambda id, position: position)
    assert broken(sharing, TWINS) == []
    run = run_engine(sharing, [request("1234", 1), request("1294", 1)], 2)
    assert run.violations == [
        "own-context: b reads position 2 from slot 2, which holds position 2 of a; "
        "a wrote it in step 0"
    ]


def test_without_slots_a_context_must_still_have_been_computed_by_somebody():
    engine = scripted("a0-3 | b3", slot=None)
    assert broken(engine, TWINS) == []
    assert broken(engine, [request("1234", 1), request("4321", 1)]) == ["exact-output"]


@pytest.mark.parametrize(
    ("send", "sentence"),
    [
        (lambda outputs: outputs * 2, "a gets 727 as its token number 2, but the model's is 819"),
        (lambda outputs: [(i, t, True) for i, t, _ in outputs], "a is marked finished after 1 of"),
        (lambda outputs: [(i, t, False) for i, t, _ in outputs], "which is not marked finished"),
        (lambda outputs: [o for o in outputs if not o[2]], "a gets 1 of the 2 tokens that the"),
        (lambda outputs: outputs + [o for o in outputs if o[2]], "after it has finished"),
        (lambda outputs: [("z", 1, False)], "a token goes to 'z', which has not been added"),
    ],
)
def test_wrong_output(send, sentence):
    [violation] = run_engine(scripted("a0 | a1", send=send), [request("1", 2)], 1).violations
    assert violation.startswith("exact-output: ")
    assert sentence in violation


def calling(rows):
    """An engine that gives the model these rows, and swallows its errors."""

    class Calling(ContinuousBatcher):
        def step(self):
            try:
                self._model(rows)
            except Exception:
                return []
            return []

    return Calling


class WarmsUp(ContinuousBatcher):
    def add(self, *arguments):
        self._model([])


def copying(pairs):
    class Copying(ContinuousBatcher):
        def add(self, *arguments):
            with contextlib.suppress(Exception):
                self._model.copy(pairs)

    return Copying


def declaring(**attributes):
    return lambda *arguments: SimpleNamespace(add=print, step=list, **attributes)


@pytest.mark.parametrize(
    ("adapter", "sentence"),
    [
        (lambda *arguments: None, "the adapter returned None, which has no add()"),
        (lambda: None, "the adapter raised TypeError"),
        (declaring(lag=2), "the adapter returned an engine whose lag is 2, not 0 or 1"),
        (WarmsUp, "add('a') called the model, which only step() may do"),
        (scripted("", send=lambda outputs: None), "step() returned None, not a list"),
        (scripted("", send=lambda outputs: [("a", 1)]), "step() returned ('a', 1), not (id, "),
        (scripted("a0", slot=lambda id, at: [][at]), "step() raised IndexError"),
        (scripted("a0", slot=lambda id, at: "x"), "step() gave the model the slots ['x'], which"),
        (scripted("a0", slot=lambda id, at: None), "step() gave the model the slots [None], which"),
        (
            calling([("a", 0, [1], None, (None, 3))]),
            "step() gave the model the state slots",
        ),
        (calling([("a", 0, [1], None, (None, []))]), "step() gave the model (None, []) as a row's"),
        (calling([("a", 0, [1], None, "slot")]), "step() gave the model 'slot' as a row's state"),
        (copying([(1, 2, 3)]), "add('a') gave the model (1, 2, 3) to copy, not a hashable source"),
        (copying(None), "add('a') gave the model None to copy, not a list"),
        (declaring(block_size=0), "the adapter returned an engine whose block_size is 0, not an"),
        (declaring(block_size=16.0), "the adapter returned an engine whose block_size is 16.0"),
        (declaring(window="8"), "the adapter returned an engine whose window is '8', not an int"),
        (declaring(splits_prompts="no"), "the adapter returned an engine whose splits_prompts is"),
        (calling([("a", 0, [1])]), "step() gave the model ('a', 0, [1]), not (id, start, "),
        (calling([("z", 0, [1], None)]), "step() gave the model a row for 'z', which was never"),
        (calling([("a", -1, [1], None)]), "step() gave the model a row that starts at position -1"),
        (calling([("a", 0, [1], [0])]), "step() gave the model slots of [0], not a function"),
    ],
)
def test_a_broken_interface_is_named(adapter, sentence):
    [violation] = run_engine(adapter, [request("1", 1)], 1).violations
    assert violation.startswith(f"no-crash: {sentence}")


def test_slots_are_in_every_row_or_in_none():
    engine = calling([("a", 0, [1], int), ("b", 0, [2], None)])
    assert run_engine(engine, ONE_EACH, 2).violations == [
        "no-crash: step() gave the model slots in some rows, and None in others"
    ]
