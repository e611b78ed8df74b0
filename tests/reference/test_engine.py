import random

import pytest

from batching_reference import ContinuousBatcher, simulate_requests


class Recorder:
    """A model that always says 7, and keeps the rows of each call."""

    def __init__(self):
        self.calls = []

    def __call__(self, rows):
        self.calls.append([(name, start, len(tokens)) for name, start, tokens, _ in rows])
        return [7] * len(rows)


def test_a_long_prompt_is_computed_in_chunks_beside_those_that_decode():
    engine = ContinuousBatcher(model := Recorder(), 2, max_step_tokens=4)
    engine.add("a", [1], 3)
    engine.add("b", [1] * 7, 1)
    outputs = [engine.step() for _ in range(4)]
    assert model.calls == [
        [("a", 0, 1), ("b", 0, 3)],
        [("a", 1, 1), ("b", 3, 3)],
        [("a", 2, 1), ("b", 6, 1)],
    ]
    assert outputs == [[("a", 7, False)], [("a", 7, False)], [("a", 7, True), ("b", 7, True)], []]


def test_the_newest_request_is_preempted_and_computed_again():
    engine = ContinuousBatcher(model := Recorder(), 2, kv_tokens=8)
    engine.add("a", [1] * 4, 2)
    engine.add("b", [2] * 4, 2)
    for _ in range(3):
        engine.step()
    assert model.calls == [[("a", 0, 4), ("b", 0, 4)], [("a", 4, 1)], [("b", 0, 5)]]


def test_a_request_waits_until_its_whole_prompt_fits():
    engine = ContinuousBatcher(model := Recorder(), 2, max_step_tokens=4, kv_tokens=8)
    engine.add("a", [1], 2)
    engine.add("b", [2] * 6, 1)
    for _ in range(4):
        engine.step()
    assert model.calls == [[("a", 0, 1)], [("a", 1, 1)], [("b", 0, 4)], [("b", 4, 2)]]


def test_token_zero_ends_a_request():
    engine = ContinuousBatcher(lambda rows: [0] * len(rows), 1)
    engine.add("a", [1], 9)
    assert [engine.step(), engine.step()] == [[("a", 0, True)], []]


def test_an_abort_frees_the_slot_and_may_come_late():
    engine = ContinuousBatcher(Recorder(), 1, kv_tokens=4)
    for name in "abc":
        engine.add(name, [1, 2], 3)
    engine.step()
    for name in "aab":
        engine.abort(name)
    assert engine.step() == [("c", 7, False)]


@pytest.mark.parametrize(
    ("request_", "complaint"),
    [
        (("a", [1], 1), "already under way"),
        (("b", [], 1), "empty prompt"),
        (("b", [1] * 8, 2), "needs 9 KV slots"),
        (("b", [1], 0), "max_tokens must be at least 1"),
    ],
)
def test_a_request_that_cannot_be_served_is_refused(request_, complaint):
    engine = ContinuousBatcher(Recorder(), 1, kv_tokens=8)
    engine.add("a", [1], 1)
    with pytest.raises(ValueError, match=complaint):
        engine.add(*request_)


@pytest.mark.parametrize("seed", range(20))
def test_with_one_token_prompts_it_equals_the_simulator_step_for_step(seed):
    choices = random.Random(seed)
    size = choices.randint(1, 5)
    arrivals = sorted(choices.randrange(40) for _ in range(25))
    requests = [
        {"id": str(n), "arrival_time": at, "num_tokens": choices.randint(1, 9)}
        for n, at in enumerate(arrivals)
    ]
    simulated = simulate_requests(requests, size, 1)
    engine = ContinuousBatcher(Recorder(), size)
    for step in range(300):
        for request in requests:
            if request["arrival_time"] == step:
                engine.add(request["id"], [1], request["num_tokens"])
        running = [r.id for r in simulated if r.start_time <= step < r.finish_time]
        assert [name for name, _, _ in engine.step()] == running
