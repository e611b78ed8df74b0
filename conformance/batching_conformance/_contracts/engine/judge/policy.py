"""Judging who is served when. All this is free when the cache may be short, and is not judged."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from batching_conformance._contracts.engine.case import (
    DEFAULT_STEP_TOKENS,
    Row,
    Run,
    Step,
    Workload,
)
from batching_conformance._contracts.engine.judge.history import NEVER, Kind, Life, Mismatch

# A step may decode several rounds before it looks at its queue again. But one that may go on
# without end can serve a request, or a static batch, from start to finish, and so pass for any.
MOST_ROUNDS = 64


def judge_policy(workload: Workload, run: Run, lives: dict[str, Life]) -> Iterator[Mismatch]:
    loading = _waited_for_a_load(run, lives)
    yield from _overtaking(lives, loading)
    yield from _Places(workload, run, lives, loading).judge()
    yield from _recomputing(run, lives)


def _waited_for_a_load(run: Run, lives: dict[str, Life]) -> set[str]:
    """The requests whose cached prefix may have come from off the device, which takes time.

    One that was aborted before it started may have been waiting for a load that never landed.
    """
    copies = [(now, way) for now, step in enumerate(run.steps) for _, way in step.copies]
    if not any(way == "store" for _, way in copies):
        return set()
    loads = [now for now, way in copies if way == "load"]
    first_starts = {id: start for step in run.steps[::-1] for id, start, _ in step.rows[::-1]}
    return {
        id
        for id, life in lives.items()
        if id not in first_starts
        or (first_starts[id] and any(life.request.add_at <= n <= life.first_row_at for n in loads))
    }


def _overtaking(lives: dict[str, Life], loading: set[str]) -> Iterator[Mismatch]:
    latest = None
    for life in lives.values():
        if life.first_row_at == NEVER:
            continue
        if latest is None or life.first_row_at >= latest.first_row_at:
            if life.request.id not in loading:
                latest = life
            continue
        id, now = life.request.id, int(life.first_row_at)
        sentence = f"{id} starts in step {now}, while {latest.request.id}, which came first, waits"
        yield Mismatch("overtaken", now, sentence, id)


def _recomputing(run: Run, lives: dict[str, Life]) -> Iterator[Mismatch]:
    computed: dict[str, set[int]] = defaultdict(set)
    for now, step in enumerate(run.steps):
        for id, start, end in step.rows:
            positions = range(start, end)
            # Rows after the end have a rule of their own.
            if not computed[id].isdisjoint(positions) and now < lives[id].overran_at:
                again = min(computed[id].intersection(positions))
                sentence = f"step {now} computes position {again} of {id} a second time"
                yield Mismatch("recomputed", now, sentence, id)
            computed[id].update(positions)


class _Places:
    """Follows the places in the batch from call to call: none is taken twice, or stays empty."""

    def __init__(
        self, workload: Workload, run: Run, lives: dict[str, Life], loading: set[str]
    ) -> None:
        self._size = workload.max_batch_size
        self._budget = workload.max_step_tokens or DEFAULT_STEP_TOKENS
        self._run, self._lives, self._loading = run, lives, loading
        # Each request that is added and not done is in one of these. The first is the queue.
        self._waiting: dict[str, Life] = {}
        self._under_way: dict[str, Life] = {}
        # For each step, how many places lag may keep for requests that are just done.
        self._kept: dict[int, int] = defaultdict(int)
        self._reached = dict.fromkeys(lives, 0)

    def judge(self) -> Iterator[Mismatch]:
        added, aborted = defaultdict(list), defaultdict(list)
        for id, life in self._lives.items():
            added[life.request.add_at].append(id)
            aborted[life.aborted_at].append(id)
        for now, step in enumerate(self._run.steps):
            for id in added.get(now, ()):
                self._waiting[id] = self._lives[id]
            for id in aborted.get(now, ()):
                self._abort(id, now)
            if self._waiting or self._under_way:
                yield from self._judge_step(step, now)
            for id, _, finished in step.outputs:
                if finished:  # Perhaps on the strength of another request's rows.
                    self._drop(id)

    def _abort(self, id: str, now: int) -> None:
        """With lag, the engine may learn of an abort only after this step."""
        if self._drop(id):
            self._kept[now] += self._run.design.lag

    def _drop(self, id: str) -> Life | None:
        return self._under_way.pop(id, None) or self._waiting.pop(id, None)

    def _judge_step(self, step: Step, now: int) -> Iterator[Mismatch]:
        prompt_calls = list(map(self._computes_a_prompt, step.calls))
        if not any(prompt_calls):
            yield from self._left_out(self._all_that_could_run(now), step.calls, 0, now)
        decoding = self._decoding() if len(step.calls) > 1 else []
        rounds = 0
        for number, call in enumerate(step.calls):
            rounds = 0 if prompt_calls[number] else rounds + 1
            if rounds > MOST_ROUNDS:
                yield from self._left_out(self._all_that_could_run(now), step.calls, number, now)
            elif rounds and decoding:
                not_done = (life for life in decoding if life.request.id in self._under_way)
                yield from self._left_out(not_done, step.calls, number, now)
            if (started := self._compute(call, now)) > self._size:
                under_way = f"in step {now}, {started} requests are under way"
                sentence = f"{under_way}, and max_batch_size is {self._size}"
                yield Mismatch("too many started", now, sentence)

    def _computes_a_prompt(self, call: list[Row]) -> bool:
        for id, start, end in call:
            if start < len(self._lives[id].request.prompt) or end - start > 1:
                return True
        return False

    def _prompt_left(self, life: Life) -> int:
        return len(life.request.prompt) - self._reached[life.request.id]

    def _decoding(self) -> list[Life]:
        return [life for life in self._under_way.values() if self._prompt_left(life) <= 0]

    def _all_that_could_run(self, now: int) -> list[Life]:
        lives = list(self._under_way.values())
        has_place = len(lives) + self._kept[now] < self._size
        # A request that waits for a load may hold a place, or hold up the queue.
        if has_place and self._waiting.keys().isdisjoint(self._loading):
            # Only the head of the queue: any other would have to overtake it.
            lives += islice(self._waiting.values(), 1)
        return lives

    def _compute(self, call: list[Row], now: int) -> int:
        """Take a call's rows into account, and say how many requests are under way during it."""
        done = []
        for id, _, end in call:
            self._reached[id] = end
            if id in self._waiting:
                self._under_way[id] = self._waiting.pop(id)
            if id in self._under_way and end >= self._under_way[id].positions:
                done.append(id)
        started = len(self._under_way)
        for id in done:
            del self._under_way[id]
            # With lag, its last token is unknown until the next step has been launched.
            self._kept[now] += self._run.design.lag
            self._kept[now + 1] += self._run.design.lag
        return started

    def _left_out(
        self, due: Iterable[Life], calls: list[list[Row]], number: int, now: int
    ) -> Iterator[Mismatch]:
        """Those of ``due`` for which a call that only decodes has room, but no row."""
        running = {id for id, _, _ in calls[number]} if calls else set()
        idle = [life for life in due if life.request.id not in running]
        if not idle or len(running) >= self._size:
            return
        # An engine may have one budget for the whole step, of which its prompts took their share.
        prompts = (row for call in filter(self._computes_a_prompt, calls) for row in call)
        room = self._budget - len(running) - sum(end - start for _, start, end in prompts)
        for life in idle:
            id = life.request.id
            if max(self._prompt_left(life), 1) <= room and not self._gains_by_waiting(life, calls):
                call = f"call {number + 1} of step {now}" if len(calls) > 1 else f"step {now}"
                sentence = f"{call} has no prompt work and has room for {id}, but leaves it out"
                yield Mismatch(self._why_left_out(life, bool(running), now), now, sentence, id)

    def _gains_by_waiting(self, life: Life, calls: list[list[Row]]) -> bool:
        """Whether the step decodes a part of its prompt for another request.

        A recurrent state cannot be shared within a call, so vLLM waits for the next to reuse it.
        """
        for id, _, end in chain(*calls):
            other = self._lives[id]
            if (*other.request.prompt, *other.answer)[:end] == life.request.prompt[:end]:
                return life.request.id in self._waiting
        return False

    def _why_left_out(self, life: Life, others_run: bool, now: int) -> Kind:
        """The kinds differ in which other faults could be behind them."""
        if not others_run or not now <= life.last_row_at < NEVER:
            # This would be a stall, had an arrival or an abort not put an end to it.
            return "left standing"
        if life.first_row_at > now and any(other.over_at <= now for other in self._lives.values()):
            return "place not refilled"
        return "left out"
