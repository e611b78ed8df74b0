"""Stepping an engine through a workload, and writing down what it does as plain data."""

import operator
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import Any

from batching_conformance._contracts.engine.case import Output, Request, Run, Step, Workload
from batching_conformance._contracts.engine.design import PLAIN, BrokenInterface, read_design
from batching_conformance._contracts.engine.leak_check import leak_check_rounds
from batching_conformance._contracts.engine.model import Model
from batching_conformance._contracts.engine.model.language import Language
from batching_conformance._core.abort import Abort, abort_from
from batching_conformance._core.runner import STEP, Driver, Heartbeat
from batching_conformance._text import describe

# How many steps may pass with no request getting further, besides those that recomputing takes.
PATIENCE = 64
# Steps after the last request has ended, in which a stray row or token would show.
_IDLE_STEPS = 2
_MOST_OUTPUTS = 1_000_000


def play(adapter: Any, workload: Workload, heartbeat: Heartbeat) -> Run:
    return Session(adapter, workload, heartbeat).play()


class Session:
    """One engine, from its creation to the end of its requests.

    Whatever the engine raises ends the session, and becomes the ``failure`` of its run.
    """

    def __init__(self, adapter: Any, workload: Workload, heartbeat: Heartbeat) -> None:
        self._adapter, self._workload, self._heartbeat = adapter, workload, heartbeat
        self._model = Model(Language(workload.requests))
        self._requests: dict[str, Request] = {}
        self._steps: list[Step] = []
        self._can_abort = True
        self._stalled_at: int | None = None
        # The call that is under way, in case it raises.
        self._call = "the adapter"
        self._unfinished: set[str] = set()
        # For each request: its size, how far it has been computed, and how many more tokens its
        # client may get. Beyond those bounds nothing counts as progress.
        self._sizes: dict[str, int] = {}
        self._reached: dict[str, int] = {}
        self._owed: dict[str, int] = {}
        self.design = PLAIN
        self.failure: Abort | None = None
        try:
            self._build()
        except BaseException as error:
            self._fail(error)

    def play(self) -> Run:
        """Serve the workload, and then its leak check if it has one."""
        workload = self._workload
        if not workload.leak_check:
            return self._play_rounds([workload.requests])
        rounds = leak_check_rounds(workload, self.design)
        run = self._play_rounds([workload.requests, *rounds])
        checking = run.requests[len(workload.requests) :]
        if not checking or run.failure:
            return run
        calls = (call for step in run.steps[checking[0].add_at :] for call in step.calls)
        if run.stalled_at is None and max(map(len, calls), default=0) >= len(rounds[0]):
            return run
        # That is a leak only if an engine without a past does better.
        new_engine = Session(self._adapter, workload, self._heartbeat)
        return run._replace(on_new_engine=new_engine._play_rounds(rounds))

    def _play_rounds(self, rounds: Sequence[Sequence[Request]]) -> Run:
        """Each round of requests starts when the one before is done."""
        try:
            for requests in rounds:
                if self.failure is None and self._stalled_at is None:
                    self._serve(requests)
        except BaseException as error:
            self._fail(error)
        return Run(
            design=self.design,
            requests=tuple(self._requests.values()),
            steps=self._steps,
            misreads=list(self._model.misreads.values()),
            can_abort=self._can_abort,
            has_slots=self._model.has_slots is not False,
            has_state=self._model.has_state,
            stalled_at=self._stalled_at,
            failure=self.failure,
        )

    def _fail(self, error: BaseException) -> None:
        failure = abort_from(error)
        complaint = str(error) if isinstance(error, BrokenInterface) else failure.what
        self.failure = failure._replace(what=f"{self._call} {self._model.complaint or complaint}")
        self._record([])

    def _build(self) -> None:
        _, size, budget, kv_tokens, _ = self._workload
        self._engine = engine = self._adapter(self._model, size, budget, kv_tokens)
        self._check_use_of_model()
        for method in ("add", "step"):
            if not callable(getattr(engine, method, None)):
                raise BrokenInterface(f"returned {describe(engine)}, which has no {method}()")
        self._can_abort = getattr(engine, "abort", None) is not None
        self.design = read_design(engine)
        self._model.window = self.design.window

    def _serve(self, requests: Sequence[Request]) -> None:
        progress_at = first = len(self._steps)
        # For each step, the requests that are added or aborted before it.
        due: dict[int, list[Request]] = defaultdict(list)
        for request in requests:
            request = request.delayed(first)
            if not self._can_abort:
                request = request._replace(abort_at=())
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
            self._sizes[id], self._reached[id], self._owed[id] = request.size, 0, request.max_tokens
            self._call = f"add({id!r})"
            self._engine.add(id, list(request.prompt), request.max_tokens)
            self._check_use_of_model()
        for _ in range(request.abort_at.count(now)):
            self._unfinished.discard(id)
            self._call = f"abort({id!r})"
            self._engine.abort(id)
            self._check_use_of_model()

    def _check_use_of_model(self) -> None:
        """After any call but ``step``. It may have copied slots, but computed nothing."""
        if self._model.was_called:
            raise BrokenInterface("called the model, which only step() may do")
        if self._model.complaint:
            raise BrokenInterface(self._model.complaint)

    def _step(self) -> bool:
        """Whether some request got further. That is bounded, so every run comes to an end."""
        self._heartbeat[STEP] += 1
        self._call = "step()"
        outputs = _read_outputs(self._engine.step())
        model, reached = self._model, self._reached
        if model.complaint:
            raise BrokenInterface(model.complaint)
        has_progress = False
        for call in model.calls:
            for id, _, end in call:
                if reached[id] < end < self._sizes[id]:
                    reached[id], has_progress = end, True
        for id, _, finished in outputs:
            if id in self._unfinished:
                self._owed[id] -= 1
                has_progress |= self._owed[id] >= 0
                if finished:
                    self._unfinished.remove(id)
        self._record(outputs)
        return has_progress

    def _record(self, outputs: list[Output]) -> None:
        model = self._model
        self._steps.append(Step(model.calls, outputs, len(model.memory.device), model.copies))
        model.next_step()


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
