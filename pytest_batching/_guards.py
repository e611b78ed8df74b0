"""The guards against a false green. Nothing but a typed option may leave a check out of a run.

- Checks that addopts, a conftest or a plugin drops or skips make the verdict "fails".
- A rerun cannot turn a failure into a pass, and no hook can reset a red exit status.
"""

from collections.abc import Generator
from typing import Any

import pytest

from batching_conformance._api import Outcome, abridged
from pytest_batching._command_line import CommandLine
from pytest_batching._nodes import CheckItem, ChosenGate, outcome_of

LOOKS_GREEN = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
_WORKER_OUTPUT = "batching_left_out"


class CheckTracker:
    """Keeps account of the checks: which came to an outcome, and why the others did not."""

    def __init__(self, config: pytest.Config, command_line: CommandLine) -> None:
        self._config, self._command_line = config, command_line
        self.outcomes: dict[str, Outcome] = {}
        self._collected: list[pytest.Item] = []
        # For an item that ended without an outcome of ours: "skipped" or "failed".
        self._cut_short: dict[str, str] = {}
        # The ids that a typed -k, -m or --deselect left out.
        self._filtered: set[str] = set()

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, CheckItem):
            self._collected.append(item)

    def apply_typed_filters(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """Have pytest deselect our items by the typed options alone, ahead of its usual pass.

        pytest does not say which option deselected an item. This way, whatever goes missing later
        was left out by something else.
        """
        config, kept = self._config, list(self._collected)
        manager = config.pluginmanager
        others = [p for name, p in manager.list_name_plugin() if p and name not in ("main", "mark")]
        modify_items = manager.subset_hook_caller("pytest_collection_modifyitems", others)
        in_effect = {name: getattr(config.option, name) for name in self._command_line.filters}
        vars(config.option).update(self._command_line.filters)
        try:
            modify_items(session=session, config=config, items=kept)
        finally:
            vars(config.option).update(in_effect)
        self._filtered = {item.nodeid for item in set(self._collected).difference(kept)}
        items[:] = [item for item in items if item.nodeid not in self._filtered]
        # Under xdist only the workers collect, and the controller gives the verdict.
        getattr(config, "workeroutput", {})[_WORKER_OUTPUT] = sorted(self._filtered)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._filtered.update(getattr(node, "workeroutput", {}).get(_WORKER_OUTPUT, ()))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        outcome, earlier = outcome_of(report), self.outcomes.get(report.nodeid)
        if outcome is None:
            if not report.passed:
                self._cut_short[report.nodeid] = report.outcome
        elif earlier is None or not earlier.is_red:
            self.outcomes[report.nodeid] = outcome

    def shortfalls(self, chosen: ChosenGate, was_stopped: bool) -> tuple[list[str], list[str]]:
        """Why checks have no outcome: the reasons that fail the verdict, and harmless notes."""
        gate = chosen.gate
        ids = {check: f"{gate.subject.node_id}::{check}" for check in chosen.wanted}
        has_run = any(node in self.outcomes for node in ids.values())
        unfinished = [check for check, node in ids.items() if node not in self.outcomes]
        missing = [check for check in unfinished if check not in gate.advisory]
        lapses = [gate.load_error] if gate.load_error and not has_run else []
        if skipped := [c for c in missing if self._cut_short.get(ids[c]) == "skipped"]:
            lapses.append(f"skipped, which is no pass: {abridged(skipped)}")
        if errored := [c for c in unfinished if self._cut_short.get(ids[c]) == "failed"]:
            lapses.append(f"ended in an error before a result: {abridged(errored)}")
        dropped = [check for check in missing if not self._is_accounted_for(ids[check])]
        if was_stopped:
            return lapses, ["the run was stopped before its end"] if dropped else []
        if dropped:
            lapses.append(
                f"left out by addopts, a conftest or a plugin: {abridged(dropped)}\n"
                "only -k, -m, --deselect, --lf or ids that are typed may narrow the suite"
            )
        if has_run or lapses or self._ran_under_another_contract(chosen):
            return lapses, []
        if chosen.choice.is_demanded:
            return ["it was selected, but none of its checks ran"], []
        return [], ["no check ran: the command line left them all out"]

    def _is_accounted_for(self, node_id: str) -> bool:
        # A typed --lf or --sw may leave out any check. The verdict is then "partial".
        if self._command_line.depends_on_last_run:
            return True
        return node_id in self._filtered or node_id in self._cut_short

    def _ran_under_another_contract(self, chosen: ChosenGate) -> bool:
        """One flag selects a program under each contract that it speaks."""
        subject = chosen.gate.subject
        return subject.is_program and any(f"::{subject.name}::" in node for node in self.outcomes)


def keep_red(session: pytest.Session) -> Generator[None, None, None]:
    """The body of the outermost ``pytest_sessionfinish`` wrapper, for a run that must not pass."""
    try:
        yield
    except pytest.exit.Exception as stop:
        if stop.returncode in (None, *LOOKS_GREEN):
            stop.returncode = pytest.ExitCode.TESTS_FAILED
        raise
    if session.exitstatus in LOOKS_GREEN:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
