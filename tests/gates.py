"""Driving the engine without pytest in between, which is several times quicker."""

import contextlib
import os
import subprocess
import sys
from functools import cache

from batching_conformance._engine.draws import Draws
from batching_conformance._engine.gate import Gate
from batching_conformance._engine.launch import runner_for
from batching_conformance._engine.sampling import Sampler
from batching_conformance._engine.subject import Subject
from batching_conformance._reports.verdict import Verdict
from batching_conformance._runners.base import Conditions

VALID = {
    "scheduler": "batching_reference:BatchScheduler",
    "simulator": "batching_reference:continuous_batching_sim",
    "async": "corpus.reference_batcher:adapter",
}


@cache
def _recipes(effort):
    with contextlib.closing(Draws(effort, 0)) as draws:
        return draws.recipes()


@contextlib.contextmanager
def open_gate(contract, target, effort="gate", accepted=(), traffic=(), timeout=30):
    subject = Subject(contract, target, target)
    runner = runner_for(subject, Conditions(os.getcwd(), timeout, lambda: None), in_process=False)
    sampler = Sampler(effort, 0, lambda: _recipes(effort), traffic)
    gate = Gate(subject, runner, sampler, timeout, dict.fromkeys(accepted, "a reason"))
    with contextlib.closing(gate):
        gate.open()
        yield gate


def verdict_of(contract, target, effort="quick", **options):
    with open_gate(contract, target, effort, **options) as gate:
        outcomes = list(map(gate.run, gate.check_ids))
        scope = gate.scope
        return Verdict(
            gate.subject,
            gate.check_ids,
            outcomes,
            (),
            gate.accepted,
            scope.not_applicable,
            scope.notes,
        )


def broken_rules(verdict):
    return [finding.rule for finding in verdict.findings]


def first_finding(contract, target, first=()):
    """The first that the default gate comes to, with the checks in `first` run first."""
    with open_gate(contract, target) as gate:
        checks = sorted(gate.check_ids, key=lambda check: check not in first)
        return next(filter(None, (gate.run(check).finding for check in checks)), None)


def on_another(source, target, other):
    """A test to paste, made to import `other` in place of `target`."""
    module, (other_module, other_name) = target.partition(":")[0], other.split(":")
    line = next(line for line in source.splitlines() if line.startswith(f"from {module} import "))
    return source.replace(line, f"from {other_module} import {other_name} as {line.split()[-1]}")


def passes_in_fresh_process(source, folder):
    file = folder / "pasted.py"
    file.write_text(source, encoding="utf-8")
    code = (
        f"import runpy, sys; sys.path = {sys.path!r}; names = runpy.run_path({str(file)!r})\n"
        "test, = [test for name, test in names.items() if name.startswith('test_')]\n"
        "sys.setrecursionlimit(sys.getrecursionlimit() - 30)  # what pytest's frames would take\n"
        "print('loaded', flush=True); test()"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=120)
    assert b"loaded" in run.stdout, run.stderr.decode()
    return run.returncode == 0
