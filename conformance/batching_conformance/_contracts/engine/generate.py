"""Random workloads, and aborts that are aimed at what an engine does with them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice

from batching_conformance._contracts.engine.case import (
    BLOCK,
    END_TOKEN,
    LAST_TOKEN,
    Request,
    Run,
    Workload,
    smallest_cache,
)
from batching_conformance._contracts.engine.history import Life, lives_in
from batching_conformance._contracts.engine.model import Language
from batching_conformance._core.sampling import Choices, Sampler
from batching_conformance._text import plain_ids

Generator = Callable[[Sampler], Iterator[Workload]]

# A recipe names its features, as "tight+shared" does. One that ends in "?" is there half the time.
FEATURES = {
    "budget": "a limit on the tokens of a step, so that prompts are split",
    "tight": "a cache with little more room than the largest request needs",
    "growing": "short prompts and long answers, which outgrow the cache after they are admitted",
    "shared": "prompts that repeat, extend or nearly match earlier ones",
    "ends": "answers that end early, in token 0",
    "queue": "more requests than a batch holds, at nearly the same time",
    "many": "some twenty requests",
    "odd-ids": "IDs that do not sort in order of arrival, and that contain one another",
}
_PROMPT_LENGTHS = (1, 2, 3, 4, 4, 5, 7, 8, 8, 9, 12, 13, 17)
_ANSWER_LENGTHS = (1, 2, 2, 3, 3, 4, 5, 8)
_BUDGETS = (4, 4, 5, 6, 7, 8, 12, 16)
_ODD_IDS = ("9", "10", "1", "r10", "r1", "0", "R1", "req-2", "2", "11", "b", "a")


def random_workloads(*recipes: str, count: int) -> Generator:
    """A generator of ``count`` workloads at the default effort. The recipes take turns."""

    def generate(sampler: Sampler) -> Iterator[Workload]:
        total = sampler.by_effort(max(count // 6, 1), count, 20 * count)
        for turn, choices in enumerate(sampler.choices(total, " ".join(recipes))):
            yield _workload(choices, _features(recipes[turn % len(recipes)], choices))

    return generate


def _features(recipe: str, choices: Choices) -> set[str]:
    words = [word for word in recipe.split("+") if word[-1] != "?" or choices.one_in(2)]
    features = {word.removesuffix("?") for word in words}
    assert features <= FEATURES.keys(), recipe
    return features


def _workload(choices: Choices, features: Collection[str]) -> Workload:
    size = choices.pick((2, 2, 3, 3, 4, 6) if "growing" in features else (1, 2, 2, 3, 3, 4, 5))
    count, gaps = choices.pick((2, 3, 3, 4, 5)), (0, 0, 0, 0, 1, 1, 2, 3, 7)
    if "queue" in features or "growing" in features:
        count, gaps = size + choices.pick((1, 2, 3)), (0, 0, 0, 0, 0, 0, 1, 1, 2)
    if "many" in features:
        count, size = choices.pick((12, 18, 26)), size * choices.pick((1, 2))
    ids = list(islice(plain_ids(), count))
    if "odd-ids" in features:
        ids[: len(_ODD_IDS)] = _ODD_IDS
    requests: list[Request] = []
    now = choices.pick((0,) * 7 + (1,))
    for id in ids[:count]:
        requests.append(_request(choices, features, id, requests).delayed(now))
        now += choices.pick(gaps)
    budget = max(choices.pick(_BUDGETS), size) if "budget" in features else None
    kv_tokens = smallest_cache(requests) + BLOCK * choices.pick((0, 0, 0, 1, 1, 2, 3))
    return Workload(tuple(requests), size, budget, kv_tokens if "tight" in features else None)


def _request(
    choices: Choices, features: Collection[str], id: str, earlier: Sequence[Request]
) -> Request:
    prompt_lengths: Sequence[int] = _PROMPT_LENGTHS
    answer_lengths: Sequence[int] = _ANSWER_LENGTHS
    if "growing" in features:
        prompt_lengths, answer_lengths = (1, 3, 4, 4, 4, 6, 7, 8), (2, 3, 4, 5, 6, 7, 10)
    elif "shared" in features:
        prompt_lengths = _PROMPT_LENGTHS[3:]
    prompt = _tokens(choices, choices.pick(prompt_lengths))
    if "shared" in features and earlier and not choices.one_in(4):
        prompt = _related(choices, choices.pick(earlier))[:24]
    max_tokens = choices.pick(answer_lengths)
    if "ends" not in features or choices.one_in(3):
        return Request(id, prompt, max_tokens)
    # Room that was reserved and never used must be given back too.
    unused = choices.pick((0, 0, BLOCK))
    return Request(id, prompt, max_tokens + unused, ends_after=choices.below(max_tokens))


def _tokens(choices: Choices, length: int) -> tuple[int, ...]:
    return tuple(1 + choices.below(LAST_TOKEN) for _ in range(length))


def _related(choices: Choices, request: Request) -> tuple[int, ...]:
    """A prompt that a prefix cache should find in full, in part, or not at all."""
    prompt, more = request.prompt, _tokens(choices, choices.pick((1, 1, 2, 4, 5)))
    cut = choices.below(len(prompt))
    head, token, tail = prompt[:cut], prompt[cut], prompt[cut + 1 :]
    answer = (token for token in Language().answer(request) if token != END_TOKEN)
    options = (
        prompt,
        prompt,
        prompt + more,
        (*head, token),
        (*head, token, *more),
        # The next turn of a conversation.
        (*prompt, *islice(answer, request.ends_after), *more),
        # These fool a weak hash: one token differs, though not in its low byte; two are swapped;
        # and the same blocks stand at other positions.
        (*head, token + 256 if token <= 256 else token - 256, *tail, *more),
        (*head, *tail[:1], token, *tail[1:], *more),
        prompt[BLOCK:] + prompt[:BLOCK] + more,
    )
    return choices.pick(options)


def with_aborts(generator: Generator, each: int) -> Generator:
    """Each workload ``each`` times, with aborts in states that the engine was seen to reach."""

    def generate(sampler: Sampler) -> Iterator[Workload]:
        [choices] = sampler.choices(1, "aborts")
        for workload in generator(sampler):
            run = sampler.observe(workload)
            if not isinstance(run, Run) or run.failure or not run.can_abort:
                yield workload
                continue
            targets = _targets(run)
            # Pre-emptions are rare, and are where engines go wrong. So they come first.
            states = [state for state in targets if "pre-empted" in state]
            states = [
                states.pop(choices.below(len(states))) for _ in range(len(states[: each - 1]))
            ]
            states += [choices.pick(list(targets)) for _ in range(each - len(states))]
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
        victims = [id for id in live if states[id] == "pre-empted"]
        running = [id for id in live if states[id] not in ("new", "waiting", "pre-empted")]
        if victims and running:
            targets["all that run, while one is pre-empted"].append((now, running))
            targets["one that runs, while one is pre-empted"].append((now, running[:1]))
        if len(live) > 1:
            targets["two at once"].append((now, [live[0], live[-1]]))
            targets["all at once"].append((now, live))
        if live:
            targets["one, twice over"].append((now, live[:1] * 2))
        reached.update((id, end) for id, (_, end) in rows.items())
    return targets or {"new": [(run.requests[0].add_at, [run.requests[0].id])]}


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
    # A request that only sits out a step looks the same, and is worth an abort too.
    if row is None or row[0] < reached:
        return "pre-empted"
    return "in its prompt" if reached < len(life.request.prompt) else "decoding"


def _aborted(workload: Workload, step: int, ids: list[str]) -> Workload:
    """An ID that is listed twice is aborted again in the next step."""
    requests = (
        request._replace(abort_at=tuple(range(step, step + ids.count(request.id))))
        for request in workload.requests
    )
    return workload._replace(requests=tuple(requests))


def with_leak_check(generator: Generator, repeats: Sequence[int] = (1,)) -> Generator:
    """The largest request leaves a block to spare, so a small leak shows only when repeated."""

    def generate(sampler: Sampler) -> Iterator[Workload]:
        for turn, workload in enumerate(generator(sampler)):
            times = repeats[turn % len(repeats)]
            run = sampler.observe(workload) if times > 1 else None
            if isinstance(run, Run) and not run.failure and run.stalled_at is None:
                workload = _repeated(workload, times, period=len(run.steps) - 1)
            yield workload._replace(leak_check=True)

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
