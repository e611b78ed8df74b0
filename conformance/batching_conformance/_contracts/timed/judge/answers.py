"""Judging what callers got for the requests that were emitted, and whether handlers finished."""

from collections.abc import Iterator

from batching_conformance._contracts.timed.judge.history import History
from batching_conformance._contracts.timed.mismatch import Mismatch, failure_in_words, ms, names
from batching_conformance._syntax import declaration

# A batcher may give up on a handler that takes longer.
LONGEST_SAFE_HANDLER_MS = 100
_NO_RETURN = " (is a return missing? if it answers nobody, use {})"


def mismatches(history: History) -> Iterator[Mismatch]:
    judges_results = history.scenario.design.results is not False
    hint = ""
    if _may_answer_nobody(history):
        hint = _NO_RETURN.format(declaration({"results": False}, history.run.traits.language))
    for request in history.batches_of:
        if history.outcomes[request].kind in ("gave up", "rejected"):
            continue
        if mismatch := _unanswered(history, request):
            yield mismatch
        elif judges_results and (wrong := _wrong_answer(history, request)):
            sentence = f"{_emitted(history, request)}, but {wrong}{hint}"
            yield Mismatch("wrong answer", sentence, request)
    yield from _cancelled_handlers(history)


def _emitted(history: History, request: int) -> str:
    last = history.emissions[history.batches_of[request][-1]]
    emitted = f"{history.name(request)} was emitted at {ms(last.at)}"
    if last.failure:
        return f"{emitted} and the handler {failure_in_words(last.failure)}"
    return emitted


def _unanswered(history: History, request: int) -> Mismatch | None:
    outcome = history.outcomes[request]
    last = history.emissions[history.batches_of[request][-1]]
    left_at = history.run.left_at - history.instant
    left_early = history.scenario.leave_at is not None
    if outcome.kind == "hangs":
        sentence = f"{_emitted(history, request)}, but its caller hangs"
        if left_early or last.until >= left_at:
            return Mismatch("unanswered at closing", sentence, request)
        return Mismatch("no answer", sentence, request)
    if not left_early and last.at < left_at <= outcome.at:
        sentence = f"{_emitted(history, request)}, but its caller hangs until closing"
        return Mismatch("no answer", sentence, request)
    return None


def _wrong_answer(history: History, request: int) -> str | None:
    """What is wrong with the answer that a caller got, if anything."""
    outcome, batches = history.outcomes[request], history.batches_of[request]
    last = history.emissions[batches[-1]]
    if outcome.kind == "error":
        has_failed = any(history.emissions[batch].failure for batch in batches)
        is_closing = outcome.at >= history.run.left_at - history.instant
        may_give_up_at = last.at + LONGEST_SAFE_HANDLER_MS - history.instant
        if has_failed or is_closing or may_give_up_at <= outcome.at < last.until:
            return None
        return f"its caller's submit {outcome.detail}"
    if last.failure and last.failure.startswith("raises"):
        return f"its caller got {outcome.detail}, not an error"
    if outcome.kind == "own result" or (last.failure and outcome.kind != "another's result"):
        return None
    return f"its caller got {outcome.detail}, not its own result"


def _may_answer_nobody(history: History) -> bool:
    scenario = history.scenario
    if scenario.design.results is not None or scenario.result is not None:
        return False
    return all(outcome.kind == "no result" for outcome in history.outcomes)


def _cancelled_handlers(history: History) -> Iterator[Mismatch]:
    for emission in history.emissions:
        at = emission.cancelled_at
        if at is None or at >= history.run.left_at - history.instant:
            continue
        outcomes = [history.outcomes[request] for request in emission.requests]
        is_wanted = any(one.kind != "gave up" or one.at > at + history.instant for one in outcomes)
        if is_wanted and emission.until - emission.at <= LONGEST_SAFE_HANDLER_MS + history.instant:
            shown = names(history.scenario, emission.members)
            yield Mismatch("handler cancelled", f"the handler of {shown} was cancelled at {ms(at)}")
