"""Playing a scenario on an asyncio batcher, in virtual time or on the real clock."""

import asyncio
import contextlib
import math
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from typing import Any

from batching_conformance._abort import STEP, Abort, Pulse, abort_from
from batching_conformance._adapter import Unsupported
from batching_conformance._async.judge import is_late_somewhere
from batching_conformance._async.recorder import Recorder, resolve
from batching_conformance._async.scenario import TOLERANCE_MS, Run, Scenario
from batching_conformance._async.virtual import VirtualLoop, virtual_loop
from batching_conformance._clocks import own_threads
from batching_conformance._text import describe

# On the real clock a scenario is slowed until its wait is this long, and this much is forgiven.
_REAL_WAIT_MS, _REAL_TOLERANCE_MS = 400, 18


def drive(adapter: Any, scenario: Scenario, pulse: Pulse) -> Run:
    slack = 4 * len(scenario.requests)
    run = _in_virtual_time(adapter, scenario, pulse, slack)
    if run.nudged and is_late_somewhere(scenario, run):
        # It may have been busy, not polling. Lateness counts if it outlasts much more patience.
        return _in_virtual_time(adapter, scenario, pulse, 10 * slack + 1500)
    return run


def drive_in_real_time(adapter: Any, scenario: Scenario) -> Run:
    stretch = max(1, _REAL_WAIT_MS / (scenario.wait or 10))
    with contextlib.closing(asyncio.new_event_loop()) as loop:
        run = _Stage(adapter, scenario, loop, stretch).play()
    return run._replace(tolerance=_REAL_TOLERANCE_MS / stretch)


def _in_virtual_time(adapter: Any, scenario: Scenario, pulse: Pulse, slack: int) -> Run:
    def on_turn() -> None:
        pulse[STEP] += 1

    with virtual_loop(slack, on_turn) as loop:
        stage = _Stage(adapter, scenario, loop, stretch=1)
        run = stage.play()
        blind_from = (loop.clock.blind_from_ns / 1e9 - stage.recorder.origin) * 1000
    return run._replace(
        nudged=loop.clock.nudged,
        blind_from=blind_from,
        driven_by_thread=loop.clock.driven_by_thread,
    )


class _Stage:
    def __init__(
        self, adapter: Any, scenario: Scenario, loop: asyncio.AbstractEventLoop, stretch: float
    ) -> None:
        self._adapter, self._scenario, self._loop, self._stretch = adapter, scenario, loop, stretch
        self._virtual = loop if isinstance(loop, VirtualLoop) else None
        self.recorder = Recorder(scenario, loop, stretch / 1000, self._notice)
        self._round = scenario.wait + max(scenario.handler_ms, default=0) or 1
        # Long enough to tell late from lost, even where milliseconds were taken for seconds.
        self._patience = self._round * (len(scenario.requests) + 8)
        self._patience += 2000 * self._round + 60_000 if self._virtual else 0
        self._tasks: list[asyncio.Task[Any]] = []
        self._wake: asyncio.Future[None] | None = None
        self._phase = "entering"
        self._left_at = math.inf
        self._side_error: Abort | None = None
        self._has_threads = False

    def play(self) -> Run:
        self._loop.set_task_factory(self._track)
        self._loop.set_exception_handler(self._note_error)
        try:
            return self._loop.run_until_complete(self._supervise())
        finally:
            self._cancel_leftovers()

    async def _supervise(self) -> Run:
        host = self._loop.create_task(self._host())
        last = max(max(r.at, r.cancel_at or 0) for r in self._scenario.requests)
        limit = (self._scenario.leave_at or last) + 3 * self._patience
        await asyncio.wait([host], timeout=limit * self.recorder.unit)
        error = host.result() if host.done() else None
        if host.done() and error is None:
            await self._settle()
        if not host.done():
            abort: Abort | None = Abort(f"never finished {self._phase} its context")
        else:
            abort = None if error is None else abort_from(error)
        for task in self._tasks:
            if task.done() and not task.cancelled():
                self._note_error(self._loop, {"exception": task.exception()})
        recorder = self.recorder
        return Run(
            list(recorder.emissions),
            list(recorder.fates),
            self._left_at,
            abort,
            leaving=self._phase == "leaving",
            side_error=self._side_error,
            refused=isinstance(error, Unsupported) and self._phase == "entering",
            ambiguous=recorder.ambiguous,
            has_threads=self._has_threads,
        )

    async def _host(self) -> BaseException | None:
        """One task enters and leaves the context, as task groups and cancel scopes require."""
        scenario, recorder = self._scenario, self.recorder
        wait = scenario.wait if self._virtual else scenario.wait * self._stretch
        try:
            async with self._adapter(scenario.size, wait, self._emit) as submit:
                if not callable(submit):
                    raise TypeError(
                        f"it yielded {describe(submit)}, which is not a submit function"
                    )
                self._phase, recorder.origin = "running", self._loop.time()
                last = self._schedule(submit)
                if scenario.leave_at is None:
                    await self._sleep_until(last)
                    await self._settle()
                else:
                    await self._sleep_until(scenario.leave_at)
                self._has_threads |= bool(own_threads())
                self._phase, self._left_at = "leaving", recorder.now
        except GeneratorExit:
            raise
        except BaseException as error:
            return error
        return None

    def _schedule(self, submit: Callable[[str], Any]) -> float:
        """One timer an instant, since the order of timers that tie is not promised."""
        events: dict[float, deque[Callable[[], None]]] = defaultdict(deque)
        for place, request in enumerate(self._scenario.requests):
            events[request.at].append(partial(self.recorder.submit, submit, place))
            if request.cancel_at is not None:
                events[request.cancel_at].append(partial(self.recorder.give_up, place))
            for margin in (-2 * TOLERANCE_MS, TOLERANCE_MS / 4):
                self._landmark(request.at + self._scenario.wait + margin)
        for at, actions in events.items():
            self._loop.call_at(self._landmark(at), self._act, actions, self._scenario.lag_turns)
        return max(events)

    def _act(self, actions: deque[Callable[[], None]], turns_left: int) -> None:
        while actions and not turns_left:
            actions.popleft()()
            turns_left = self._scenario.lag_turns
        if actions:
            self._notice(is_progress=True)  # or these turns could be taken for a busy poll
            self._loop.call_soon(self._act, actions, turns_left - 1)

    def _landmark(self, at: float) -> float:
        when = self.recorder.origin + at * self.recorder.unit
        if self._virtual is not None:
            self._virtual.clock.add_landmark(when)
        return when

    async def _sleep_until(self, at: float, or_settled: bool = False) -> None:
        alarm = self._loop.create_future()
        self._wake = alarm if or_settled else None
        timer = self._loop.call_at(self._landmark(at), resolve, alarm)
        try:
            await alarm
        finally:
            timer.cancel()

    async def _settle(self) -> None:
        """Wait until all is delivered, and a while longer, for what should not come."""
        if not self.recorder.is_settled:
            await self._sleep_until(self.recorder.now + self._patience, or_settled=True)
        await self._sleep_until(self.recorder.now + 2.25 * self._round)

    def _emit(self, items: Any) -> "asyncio.Future[list[str]]":
        if self._virtual is not None:
            self._virtual.note_caller()
        return self.recorder.emit(items)

    def _notice(self, is_progress: bool) -> None:
        if is_progress and self._virtual is not None:
            self._virtual.clock.something_happened()
        if self._wake is not None and self.recorder.is_settled:
            resolve(self._wake)

    def _track(self, loop: Any, coroutine: Any, /, **options: Any) -> Any:
        task = asyncio.Task(coroutine, loop=loop, **options)
        self._tasks.append(task)
        return task

    def _note_error(self, loop: object, context: dict[str, Any]) -> None:
        if self._side_error is None and context.get("exception") is not None:
            self._side_error = abort_from(context["exception"])

    def _cancel_leftovers(self) -> None:
        """A few rounds only: a task may swallow its cancellation."""
        for _ in range(8):
            if not (leftovers := asyncio.all_tasks(self._loop)):
                return
            for task in leftovers:
                task.cancel()
            for _ in range(3):
                self._loop.call_soon(self._loop.stop)
                self._loop.run_forever()
