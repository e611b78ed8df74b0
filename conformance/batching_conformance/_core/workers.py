"""Sharing the scans of one implementation between two workers."""

from collections.abc import Callable, Iterable
from typing import Generic

from batching_conformance._core.executor import Executor
from batching_conformance._core.lookahead import Lookahead
from batching_conformance._core.rules import Case
from batching_conformance._core.runner import Tick
from batching_conformance._core.scan import Report, Scan


class Workers(Generic[Case]):
    """Answers each of `Search`'s scans, from the ``first`` worker, from a second, or from both.

    The second scans its share ahead, on the guess that no fault turns up. All else, such as
    shrinking, is the first one's. A program, or an engine that may hold a model, has only that.
    So has an implementation from the moment that it finds a port, a lock or a file in use.
    """

    def __init__(self, new_executor: Callable[[Tick], Executor[Case]], tick: Tick) -> None:
        self.first, self._second = new_executor(tick), Lookahead(new_executor, tick)
        self._is_ahead = self._has_clashed = False

    def look_ahead(self, scans: Iterable[Scan[Case]]) -> None:
        """Set the second worker to its share of these, unless it is at work already."""
        if self._is_ahead or self._has_clashed or not self.first.has_room_for_a_second_worker:
            return
        self.first.runner.start()  # now, in case only one process can import it
        contract = self.first.contract
        ids = {*contract.second_worker_rules, *(search.id for search in contract.searches)}
        share = (scan for scan in scans if scan.check.id in ids)
        self._second.begin([one._replace(half=1) if one.check.is_shared else one for one in share])
        self._is_ahead = True

    def stop_looking_ahead(self) -> None:
        """The guess was wrong: a fault has turned up, and the scope is about to change."""
        self._second.stop()
        self._is_ahead = False

    def scan(self, scan: Scan[Case]) -> list[Report[Case]]:
        """One report, or one for each half of the cases."""
        if scan.check.is_shared and self._second.has(scan.check.id):
            reports = [self.first.scan(scan._replace(half=0)), self._take(scan._replace(half=1))]
        else:
            reports = [self._take(scan)]
        if self._second.has_begun and any(_may_have_clashed(scan, one) for one in reports):
            # The first worker is not restarted, so that what it has leaked itself still shows.
            self._second.close()
            self._has_clashed = True
            return [self.first.scan(scan)]
        return reports

    def close(self) -> None:
        self._second.stop()
        try:
            self.first.close()
        finally:
            self._second.close()

    def _take(self, scan: Scan[Case]) -> Report[Case]:
        if report := self._second.take(scan.check.id):
            self.first.count(report)
            return report
        return self.first.scan(scan)


def _may_have_clashed(scan: Scan[Case], report: Report[Case]) -> bool:
    if report.failure is None:
        return False
    found = scan.scope.judge(report.failure.case, report.failure.observed).found
    return bool(found and found.mismatch.abort and found.mismatch.abort.may_be_a_clash)
