"""Turning plain workloads into ones that are aimed at what an engine does with them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle

from batching_conformance._contracts.engine.case import BLOCK, LAST_TOKEN, Request, Run, Workload
from batching_conformance._contracts.engine.generate import Generator, conversation
from batching_conformance._contracts.engine.history import Life, lives_in
from batching_conformance._core.sampling import Sampler
from batching_conformance._text import plain_ids


def with_aborts(generator: Generator, each: int | None = None, only: str = "") -> Generator:
    """Each workload with aborts, in ``each`` of the states that the engine reaches, or in all.

    ``only`` is a word that the name of a state must have.
    """

    def generate(sampler: Sampler) -> Iterator[Workload]:
        [choices] = sampler.choices(1, "aborts")
        tried: Counter[str] = Counter()
        for workload in generator(sampler):
            run = sampler.observe(workload)
            can_aim = isinstance(run, Run) and run.can_abort and not run.failure
            targets = _targets(run) if can_aim else {}
            states = [state for state in targets if only in state]
            if not states:
                yield workload
            # The least tried first, so that a rare state such as pre-emption gets its share.
            states = sorted(states, key=lambda state: (tried[state], choices.below(100)))[:each]
            tried.update(states)
            for state in states:
                yield _aborted(workload, *choices.pick(targets[state]))

    return generate


def _targets(run: Run) -> dict[str, list[tuple[int, list[str]]]]:
    """For each state, the steps before which some requests are in it, with their IDs."""
    targets = defaultdict(list)
    lives = lives_in(run)
    reached = dict.fromkeys(lives, 0)
    for now, step in enumerate(run.steps[: run.stalled_at]):
        rows = {id: (start, end) for id, start, end in step.rows}
        states = {id: _state(life, now, reached[id], rows.get(id)) for id, life in lives.items()}
        for id, state in states.items():
            if state is not None:
                targets[state].append((now, [id]))
        live = [id for id, state in states.items() if state not in (None, "finished")]
        victims = [id for id in live if "pre-empted" in str(states[id])]
        running = [id for id in live if id not in victims and states[id] not in ("new", "waiting")]
        if victims and running:
            targets["all that run, while one is pre-empted"].append((now, running))
            targets["one that runs, while one is pre-empted"].append((now, running[:1]))
        if len(live) > 1:
            targets["two at once"].append((now, [live[0], live[-1]]))
            targets["all at once"].append((now, live))
        if live:
            targets["one, twice over"].append((now, live[:1] * 2))
        reached.update((id, end) for id, (_, end) in rows.items())
    return targets


def _state(life: Life, now: int, reached: int, row: tuple[int, int] | None) -> str | None:
    """Where a request stands before step ``now``, given its row in that step, if it has one."""
    if now < life.request.add_at or now > life.finished_at + 2:
        return None
    if now > life.finished_at:
        return "finished"
    if now > life.completed_at:
        return "last token in flight"
    if now <= life.first_row_at:
        return "new" if now == life.request.add_at else "waiting"
    if row is None:
        return "pre-empted"  # or it only sits out a step, which is worth an abort too
    if row[0] < reached:
        return "pre-empted, and about to resume"
    if reached < len(life.request.prompt):
        return "in its prompt"
    return "decoding" if now < life.completed_at else "before its last token"


def _aborted(workload: Workload, step: int, ids: list[str]) -> Workload:
    """An ID that is listed twice is aborted again in the next step."""
    requests = (
        request._replace(abort_at=tuple(range(step, step + ids.count(request.id))))
        for request in workload.requests
    )
    return workload._replace(requests=tuple(requests))


def with_follow_ups(generator: Generator) -> Generator:
    """Each conversation goes on for another turn, which reads all that it left in a prefix cache.

    They come at once, so they also meet in any block that was freed twice.
    """

    def generate(sampler: Sampler) -> Iterator[Workload]:
        [choices] = sampler.choices(1, "follow-ups")
        for workload in generator(sampler):
            requests, kv_tokens = workload.requests, workload.kv_tokens
            last_call = max(max(request.abort_at, default=request.add_at) for request in requests)
            now = last_call + choices.pick((0, 1, 4, 12))
            longest = None if kv_tokens is None else kv_tokens - BLOCK - 2
            # Aborted ones first, before their blocks are evicted.
            earlier = sorted(requests, key=lambda request: not request.abort_at)[:4]
            follow_ups = (
                Request(f"{one.id}+", (*conversation(one), 1)[:longest], 2, now) for one in earlier
            )
            yield workload._replace(requests=(*requests, *follow_ups))

    return generate


def with_leak_check(generator: Generator, *repeats: Sequence[int]) -> Generator:
    """The largest request leaves a block to spare, so a small leak shows only when repeated.

    The workloads take turns at ``repeats``. Each lists how often to repeat, for a case each.
    """

    def generate(sampler: Sampler) -> Iterator[Workload]:
        for workload, counts in zip(generator(sampler), cycle(repeats or [[1]])):
            checked = workload._replace(leak_check=True)
            run = sampler.observe(workload) if max(counts) > 1 else None
            if not isinstance(run, Run) or run.failure or run.stalled_at is not None:
                yield checked
                continue
            yield from (_repeated(checked, times, period=len(run.steps) - 1) for times in counts)

    return generate


def _repeated(workload: Workload, times: int, period: int) -> Workload:
    """Each time with other tokens, or a prefix cache would make it go differently."""
    ids = plain_ids()
    requests = (
        request.delayed(time * period)._replace(
            id=next(ids),
            prompt=tuple((token + time - 1) % LAST_TOKEN + 1 for token in request.prompt),
        )
        for time in range(times)
        for request in workload.requests
    )
    return workload._replace(requests=tuple(requests))
