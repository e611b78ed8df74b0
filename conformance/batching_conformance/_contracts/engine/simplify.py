"""Simpler workloads to try in place of a failing one."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any

from batching_conformance._contracts.engine.case import (
    LAST_TOKEN,
    Request,
    Run,
    Workload,
    with_plain_ids,
    work,
)
from batching_conformance._contracts.engine.design import BLOCK, PLAIN, Design
from batching_conformance._contracts.engine.judge import Found
from batching_conformance._contracts.engine.judge.history import NEVER, lives_in
from batching_conformance._contracts.engine.limits import fitted, smallest_cache, why_malformed
from batching_conformance._contracts.engine.model.language import Language
from batching_conformance._contracts.engine.rules import RULES
from batching_conformance._core.moves import deletions, reductions, replaced
from batching_conformance._core.rules import rule_shown_by

_MOST_TO_POLISH = 12


def complexity(workload: Workload) -> tuple[Any, ...]:
    requests = workload.requests
    return (
        # The leak check is as hard to follow as the requests that it adds, and not much harder.
        len(requests) + 0.5 * workload.leak_check,
        sum(len(request.abort_at) for request in requests),
        workload.kv_tokens is not None,
        workload.max_step_tokens is not None,
        sum(request.ends_after is not None for request in requests),
        work(workload),
        sum(request.add_at + sum(request.abort_at) for request in requests),
        sum(request.max_tokens + (request.ends_after or 0) for request in requests),
        workload.kv_tokens or 0,
        workload.max_batch_size,
        workload.max_step_tokens or 0,
        requests != with_plain_ids(requests),
        sum(len(set(request.prompt)) for request in requests),
        [request.prompt for request in requests],
    )


def simplify(found: Found) -> Iterator[Workload]:
    """The boldest moves first. The core takes the first that still fails, and starts again."""
    design = found.observed.design if isinstance(found.observed, Run) else PLAIN
    for workload in _candidates(found, design):
        if why_malformed(workload) is None:
            yield fitted(workload, design)


def _candidates(found: Found, design: Design) -> Iterator[Workload]:
    workload = found.case
    if isinstance(found.observed, Run):
        # The check of an earlier rule may have met the failure before these had their turn.
        yield from (example.case for example in rule_shown_by(found.mismatch, RULES).examples)
        yield from _from_the_run(workload, found.observed, found.mismatch.step)
    yield workload._replace(leak_check=False)
    yield workload._replace(kv_tokens=None)
    yield workload._replace(max_step_tokens=None)
    yield _each(workload, lambda request: request._replace(abort_at=()))
    yield _each(workload, lambda request: request._replace(ends_after=None))
    for fewer in deletions(workload.requests):
        yield from _with(workload, design, fewer)
    yield from _sooner(workload)
    yield from _with(workload, design, map(_without_unused_tokens, workload.requests))
    for most in (1, design.block, 2 * design.block):
        shorter = (request._replace(prompt=request.prompt[:most]) for request in workload.requests)
        yield from _with(workload, design, shorter)
        yield from _with(workload, design, (_shorter_answer(r, most) for r in workload.requests))
    if len(workload.requests) <= _MOST_TO_POLISH:
        for index, request in enumerate(workload.requests):
            for simpler in _simpler_requests(request, design.block):
                yield from _with_request(workload, design, index, simpler)
    yield from _lower_limits(workload, design.block)
    yield from _further_on(workload)
    yield workload._replace(requests=with_plain_ids(workload.requests))
    yield from _plainer_tokens(workload, design)


def _from_the_run(workload: Workload, run: Run, step: int) -> Iterator[Workload]:
    """Without what came too late; the leak check's last request alone; a stall as a leak."""
    lives = lives_in(run)
    yield workload._replace(requests=tuple(r for r in workload.requests if r.add_at <= step))
    if checking := run.requests[len(workload.requests) :]:
        alone = checking[-1].delayed(-checking[-1].add_at)
        yield workload._replace(requests=(alone,), leak_check=False)
    if run.stalled_at is not None:
        started = (
            request._replace(abort_at=request.abort_at or (step,))
            if lives[request.id].finished_at == NEVER
            else request
            for request in workload.requests
            if lives[request.id].first_row_at != NEVER
        )
        yield workload._replace(requests=tuple(started), leak_check=True)


def _with(workload: Workload, design: Design, requests: Iterable[Request]) -> Iterator[Workload]:
    """With other requests; and also with limits that are as tight for those as they were."""
    changed = workload._replace(requests=tuple(requests))
    yield changed
    fewer = len(workload.requests) - len(changed.requests)
    if 0 < fewer < workload.max_batch_size:
        yield changed._replace(max_batch_size=workload.max_batch_size - fewer)
    if workload.kv_tokens is not None:
        yield changed._replace(kv_tokens=workload.kv_tokens - design.block)
        yield changed._replace(kv_tokens=smallest_cache(changed.requests, design))
    # With less to do before it, what goes wrong does so sooner.
    if len(changed.requests) <= _MOST_TO_POLISH and any(r.abort_at for r in changed.requests):
        yield from (_closed_up(changed, 0, by) for by in (1, 2))


def _each(workload: Workload, change: Callable[[Request], Request]) -> Workload:
    return workload._replace(requests=tuple(map(change, workload.requests)))


def _sooner(workload: Workload) -> Iterator[Workload]:
    """Shorten the time between one call and the next."""
    times = sorted({0, *(time for r in workload.requests for time in (r.add_at, *r.abort_at))})
    yield _each(workload, lambda request: request.delayed(-request.add_at))
    for before, after in pairwise(times):
        for gap in reductions(after - before, 0):
            yield _closed_up(workload, before, after - before - gap)


def _closed_up(workload: Workload, after: int, by: int) -> Workload:
    def moved(time: int) -> int:
        return max(time - by, after) if time > after else time

    return _each(
        workload,
        lambda r: r._replace(add_at=moved(r.add_at), abort_at=tuple(map(moved, r.abort_at))),
    )


def _further_on(workload: Workload) -> Iterator[Workload]:
    """Skip the first steps, by making what they would generate a part of each prompt."""
    first = workload.requests[0].add_at
    starters = [request for request in workload.requests if request.add_at == first]
    shortest = min(len(Language().answer(request)[: request.ends_after]) for request in starters)
    for steps in range(min(shortest - 1, 2 * BLOCK), 0, -1):
        requests = (_ahead(r, steps) if r in starters else r for r in workload.requests)
        yield _closed_up(workload._replace(requests=tuple(requests)), first, steps)


def _ahead(request: Request, steps: int) -> Request:
    return request._replace(
        prompt=request.prompt + request.prompt[-1:] * steps,
        max_tokens=request.max_tokens - steps,
        ends_after=None if request.ends_after is None else request.ends_after - steps,
    )


def _without_unused_tokens(request: Request) -> Request:
    if request.ends_after is None:
        return request
    return request._replace(
        max_tokens=min(request.ends_after + 1, request.max_tokens), ends_after=None
    )


def _shorter_answer(request: Request, most: int) -> Request:
    ends_after = None if request.ends_after is None else min(request.ends_after, most - 1)
    return request._replace(max_tokens=min(request.max_tokens, most), ends_after=ends_after)


def _simpler_requests(request: Request, block: int) -> Iterator[Request]:
    prompt = request.prompt
    yield request._replace(abort_at=())
    yield request._replace(abort_at=request.abort_at[:1])
    yield request._replace(ends_after=None)
    yield _without_unused_tokens(request)
    whole_blocks = range(block, len(prompt), block)[:4]
    for length in sorted({*reductions(len(prompt), 1), *whole_blocks}):
        yield request._replace(prompt=prompt[:length])
    if len(prompt) > block:
        yield request._replace(prompt=prompt[block:])
    for most in reductions(request.max_tokens, 1):
        yield _shorter_answer(request, most)
    for ends_after in reductions(request.ends_after or 0, 0):
        yield request._replace(ends_after=ends_after)
    for step in reductions(min(request.abort_at, default=0), request.add_at):
        yield request._replace(abort_at=(step, *request.abort_at[1:]))


def _with_request(
    workload: Workload, design: Design, index: int, new: Request
) -> Iterator[Workload]:
    """With one request changed; and also with the same change in the prompts that build on it."""
    old = workload.requests[index]
    if new == old:
        return
    requests = replaced(workload.requests, index, new)
    if (new.prompt, new.max_tokens) != (old.prompt, old.max_tokens):
        before, after = ((*r.prompt, *Language().answer(r)) for r in (old, new))
        for stem, new_stem in ((before, after), (old.prompt, new.prompt)):
            rebuilt = tuple(_rebuilt(r, stem, new_stem) if r is not new else r for r in requests)
            if rebuilt != requests:
                yield from _with(workload, design, rebuilt)
    yield from _with(workload, design, requests)


def _rebuilt(request: Request, stem: tuple[int, ...], new_stem: tuple[int, ...]) -> Request:
    if request.prompt[: len(stem)] != stem:
        return request
    return request._replace(prompt=new_stem + request.prompt[len(stem) :])


def _lower_limits(workload: Workload, block: int) -> Iterator[Workload]:
    for size in reductions(workload.max_batch_size, 1):
        yield workload._replace(max_batch_size=size)
    for budget in reductions(workload.max_step_tokens or 0, BLOCK):
        yield workload._replace(max_step_tokens=budget)
    for blocks in reductions((workload.kv_tokens or 0) // block, 2):
        yield workload._replace(kv_tokens=blocks * block)


def _plainer_tokens(workload: Workload, design: Design) -> Iterator[Workload]:
    """One token for each prompt; or else 1, 2, 3 and so on, with equal tokens still equal."""
    requests = workload.requests
    uniform = [
        request._replace(prompt=(n % LAST_TOKEN + 1,) * len(request.prompt))
        for n, request in enumerate(requests)
    ]
    yield workload._replace(requests=tuple(uniform))
    yield _each(workload, lambda request: request._replace(prompt=(1,) * len(request.prompt)))
    seen = dict.fromkeys(token for request in requests for token in request.prompt)
    numbers = {token: number for number, token in enumerate(seen, 1)}
    yield _each(workload, lambda r: r._replace(prompt=tuple(numbers[token] for token in r.prompt)))
    if len(requests) <= _MOST_TO_POLISH:
        for index, request in enumerate(uniform):
            yield from _with_request(workload, design, index, request)
