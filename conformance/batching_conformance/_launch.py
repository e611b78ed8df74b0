"""Putting a gate together: a contract, a way to run the implementation, and sources of cases."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from batching_conformance._core.abort import Unusable
from batching_conformance._core.executor import Executor
from batching_conformance._core.gate import Expectations, Gate
from batching_conformance._core.runner import Runner, Tick, do_nothing
from batching_conformance._core.sampling import Arrival, Sampler
from batching_conformance._core.subject import Subject, contract_of
from batching_conformance._core.workers import Workers
from batching_conformance._registry import KINDS
from batching_conformance._reports.findings import FindingWriter
from batching_conformance._runners.conditions import DEFAULT_TIMEOUT, Conditions
from batching_conformance._runners.draws import Draws
from batching_conformance._runners.in_process import InProcess
from batching_conformance._runners.node import NodeProgram
from batching_conformance._runners.program import Program
from batching_conformance._runners.worker import Worker


@dataclass(frozen=True)
class RunSettings:
    """What holds for all the implementations of a run."""

    effort: str = "gate"
    seed: int = 0
    timeout: float = DEFAULT_TIMEOUT
    tolerance_ms: float | None = None
    in_process: bool = False
    traffic: Sequence[Arrival] = ()


class Launcher:
    """Makes the gates of one run. Closing it ends every process that they started.

    ``folder`` is where relative names start.
    """

    def __init__(self, settings: RunSettings, folder: str, tick: Tick = do_nothing) -> None:
        self._settings = settings
        self._conditions = Conditions(folder, settings.timeout, tick)
        self._resources = contextlib.ExitStack()
        self._draws: dict[str, Draws] = {}

    def gate(self, subject: Subject, expectations: Expectations) -> Gate[Any]:
        settings, tick = self._settings, self._conditions.tick
        sampler = Sampler(settings.effort, settings.seed, settings.traffic, settings.tolerance_ms)
        workers = Workers(partial(self._executor, subject, self.draws_for(subject)), tick)
        arguments_for = partial(self._arguments_for, subject, expectations)
        write = cache(FindingWriter(subject, settings.timeout, arguments_for).write)
        gate = Gate(subject, workers, sampler, expectations, write)
        self._resources.callback(gate.close)
        return gate

    def draws_for(self, subject: Subject) -> Draws:
        strategy = subject.kind.strategy
        if strategy not in self._draws:
            self._draws[strategy] = Draws(strategy, self._settings.effort, self._settings.seed)
            self._resources.callback(self._draws[strategy].close)
        return self._draws[strategy]

    def subjects_in(self, program: Subject) -> list[Subject]:
        """Ask a program which contracts it speaks. Raises `Unusable`."""
        with contextlib.closing(Program(program.target, None, self._conditions)) as runner:
            runner.start()
        spoken = [kind for name, kind in KINDS.items() if name in runner.contracts]
        if known := [kind.name for kind in spoken if contract_of(kind).wire]:
            return [program._replace(kind_name=name) for name in known]
        raise Unusable(
            f"the program offers the contracts {runner.contracts}; "
            'it needs "scheduler", "simulator" or "batcher"'
        )

    def close(self) -> None:
        self._resources.close()

    def _arguments_for(self, subject: Subject, expectations: Expectations, rule: str) -> list[str]:
        """With these, pytest checks one rule just as this run does."""
        settings, usual = self._settings, RunSettings()
        options = {
            "cmd": subject.target if subject.is_program else None,
            "effort": None if settings.effort == usual.effort else settings.effort,
            "seed": None if settings.seed == usual.seed else settings.seed,
            "timeout": None if settings.timeout == usual.timeout else settings.timeout,
            "tolerance": settings.tolerance_ms,
            "require": rule if rule in {*expectations.required, *expectations.accepted} else None,
        }
        flags = [
            f"--batching-{name}={value}" for name, value in options.items() if value is not None
        ]
        return [*flags, f"{subject.node_id}::{rule}"]

    def _executor(self, subject: Subject, draws: Draws, tick: Tick) -> Executor[Any]:
        runner = self._runner(subject, replace(self._conditions, tick=tick))
        return Executor(
            subject.contract, runner, self._settings.timeout, partial(draws.cases, tick)
        )

    def _runner(self, subject: Subject, conditions: Conditions) -> Runner:
        if subject.is_program:
            return Program(subject.target, subject.wire, conditions)
        if not subject.kind.is_python:
            return NodeProgram(subject.target, subject.wire, conditions)
        if self._settings.in_process:
            return InProcess(subject.target, subject.contract.driver, conditions)
        return Worker(subject.target, subject.contract.driver, conditions, subject.kind.contract)
