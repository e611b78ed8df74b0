"""A line of progress on a terminal, once a run has become slow."""

import os

from batching_conformance._real_time import monotonic

SLOW_SECONDS = 4.0
QUICK_HINT = "--batching-effort=quick is faster"
_EVERY_SECONDS = 0.5


class Progress:
    """Shows which check is running, and how long the run has taken.

    Make it while pytest's capturing is off, so that it gets hold of the real terminal.
    """

    def __init__(self, enabled: bool, suggests_quick: bool) -> None:
        is_terminal = enabled and os.isatty(1) and os.environ.get("TERM") != "dumb"
        self._terminal = os.dup(1) if is_terminal else None
        self._hint = f"; {QUICK_HINT}" if suggests_quick else ""
        self._started = monotonic()
        self._next_at = self._started + SLOW_SECONDS
        self._is_shown = False
        self._check = ""

    def announce(self, check: str) -> None:
        self._check = check

    def tick(self) -> None:
        if self._terminal is None or not self._check or monotonic() < self._next_at:
            return
        self._next_at, self._is_shown = monotonic() + _EVERY_SECONDS, True
        self._draw(f" [{self._check}, {monotonic() - self._started:.0f} s{self._hint}]")

    def clear(self) -> None:
        if self._is_shown:
            self._draw("")
        self._is_shown, self._check = False, ""

    def close(self) -> None:
        if self._terminal is not None:
            os.close(self._terminal)

    def _draw(self, text: str) -> None:
        assert self._terminal is not None
        # Save the cursor, write without wrapping, and go back, so that pytest's line continues.
        os.write(self._terminal, f"\x1b7\x1b[?7l\x1b[K{text}\x1b[?7h\x1b8".encode())
