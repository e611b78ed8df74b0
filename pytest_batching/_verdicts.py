"""Gathering outcomes into verdicts, and from those the reports and the exit status."""

from collections.abc import Generator, Sequence

import pytest

from batching_conformance._engine.outcome import Outcome
from batching_conformance._reports.files import write_report
from batching_conformance._reports.text import abridged
from batching_conformance._reports.verdict import Verdict
from pytest_batching._nodes import ChosenGate, outcome_of
from pytest_batching._settings import Settings
from pytest_batching._typed import Typed

_LOOKS_GREEN = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
_CUT_SHORT = {"skipped": "skipped, which is no pass", "failed": "ended in an error before a result"}


class VerdictPlugin:
    """Under xdist it lives in the controller, which sees every report and runs no check."""

    def __init__(self, gates: Sequence[ChosenGate], settings: Settings, typed: Typed) -> None:
        self._gates, self._settings, self._typed = gates, settings, typed
        self._outcomes: dict[str, Outcome] = {}
        # For an item that ended without an outcome of ours: "skipped" or "failed".
        self._cut_short: dict[str, str] = {}
        self.verdicts: list[Verdict] = []
        self.unwritten: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        outcome, earlier = outcome_of(report), self._outcomes.get(report.nodeid)
        if outcome is None:
            if not report.passed:
                self._cut_short[report.nodeid] = report.outcome
            return
        # A plugin that reruns failures must not turn a rare one into a pass.
        if earlier is None or not earlier.failed:
            self._outcomes[report.nodeid] = outcome

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        """The outermost wrapper: the verdicts come before the summary, and the status last."""
        if self._typed.runs_nothing:
            return (yield)
        was_stopped = session.exitstatus not in (*_LOOKS_GREEN, pytest.ExitCode.TESTS_FAILED)
        was_stopped |= bool(session.shouldfail or session.shouldstop)
        self.verdicts = [self._verdict(chosen, was_stopped) for chosen in self._gates]
        self._write_reports()
        is_red = was_stopped or self.unwritten or any(v.word == "fails" for v in self.verdicts)
        try:
            yield
        except pytest.exit.Exception as stop:
            if is_red and stop.returncode in (None, *_LOOKS_GREEN):
                stop.returncode = pytest.ExitCode.TESTS_FAILED
            raise
        if is_red and session.exitstatus in _LOOKS_GREEN:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        return None

    def _verdict(self, chosen: ChosenGate, was_stopped: bool) -> Verdict:
        gate = chosen.gate
        ids = {check: f"{gate.subject.node_id}::{check}" for check in gate.check_ids}
        outcomes = [self._outcomes[node] for node in ids.values() if node in self._outcomes]
        missing = [check for check in chosen.wanted if ids[check] not in self._outcomes]
        unseen = [check for check in missing if ids[check] not in self._cut_short]
        dropped = [check for check in unseen if not self._typed.leaves_out(gate.subject, check)]
        lapses = [gate.load_error] if gate.load_error and not outcomes else []
        for how, words in _CUT_SHORT.items():
            if checks := [check for check in missing if self._cut_short.get(ids[check]) == how]:
                lapses.append(f"{words}: {abridged(checks)}")
        if dropped and not was_stopped:
            lapses.append(
                f"left out by addopts, a conftest or a plugin: {abridged(dropped)}; only -k, -m, "
                "--deselect, --lf or ids typed on the command line may narrow the suite"
            )
        if chosen.choice.is_demanded and not (
            outcomes or lapses or was_stopped or self._sibling_ran(chosen)
        ):
            lapses.append("it was selected, but none of its checks ran")
        notes = list(gate.scope.notes)
        if gate.hint and any(outcome.failed for outcome in outcomes):
            notes.append(gate.hint)
        if dropped and was_stopped:
            notes.append("the run was stopped before its end")
        return Verdict(
            gate.subject,
            list(ids),
            outcomes,
            lapses,
            gate.accepted,
            gate.scope.not_applicable,
            notes,
            is_replay=chosen.choice.saved is not None,
        )

    def _sibling_ran(self, chosen: ChosenGate) -> bool:
        """One flag selects a program under each contract that it speaks."""
        name = chosen.gate.subject.name
        return chosen.gate.subject.is_program and any(
            f"::{name}::" in node for node in self._outcomes
        )

    def _write_reports(self) -> None:
        for path in self._settings.reports:
            try:
                write_report(path, self.verdicts, self._settings.run)
            except OSError as error:
                self.unwritten.append(f"cannot write the report {path}: {error.strerror}")
