"""A line on standard error that says how far a long run has got."""

import sys
import time
from collections.abc import Iterable, Iterator

_QUIET_SECONDS = 0.1


class Progress:
    """Shows nothing unless standard error is a terminal, and the run is long enough to notice."""

    def __init__(self) -> None:
        self._enabled = sys.stderr is not None and sys.stderr.isatty()
        self._quiet_until = time.monotonic() + _QUIET_SECONDS
        self._shown = ""

    def show(self, text: str) -> None:
        if self._enabled and text != self._shown and time.monotonic() >= self._quiet_until:
            self._overwrite(text)

    def clear(self) -> None:
        if self._shown:
            self._overwrite("")

    def watch(self, blocks: Iterable[bytes], size: int) -> Iterator[bytes]:
        """Pass on the blocks of a file of ``size`` bytes. The size of a pipe is 0."""
        done = 0
        for block in blocks:
            done += len(block)
            self.show(
                f"reading: {done / size:.0%}" if done <= size else f"reading: {done >> 20} MiB"
            )
            yield block

    def _overwrite(self, text: str) -> None:
        # Spaces rather than an escape sequence, which not every terminal knows.
        print(f"\r{text:{len(self._shown) or 1}}", end="\r", file=sys.stderr, flush=True)
        self._shown = text
