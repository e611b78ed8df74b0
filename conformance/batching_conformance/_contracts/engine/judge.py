"""Judging a run: each step in turn, then how it ended, and last the order of service.

One fault soon leads to others. So the judge stops at the first mismatch that `ends_case`.
"""

from collections import Counter
from collections.abc import Iterator

from batching_conformance._contracts.engine.case import END_TOKEN, Run, Step, Workload
from batching_conformance._contracts.engine.history import (
    NEVER,
    Kind,
    Life,
    Mismatch,
    lives_in,
    under_way,
)
from batching_conformance._contracts.engine.leak_check import leak_check_rounds
from batching_conformance._contracts.engine.policy import judge_policy
from batching_conformance._core.abort import Abort
from batching_conformance._core.contract import Counterexample
from batching_conformance._text import count, describe

Found = Counterexample[Workload]


def judge(workload: Workload, run: Run | Abort) -> Iterator[Mismatch]:
    """The first mismatch of each kind."""
    if isinstance(run, Abort):
        yield Mismatch("fatal", 0, f"the engine {run.what}", abort=run)
        return
    seen = set()
    for mismatch in _all_mismatches(workload, run):
        if mismatch.kind not in seen:
            seen.add(mismatch.kind)
            yield mismatch
        if mismatch.ends_case:
            return


def _all_mismatches(workload: Workload, run: Run) -> Iterator[Mismatch]:
    lives = lives_in(run)
    clients = _Clients(lives, run.lag)
    for now, step in enumerate(run.steps):
        # With lag, what clients get is from the step before, so it comes first.
        if run.lag and step.outputs:
            yield from clients.receive(step, now)
        if step.model_calls:
            yield from _rows_after_abort(lives, run.lag, step, now)
            yield from _limits(workload, step, now)
        if step.misread:
            # With no slots, own-context does not apply. But the client's tokens would be wrong.
            yield Mismatch("wrong context" if run.has_slots else "wrong output", now, step.misread)
        if not run.lag and step.outputs:
            yield from clients.receive(step, now)
    if run.failure:
        yield Mismatch("failed call", len(run.steps) - 1, run.failure.what, abort=run.failure)
    elif run.stalled_at is not None:
        yield _stall(workload, run, run.stalled_at, lives, clients)
    else:
        yield from _narrow_batch(workload, run)
        if workload.kv_tokens is None:
            yield from judge_policy(workload, run, lives)


def _limits(workload: Workload, step: Step, now: int) -> Iterator[Mismatch]:
    _, size, budget, kv_tokens, _ = workload
    if step.model_calls > 1:
        sentence = f"step {now} calls the model {step.model_calls} times"
        yield Mismatch("second model call", now, sentence)
    ids = [id for id, _, _ in step.rows]
    requests = len(set(ids))
    if requests < len(ids):
        [(id, rows)] = Counter(ids).most_common(1)
        yield Mismatch("two rows", now, f"step {now} has {rows} rows for {id}", id)
    if requests > size:
        sentence = f"step {now} runs {requests} requests, and max_batch_size is {size}"
        yield Mismatch("too many requests", now, sentence)
    if budget is not None and (tokens := sum(end - start for _, start, end in step.rows)) > budget:
        sentence = f"step {now} computes {tokens} tokens, and max_step_tokens is {budget}"
        yield Mismatch("too many tokens", now, sentence)
    if kv_tokens is not None and step.slots_used > kv_tokens:
        sentence = (
            f"by step {now} it has used {step.slots_used} slots, and kv_tokens is {kv_tokens}"
        )
        yield Mismatch("too many slots", now, sentence)


def _rows_after_abort(lives: dict[str, Life], lag: int, step: Step, now: int) -> Iterator[Mismatch]:
    for id, _, _ in step.rows:
        if now >= (aborted_at := lives[id].aborted_at) + lag:
            sentence = f"{id} is aborted before step {aborted_at}, and runs in step {now}"
            yield Mismatch("after abort", now, sentence, id)


class _Clients:
    """Compares what each client gets with the model's answer to its request."""

    def __init__(self, lives: dict[str, Life], lag: int) -> None:
        self._lives, self._lag = lives, lag
        self.received = dict.fromkeys(lives, 0)
        self._after_abort: Counter[str] = Counter()

    def receive(self, step: Step, now: int) -> Iterator[Mismatch]:
        for id, token, finished in step.outputs:
            if id not in self._lives or now < self._lives[id].request.add_at:
                sentence = f"a token goes to {describe(id)}, which has not been added"
                yield Mismatch("wrong output", now, sentence)
                return
            life = self._lives[id]
            if life.aborted_at <= min(now, life.finished_at):
                # With lag, one token may be in flight, from the step before the abort or after it.
                self._after_abort[id] += 1
                if self._after_abort[id] > self._lag or now > life.aborted_at + self._lag:
                    aborted = f"{id} is aborted before step {life.aborted_at}"
                    sentence = f"{aborted}, and gets a token in step {now}"
                    yield Mismatch("after abort", now, sentence, id)
            if wrong := _wrong_output(life.answer, self.received[id], token, finished):
                yield Mismatch("wrong output", now, f"{id} {wrong}", id)
            self.received[id] += 1


def _wrong_output(answer: list[int], received: int, token: int, finished: bool) -> str:
    if received >= len(answer):
        return f"gets token {describe(token)} after it has finished"
    if token != answer[received]:
        number = f"its token number {received + 1}"
        return f"gets {describe(token)} as {number}, but the model's is {answer[received]}"
    if finished == (received + 1 == len(answer)):
        return ""
    if finished:
        return f"is marked finished after {received + 1} of its {len(answer)} tokens"
    last = "token 0" if token == END_TOKEN else f"the last of its {count(len(answer), 'token')}"
    return f"gets {last}, which is not marked finished"


def _stall(
    workload: Workload, run: Run, since: int, lives: dict[str, Life], clients: _Clients
) -> Mismatch:
    """Why the run was given up: a token that was lost, a leak, or a stall in its own right."""
    last = len(run.steps) - 1
    added = [life for life in lives.values() if life.request.add_at <= last]
    stuck = [life for life in added if life.finished_at == NEVER and life.aborted_at > last]
    for life in stuck:
        if life.completed_at != NEVER:
            id, due = life.request.id, len(life.answer)
            sentence = f"{id} gets {clients.received[id]} of the {count(due, 'token')} that the "
            return Mismatch("wrong output", since, f"{sentence}model gave it", id)
    id = stuck[0].request.id
    if _has_lost_room(workload, run, lives):
        sentence = f"{id} comes when all is done and never finishes, but a new engine serves it"
        return Mismatch("cache leak", since, sentence, id)
    sentence = f"{id} is unfinished, but from step {since} no request advances"
    return Mismatch(_kind_of_stall(workload, added, stuck), since, sentence, id)


def _kind_of_stall(workload: Workload, added: list[Life], stuck: list[Life]) -> Kind:
    """Which leaks could be behind it. Nothing has leaked before some request has run or ended."""
    arrival = stuck[0].request.add_at
    if not any(life.first_row_at != NEVER or life.aborted_at <= arrival for life in added):
        return "plain stall"
    if workload.kv_tokens is not None and len(added) > 1:
        return "stall under pressure"
    return "stall after an end" if len(stuck) < len(added) else "plain stall"


def _has_lost_room(workload: Workload, run: Run, lives: dict[str, Life]) -> bool:
    """An engine that serves less than it did has a leak. One that serves nothing has stalled."""
    new = run.on_new_engine
    if new is None or new.stalled_at is not None or new.failure:
        return False
    checking = run.requests[len(workload.requests) :]
    return any(lives[request.id].first_row_at != NEVER for request in checking)


def _narrow_batch(workload: Workload, run: Run) -> Iterator[Mismatch]:
    if run.on_new_engine is None:
        return
    ids = [request.id for request in leak_check_rounds(workload)[0]]
    (used, step), (new, _) = _widest(run, ids), _widest(run.on_new_engine, ids)
    if used < new:
        sentence = f"when all is done it serves {used} at a time, but a new engine serves {new}"
        yield Mismatch("place leak", step, sentence)


def _widest(run: Run, ids: list[str]) -> tuple[int, int]:
    """The most of these requests that were under way at once, and the last step of that."""
    lives = [life for id, life in lives_in(run).items() if id in ids]
    return max((len(under_way(lives, now)), now) for now in range(len(run.steps)))
