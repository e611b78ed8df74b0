"""Judging what holds for every design: that it batches at all, and that nothing waits for good."""

from collections.abc import Iterator

from batching_conformance._contracts.timed.judge.history import History
from batching_conformance._contracts.timed.mismatch import Mismatch, ms
from batching_conformance._text import count

LEAST_BURST, LEAST_BURST_SIZE = 64, 8


def mismatches(history: History) -> Iterator[Mismatch]:
    if _is_a_burst(history):
        yield from _unbatched(history)
    if history.run.left_at <= history.policy.stall_ms:
        return
    for start, end in history.long_silences:
        if mismatch := _stall(history, start, end):
            yield mismatch
            return


def _is_a_burst(history: History) -> bool:
    """Whether any batcher has every reason to put these requests together."""
    scenario = history.scenario
    requests = scenario.requests
    if len(requests) < LEAST_BURST or scenario.size < LEAST_BURST_SIZE:
        return False
    is_at_once = requests[0].at == requests[-1].at and not (scenario.lag_turns or scenario.holds)
    is_slow = min(scenario.handler_ms, default=0) > 0
    is_disturbed = scenario.failures or scenario.has_cancellations or scenario.leave_at is not None
    may_be_split = scenario.has_budget_or_keys or scenario.wait == 0
    return is_at_once and is_slow and not (is_disturbed or may_be_split)


def _unbatched(history: History) -> Iterator[Mismatch]:
    accepted = len(history.batches_of)
    batches = len({batches[0] for batches in history.batches_of.values()})
    if 2 * batches > accepted:
        came = (
            f"{count(accepted, 'request')} came at once, and the limit is {history.scenario.size}"
        )
        yield Mismatch("no batching", f"{came}, but they left in {batches} batches")


def _stall(history: History, start: float, end: float) -> Mismatch | None:
    """A request that sat through a silence, and left only with the help of what came after it."""
    scenario, run = history.scenario, history.run
    limit = start + history.policy.stall_ms
    if run.left_at <= limit + history.tolerance:
        return None
    # A batcher may back off after a failure, and a clock that jumps may invent lateness. Then only
    # a request that closing had to rescue counts.
    may_be_slow = scenario.failures or scenario.has_cancellations or run.clock.jumped_at < limit
    if may_be_slow and (end < run.left_at or scenario.leave_at is not None):
        return None
    for request in history.batches_of:
        left_at = history.emitted_at(request)
        is_wanted = history.outcomes[request].kind != "gave up"
        if is_wanted and history.arrivals[request] <= start and left_at >= end:
            left = "only at shutdown" if left_at >= run.left_at else f"only at {ms(left_at)}"
            still = f"was still waiting at {ms(limit)}, and left {left}"
            return Mismatch("stall", f"{history.arrived(request)}, {still}", request)
    return None
