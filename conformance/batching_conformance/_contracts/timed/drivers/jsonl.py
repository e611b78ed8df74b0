"""Scenarios as messages to a program in another language, and its replies as runs."""

import ast
import json
import math
from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from batching_conformance._contracts.timed.case import HANDLER_ERROR, MISCOUNTS, Failure, Scenario
from batching_conformance._contracts.timed.drivers.replies import (
    Batch,
    Reply,
    read_reply,
    traits_in,
)
from batching_conformance._contracts.timed.mismatch import ms
from batching_conformance._contracts.timed.run import (
    CallerOutcome,
    ClockReport,
    Emission,
    OutcomeKind,
    Run,
    Traits,
)
from batching_conformance._core.abort import Abort
from batching_conformance._core.replies import quote
from batching_conformance._core.wire import Wire
from batching_conformance._syntax import JAVASCRIPT
from batching_conformance._text import clip, describe, printable


def message(scenario: Scenario) -> str:
    fields = {
        "type": "batcher",
        "max_batch_size": scenario.size,
        "max_wait_ms": scenario.wait,
        "max_batch_weight": scenario.budget_given,
        # The sort is stable, so an instant has its events in the order of `_events`.
        "events": sorted(_events(scenario), key=itemgetter("at")),
        "lag_turns": scenario.lag_turns,
        "handler_ms": scenario.handler_ms or [0],
        "failures": list(map(_failure, scenario.failures)),
        "patience_ms": scenario.patience_ms(is_virtual=True),
        "quiet_ms": math.ceil(scenario.quiet_ms),
    }
    if scenario.result is not None:
        fields["result"] = ast.literal_eval(scenario.result)
    return json.dumps(fields)


def _events(scenario: Scenario) -> Iterator[dict[str, Any]]:
    if scenario.leave_at is not None:
        yield {"at": scenario.leave_at, "event": "close"}
    if scenario.clock_step is not None:
        yield {"at": scenario.clock_step[0], "event": "step_clock", "by_ms": scenario.clock_step[1]}
    for n, (at, name, cancel_at, weight, key) in enumerate(scenario.requests):
        yield {"at": at, "event": "submit", "request": n, "id": name, "weight": weight, "key": key}
        if cancel_at is not None:
            yield {"at": cancel_at, "event": "cancel", "request": n}


def _failure(failure: Failure) -> dict[str, Any]:
    if failure.how in MISCOUNTS:
        return failure._asdict()
    name = failure.how.removeprefix("raises").strip() or "Error"
    return {"call": failure.call, "how": "error", "name": name, "message": HANDLER_ERROR}


def read(scenario: Scenario, fields: dict[str, Any], hello: dict[str, Any]) -> Run:
    traits = traits_in(hello)
    if fields.get("unsupported") is not None:
        refusal = _abort("refused the limits: ", str(fields["unsupported"]))
        unsent = [CallerOutcome()] * len(scenario.requests)
        return Run([], unsent, math.inf, refusal, traits=traits._replace(refuses_limits=True))
    return _Reading(scenario, read_reply(fields, len(scenario.requests)), traits).run()


class _Reading:
    """Finds the requests behind a reply's IDs and results, which have crossed as plain text."""

    def __init__(self, scenario: Scenario, reply: Reply, traits: Traits) -> None:
        self._scenario, self._reply, self._traits = scenario, reply, traits
        self._with_id: dict[str, list[int]] = defaultdict(list)
        for index, request in enumerate(scenario.requests):
            self._with_id[request.id].append(index)
        # For each request that was emitted, whether its last batch failed.
        self._has_failed: dict[int, bool] = {}
        # For each result that the handler gave, the request that it is for.
        self._owners: dict[str, int | str] = {}
        self._failures = dict(scenario.failures)
        self._blurs_repeated_ids = False

    def run(self) -> Run:
        reply, closing = self._reply, self._reply.closing
        emissions = list(map(self._emission, reply.batches))
        left_at = math.inf if closing is None else closing.at
        abort, crash = self._closing_failure(), None
        if reply.crash is not None:
            crash = _abort(f"crashed at {ms(reply.crash.at)}: ", reply.crash.error)
            if reply.crash.at >= left_at:
                abort, crash = crash, None
        return Run(
            emissions,
            list(map(self._outcome, range(len(reply.answers)))),
            left_at,
            abort,
            traits=self._traits._replace(blurs_repeated_ids=self._blurs_repeated_ids),
            clock=ClockReport(
                # A timer in whole milliseconds may not be able to wait for none.
                rounding_ms=int(self._scenario.wait == 0),
                jumped_at=math.inf if reply.jumped_at is None else reply.jumped_at,
                unsupported_reason=reply.real_io
                and f"it waits for real input or output ({describe(reply.real_io, show=str)})",
            ),
            crash=crash,
        )

    def _closing_failure(self) -> Abort | None:
        closing = self._reply.closing
        if closing is not None and closing.ended_at is None:
            return Abort("never finished closing")
        if closing is not None and closing.error and HANDLER_ERROR not in closing.error:
            return _abort("failed to close: ", closing.error)
        return None

    def _emission(self, batch: Batch) -> Emission:
        members, failure = [], self._failures.get(batch.call)
        for place, name in enumerate(batch.ids):
            result = f"result {batch.call}.{place}"
            member = self._identify(name, batch.at, result)
            members.append(self._owners.setdefault(result, member))
            if isinstance(member, int):
                self._has_failed[member] = failure is not None
        until = batch.at + self._scenario.handling_time(batch.call)
        return Emission(batch.at, tuple(members), until, failure=failure)

    def _identify(self, name: Any, at: float, result: str) -> int | str:
        """Of the requests with one ID, the oldest that can still come. A text is an unknown ID."""
        twins = self._with_id.get(name) if isinstance(name, str) else None
        if not twins:
            return quote(name, 60)
        if len(twins) == 1:
            return twins[0]
        to_come = [n for n in twins if self._may_come(n, at)]
        if any(n in self._has_failed or self._has_given_up(n) for n in to_come):
            # A batcher is free to send such a request or to drop it, so only the results can tell.
            results = {n: answer.result for n in to_come if (answer := self._reply.answers[n])}
            served = [n for n in to_come if results.get(n) == result]
            to_come = served or [n for n in to_come if results.get(n) is None] or to_come
            self._blurs_repeated_ids |= len(to_come) > 1
        return (to_come or twins)[0]

    def _may_come(self, request: int, at: float) -> bool:
        """Whether a batch may hold it now: for the first time, or as a retry."""
        if request in self._has_failed:
            return self._has_failed[request]
        answer = self._reply.answers[request]
        is_rejected = answer is not None and answer.error is not None and answer.rejected
        return self._scenario.requests[request].at <= at and not is_rejected

    def _has_given_up(self, request: int) -> bool:
        answer, cancel_at = self._reply.answers[request], self._scenario.requests[request].cancel_at
        return cancel_at is not None and (answer is None or answer.at >= cancel_at)

    def _outcome(self, index: int) -> CallerOutcome:
        request, answer = self._scenario.requests[index], self._reply.answers[index]
        if request.cancel_at is not None and self._has_given_up(index):
            return CallerOutcome("gave up", request.cancel_at, sent_at=request.at)
        if answer is None:
            return CallerOutcome("hangs", sent_at=request.at)
        if answer.error is not None:
            kind: OutcomeKind = "rejected" if answer.rejected else "error"
            what = f"failed with {describe(answer.error, 200, str)}"
            return CallerOutcome(kind, answer.at, what, request.at)
        return self._with_result(index, answer.result)._replace(at=answer.at, sent_at=request.at)

    def _with_result(self, request: int, result: Any) -> CallerOutcome:
        owner = self._owners.get(result) if isinstance(result, str) else None
        if self._scenario.result is not None:
            own = ast.literal_eval(self._scenario.result)
            # In Python 0 equals False. In JSON 0 equals 0.0.
            is_own = result == own and isinstance(result, bool) == isinstance(own, bool)
        else:
            is_own = owner == request
        if is_own:
            return CallerOutcome("own result", detail="its result")
        if result is None:
            nothing = "nothing" if self._traits.language in JAVASCRIPT else "null"
            return CallerOutcome("no result", detail=nothing)
        if isinstance(owner, int):
            return CallerOutcome("another's result", detail=self._result_of(owner))
        if isinstance(result, str) and result.startswith("result "):
            return CallerOutcome("another's result", detail="the result of nobody")
        return CallerOutcome("wrong result", detail=quote(result, 60))

    def _result_of(self, request: int) -> str:
        name = self._scenario.requests[request].id
        nth = self._with_id[name].index(request)
        return f"the result of {name or quote(name)}" + (f" #{nth + 1}" if nth else "")


def _abort(prefix: str, error: str) -> Abort:
    """The error's first line says what it is, and any others say where."""
    what, _, where = printable(error).partition("\n")
    return Abort(prefix + clip(what, 200), clip(where, 1000))


WIRE = Wire[Scenario](message=message, read=read)
