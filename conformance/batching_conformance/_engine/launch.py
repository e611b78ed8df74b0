"""Choosing how to run an implementation."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from batching_conformance._abort import Unusable
from batching_conformance._engine.subject import Subject
from batching_conformance._registry import KINDS
from batching_conformance._runners.base import Conditions, Runner
from batching_conformance._runners.in_process import InProcess
from batching_conformance._runners.program import Program
from batching_conformance._runners.worker import Worker


def runner_for(subject: Subject, conditions: Conditions, in_process: bool) -> Runner:
    contract = subject.kind.contract()
    if subject.is_program:
        return Program(subject.target, contract.wire, conditions)
    return (InProcess if in_process else Worker)(subject.target, contract.drive, conditions)


def subjects_in(program: Subject, conditions: Conditions) -> Sequence[Subject]:
    """Ask a program which contracts it speaks. Raises `Unusable`."""
    with closing(Program(program.target, None, conditions)) as runner:
        runner.start()
    spoken = [name for name in KINDS if name in runner.contracts]
    if known := [name for name in spoken if KINDS[name].contract().wire]:
        return [replace(program, contract=name) for name in known]
    raise Unusable(
        f'the program offers the contracts {runner.contracts}; it needs "scheduler" or "simulator"'
    )
