"""Playing cases on one implementation, and counting what that costs."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, Protocol, runtime_checkable

from batching_conformance._core.abort import Unusable, ended_the_process
from batching_conformance._core.contract import Contract
from batching_conformance._core.rules import Case
from batching_conformance._core.runner import Runner
from batching_conformance._core.scan import Played, Report, Scan
from batching_conformance._real_time import monotonic

# Budgets are counted in work, never in seconds, so that a busy machine finds the same cases.
_CASE_COST = 40
_RESTART_COST = 12_000
_HEAVY_RESTART_COST = 500_000
_HANG_COST = 80_000
# The only limit in seconds. It changes how far a failure is shrunk, never whether one is found.
_SLOW_START_SECONDS = 2
_MANY_IMPORTS = 200
_FIRST_CHUNK, _LARGEST_CHUNK = 1000, 20_000


@runtime_checkable
class Scanner(Protocol):
    """A `Runner` that can take a whole scan off this process's hands: a worker."""

    # How many modules the implementation has imported.
    imports: int

    def scan(
        self,
        scan: Scan[Case],
        patience: Callable[[Case], float],
        drawn: Callable[[], Sequence[Case]],
    ) -> Report[Case]:
        """``patience`` says how many seconds a case may go without progress."""


@dataclass
class _Chunk(Generic[Case]):
    cases: Sequence[Case]
    observed: list[Any] | None = None


class Executor(Generic[Case]):
    """Sends cases and scans to a `Runner`, and returns what came of them.

    The checks, the shrinker and replays all go through it. ``cost`` is the work done so far,
    against which they keep their budgets. ``drawn`` waits for the cases that Hypothesis draws.
    """

    def __init__(
        self,
        contract: Contract[Case],
        runner: Runner,
        timeout: float,
        drawn: Callable[[], Sequence[Case]] = tuple,
    ) -> None:
        self.contract, self.runner, self.timeout, self.drawn = contract, runner, timeout, drawn
        self._played: Played[Case] = Played()
        self.cost = 0
        # How long the implementation took to start, once the gate has opened it.
        self.start_seconds = math.inf
        self._under_way: _Chunk[Case] | None = None
        self._sent_at = self._busy_seconds = 0.0
        self._work_timed = 1

    @property
    def restarts_slowly(self) -> bool:
        """Whether restarts are too slow for shrinking a crash."""
        return self.contract.driver.is_heavy and self.start_seconds > _SLOW_START_SECONDS

    @property
    def has_room_for_a_second_worker(self) -> bool:
        """Not if it may hold a model. Imports tell that, and unlike seconds they never vary."""
        if not isinstance(self.runner, Scanner):
            return False
        return not self.contract.driver.is_heavy or self.runner.imports < _MANY_IMPORTS

    @property
    def _restart_cost(self) -> int:
        return _HEAVY_RESTART_COST if self.restarts_slowly else _RESTART_COST

    def scan(self, scan: Scan[Case]) -> Report[Case]:
        if not isinstance(self.runner, Scanner):
            return scan.run(self.stream, self.drawn, self._played)
        self._receive()
        self.runner.start()
        began = monotonic()
        report = self.runner.scan(scan, self._patience, self.drawn)
        if report.failure is None:
            self._busy_seconds += monotonic() - began
            self._work_timed += report.work
        self.count(report)
        return report

    def count(self, report: Report[Case]) -> None:
        """Add the cost of a scan that a worker ran, which may be another executor's."""
        self._count(report.cases, report.work, report.failure and report.failure.observed)

    def play(self, cases: Sequence[Case]) -> list[Any]:
        """One result a case, up to the first that ends the process. None is a result lost."""
        return self._results(self._send(cases))

    def play_one(self, case: Case) -> Any:
        return self.play([case])[0]

    def stream(self, cases: Iterable[Case]) -> Iterator[tuple[Case, Any]]:
        """Each case with its result, up to the first that ends the process.

        While the caller judges one chunk of results, the next is already being played.
        """
        previous: _Chunk[Case] = _Chunk([], [])
        for chunk in self._chunks(cases):
            if any(map(ended_the_process, self._results(previous)[-1:])):
                break
            following = self._send(chunk)
            yield from zip(previous.cases, self._results(previous), strict=True)
            previous = following
        yield from zip(previous.cases, self._results(previous), strict=False)

    def restart(self) -> None:
        """Make the next case run in a new process. Results under way are given up."""
        self._under_way = None
        self.runner.reset()
        self.cost += self._restart_cost

    def close(self) -> None:
        if self._under_way is not None:
            self.restart()
        self.runner.close()

    @contextmanager
    def impatient(self) -> Iterator[None]:
        """Give up sooner, while shrinking a case that is known to hang."""
        timeout, self.timeout = self.timeout, min(self.timeout, max(self.timeout / 20, 0.2))
        try:
            yield
        finally:
            self.timeout = timeout

    def _chunks(self, cases: Iterable[Case]) -> Iterator[list[Case]]:
        """Chunks start small and double, so that an early failure wastes little."""
        chunk: list[Case] = []
        load, limit = 0, _FIRST_CHUNK
        for case in cases:
            chunk.append(case)
            load += self.contract.cost(case) + 10
            if load >= limit:
                yield chunk
                chunk, load, limit = [], 0, min(2 * limit, _LARGEST_CHUNK)
        if chunk:
            yield chunk

    def _send(self, cases: Sequence[Case]) -> _Chunk[Case]:
        self._receive()
        self.runner.send(cases)
        self._under_way, self._sent_at = _Chunk(cases), monotonic()
        return self._under_way

    def _results(self, chunk: _Chunk[Case]) -> list[Any]:
        if chunk.observed is None:
            self._receive()
        assert chunk.observed is not None
        return chunk.observed

    def _receive(self) -> None:
        chunk, self._under_way = self._under_way, None
        if chunk is None:
            return
        chunk.observed = self.runner.receive(list(map(self._patience, chunk.cases)))
        work, last = sum(map(self.contract.work, chunk.cases)), chunk.observed[-1]
        self._count(len(chunk.cases), work, last)
        if not ended_the_process(last):
            self._busy_seconds += monotonic() - self._sent_at
            self._work_timed += work

    def _count(self, cases: int, work: int, last_result: Any) -> None:
        self.cost += round(work * self.contract.unit_cost) + _CASE_COST * cases
        if not ended_the_process(last_result):
            return
        if last_result.kind == "accident":
            what = f"it {last_result.what}, which no rule is to blame for"
            raise Unusable(f"{what}\n{last_result.details}")
        self.cost += self._restart_cost + (_HANG_COST if last_result.kind == "hung" else 0)

    def _patience(self, case: Case) -> float:
        """Where no progress shows within a case, a large one is given time in proportion."""
        if self.contract.driver.reports_steps and self.runner.sees_steps:
            return self.timeout
        seconds_per_unit = 4 * self._busy_seconds / self._work_timed
        return self.timeout + seconds_per_unit * self.contract.work(case)
