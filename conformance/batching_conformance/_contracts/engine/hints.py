"""Advice for a failure that the adapter, or an attribute that it did not set, would explain."""

from batching_conformance._contracts.engine.case import DEFAULT_STEP_TOKENS, Request, Run, Workload
from batching_conformance._contracts.engine.design import BLOCK, LARGEST_BLOCK
from batching_conformance._contracts.engine.judge import Found
from batching_conformance._contracts.engine.judge.history import NEVER, lives_in
from batching_conformance._contracts.engine.limits import fitted
from batching_conformance._core.contract import Trial

_ADAPTER_HINT = (
    "hint: adapter(model, max_batch_size, max_step_tokens, kv_tokens) must return an engine with "
    "add() and step(); the last two arguments may be None"
)
# A cache too small to serve anything is tried at these sizes.
_CACHES = (*range(2 * BLOCK, 64, BLOCK), *range(64, LARGEST_BLOCK + 1, 16))


def hint(found: Found, trial: Trial[Workload]) -> str:
    run = found.observed
    if not isinstance(run, Run):
        return ""
    is_stuck = run.stalled_at is not None or run.failure is not None
    if is_stuck and (block_size := _undeclared_block_size(found.case, run, trial)):
        return (
            f"hint: it serves nothing in a cache of fewer than {block_size} slots; if that is the "
            f"size of its blocks, set engine.block_size = {block_size}"
        )
    if not run.requests:
        return _ADAPTER_HINT
    may_be_unsplit = is_stuck or found.mismatch.kind == "too many tokens"
    if may_be_unsplit and _needs_whole_prompts(found.case, run, trial):
        return (
            "hint: it does not split a prompt that is longer than max_step_tokens; if that is by "
            "design, set engine.splits_prompts = False"
        )
    finished = [life for life in lives_in(run).values() if life.finished_at != NEVER]
    is_late = [life.finished_at == life.completed_at + 1 for life in finished]
    if not run.design.lag and finished and all(is_late):
        return "hint: its results come one step late; if that is by design, set engine.lag = 1"
    return ""


def _undeclared_block_size(workload: Workload, run: Run, trial: Trial[Workload]) -> int | None:
    """The smallest cache that serves one token, if the failure is gone with blocks of that size.

    More room alone proves nothing, since it cures most stalls.
    """
    if workload.kv_tokens is None or run.design.block != BLOCK:
        return None

    def serves_one_token(kv_tokens: int) -> bool:
        return trial(Workload((Request("a", (1,), 1),), 1, None, kv_tokens)) is None

    if serves_one_token(_CACHES[0]) or not serves_one_token(_CACHES[-1]):
        return None
    slots = next(filter(serves_one_token, _CACHES), _CACHES[-1])
    return None if trial(fitted(workload, run.design._replace(block_size=slots))) else slots


def _needs_whole_prompts(workload: Workload, run: Run, trial: Trial[Workload]) -> bool:
    """Whether it split none, and the failure is gone with a budget that fits any."""
    roomy = fitted(workload, run.design._replace(splits_prompts=False))
    if roomy == workload or trial(roomy) is not None:
        return False
    budget = workload.max_step_tokens or DEFAULT_STEP_TOKENS
    long_prompt = (Request("a", (1,) * (budget + 1), 1),)
    # An engine that splits prompts, and is at fault in some other way, serves this one.
    return trial(fitted(Workload(long_prompt, 1, workload.max_step_tokens), run.design)) is not None
