"""What a driver saw of one scenario. Requests go by their index, and times are the scenario's."""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from batching_conformance._core.abort import Abort
from batching_conformance._declaration import Declaration
from batching_conformance._syntax import Language
from batching_conformance._virtual.holds import Hold


class Emission(NamedTuple):
    """One call of the handler. A member is a request's index, or describes an unknown item."""

    at: float
    members: tuple[int | str, ...]
    # When the handler was to end, and when it was cancelled instead, if it was.
    until: float = 0
    cancelled_at: float | None = None
    # One of `FAILURES`.
    failure: str | None = None

    @property
    def requests(self) -> list[int]:
        return [member for member in self.members if isinstance(member, int)]


OutcomeKind = Literal[
    "own result",
    "another's result",
    "wrong result",
    "no result",
    "error",
    "rejected",
    "gave up",
    "hangs",
    "not sent",
]


class CallerOutcome(NamedTuple):
    """What became of a caller, and when. ``detail`` describes a wrong result or an error."""

    kind: OutcomeKind = "not sent"
    at: float = math.inf
    detail: str = ""
    # Later than planned if the batcher blocked the caller's event loop.
    sent_at: float = math.inf


class ThreadCall(NamedTuple):
    """A call of submit on a thread of its own, where it may compete with others."""

    # The first request of its instant whose submit was still under way. Their order is free.
    overlaps_from: int | None = None
    returned_at: float = math.inf


class Traits(NamedTuple):
    """What a run shows of the batcher and its adapter, as opposed to what they did."""

    declaration: Declaration = Declaration()
    # It raised `Unsupported` for the scenario's limits.
    refuses_limits: bool = False
    # It is a context manager for the other driver.
    is_other_kind: bool = False
    # Repeated IDs came back as copies, and a cancellation or a retry hides which is which.
    blurs_repeated_ids: bool = False
    has_threads: bool = False
    emits_on_threads: bool = False
    callers_are_threads: bool = False
    can_cancel: bool = True
    # It has threads or locks that outlive a case, and so must be imported in virtual time.
    needs_isolation: bool = False
    # Its driver can step the wall clock.
    has_wall_clock: bool = True
    # What its adapter is written in, and so any advice for it.
    language: Language = "python"

    @property
    def declared(self) -> dict[str, Any]:
        """The keywords that differ from their defaults. Outside Python, cancelling is declared."""
        if self.can_cancel and self.language != "python":
            return {**self.declaration.keywords, "cancels": True}
        return self.declaration.keywords


class ClockReport(NamedTuple):
    """How well the driver's clock could follow the run, and what it saw of the threads."""

    # How far off the times may be, on the real clock.
    noise_ms: float = 0
    # How much longer than it was asked to a timer may take.
    rounding_ms: float = 0
    # The batcher polled without waiting, so the clock was moved on for it.
    was_nudged: bool = False
    # From here on the clock jumped over the batcher's timers, so lateness may be invented.
    jumped_at: float = math.inf
    # When timers fired, and no request or answer came of it.
    idle_timers: tuple[float, ...] = ()
    # Something that virtual time cannot follow, and whether the run surely depended on it.
    unsupported_reason: str | None = None
    is_surely_unsupported: bool = False
    # Where each thread waited, if callers or the closing were stuck.
    waiting_threads: tuple[str, ...] = ()
    # The holds that took place, in words, and the points for one more.
    held: tuple[str, ...] = ()
    points: tuple[Hold, ...] = ()


class Run(NamedTuple):
    """All that a driver saw. The judge needs nothing else, so a driver can be in any language."""

    emissions: list[Emission]
    outcomes: list[CallerOutcome]
    # When closing began. It is infinite if the run never got that far.
    left_at: float
    # The adapter failed or got stuck.
    abort: Abort | None = None
    # An error in one of the batcher's own tasks or threads. It may explain a failure.
    side_error: Abort | None = None
    traits: Traits = Traits()
    clock: ClockReport = ClockReport()
    # An error before closing that would have ended a real process, as an uncaught one does Node.js.
    crash: Abort | None = None
    # For each request that a thread has sent.
    thread_calls: Mapping[int, ThreadCall] = {}

    @property
    def failed_before_closing(self) -> bool:
        return self.abort is not None and self.left_at == math.inf
