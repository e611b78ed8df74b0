"""Running cases on one implementation, and judging what comes back."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic

from batching_conformance._abort import Abort, Unusable
from batching_conformance._engine.contract import Case, Contract, Counterexample, Relaxation
from batching_conformance._runners.base import Runner

# Budgets are counted in work, never in seconds, so that a busy machine finds the same cases.
_CASE_COST = 40
_RESTART_COST = 12_000
_HANG_COST = 80_000
_LARGEST_CHUNK = 20_000
_REMEMBERED_CASES = 200


@dataclass(frozen=True)
class Standard(Generic[Case]):
    """What is asked of an implementation: the contract, less some relaxations."""

    relaxations: tuple[Relaxation[Case], ...] = ()

    def narrow(self, case: Case) -> Case | None:
        for relaxation in self.relaxations:
            if relaxation.narrow is not None:
                narrowed = relaxation.narrow(case)
                if narrowed is None:
                    return None
                case = narrowed
        return case


@dataclass
class _Chunk(Generic[Case]):
    cases: Sequence[Case]
    weights: list[int]
    observed: list[Any] | None = None


class Bench(Generic[Case]):
    """It is also the `Lab` that contracts experiment in."""

    def __init__(self, contract: Contract[Case], runner: Runner, timeout: float) -> None:
        self.contract, self.runner, self.timeout = contract, runner, timeout
        self._opaque_cases = not (contract.reports_steps and runner.sees_steps)
        # What the searches covered, and what everything cost, experiments included.
        self.cases = self.work = self.cost = 0
        self.recent: deque[Case] = deque(maxlen=_REMEMBERED_CASES)
        # What applies to this implementation at all, before any known failure.
        self.baseline: Standard[Case] = Standard()
        self._experiments: dict[Case, Any] = {}
        self._under_way: _Chunk[Case] | None = None
        self._sent_at = self._busy_seconds = 0.0
        self._work_timed = 1

    def observe(self, case: Case) -> Any:
        if case not in self._experiments:
            self._experiments[case] = self.observe_all([case])[0]
        return self._experiments[case]

    def observe_all(self, cases: Sequence[Case]) -> list[Any]:
        """One result a case, up to the first that ends the process. None is a result lost."""
        return self._collect(self._send(cases, list(map(self.contract.weigh, cases))))

    def test(self, case: Case) -> Counterexample[Case] | None:
        if self.baseline.narrow(case) != case:
            return None
        return self.assess(case, self.observe(case), self.baseline)

    def assess(
        self, case: Case, observed: Any, standard: Standard[Case], prefer: str | None = None
    ) -> Counterexample[Case] | None:
        """The first mismatch that the standard does not excuse; one of ``prefer``, if any."""
        if observed is None:
            return None
        first = None
        for mismatch in self.contract.judge(case, observed):
            found = Counterexample(case, observed, mismatch)
            if not self._excused(found, standard):
                if prefer is None or mismatch.rule in (prefer, None):
                    return found
                first = first or found
        return first

    def search(
        self, cases: Iterable[Case], standard: Standard[Case], prefer: str | None = None
    ) -> Iterator[Counterexample[Case]]:
        """Yield each failing case. While one chunk is judged, the next is already running."""
        if standard.relaxations:
            cases = (case for case in map(standard.narrow, cases) if case is not None)
        previous: _Chunk[Case] | None = None
        for chunk_cases, weights in self._chunks(cases):
            if previous is not None and not self._came_back_whole(previous):
                yield from self._judge(previous, standard, prefer)
                previous = None
            chunk = self._send(chunk_cases, weights)
            if previous is not None:
                yield from self._judge(previous, standard, prefer)
            previous = chunk
        if previous is not None:
            yield from self._judge(previous, standard, prefer)

    def restart(self) -> None:
        self._settle()
        self.runner.reset()
        self.cost += _RESTART_COST

    def close(self) -> None:
        if self._under_way is not None:
            self._under_way = None
            self.runner.reset()
        self.runner.close()

    @contextmanager
    def impatient(self) -> Iterator[None]:
        """Give up sooner, while shrinking a case that is known to hang."""
        timeout, self.timeout = self.timeout, min(self.timeout, max(self.timeout / 20, 0.2))
        try:
            yield
        finally:
            self.timeout = timeout

    def _excused(self, found: Counterexample[Case], standard: Standard[Case]) -> bool:
        if found.is_fatal:
            return False
        return any(r.excuses is not None and r.excuses(found, self) for r in standard.relaxations)

    def _chunks(self, cases: Iterable[Case]) -> Iterator[tuple[list[Case], list[int]]]:
        """Chunks start small and double, so that an early failure wastes little."""
        chunk: list[Case] = []
        weights: list[int] = []
        load, limit = 0.0, 1000
        for case in cases:
            weight = self.contract.weigh(case)
            chunk.append(case)
            weights.append(weight)
            load += weight * self.contract.unit_cost + 10
            if load >= limit:
                yield chunk, weights
                chunk, weights, load, limit = [], [], 0, min(2 * limit, _LARGEST_CHUNK)
        if chunk:
            yield chunk, weights

    def _came_back_whole(self, chunk: _Chunk[Case]) -> bool:
        last = self._collect(chunk)[-1]
        return not (isinstance(last, Abort) and last.fatal)

    def _judge(
        self, chunk: _Chunk[Case], standard: Standard[Case], prefer: str | None
    ) -> Iterator[Counterexample[Case]]:
        observations = self._collect(chunk)
        for case, weight, observed in zip(chunk.cases, chunk.weights, observations, strict=False):
            self.cases += 1
            self.work += weight
            if found := self.assess(case, observed, standard, prefer):
                yield found
            self.recent.append(case)
        if not self._came_back_whole(chunk):
            # No counterexample came of it, but the rest of the chunk was lost with the process.
            raise Unusable(f"it {observations[-1].what}\n{observations[-1].details}")

    def _send(self, cases: Sequence[Case], weights: list[int]) -> _Chunk[Case]:
        self._settle()
        self.runner.send(cases)
        self.cost += round(sum(weights) * self.contract.unit_cost) + _CASE_COST * len(cases)
        self._under_way, self._sent_at = _Chunk(cases, weights), time.monotonic()
        return self._under_way

    def _collect(self, chunk: _Chunk[Case]) -> list[Any]:
        if chunk.observed is None:
            self._settle()
        assert chunk.observed is not None
        return chunk.observed

    def _settle(self) -> None:
        chunk, self._under_way = self._under_way, None
        if chunk is None:
            return
        # Where no progress shows within a case, a large one is given time in proportion.
        pace = 4 * self._busy_seconds / self._work_timed if self._opaque_cases else 0.0
        chunk.observed = self.runner.receive([self.timeout + pace * w for w in chunk.weights])
        last = chunk.observed[-1]
        if isinstance(last, Abort) and last.fatal:
            self.cost += _HANG_COST if last.kind == "hung" else _RESTART_COST
        else:
            self._busy_seconds += time.monotonic() - self._sent_at
            self._work_timed += sum(chunk.weights)
