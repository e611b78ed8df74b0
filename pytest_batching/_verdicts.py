"""Gathering outcomes into verdicts, and from those the reports, the summary and the exit status."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any

import pytest

from batching_conformance._api import (
    Subject,
    Verdict,
    finding_text,
    one_line,
    remarks,
    verdict_line,
    write_report,
)
from pytest_batching._command_line import CommandLine
from pytest_batching._guards import LOOKS_GREEN, CheckTracker, keep_red
from pytest_batching._nodes import ChosenGate
from pytest_batching._progress import QUICK_HINT, SLOW_SECONDS
from pytest_batching._settings import Settings, is_same_file

_COLOURS = {"conforms": "green", "known-failures": "yellow", "partial": "yellow", "fails": "red"}


class VerdictPlugin:
    """Gives the verdicts at the end of a run. Under xdist it lives in the controller."""

    def __init__(
        self,
        gates: Sequence[ChosenGate],
        settings: Settings,
        command_line: CommandLine,
        tracker: CheckTracker,
        unmet_requirements: Mapping[Subject, Sequence[str]],
    ) -> None:
        self._gates, self._settings, self._run = gates, settings, settings.run
        self._command_line, self._tracker = command_line, tracker
        self._unmet_requirements = unmet_requirements
        self._verdicts: list[Verdict] = []
        self._unwritten: list[str] = []
        self._seconds = 0.0

    def pytest_report_header(self) -> str:
        where = ", in process" if self._run.in_process else ""
        names = ", ".join(dict.fromkeys(chosen.gate.subject.name for chosen in self._gates))
        return f"batching: {names} (effort {self._run.effort}, seed {self._run.seed}{where})"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if "batching" in report.keywords:
            self._seconds += report.duration

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        """The outermost wrapper: the verdicts come before the summary, and the status last."""
        if self._command_line.runs_nothing:
            return (yield)
        was_stopped = session.exitstatus not in (*LOOKS_GREEN, pytest.ExitCode.TESTS_FAILED)
        was_stopped |= bool(session.shouldfail or session.shouldstop)
        self._verdicts = [self._verdict(chosen, was_stopped) for chosen in self._gates]
        self._write_reports(was_stopped)
        if was_stopped or self._unwritten or any(v.word == "fails" for v in self._verdicts):
            return (yield from keep_red(session))
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        if not self._verdicts:
            return
        if config.getoption("tbstyle") != "no":
            self._write_untold_findings(terminalreporter)
        terminalreporter.write_sep("=", "batching verdict")
        for verdict in self._verdicts:
            style = {_COLOURS[verdict.word]: True, "bold": True}
            terminalreporter.write_line(verdict_line(verdict), **style)
            for remark in remarks(verdict):
                terminalreporter.write_line(f"  {remark}")
        for problem in self._unwritten:
            terminalreporter.write_line(one_line(problem), red=True)
        if self._seconds > 3 * SLOW_SECONDS * len(self._gates) and self._run.effort == "gate":
            terminalreporter.write_line(f"The checks took {self._seconds:.0f} s; {QUICK_HINT}.")

    def _write_untold_findings(self, terminal: Any) -> None:
        """Tell of a broken rule that blocked an item, if its own item was not in the run."""
        for verdict in self._verdicts:
            failed = [outcome for outcome in verdict.outcomes if outcome.status == "failed"]
            told = {finding.rule for outcome in failed for finding in outcome.findings}
            for finding in verdict.findings:
                if finding.rule not in told:
                    terminal.write_sep(
                        "=", f"{verdict.subject.name} breaks {finding.rule}", red=True
                    )
                    for line in finding_text(finding).split("\n"):
                        terminal.write_line(line)

    def _verdict(self, chosen: ChosenGate, was_stopped: bool) -> Verdict:
        gate, seen = chosen.gate, self._tracker.outcomes
        ids = [f"{gate.subject.node_id}::{check}" for check in gate.check_ids]
        outcomes = [seen[node_id] for node_id in ids if node_id in seen]
        lapses, gaps = self._tracker.shortfalls(chosen, was_stopped)
        if gate.expectations.saved is None:
            lapses += self._unmet_requirements[gate.subject]
        notes = [*gate.applicability.notes, *gaps]
        if gate.hint and any(outcome.is_red for outcome in outcomes):
            notes.append(gate.hint)
        if gate.expectations.saved == []:
            notes.append("its report has an error and no case, so only loading was tried again")
        return Verdict(
            gate.subject,
            gate.check_ids,
            outcomes,
            lapses,
            accepted=gate.expectations.accepted,
            not_applicable=gate.applicability.not_applicable,
            notes=notes,
            declared=gate.applicability.declared,
            advisory=gate.advisory,
            is_replay=gate.expectations.saved is not None,
            effort=self._run.effort,
            seed=self._run.seed,
            tolerance_ms=self._run.tolerance_ms if gate.contract.with_tolerance else None,
        )

    def _write_reports(self, was_stopped: bool) -> None:
        for path in self._settings.reports:
            if was_stopped and is_same_file(path, self._settings.replayed):
                continue  # It holds cases that this run did not get to.
            try:
                write_report(path, self._verdicts)
            except OSError as error:
                self._unwritten.append(f"cannot write the report {path}: {error.strerror}")
