"""What the two drivers share: the phases of a run, its clock, and how it is written down."""

import math
import time
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from batching_conformance._adapter import Unsupported
from batching_conformance._contracts.timed.case import Scenario
from batching_conformance._contracts.timed.drivers.recorder import Recorder, is_the_handlers
from batching_conformance._contracts.timed.mismatch import ms
from batching_conformance._contracts.timed.run import ClockReport, Run, Traits
from batching_conformance._core.abort import Abort, abort_from
from batching_conformance._declaration import TOLERANCE_MS, declaration_of
from batching_conformance._text import clip, describe, printable
from batching_conformance._virtual.holds import Held
from batching_conformance._virtual.session import Episode, Session
from batching_conformance._virtual.world import current

# On the real clock a scenario is slowed until its wait is this long, and this much is forgiven.
_REAL_WAIT_MS, _REAL_NOISE_MS = 400, 18
# How long an adapter may take to load its model, in virtual time.
_LOADING_MS = 3_600_000
# A batcher that polls is shown these moments, so that it is seen to be early, or can be on time.
_AROUND_A_DEADLINE_MS = (-2 * TOLERANCE_MS, TOLERANCE_MS / 4)


class OtherKind(TypeError):
    """The adapter is a context manager, but of the kind for the other driver."""


class Stage:
    """One scenario played on one batcher. A driver's subclass does the playing.

    With no ``episode`` it is on the real clock, and everything is slowed down.
    """

    def __init__(self, adapter: Any, scenario: Scenario, episode: Episode | None) -> None:
        self.adapter, self.scenario, self.episode = adapter, scenario, episode
        self._stretch = 1 if episode else max(1, _REAL_WAIT_MS / (scenario.wait or 10))
        # Seconds to a millisecond of the scenario.
        self.unit = self._stretch / 1000
        self._declaration = declaration_of(adapter)
        self.recorder = Recorder(scenario, self._declaration, self.now, self._on_progress)
        self.phase, self.left_at = "entering", math.inf
        self.side_error: Abort | None = None
        self.emits_on_threads = False
        self._waiting_threads: list[str] = []
        self._origin = self._seconds()
        self.patience_ms = scenario.patience_ms(is_virtual=episode is not None)
        self.last_event_ms = max(max(r.at, r.cancel_at or 0) for r in scenario.requests)
        self._last_progress_ms = 0.0
        self.allow(_LOADING_MS if episode else 0)
        if episode and (scenario.holds or scenario.lists_points):
            episode.trace(scenario.holds, scenario.lists_points)

    def play(self) -> Run:
        raise NotImplementedError

    def wake_if_settled(self) -> None:
        raise NotImplementedError

    @property
    def patience_ends(self) -> float:
        """When to stop waiting for what is still undelivered. A slow model has all it needs."""
        return max(self._last_progress_ms, self.last_event_ms) + self.patience_ms

    def now(self) -> float:
        return (self._seconds() - self._origin) / self.unit

    def seconds_until(self, at: float) -> float:
        return max(at - self.now(), 0) * self.unit

    def sleep_until(self, at: float) -> None:
        """Block the calling thread."""
        self.landmark(at)
        time.sleep(self.seconds_until(at))

    def emit_blocking(self, items: Any) -> list[Any]:
        self.note_emit()
        self.emits_on_threads = True
        _, duration, outcome = self.recorder.emit(items)
        if duration and self.phase != "over":
            self.sleep_until(self.now() + duration)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def step_wall_clock(self) -> None:
        if self.episode and self.scenario.clock_step:
            self.episode.world.clock.step_wall(self.scenario.clock_step[1] / 1000)

    def stop_holding(self) -> None:
        if self.episode and self.episode.holder:
            self.episode.holder.stop()

    def allow(self, extra_ms: float) -> None:
        """Set the time by which the current phase has to be over."""
        self.limit_ms = self.now() + extra_ms + 3 * self.patience_ms
        if self.episode:
            # Later than the asyncio driver's own timeout, for a loop that cannot get to that.
            self.episode.world.limit_ns = (self._origin + 2 * self.limit_ms * self.unit) * 1e9

    def build(self, emit: object, own: str, other: str) -> Any:
        """The adapter's context manager, which must have the method ``own``, not just ``other``."""
        # A class is looked at first, since its constructor may already need an event loop.
        context = self.adapter if isinstance(self.adapter, type) else None
        if hasattr(context, own) or not hasattr(context, other):
            wait = self.scenario.wait if self.episode else self.scenario.wait * self._stretch
            context = self.adapter(self.scenario.size, wait, emit, **self._budget())
        if hasattr(context, other) and not hasattr(context, own):
            raise OtherKind(f"its context manager has {other}, but no {own}")
        return context

    def _budget(self) -> dict[str, int]:
        """The adapter's further keyword, if it has declared weights."""
        if not self._declaration.weights:
            return {}
        return {"max_batch_weight": self.scenario.budget_given}

    def begin(self, submit: object) -> None:
        """The adapter has yielded, so the scenario's clock starts."""
        if not callable(submit):
            raise TypeError(f"it yielded {describe(submit)}, which is not a submit function")
        self.phase, self._origin = "running", self._seconds()
        self.allow(max(self.last_event_ms, self.scenario.leave_at or 0))
        if self.episode:
            clock = self.episode.world.clock
            clock.start_judging()
            for due in {request.at + self.scenario.wait for request in self.scenario.requests}:
                for margin in _AROUND_A_DEADLINE_MS:
                    clock.add_landmark(self._origin + (due + margin) * self.unit)

    def begin_leaving(self) -> None:
        self.note_waiting_threads()
        self.phase, self.left_at = "leaving", self.now()

    def end_leaving(self) -> None:
        """Callers may still be answered once the context is left."""
        self._last_progress_ms = self.now()
        self.allow(self.last_event_ms)

    def landmark(self, at: float) -> float:
        """The monotonic time of a moment in the scenario, which the clock will not skip."""
        seconds = self._origin + at * self.unit
        if self.episode:
            self.episode.world.clock.add_landmark(seconds)
        return seconds

    def events(self) -> list[tuple[float, str, int]]:
        """When each request is to be submitted, and given up."""
        events = []
        for index, request in enumerate(self.scenario.requests):
            events.append((request.at, "submit", index))
            if request.cancel_at is not None:
                events.append((request.cancel_at, "give up", index))
        return sorted(events, key=itemgetter(0))

    def note_emit(self) -> None:
        if self.episode and current() is None and Session.active and self.phase != "over":
            Session.active.note_unsupported("emits in real time", is_certain=True)

    def note_error(self, error: BaseException) -> None:
        if self.side_error is None:
            self.side_error = abort_from(error)

    def note_waiting_threads(self, *, is_stuck: bool = False) -> None:
        is_due = is_stuck or (self.scenario.leave_at is None and not self.recorder.is_settled)
        if self.episode and is_due and not self._waiting_threads:
            self._waiting_threads = self.episode.waiting_threads()

    def record(self, error: BaseException | None, *, is_stuck: bool = False) -> Run:
        """``error`` is what the adapter raised."""
        abort = None
        if is_stuck:
            where = "" if error is None else abort_from(error).where
            abort = Abort(f"never finished {self.phase} its context", where)
        elif error is not None and not (self.phase == "leaving" and is_the_handlers(error)):
            abort = abort_from(error)
        for thread_error in self.episode.errors if self.episode else ():
            self.note_error(thread_error)
        traits = Traits(
            self._declaration,
            refuses_limits=isinstance(error, Unsupported) and self.phase == "entering",
            is_other_kind=isinstance(error, OtherKind),
            blurs_repeated_ids=self.recorder.blurs_repeated_ids,
            has_threads=bool(
                self.episode and (self.episode.started or self.episode.used_shared_state)
            ),
            emits_on_threads=self.emits_on_threads,
        )
        emissions, outcomes = list(self.recorder.emissions), list(self.recorder.outcomes)
        self.phase = "over"
        return Run(
            emissions, outcomes, self.left_at, abort, self.side_error, traits, self._clock_report()
        )

    def _clock_report(self) -> ClockReport:
        episode = self.episode
        if episode is None:
            return ClockReport(noise_ms=_REAL_NOISE_MS / self._stretch)
        clock, all_held = episode.world.clock, episode.holder.held if episode.holder else []
        return ClockReport(
            noise_ms=clock.reading_error_ns / 1e6,
            was_nudged=clock.was_nudged,
            jumped_at=self._in_scenario(clock.jumped_at_ns),
            idle_timers=tuple(map(self._in_scenario, clock.idle_timers_ns)),
            unsupported_reason=episode.unsupported_reason,
            is_surely_unsupported=episode.is_surely_unsupported,
            waiting_threads=tuple(self._waiting_threads),
            held=tuple(line for held in all_held for line in self._told(held)),
            points=tuple(episode.points()),
        )

    def _told(self, held: Held) -> Iterable[str]:
        hold, at = held.hold, ms(max(self._in_scenario(held.at_ns), 0))
        where = f"{hold.file}:{hold.line}" + (" took a lock" if hold.lock else "")
        yield printable(f"At {at} ms, {hold.thread} was held before {where}")
        yield f"    {clip(printable(held.source), 70)}"
        for thread, functions in held.meanwhile.items():
            yield printable(f"Meanwhile {thread} ran {_listed(functions)}")
            if thread in held.stopped_at:
                yield f"    and came to wait at {held.stopped_at[thread]}"

    def _in_scenario(self, ns: float) -> float:
        return (ns / 1e9 - self._origin) / self.unit

    def _seconds(self) -> float:
        # Not the stand-in for the clock, which would take the kit's readings for polling.
        return self.episode.world.clock.now_ns / 1e9 if self.episode else time.monotonic()

    def _on_progress(self, now: float) -> None:
        if self.phase == "over":
            return
        if self.episode:
            self.episode.world.note_progress()
            self._last_progress_ms = now
            if self.phase != "entering" and now + 2 * self.patience_ms > self.limit_ms:
                self.allow(0)
        if self.recorder.is_settled:
            self.wake_if_settled()


def _listed(functions: Iterable[str]) -> str:
    names = [f"{name}()" for name in functions]
    names = [name for name in names if not name.startswith("<")] or names
    return ", ".join(names if len(names) <= 5 else [*names[:2], "...", *names[-2:]])
