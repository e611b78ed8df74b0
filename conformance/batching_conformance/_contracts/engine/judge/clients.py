"""Judging what the clients get, against the model's answer to each request."""

from collections import Counter

from batching_conformance._contracts.engine.case import END_TOKEN, Run
from batching_conformance._contracts.engine.judge.history import Life, Mismatch
from batching_conformance._text import count, describe


def first_wrong_output(run: Run, lives: dict[str, Life]) -> Mismatch | None:
    received = dict.fromkeys(lives, 0)
    after_abort: Counter[str] = Counter()
    for now, step in enumerate(run.steps):
        for id, token, finished in step.outputs:
            life = lives.get(id)
            if life is None or now < life.request.add_at:
                sentence = f"a token goes to {describe(id)}, which has not been added"
                return Mismatch("wrong output", now, sentence)
            if life.aborted_at <= now and life.aborted_at <= life.finished_at:
                after_abort[id] += 1
                if after_abort[id] > _tokens_in_flight(run, life, now):
                    aborted = f"{id} is aborted before step {life.aborted_at}"
                    sentence = f"{aborted}, and gets a token in step {now}"
                    return Mismatch("after abort", now, sentence, id)
            if wrong := _wrong_output(life.answer, received[id], token, finished):
                return Mismatch("wrong output", now, f"{id} {wrong}", id)
            received[id] += 1
    return None


def _tokens_in_flight(run: Run, life: Life, now: int) -> int:
    """How many an aborted request may get: with lag, those of the step before the abort or after.

    That is one, unless a step has several rounds of decoding.
    """
    if not run.design.lag or now > life.aborted_at + 1:
        return 0
    aborted_at = int(life.aborted_at)
    steps = run.steps[max(aborted_at - 1, 0) : aborted_at + 1]
    return max(1, *(sum(id == life.request.id for id, _, _ in step.rows) for step in steps))


def _wrong_output(answer: list[int], received: int, token: int, finished: bool) -> str | None:
    """What is wrong with a client's next token, if anything."""
    if received >= len(answer):
        return f"gets token {describe(token)} after it has finished"
    if token != answer[received]:
        number = f"its token number {received + 1}"
        return f"gets {describe(token)} as {number}, but the model's is {answer[received]}"
    if finished == (received + 1 == len(answer)):
        return None
    if finished:
        return f"is marked finished after {received + 1} of its {len(answer)} tokens"
    last = "token 0" if token == END_TOKEN else f"the last of its {count(len(answer), 'token')}"
    return f"gets {last}, which is not marked finished"
