"""Judging a run: what happened in its steps, then how it ended, and last the order of service.

One fault soon leads to others. So the judge stops at the first mismatch that `ends_case`.
"""

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter

from batching_conformance._contracts.engine.case import Run, Workload
from batching_conformance._contracts.engine.judge.clients import first_wrong_output
from batching_conformance._contracts.engine.judge.history import NEVER, Life, Mismatch, lives_in
from batching_conformance._contracts.engine.judge.policy import judge_policy
from batching_conformance._contracts.engine.judge.stalls import explain_stall, narrow_batch
from batching_conformance._contracts.engine.limits import ample_cache
from batching_conformance._core.abort import Abort
from batching_conformance._core.contract import Counterexample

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
    yield from _in_the_steps(workload, run, lives)
    if run.failure:
        yield Mismatch("failed call", len(run.steps) - 1, run.failure.what, abort=run.failure)
    elif run.stalled_at is not None:
        yield explain_stall(workload, run, run.stalled_at, lives)
    else:
        if leak := narrow_batch(workload, run):
            yield leak
        kv_tokens = workload.kv_tokens
        if kv_tokens is None or kv_tokens >= ample_cache(run.requests, run.design):
            yield from judge_policy(workload, run, lives)


def _in_the_steps(workload: Workload, run: Run, lives: dict[str, Life]) -> list[Mismatch]:
    """In the order in which they happened."""
    found = [
        *_rows_too_late(run, lives),
        *_overfull_calls(workload, run),
        *_too_many_slots(workload, run),
        *_misreads(run, lives),
    ]
    if wrong_output := first_wrong_output(run, lives):
        # With lag, what clients get is from the step before, so it comes before this step's rows.
        found.insert(0 if run.design.lag else len(found), wrong_output)
    return sorted(found, key=attrgetter("step"))


def _rows_too_late(run: Run, lives: dict[str, Life]) -> Iterator[Mismatch]:
    for id, life in lives.items():
        if life.overran_at != NEVER:
            now = int(life.overran_at)
            done = f"the model gives {id} its last token in step {life.completed_at}"
            yield Mismatch("after the end", now, f"{done}, and {id} runs again in step {now}", id)
        elif life.aborted_at + run.design.lag <= life.last_row_at < NEVER:
            later = range(int(life.aborted_at) + run.design.lag, len(run.steps))
            now = next(n for n in later if any(row[0] == id for row in run.steps[n].rows))
            sentence = f"{id} is aborted before step {life.aborted_at}, and runs in step {now}"
            yield Mismatch("after abort", now, sentence, id)


def _overfull_calls(workload: Workload, run: Run) -> Iterator[Mismatch]:
    size, budget = workload.max_batch_size, workload.max_step_tokens
    for now, step in enumerate(run.steps):
        for call in step.calls:
            ids, tokens = set(), 0
            for id, start, end in call:
                ids.add(id)
                tokens += end - start
            if len(ids) < len(call):
                [(id, rows)] = Counter(id for id, _, _ in call).most_common(1)
                yield Mismatch("two rows", now, f"{_call(run, now)} has {rows} rows for {id}", id)
            if len(ids) > size:
                runs = f"{_call(run, now)} runs {len(ids)} requests"
                yield Mismatch("too many requests", now, f"{runs}, and max_batch_size is {size}")
            if budget is not None and tokens > budget:
                runs = f"{_call(run, now)} computes {tokens} tokens"
                yield Mismatch("too many tokens", now, f"{runs}, and max_step_tokens is {budget}")


def _call(run: Run, now: int) -> str:
    return f"step {now}" if len(run.steps[now].calls) == 1 else f"a call in step {now}"


def _too_many_slots(workload: Workload, run: Run) -> Iterator[Mismatch]:
    limit = workload.kv_tokens
    if limit is None or run.steps[-1].slots_used <= limit:
        return
    now = next(now for now, step in enumerate(run.steps) if step.slots_used > limit)
    used = f"by step {now} it has used {run.steps[now].slots_used} slots"
    yield Mismatch("too many slots", now, f"{used}, and kv_tokens is {limit}")


def _misreads(run: Run, lives: dict[str, Life]) -> Iterator[Mismatch]:
    for now, (id, sentence, history) in run.misreads:
        if lives[id].overran_at <= now and lives[id].completed_at < now:
            continue  # Its slots may well be gone. The fault is that the row is there at all.
        if run.has_slots or run.has_state:
            yield Mismatch("wrong context", now, sentence, id, history=history)
        else:
            # Then own-context does not apply. But the client's tokens would be wrong.
            yield Mismatch("wrong output", now, sentence, id)
