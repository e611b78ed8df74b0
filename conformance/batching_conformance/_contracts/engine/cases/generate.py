"""Random workloads, each made from a recipe of features."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from batching_conformance._contracts.engine.case import LAST_TOKEN, Request, Workload
from batching_conformance._contracts.engine.cases.scaling import Generator, scaled
from batching_conformance._contracts.engine.design import BLOCK
from batching_conformance._contracts.engine.limits import smallest_cache
from batching_conformance._contracts.engine.model.language import Language
from batching_conformance._core.sampling import Choices, Sampler
from batching_conformance._text import plain_ids

# A recipe names its features, as "tight+shared" does. One that ends in "?" is there half the time.
FEATURES = {
    "budget": "a limit on the tokens of a step, so that prompts are split",
    "tight": "a cache with little more room than the largest request needs",
    "growing": "short prompts and long answers, which outgrow the cache after they are admitted",
    "shared": "prompts that repeat, extend or nearly match earlier ones",
    "ends": "answers that end early, in token 0",
    "aborts": "aborts at random steps",
    "queue": "more requests than a batch holds, at nearly the same time",
    "many": "some twenty requests",
    "odd-ids": "IDs that do not sort in order of arrival, and that contain one another",
}
# The recipes that several rules use.
ANYTHING = "budget?+tight?+growing?+shared?+ends?+odd-ids?"
PREEMPTING = "tight+growing+budget?+shared?+ends?"
BUSY = "many+tight+growing?+budget?+shared?+ends?+aborts?"
UNLIMITED = "queue+budget?+shared?+ends?+odd-ids?"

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

    return scaled(generate)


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
    spare_blocks = choices.pick((0, 0, 1, 1, 2, size, 2 * size - 1))
    kv_tokens = smallest_cache(requests) + BLOCK * spare_blocks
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
    request = Request(id, prompt, choices.pick(answer_lengths))
    if "aborts" in features and choices.one_in(3):
        request = request._replace(abort_at=(choices.pick((0, 1, 1, 2, 2, 3, 4, 6, 9, 14)),))
    if "ends" not in features or choices.one_in(3):
        return request
    # Room that was reserved and never used must be given back too.
    max_tokens = request.max_tokens + choices.pick((0, 0, BLOCK))
    return request._replace(max_tokens=max_tokens, ends_after=choices.below(request.max_tokens))


def _tokens(choices: Choices, length: int) -> tuple[int, ...]:
    return tuple([1 + choices.below(LAST_TOKEN) for _ in range(length)])


def _related(choices: Choices, request: Request) -> tuple[int, ...]:
    """A prompt that a prefix cache should find in full, in part, or not at all."""
    prompt, more = request.prompt, _tokens(choices, choices.pick((1, 1, 2, 4, 5)))
    cut = choices.below(len(prompt))
    head, token, tail = prompt[:cut], prompt[cut], prompt[cut + 1 :]
    options = (
        prompt,
        prompt,
        prompt + more,
        (*head, token),
        (*head, token, *more),
        conversation(request) + more,
        # These fool a weak hash: one token differs, though not in its low byte; two are swapped;
        # and the same blocks stand at other positions.
        (*head, token + 256 if token <= 256 else token - 256, *tail, *more),
        (*head, *tail[:1], token, *tail[1:], *more),
        prompt[BLOCK:] + prompt[:BLOCK] + more,
    )
    return choices.pick(options)


def conversation(request: Request) -> tuple[int, ...]:
    """Its prompt and its answer, without token 0."""
    return (*request.prompt, *Language().answer(request)[: request.ends_after])
