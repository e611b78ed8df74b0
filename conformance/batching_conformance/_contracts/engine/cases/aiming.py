"""Turning plain workloads into ones that are aimed at what an engine does with them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle

from batching_conformance._contracts.engine.case import LAST_TOKEN, Request, Run, Workload
from batching_conformance._contracts.engine.cases.generate import conversation
from batching_conformance._contracts.engine.cases.scaling import Generator, design_of
from batching_conformance._contracts.engine.design import BLOCK
from batching_conformance._contracts.engine.judge.history import Life, lives_in
from batching_conformance._contracts.engine.limits import ample_cache, fitted
from batching_conformance._core.sampling import Sampler
from batching_conformance._text import plain_ids


def healthy_run(sampler: Sampler, workload: Workload) -> Run | None:
    """What the engine does with a workload, unless it raises, dies or stalls."""
    run = sampler.observe(workload)
    if isinstance(run, Run) and not run.failure and run.stalled_at is None:
        return run
    return None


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
                yield aborted(workload, *choices.pick(targets[state]))

    return generate


def _targets(run: Run) -> dict[str, list[tuple[int, list[str]]]]:
    """For each state, the steps before which some requests are in it, with their IDs."""
    targets = defaultdict(list)
    for now, states in enumerate(states_by_step(run)):
        for id, state in states.items():
            targets[state].append((now, [id]))
        live = [id for id, state in states.items() if state != "finished"]
        victims = [id for id in live if "pre-empted" in states[id]]
        running = [id for id in live if id not in victims and states[id] not in ("new", "waiting")]
        if victims and running:
            targets["all that run, while one is pre-empted"].append((now, running))
            targets["one that runs, while one is pre-empted"].append((now, running[:1]))
        if len(live) > 1:
            targets["two at once"].append((now, [live[0], live[-1]]))
            targets["all at once"].append((now, live))
        if live:
            targets["one, twice over"].append((now, live[:1] * 2))
    return targets


def states_by_step(run: Run) -> Iterator[dict[str, str]]:
    """Before each step, where each request stands that is worth an abort."""
    lives = lives_in(run)
    reached = dict.fromkeys(lives, 0)
    for now, step in enumerate(run.steps[: run.stalled_at]):
        starts = {id: start for id, start, _ in reversed(step.rows)}
        yield {
            id: _state(life, now, reached[id], starts.get(id))
            for id, life in lives.items()
            if life.request.add_at <= now <= life.finished_at + 2
        }
        reached.update((id, end) for id, _, end in step.rows)


def _state(life: Life, now: int, reached: int, start: int | None) -> str:
    """``start`` is the first position that step ``now`` computes of the request, if any."""
    if now > life.finished_at:
        return "finished"
    if now > life.completed_at:
        return "last token in flight"
    if now <= life.first_row_at:
        return "new" if now == life.request.add_at else "waiting"
    if start is None:
        return "pre-empted"  # or it only sits out a step, which is worth an abort too
    if start < reached:
        return "pre-empted, and about to resume"
    if reached < len(life.request.prompt):
        return "in its prompt"
    return "decoding" if now < life.completed_at else "before its last token"


def aborted(workload: Workload, step: int, ids: list[str]) -> Workload:
    """An ID that is listed twice is aborted again in the next step."""
    requests = (
        request._replace(abort_at=tuple(range(step, step + ids.count(request.id))))
        for request in workload.requests
    )
    return workload._replace(requests=tuple(requests))


def with_follow_ups(generator: Generator, waits: Sequence[int] = (0, 1, 4, 12)) -> Generator:
    """Each conversation goes on for another turn, which reads all that it left in a prefix cache.

    They come at once, so they also meet in any block that was freed twice. That is one of
    ``waits`` steps after the workload's last call.
    """

    def generate(sampler: Sampler) -> Iterator[Workload]:
        [choices] = sampler.choices(1, "follow-ups")
        design = design_of(sampler)
        for workload in generator(sampler):
            requests, kv_tokens = workload.requests, fitted(workload, design).kv_tokens
            last_call = max(max(request.abort_at, default=request.add_at) for request in requests)
            now = last_call + choices.pick(waits)
            longest = None if kv_tokens is None else kv_tokens - design.block - 2
            # Aborted ones first, before their blocks are evicted.
            earlier = sorted(requests, key=lambda request: not request.abort_at)[:4]
            follow_ups = (
                Request(f"{one.id}+", (*conversation(one), 1)[:longest], 2, now) for one in earlier
            )
            yield workload._replace(requests=(*requests, *follow_ups))

    return generate


def and_with_ample_cache(generator: Generator) -> Generator:
    """The workloads have no limit on the cache. Some come again with a limit that excuses nothing.

    An engine may well take another path when it has to keep count of its blocks.
    """

    def generate(sampler: Sampler) -> Iterator[Workload]:
        for turn, workload in enumerate(generator(sampler)):
            yield workload
            if turn % 2 == 0:
                kv_tokens = ample_cache(workload.requests, design_of(sampler))
                yield workload._replace(kv_tokens=kv_tokens)

    return generate


def with_leak_check(generator: Generator, *repeats: Sequence[int]) -> Generator:
    """The largest request leaves a block to spare, so a small leak shows only when repeated.

    The workloads take turns at ``repeats``. Each lists how often to repeat, for a case each.
    """

    def generate(sampler: Sampler) -> Iterator[Workload]:
        design = design_of(sampler)
        for workload, counts in zip(generator(sampler), cycle(repeats or [[1]])):
            workload = fitted(workload, design)
            if not design.splits_prompts and workload.kv_tokens is not None:
                # The largest request must fit a step, or it could not fill the cache.
                budget = max(workload.kv_tokens - design.block, workload.max_batch_size, BLOCK)
                workload = workload._replace(max_step_tokens=budget)
            checked = workload._replace(leak_check=True)
            run = healthy_run(sampler, workload) if max(counts) > 1 else None
            if run is None:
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
