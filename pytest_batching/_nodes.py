"""The suite as pytest sees it: a collector for each implementation, and an item for each check."""

import json
import linecache
from collections.abc import Generator, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from batching_conformance._api import LOAD, Finding, Gate, Outcome, failure_text, headline
from pytest_batching._progress import Progress
from pytest_batching._selection import Choice

# An outcome travels on the test report, which is what xdist sends to its controller.
_REPORT_ATTRIBUTE = "batching_outcome"


class ChosenGate(NamedTuple):
    """A gate, and how its implementation came to be selected."""

    choice: Choice
    gate: Gate[Any]

    @property
    def wanted(self) -> list[str]:
        """The checks that get an item. Node ids cannot leave out a failure to load."""
        only = self.choice.only
        return [check for check in self.gate.check_ids if only is None or check in {*only, LOAD}]


def outcome_of(report: pytest.TestReport) -> Outcome | None:
    if (text := getattr(report, _REPORT_ATTRIBUTE, None)) is None:
        return None
    fields = json.loads(text)
    return Outcome(**fields | {"findings": [Finding(**one) for one in fields["findings"]]})


class SuitePlugin:
    """Adds the gates to what pytest collects, and puts each outcome on its test report."""

    def __init__(self, gates: Sequence[ChosenGate], progress: Progress) -> None:
        self._gates, self._progress = gates, progress

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            # First, so that a user's test never meets a crash that the suite has not reported.
            report.result[:0] = self._contracts(collector)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CheckItem) and call.when == "call" and item.outcome is not None:
            setattr(report, _REPORT_ATTRIBUTE, json.dumps(asdict(item.outcome)))
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        outcome = outcome_of(report)
        if outcome and outcome.limited_by and report.passed and not hasattr(report, "wasxfail"):
            return "passed", ".", "PASSED in part"
        return None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        """End the workers before pytest-cov, further out, gathers what they measured."""
        try:
            return (yield)
        finally:
            for chosen in self._gates:
                chosen.gate.close()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        """Keep pytest-forked away: checks depend on earlier ones, and have a worker already."""
        option = item.config.option
        if not (isinstance(item, CheckItem) and getattr(option, "forked", False)):
            return (yield)
        option.forked = False
        try:
            return (yield)
        finally:
            option.forked = True

    def _contracts(self, session: pytest.Session) -> Iterator["ContractSuite"]:
        by_prefix: dict[str, list[ChosenGate]] = {}
        for chosen in self._gates:
            by_prefix.setdefault(chosen.gate.subject.kind.node_prefix, []).append(chosen)
        for prefix, gates in by_prefix.items():
            yield ContractSuite.from_parent(
                session,
                name=prefix,
                nodeid=prefix,
                path=session.config.rootpath,  # one that exists, since --nf looks at it
                gates=gates,
                progress=self._progress,
            )


class ContractSuite(pytest.Collector):
    """The first part of a node id, such as ``batching-sim``: one contract's implementations."""

    def __init__(self, *, gates: Sequence[ChosenGate], progress: Progress, **node: Any) -> None:
        super().__init__(**node)
        self._gates, self._progress = gates, progress

    def collect(self) -> Iterator["Implementation"]:
        for chosen in self._gates:
            name = chosen.gate.subject.name
            yield Implementation.from_parent(
                self, name=name, chosen=chosen, progress=self._progress
            )


class Implementation(pytest.Collector):
    """The second part of a node id: one implementation's checks."""

    def __init__(self, *, chosen: ChosenGate, progress: Progress, **node: Any) -> None:
        super().__init__(**node)
        self._chosen, self._progress = chosen, progress

    def collect(self) -> Iterator["CheckItem"]:
        for check in self._chosen.wanted:
            yield CheckItem.from_parent(
                self, name=check, gate=self._chosen.gate, progress=self._progress
            )

    def teardown(self) -> None:
        """End the worker, unless the items are shuffled and more of them are to come."""
        own = [item for item in self.session.items if item.parent is self]
        if all(isinstance(item, CheckItem) and item.has_started for item in own):
            self._chosen.gate.close()


class CheckItem(pytest.Item):
    """One check. Not a `pytest.Function`, so the user's autouse fixtures stay out of the gate."""

    # Conftests and plugins often read these from every item.
    fixturenames: Sequence[str] = ()
    module = cls = function = instance = None

    def __init__(self, *, gate: Gate[Any], progress: Progress, **node: Any) -> None:
        super().__init__(**node)
        self._gate, self._progress = gate, progress
        self.outcome: Outcome | None = None
        self.has_started = False
        self.add_marker("batching")

    def runtest(self) -> None:
        self._progress.announce(self.name)
        self.has_started = True
        try:
            outcome = self._gate.run(self.name, self._progress.announce)
        finally:
            self._progress.clear()
        if outcome.status == "known" and self.config.getoption("runxfail", False):
            outcome = replace(outcome, status="failed")
        self.outcome = outcome
        if outcome.status == "known":
            pytest.xfail(f"known failure: {self._gate.expectations.accepted[self.name]}")
        elif outcome.status == "advice":
            pytest.xfail(f"advice: {headline(outcome)}")
        elif outcome.status == "not run":
            pytest.skip(headline(outcome))
        elif outcome.status == "failed":
            if self._is_told_elsewhere(outcome):
                rules = " and ".join(finding.rule for finding in outcome.findings)
                pytest.fail(f"it found {rules} broken; that item has the finding", pytrace=False)
            if outcome.findings and self.config.getoption("usepdb", False):
                _fail_in_the_test_to_paste(outcome.findings[0])
            pytest.fail(failure_text(outcome), pytrace=False)

    def _is_told_elsewhere(self, outcome: Outcome) -> bool:
        """Whether a search's findings all belong to rules whose own items are in this run."""
        siblings = {item.name for item in self.session.items if item.parent is self.parent}
        rules = {finding.rule for finding in outcome.findings}
        return bool(rules) and not outcome.error and rules <= siblings - {self.name}

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        representation = super().repr_failure(excinfo, style)
        crash = getattr(representation, "reprcrash", None)
        if crash is not None and self.outcome is not None:
            crash.message = headline(self.outcome)  # what JUnit and the short summary quote
        return representation

    def reportinfo(self) -> tuple[Path, int, str]:
        # If the node id ended with this title, -v would print each dot in the title as ::.
        return (
            self.path / self._gate.subject.kind.node_prefix,
            0,
            f"{self._gate.subject.name}: {self.name}",
        )


def _fail_in_the_test_to_paste(finding: Finding) -> None:
    """The debugger then opens where the implementation's objects are at hand."""
    file, source = f"<test for {finding.rule}>", finding.reproducer
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    namespace: dict[str, Any] = {}
    exec(compile(source, file, "exec"), namespace)
    try:
        namespace.get("scenario", namespace[f"test_{finding.rule.replace('-', '_')}"])()
    except Exception as error:
        error.add_note(f"{finding.rule}: {finding.explanation}\n{finding.timeline}")
        raise
