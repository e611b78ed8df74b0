"""Running gates without pytest in between, which is several times quicker."""

import atexit
import contextlib
import os
import subprocess
import sys
from dataclasses import replace
from functools import cache

from batching_conformance._core.gate import Expectations
from batching_conformance._core.subject import Subject
from batching_conformance._launch import Launcher, RunSettings
from batching_conformance._reports.verdict import Verdict

VALID = {
    "scheduler": "batching_reference:BatchScheduler",
    "simulator": "batching_reference:continuous_batching_sim",
    "async": "corpus.async_batchers.reference:adapter",
    "threaded": "corpus.threaded_batchers.valid_designs:ConditionAndWorker",
    "engine": "batching_reference:ContinuousBatcher",
}

# A trace with weights or keys can be played only on an adapter that declares them.
VALID_WITH_BUDGET_AND_KEYS = {
    "async": "corpus.async_batchers.reference:budget_and_keys",
    "threaded": "corpus.threaded_batchers.valid_packing:AccumulatesByPartition",
}


@cache
def _launcher(settings):
    """One for each effort and seed, so that Hypothesis draws only once."""
    launcher = Launcher(settings, os.getcwd())
    atexit.register(launcher.close)
    return launcher


@contextlib.contextmanager
def open_gate(contract, target, effort="gate", accepted=(), required=(), **settings):
    launcher = _launcher(replace(RunSettings(effort, timeout=30), **settings))
    expectations = Expectations(dict.fromkeys(accepted, "a reason"), required)
    with contextlib.closing(launcher.gate(Subject(contract, target, target), expectations)) as gate:
        gate.open()
        yield gate


def verdict_of(contract, target, effort="quick", checks=None, **options):
    with open_gate(contract, target, effort, **options) as gate:
        return Verdict(
            gate.subject,
            gate.check_ids,
            list(map(gate.run, checks or gate.check_ids)),
            accepted=gate.expectations.accepted,
            not_applicable=gate.applicability.not_applicable,
            notes=gate.applicability.notes,
            declared=gate.applicability.declared,
            advisory=gate.advisory,
        )


def broken_rules(verdict):
    return [finding.rule for finding in verdict.findings]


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
