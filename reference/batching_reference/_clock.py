"""A clock that moves only when told to."""

from batching_reference._arguments import require_finite


class FakeClock:
    """Call it for the time in milliseconds. It never runs backwards, and stays finite."""

    __slots__ = ("_now_ms",)

    def __init__(self, start_ms: float = 0) -> None:
        self._now_ms = require_finite("start_ms", start_ms)

    def __call__(self) -> float:
        return self._now_ms

    def __repr__(self) -> str:
        return f"FakeClock({self._now_ms!r})"

    def advance(self, ms: float) -> None:
        """Move forward by ``ms``."""
        self.move_to(self._now_ms + require_finite("ms", ms, minimum=0))

    def move_to(self, ms: float) -> None:
        """Move forward to the reading ``ms``."""
        if require_finite("the clock's reading", ms) < self._now_ms:
            raise ValueError(f"the clock cannot run backwards, from {self._now_ms!r} to {ms!r}")
        self._now_ms = ms
