"""The header, the findings and the verdict lines on the terminal."""

from collections.abc import Generator, Sequence
from typing import Any

import pytest

from batching_conformance._reports.text import finding_text, remarks, verdict_line
from batching_conformance._text import printable
from pytest_batching._nodes import ChosenGate, outcome_of
from pytest_batching._progress import QUICK_HINT, SLOW_SECONDS
from pytest_batching._settings import Settings
from pytest_batching._verdicts import VerdictPlugin

_COLOURS = {"conforms": "green", "known-failures": "yellow", "partial": "yellow", "fails": "red"}


class SummaryPlugin:
    def __init__(self, gates: Sequence[ChosenGate], settings: Settings, run: VerdictPlugin) -> None:
        self._gates, self._settings, self._run = gates, settings, run
        self._failed: list[pytest.TestReport] = []
        self._seconds = 0.0

    def pytest_report_header(self) -> str:
        run, where = self._settings.run, ", in process" if self._settings.in_process else ""
        names = ", ".join(dict.fromkeys(chosen.gate.subject.name for chosen in self._gates))
        return printable(f"batching: {names} (effort {run.effort}, seed {run.seed}{where})")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._seconds += report.duration if "batching" in report.keywords else 0

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_terminal_summary")
    def pytest_terminal_summary_before_failures(
        self, terminalreporter: Any
    ) -> Generator[None, None, None]:
        """One bug fails many items. Keep them out of FAILURES, and tell each bug once instead."""
        if "failed" in terminalreporter.stats:
            self._failed = terminalreporter.stats["failed"]
            terminalreporter.stats["failed"] = list(filter(_needs_own_section, self._failed))
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        if self._failed:
            terminalreporter.stats["failed"] = self._failed
        if config.getoption("tbstyle") != "no":
            self._write_findings(terminalreporter)
        if self._run.verdicts:
            self._write_verdicts(terminalreporter)

    def _write_findings(self, terminal: Any) -> None:
        for verdict in self._run.verdicts:
            for finding in verdict.findings:
                title = printable(f"{verdict.subject.name} breaks {finding.rule}")
                terminal.write_sep("=", title, red=True, bold=True)
                # By line: where one character cannot be encoded, pytest escapes all it was given.
                for line in finding_text(finding).split("\n"):
                    terminal.write_line(line)

    def _write_verdicts(self, terminal: Any) -> None:
        terminal.write_sep("=", "batching verdict")
        for verdict in self._run.verdicts:
            style = {_COLOURS[verdict.word]: True, "bold": True}
            terminal.write_line(printable(verdict_line(verdict)), **style)
            for remark in remarks(verdict):
                terminal.write_line(f"  {remark}")
        for problem in self._run.unwritten:
            terminal.write_line(problem, red=True)
        is_slow = self._seconds > SLOW_SECONDS * len(self._gates)
        if is_slow and self._settings.run.effort == "gate":
            terminal.write_line(f"The checks took {self._seconds:.0f} s; {QUICK_HINT}.")


def _needs_own_section(report: pytest.TestReport) -> bool:
    outcome = outcome_of(report)
    return outcome is None or (outcome.finding is None and outcome.status != "not run")
