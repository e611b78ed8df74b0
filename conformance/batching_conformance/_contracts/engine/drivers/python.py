"""Stepping an engine through a workload, and writing down what it does as plain data."""

import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from batching_conformance._contracts.engine.case import Output, Request, Run, Step, Workload
from batching_conformance._contracts.engine.leak_check import leak_check_rounds
from batching_conformance._contracts.engine.model import BrokenInterface, Language, Model
from batching_conformance._core.abort import Abort, abort_from
from batching_conformance._core.runner import STEP, Driver, Heartbeat
from batching_conformance._text import describe

# How many steps may pass with no request getting further, besides those that recomputing takes.
PATIENCE = 64
# Steps after the last request has ended, in which a stray row or token would show.
_IDLE_STEPS = 2
_MOST_OUTPUTS = 1_000_000


def play(adapter: Any, workload: Workload, heartbeat: Heartbeat) -> Run:
    rounds = leak_check_rounds(workload) if workload.leak_check else []
    run = _Session(workload, heartbeat).play(adapter, [workload.requests, *rounds])
    checking = run.requests[len(workload.requests) :]
    if not checking or run.failure:
        return run
    widest = max(len(step.rows) for step in run.steps[checking[0].add_at :])
    if run.stalled_at is None and widest >= len(rounds[0]):
        return run
    return run._replace(on_new_engine=_Session(workload, heartbeat).play(adapter, rounds))


class _Session:
    """One engine, from its creation to the end of its requests."""

    def __init__(self, workload: Workload, heartbeat: Heartbeat) -> None:
        self._workload, self._heartbeat = workload, heartbeat
        self._model = Model(Language(workload.requests))
        self._requests: dict[str, Request] = {}
        self._steps: list[Step] = []
        self._lag, self._can_abort = 0, True
        self._stalled_at: int | None = None
        # The call that is under way, in case it raises.
        self._call = "the adapter"
        self._unfinished: set[str] = set()
        # For each request, how far it has been computed, and how many tokens its client has.
        self._reached: dict[str, int] = {}
        self._received: dict[str, int] = {}

    def play(self, adapter: Any, rounds: Iterable[Sequence[Request]]) -> Run:
        """Each round of requests starts when the one before is done."""
        failure = None
        try:
            self._build(adapter)
            for requests in rounds:
                if self._stalled_at is None:
                    self._serve(requests)
        except BaseException as error:
            failure = abort_from(error)
            complaint = str(error) if isinstance(error, BrokenInterface) else failure.what
            failure = failure._replace(what=f"{self._call} {self._model.complaint or complaint}")
            self._record([])
        return self._as_run(failure)

    def _as_run(self, failure: Abort | None) -> Run:
        return Run(
            tuple(self._requests.values()),
            self._steps,
            self._lag,
            self._can_abort,
            self._model.has_slots,
            self._stalled_at,
            failure,
        )

    def _build(self, adapter: Any) -> None:
        _, size, budget, kv_tokens, _ = self._workload
        self._engine = engine = adapter(self._model, size, budget, kv_tokens)
        self._require_no_model_call()
        for method in ("add", "step"):
            if not callable(getattr(engine, method, None)):
                raise BrokenInterface(f"returned {describe(engine)}, which has no {method}()")
        self._can_abort = getattr(engine, "abort", None) is not None
        lag = getattr(engine, "lag", None) or 0
        if lag not in (0, 1):
            raise BrokenInterface(f"returned an engine whose lag is {describe(lag)}, not 0 or 1")
        self._lag = 1 if lag else 0

    def _serve(self, requests: Sequence[Request]) -> None:
        progress_at = first = len(self._steps)
        due: dict[int, list[Request]] = defaultdict(list)
        for request in requests:
            request = request.delayed(first) if first else request
            request = request if self._can_abort else request._replace(abort_at=())
            self._requests[request.id] = request
            for step in {request.add_at, *request.abort_at}:
                due[step].append(request)
        while due or self._unfinished:
            now = len(self._steps)
            if not self._unfinished:
                progress_at = now
            for request in due.pop(now, ()):
                self._make_calls(request, now)
            if self._step():
                progress_at = now + 1
            elif self._unfinished and self._is_stalled(now + 1 - progress_at):
                self._stalled_at = progress_at
                return
        for _ in range(_IDLE_STEPS):
            self._step()

    def _is_stalled(self, steps: int) -> bool:
        """An engine may recompute all that it had, a token a step, and be interrupted at that."""
        if steps < PATIENCE:
            return False
        return steps >= PATIENCE + 2 * sum(self._reached[id] for id in self._unfinished)

    def _make_calls(self, request: Request, now: int) -> None:
        id = request.id
        if request.add_at == now:
            self._model.expect(request)
            self._unfinished.add(id)
            self._reached[id] = self._received[id] = 0
            self._call = f"add({id!r})"
            self._engine.add(id, list(request.prompt), request.max_tokens)
            self._require_no_model_call()
        for _ in range(request.abort_at.count(now)):
            self._unfinished.discard(id)
            self._call = f"abort({id!r})"
            self._engine.abort(id)
            self._require_no_model_call()

    def _require_no_model_call(self) -> None:
        if self._model.calls:
            raise BrokenInterface("called the model, which only step() may do")

    def _step(self) -> bool:
        """Whether some request got further. That is bounded, so every run comes to an end."""
        self._heartbeat[STEP] += 1
        self._call = "step()"
        outputs = _read_outputs(self._engine.step())
        if self._model.complaint:
            raise BrokenInterface(self._model.complaint)
        has_progress = False
        for id, _, end in self._model.rows:
            if self._reached[id] < end < self._requests[id].size:
                self._reached[id], has_progress = end, True
        for id, _, finished in outputs:
            if id in self._unfinished:
                self._received[id] += 1
                has_progress |= self._received[id] <= self._requests[id].max_tokens
                if finished:
                    self._unfinished.remove(id)
        self._record(outputs)
        return has_progress

    def _record(self, outputs: list[Output]) -> None:
        model = self._model
        self._steps.append(Step(model.rows, outputs, model.calls, len(model.cache), model.misread))
        model.begin_step()


def _read_outputs(result: Any) -> list[Output]:
    try:
        items = iter(result)
    except TypeError:
        raise BrokenInterface(f"returned {describe(result)}, not a list") from None
    outputs = []
    # If ``step`` is a generator, this is where its work is done.
    for item in islice(items, _MOST_OUTPUTS):
        try:
            id, token, finished = item
            outputs.append((str.__str__(id), operator.index(token), bool(finished)))
        except (TypeError, ValueError):
            raise BrokenInterface(f"returned {describe(item)}, not (id, token, finished)") from None
    if len(outputs) == _MOST_OUTPUTS:
        raise BrokenInterface("returned tokens without end")
    return outputs


DRIVER = Driver(play, is_heavy=True)
