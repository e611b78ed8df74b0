"""From the options to an open gate for each implementation."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import pytest

from batching_conformance._api import (
    Expectations,
    Gate,
    Import,
    Launcher,
    NotFound,
    Subject,
    Unusable,
    one_line,
    suggestion,
)
from pytest_batching import _options
from pytest_batching._command_line import CommandLine, read_command_line
from pytest_batching._expectations import known_failures, required_rules, unmet_requirements
from pytest_batching._fixtures import LOADERS
from pytest_batching._guards import CheckTracker
from pytest_batching._nodes import ChosenGate, SuitePlugin
from pytest_batching._progress import Progress
from pytest_batching._selection import Choice, Selection, select
from pytest_batching._settings import Settings, discard_old_reports, read_settings
from pytest_batching._verdicts import VerdictPlugin


def start(config: pytest.Config) -> None:
    """Select, open the gates, and register the plugins that run them. Raises `UsageError`."""
    command_line = read_command_line(config)
    try:
        selection = select(config, command_line)
        gates = _start_suite(config, selection, command_line) if selection.suite else []
        if not gates:
            _refuse_idle_flags(config, selection, command_line)
    except pytest.UsageError as error:
        _discard_old_reports(config, command_line)
        raise pytest.UsageError(one_line(str(error))) from None
    by_subject = {chosen.gate.subject: chosen.gate for chosen in gates}
    schedulers = _python_schedulers(selection.suite) or _python_schedulers(selection.standing)
    loaders: dict[str, Callable[[], Any]] = {
        subject.name: partial(_load_for_fixture, config, subject, by_subject.get(subject))
        for subject in schedulers
    }
    config.stash[LOADERS] = loaders


def _discard_old_reports(config: pytest.Config, command_line: CommandLine) -> None:
    if not command_line.runs_nothing:
        discard_old_reports(config.invocation_params.dir, config.option)


def _python_schedulers(choices: Sequence[Choice]) -> list[Subject]:
    subjects = [choice.subject for choice in choices]
    return [s for s in subjects if s.kind_name == "scheduler" and not s.is_program]


def _refuse_idle_flags(
    config: pytest.Config, selection: Selection, command_line: CommandLine
) -> None:
    """A command that asks for a gate and names nothing to check must not come out green."""
    flags = _options.flags_in_effect(config)
    if idle := [flag for flag in flags if command_line.has_flag(flag) or flag == "--batching-only"]:
        hint = "add --batching-impl=module:attr, or another flag that selects"
        if selection.standing:
            hint = "with a path, the ini key and the hook select only under --batching-only"
        raise pytest.UsageError(f"{idle[0]}: no implementation is selected; {hint}")


def _start_suite(
    config: pytest.Config, selection: Selection, command_line: CommandLine
) -> list[ChosenGate]:
    _discard_old_reports(config, command_line)
    settings, is_xdist_worker = read_settings(config), hasattr(config, "workerinput")
    runs_checks = not (config.pluginmanager.has_plugin("dsession") or command_line.runs_nothing)
    resources = contextlib.ExitStack()
    config.add_cleanup(resources.close)
    progress = Progress(runs_checks and not is_xdist_worker, settings.run.effort != "quick")
    resources.callback(progress.close)
    launcher = Launcher(settings.run, str(config.invocation_params.dir), progress.tick)
    resources.callback(launcher.close)
    choices = [pair for choice in selection.suite for pair in _by_contract(choice, launcher)]
    for choice, _ in choices:
        if runs_checks and choice.saved is None and not is_xdist_worker:
            launcher.draws_for(choice.subject).begin()  # It works beside all that follows.
    gates = list(_gates(config, choices, launcher))
    for place, chosen in enumerate(gates):
        _open(chosen)
        # One worker at a time: the others start again when their turn comes, unless that is slow.
        if not runs_checks or (place and not chosen.gate.contract.driver.is_heavy):
            chosen.gate.close()
    _check_all_is_used(gates, settings)
    if selection.replaces_own_tests:
        config.args = []
    tracker = CheckTracker(config, command_line)
    config.pluginmanager.register(tracker, _options.TRACKER_PLUGIN)
    config.pluginmanager.register(SuitePlugin(gates, progress), "batching-suite")
    if not is_xdist_worker:
        unmet = unmet_requirements(config, [chosen.gate for chosen in gates])
        verdicts = VerdictPlugin(gates, settings, command_line, tracker, unmet)
        config.pluginmanager.register(verdicts, "batching-verdicts")
    return gates


def _gates(
    config: pytest.Config, choices: Sequence[tuple[Choice, str | None]], launcher: Launcher
) -> Iterator[ChosenGate]:
    subjects = [choice.subject for choice, _ in choices]
    accepted, required = known_failures(config, subjects), required_rules(config, subjects)
    for choice, error in choices:
        expectations = Expectations(
            accepted[choice.subject], required[choice.subject], choice.saved
        )
        gate = launcher.gate(choice.subject, expectations)
        gate.load_error = error
        yield ChosenGate(choice, gate)


def _by_contract(choice: Choice, launcher: Launcher) -> list[tuple[Choice, str | None]]:
    """One choice for each contract that a program speaks, with the error if it cannot be judged."""
    if not choice.subject.is_program or choice.saved is not None:
        return [(choice, None)]
    try:
        subjects = launcher.subjects_in(choice.subject)
    except Unusable as error:
        return [(choice, str(error).strip())]
    if not choice.is_by_id:
        return [(choice._replace(subject=subject), None) for subject in subjects]
    is_spoken = choice.subject in subjects
    return [(choice, None if is_spoken else f"it offers no {choice.subject.kind_name}")]


def _open(chosen: ChosenGate) -> None:
    gate = chosen.gate
    try:
        if gate.load_error is None:
            gate.open()
    except NotFound as error:
        if not chosen.choice.is_registered:
            raise pytest.UsageError(f"{chosen.choice.origin}: {error}") from None
        gate.load_error = one_line(f"cannot load {gate.subject.target}: {error}")


def _check_all_is_used(gates: Sequence[ChosenGate], settings: Settings) -> None:
    """Refuse a node id or a trace that no gate has a use for."""
    for chosen in gates:
        gate = chosen.gate
        unknown = sorted((chosen.choice.only or frozenset()).difference(gate.check_ids))
        if unknown and gate.load_error is None:
            hint = suggestion(unknown[0], gate.check_ids) or "--collect-only lists them"
            raise pytest.UsageError(f"{gate.subject.node_id} has no check {unknown[0]}; {hint}")
    if settings.run.traffic and not any(chosen.gate.contract.traffic for chosen in gates):
        raise pytest.UsageError(
            "--batching-trace is for schedulers, simulators and engines; none is selected"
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
