"""Playing a scenario on a threaded batcher. Each caller is a thread."""

import inspect
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from batching_conformance._contracts.timed.case import Scenario
from batching_conformance._contracts.timed.drivers.stage import Stage
from batching_conformance._contracts.timed.drivers.virtually import for_a_gate, in_virtual_time
from batching_conformance._contracts.timed.mismatch import name
from batching_conformance._contracts.timed.run import Run, ThreadCall
from batching_conformance._core.runner import Driver, Heartbeat
from batching_conformance._virtual.jobs import JobRunner
from batching_conformance._virtual.session import Episode
from batching_conformance._virtual.world import Stuck, current

_SAME_INSTANT_MS = 0.002
# A process is not sure to have threads for more callers who block.
_MOST_BLOCKED_CALLERS = 2000


def play(adapter: Any, scenario: Scenario, heartbeat: Heartbeat) -> Run:
    return in_virtual_time(_ThreadStage, adapter, scenario, heartbeat)


def play_in_real_time(adapter: Any, scenario: Scenario) -> Run:
    stage, runs = _ThreadStage(adapter, scenario, None), list[Run]()
    host = threading.Thread(target=lambda: runs.append(stage.play()), daemon=True)
    host.start()
    while host.is_alive() and stage.now() < stage.limit_ms:
        host.join(0.1)
    return runs[0] if runs else stage.record(None, is_stuck=True)


DRIVER = Driver(play, for_a_gate)


class _ThreadStage(Stage):
    """The main thread enters and leaves the context."""

    def __init__(self, adapter: Any, scenario: Scenario, episode: Episode | None) -> None:
        super().__init__(adapter, scenario, episode)
        self.emits_on_threads = True
        self._settled = threading.Event()
        self._futures: dict[int, Future[Any]] = {}
        self._giving_up: set[int] = set()
        # The calls of submit that have not returned, by their instant.
        self._submitting: dict[float, list[int]] = {}
        self._calls: dict[int, ThreadCall] = {}
        self._events = deque(self.events())
        self._blocked_callers = 0

    def play(self) -> Run:
        error: BaseException | None = None
        is_stuck = False
        try:
            self._host()
        except Stuck as stuck:
            error, is_stuck = stuck, True
            self.note_waiting_threads(is_stuck=True)
        except BaseException as raised:
            if self.episode and current() is None:
                raise  # An interruption, such as Ctrl-C, has ended virtual time.
            error = raised
        if self.phase == "leaving" and not is_stuck:
            self.end_leaving()
            self._settle()
        run = self.record(error, is_stuck=is_stuck)
        traits = run.traits._replace(callers_are_threads=True, can_cancel=bool(self._futures))
        return run._replace(traits=traits, thread_calls=dict(self._calls))

    def wake_if_settled(self) -> None:
        self._settled.set()

    def _host(self) -> None:
        def emit(items: Any) -> Any:
            return self.emit_blocking(items)

        # So that one handler serves adapters of both kinds.
        vars(emit)["blocking"] = emit
        with self.build(emit, "__enter__", "__aenter__") as submit:
            self.begin(submit)
            if step := self.scenario.clock_step:
                self._start_job("the wall clock", self.step_wall_clock, step[0])
            self._start_next_event(submit)
            if self.scenario.leave_at is None:
                self._settle()
                self.stop_holding()  # This closing only tidies up.
            else:
                self._wait_for_closing(self.scenario.leave_at)
            self.begin_leaving()

    def _wait_for_closing(self, at: float) -> None:
        """In its instant, closing comes after the callers; with a lag, before them."""
        if me := current():
            me.priority = JobRunner.priority + (1 if self.scenario.lag_turns else -1)
        self.sleep_until(at)
        self._lag()

    def _lag(self) -> None:
        if self.scenario.lag_turns and (me := current()):
            me.world.step_aside(me, me.world.yielding)

    def _start_next_event(self, submit: Callable[[str], Any]) -> None:
        """Each event starts the next as it begins, so that few threads are needed at a time."""
        while self._events and self._blocked_callers > _MOST_BLOCKED_CALLERS:
            _, what, request = self._events.popleft()
            if what == "submit":
                self.recorder.withhold(request)
        if not self._events:
            return
        at, what, request = self._events.popleft()
        caller = f"caller {name(self.scenario, request)}"
        if what == "submit":
            self._start_job(caller, partial(self._call, submit, request), at)
        else:
            # On a thread of its own, since the future's callbacks may block.
            self._start_job(f"{caller}, giving up,", partial(self._give_up, submit, request), at)

    def _start_job(self, thread_name: str, job: Callable[[], None], at: float) -> None:
        self.landmark(at)
        delay = (at - self.now()) * self.unit if self.now() < at - _SAME_INSTANT_MS else 0
        if self.episode:
            self.episode.jobs.start(thread_name, job, delay)
        else:
            timer = threading.Timer(delay, job)
            timer.daemon = True
            timer.start()

    def _call(self, submit: Callable[[str], Any], request: int) -> None:
        self._lag()
        under_way = self._submitting.setdefault(self.scenario.requests[request].at, [])
        item, overlaps_from = self.recorder.send(request), next(iter(under_way), None)
        self._calls[request] = ThreadCall(overlaps_from)
        under_way.append(request)
        self._blocked_callers += 1
        self._start_next_event(submit)
        try:
            answer = submit(item)
        except BaseException as error:
            return self.recorder.fail(request, error)
        finally:
            under_way.remove(request)
            self._blocked_callers -= 1
            self._calls[request] = ThreadCall(overlaps_from, self.now())
        if isinstance(answer, Future):
            self._futures[request] = answer
            return answer.add_done_callback(partial(self._note_done, request))
        if inspect.iscoroutine(answer):
            answer.close()
            return self.recorder.fail(request, TypeError("it is async, so use --batching-async"))
        return self.recorder.answer(request, answer)

    def _note_done(self, request: int, future: Future[Any]) -> None:
        if future.cancelled() and request in self._giving_up:
            return self.recorder.give_up(request)
        try:
            result = future.result()
        except BaseException as error:
            return self.recorder.fail(request, error)
        return self.recorder.answer(request, result)

    def _give_up(self, submit: Callable[[str], Any], request: int) -> None:
        self._lag()
        self._start_next_event(submit)
        if request not in self._futures:
            return
        self._giving_up.add(request)
        if self._futures[request].cancel():
            self.recorder.give_up(request)  # The batcher's own callbacks may have kept ours back.
        self._giving_up.remove(request)

    def _settle(self) -> None:
        """Wait until all is delivered, and a while longer, for what should not come."""
        if self.episode and self.episode.holder:
            self.episode.holder.bystander = self.episode.world.main
        while not self.recorder.is_settled and self.now() < self.patience_ends - _SAME_INSTANT_MS:
            self.landmark(self.patience_ends)
            self._settled.wait((self.patience_ends - self.now()) * self.unit)
        self.sleep_until(max(self.now(), self.last_event_ms) + self.scenario.quiet_ms)
