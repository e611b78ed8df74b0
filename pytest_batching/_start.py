"""From the options to an open gate for each implementation."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import pytest

from batching_conformance._abort import NotFound, Unusable
from batching_conformance._engine.draws import Draws
from batching_conformance._engine.gate import Gate
from batching_conformance._engine.launch import runner_for, subjects_in
from batching_conformance._engine.sampling import Sampler
from batching_conformance._engine.subject import Subject
from batching_conformance._runners.base import Conditions
from batching_conformance._runners.target import Import
from batching_conformance._text import suggestion
from pytest_batching import _options
from pytest_batching._exit_guard import exit_guarded
from pytest_batching._fixtures import LOADERS
from pytest_batching._known_failures import known_failures
from pytest_batching._nodes import ChosenGate, SuitePlugin
from pytest_batching._progress import Progress
from pytest_batching._selection import Choice, Selection, select
from pytest_batching._settings import Settings, read_settings
from pytest_batching._summary import SummaryPlugin
from pytest_batching._typed import Typed, read_typed
from pytest_batching._verdicts import VerdictPlugin


def start(config: pytest.Config) -> None:
    typed = read_typed(config)
    selection = select(config, typed)
    if selection.suite:
        gates = _start_suite(config, selection, typed)
    else:
        gates = []
        _refuse_idle_flags(config, selection, typed)
    by_subject = {chosen.gate.subject: chosen.gate for chosen in gates}
    loaders: dict[str, Callable[[], Any]] = {
        choice.subject.name: partial(
            _load_for_fixture, config, choice.subject, by_subject.get(choice.subject)
        )
        for choice in _python_schedulers(selection.suite) or _python_schedulers(selection.standing)
    }
    config.stash[LOADERS] = loaders


def _python_schedulers(choices: Sequence[Choice]) -> list[Choice]:
    return [c for c in choices if c.subject.contract == "scheduler" and not c.subject.is_program]


def _refuse_idle_flags(config: pytest.Config, selection: Selection, typed: Typed) -> None:
    """A command that asks for a gate and names nothing to check must not come out green."""
    flags = _options.flags_in_effect(config)
    if idle := [flag for flag in flags if typed.has_flag(flag) or flag == "--batching-only"]:
        hint = "add --batching-impl=module:attr, or another flag that selects"
        if selection.standing:
            hint = "a typed path leaves the standing ones out, unless --batching-only is given"
        raise pytest.UsageError(f"{idle[0]}: no implementation is selected; {hint}")


def _start_suite(config: pytest.Config, selection: Selection, typed: Typed) -> list[ChosenGate]:
    settings, is_xdist_worker = read_settings(config), hasattr(config, "workerinput")
    runs_checks = not (config.pluginmanager.has_plugin("dsession") or typed.runs_nothing)
    resources = contextlib.ExitStack()
    config.add_cleanup(resources.close)
    progress = Progress(runs_checks and not is_xdist_worker, settings.run.effort != "quick")
    resources.callback(progress.close)

    @cache
    def draws() -> Draws:
        return resources.enter_context(
            contextlib.closing(Draws(settings.run.effort, settings.run.seed))
        )

    is_whole = not typed.keyword and any(not (c.only or c.saved) for c in selection.suite)
    if runs_checks and is_whole and not is_xdist_worker:
        draws()  # begins now, to be ready by the time the differential check wants it
    sampler = Sampler(
        settings.run.effort, settings.run.seed, lambda: draws().recipes(), settings.traffic
    )
    conditions = Conditions(str(config.invocation_params.dir), settings.timeout, progress.tick)
    gates: list[ChosenGate] = []
    for chosen in _gates(config, selection.suite, settings, sampler, conditions):
        resources.callback(chosen.gate.close)
        _open(chosen)
        # One worker at a time: the others start again when their turn comes.
        if gates or not runs_checks:
            chosen.gate.close()
        gates.append(chosen)
    _check_all_is_used(gates, settings)
    if selection.replaces_own_tests:
        config.args = []
    config.pluginmanager.register(SuitePlugin(gates, progress), "batching-suite")
    if not is_xdist_worker:
        resources.enter_context(exit_guarded())
        verdicts = VerdictPlugin(gates, settings, typed)
        config.pluginmanager.register(verdicts, "batching-verdicts")
        config.pluginmanager.register(SummaryPlugin(gates, settings, verdicts), "batching-summary")
    return gates


def _gates(
    config: pytest.Config,
    choices: Sequence[Choice],
    settings: Settings,
    sampler: Sampler,
    conditions: Conditions,
) -> Iterator[ChosenGate]:
    expanded = [pair for choice in choices for pair in _by_contract(choice, conditions)]
    accepted = known_failures(config, [choice.subject for choice, _ in expanded])
    for choice, error in expanded:
        subject = choice.subject
        runner = runner_for(subject, conditions, settings.in_process)
        gate: Gate[Any] = Gate(
            subject, runner, sampler, settings.timeout, accepted[subject], choice.saved
        )
        if error is not None:
            gate.refuse(error)
        yield ChosenGate(choice, gate)


def _by_contract(choice: Choice, conditions: Conditions) -> list[tuple[Choice, str | None]]:
    """A program says which contracts it speaks. One that cannot comes with the reason."""
    if not choice.subject.is_program or choice.saved is not None:
        return [(choice, None)]
    try:
        subjects = subjects_in(choice.subject, conditions)
    except Unusable as error:
        return [(choice, str(error).strip())]
    if not choice.is_by_id:
        return [(replace(choice, subject=subject), None) for subject in subjects]
    is_spoken = choice.subject in subjects
    return [(choice, None if is_spoken else f"it offers no {choice.subject.contract}")]


def _open(chosen: ChosenGate) -> None:
    try:
        if chosen.gate.load_error is None:
            chosen.gate.open()
    except NotFound as error:
        if not chosen.choice.is_registered:
            raise pytest.UsageError(f"{chosen.choice.origin}: {error}") from None
        chosen.gate.refuse(f"its entry point names {chosen.gate.subject.target}, but {error}")


def _check_all_is_used(gates: Sequence[ChosenGate], settings: Settings) -> None:
    for chosen in gates:
        checks = chosen.gate.check_ids
        for check in sorted((chosen.choice.only or frozenset()).difference(checks)):
            if chosen.gate.load_error is None:
                hint = suggestion(check, checks) or "--collect-only lists them"
                raise pytest.UsageError(
                    f"{chosen.gate.subject.node_id} has no check {check}; {hint}"
                )
    if settings.traffic and not any(chosen.gate.contract.traffic for chosen in gates):
        raise pytest.UsageError(
            "--batching-trace is for schedulers and simulators; none is selected"
        )


def _load_for_fixture(config: pytest.Config, subject: Subject, gate: Gate[Any] | None) -> Any:
    if gate is not None and gate.is_dangerous:
        problem = "it crashes, hangs or cannot be imported, so it is kept out of pytest's process"
    else:
        try:
            with contextlib.chdir(config.invocation_params.dir):
                return Import.parse(subject.target).load()
        except Unusable as error:
            problem = str(error)
    pytest.fail(f"{subject.name}: {problem}", pytrace=False)
