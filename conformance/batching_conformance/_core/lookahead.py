"""A second worker, which scans later checks while the first is busy with earlier ones."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import Generic

from batching_conformance._core.abort import Unusable
from batching_conformance._core.executor import Executor
from batching_conformance._core.rules import Case
from batching_conformance._core.runner import Tick
from batching_conformance._core.scan import Report, Scan


class _Stopped(Exception):
    """Raised in a thread whose reports are no longer wanted."""


class Lookahead(Generic[Case]):
    """Runs scans in a worker of its own, which a thread watches for crashes and hangs.

    Which checks it gets is fixed by the contract, and each `begin` starts a new process. So the
    cases that a process has played never depend on which of the two workers was quicker.
    """

    def __init__(self, new_executor: Callable[[Tick], Executor[Case]], tick: Tick) -> None:
        self._new_executor, self._tick = new_executor, tick
        self._reports: dict[str, Future[Report[Case] | None]] = {}
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []

    def begin(self, scans: Sequence[Scan[Case]]) -> None:
        if not scans:
            return
        stop = self._stop = threading.Event()

        def tick() -> None:
            if stop.is_set():
                raise _Stopped

        self._reports = {scan.check.id: Future() for scan in scans}
        arguments = self._new_executor(tick), scans, list(self._reports.values())
        self._threads.append(threading.Thread(target=_scan_all, args=arguments, daemon=True))
        self._threads[-1].start()

    @property
    def has_begun(self) -> bool:
        """Whether a second worker has been started since the last `close`."""
        return bool(self._threads)

    def has(self, check_id: str) -> bool:
        return check_id in self._reports

    def take(self, check_id: str) -> Report[Case] | None:
        """Wait for a check's report. None if the first worker has to scan it."""
        if check_id not in self._reports:
            return None
        while not wait([self._reports[check_id]], timeout=0.05).done:
            self._tick()
        return self._reports.pop(check_id).result()

    def stop(self) -> None:
        """Give up the reports that were not taken."""
        if self._reports:
            self._stop.set()
        self._reports = {}

    def close(self) -> None:
        self.stop()
        while self._threads:
            self._threads.pop().join()


def _scan_all(
    executor: Executor[Case],
    scans: Sequence[Scan[Case]],
    reports: Sequence[Future[Report[Case] | None]],
) -> None:
    try:
        # A module may take a port or a lock as it is imported. Then one worker does it all.
        with contextlib.suppress(Unusable, _Stopped):
            executor.drawn()  # Until then, Hypothesis has the second core.
            executor.runner.start()
            for scan, future in zip(scans, reports, strict=True):
                try:
                    future.set_result(report := executor.scan(scan))
                except Exception as error:
                    future.set_exception(error)
                    return
                if report.failure is not None:
                    return
            executor.close()
    finally:
        for future in reports:
            if not future.done():
                future.set_result(None)
        executor.restart()
