"""Judging who is served when. With a limit on the cache all this is free, and is not judged."""

from collections import defaultdict, deque
from collections.abc import Iterator

from batching_conformance._contracts.engine.case import DEFAULT_STEP_TOKENS, Run, Step, Workload
from batching_conformance._contracts.engine.history import NEVER, Kind, Life, Mismatch, under_way


def judge_policy(workload: Workload, run: Run, lives: dict[str, Life]) -> Iterator[Mismatch]:
    yield from _overtaking(lives)
    yield from _places(workload, run, lives)
    yield from _recomputing(run)


def _overtaking(lives: dict[str, Life]) -> Iterator[Mismatch]:
    latest = None
    for life in lives.values():
        if life.first_row_at == NEVER:
            continue
        if latest is None or life.first_row_at >= latest.first_row_at:
            latest = life
            continue
        id, now = life.request.id, int(life.first_row_at)
        sentence = f"{id} starts in step {now}, while {latest.request.id}, which came first, waits"
        yield Mismatch("overtaken", now, sentence, id)


def _recomputing(run: Run) -> Iterator[Mismatch]:
    computed: dict[str, set[int]] = defaultdict(set)
    for now, step in enumerate(run.steps):
        for id, start, end in step.rows:
            if again := computed[id].intersection(range(start, end)):
                sentence = f"step {now} computes position {min(again)} of {id} a second time"
                yield Mismatch("recomputed", now, sentence, id)
            computed[id].update(range(start, end))


def _places(workload: Workload, run: Run, lives: dict[str, Life]) -> Iterator[Mismatch]:
    """The places in the batch: no more are taken than there are, and none stays empty."""
    size = workload.max_batch_size
    to_come, present = deque(lives.values()), list[Life]()
    reached = dict.fromkeys(lives, 0)
    left_out_before: list[Life] = []
    for now, step in enumerate(run.steps):
        while to_come and to_come[0].request.add_at <= now:
            present.append(to_come.popleft())
        # With lag, a request may keep its place for a step after it is over.
        present = [life for life in present if now < life.over_at + run.lag]
        if len(present) > size and (started := len(under_way(present, now))) > size:
            sentence = f"in step {now}, {started} requests are under way, and max_batch_size is "
            yield Mismatch("too many started", now, f"{sentence}{size}")
        has_prompt_work = False
        for id, start, end in step.rows:
            reached[id] = end
            has_prompt_work |= start < len(lives[id].request.prompt) or end - start > 1
        left_out = [] if has_prompt_work else _left_out(workload, step, now, present, reached)
        for life in left_out:
            # With lag, a step is planned before the news of the last one, so it takes two.
            if not run.lag or life in left_out_before:
                yield _left_out_mismatch(life, step, now, lives)
        left_out_before = left_out


def _left_out(
    workload: Workload, step: Step, now: int, present: list[Life], reached: dict[str, int]
) -> list[Life]:
    """Those that could have run in a step that only decodes."""
    running = {id for id, _, _ in step.rows}
    idle = [life for life in present if life.request.id not in running and now < life.over_at]
    if not idle:
        return []
    candidates = []
    if len(running) < workload.max_batch_size:
        candidates += [life for life in idle if life.first_row_at < now]
    if sum(life.first_row_at <= now for life in present) < workload.max_batch_size:
        # Only the head of the queue: any other would have to overtake it.
        candidates += [life for life in idle if life.first_row_at > now][:1]
    room = (workload.max_step_tokens or DEFAULT_STEP_TOKENS) - len(step.rows)
    return [
        life
        for life in candidates
        if max(len(life.request.prompt) - reached[life.request.id], 1) <= room
    ]


def _left_out_mismatch(life: Life, step: Step, now: int, lives: dict[str, Life]) -> Mismatch:
    kind: Kind = "left out"
    if not step.rows or not now < life.last_row_at < NEVER:
        # This would be a stall, had an arrival or an abort not put an end to it.
        kind = "left standing"
    elif life.first_row_at > now and any(other.over_at <= now for other in lives.values()):
        kind = "place not refilled"
    id = life.request.id
    sentence = f"step {now} has no prompt work and has room for {id}, but leaves it out"
    return Mismatch(kind, now, sentence, id)
