"""Accepting a rule is enough for its fault, and hides no other."""

import pytest

from gates import VALID, broken_rules, verdict_of
from rule_tables import contract_of

TWO_FAULTS = """
import os
from batching_reference import BatchScheduler

class Base(BatchScheduler):
    def __init__(self, max_batch_size, max_wait_ms, now_ms):
        super().__init__(max_batch_size, max_wait_ms, now_ms)

class Reversed(Base):
    def flush_all(self):
        batch = super().flush_all()
        return batch and batch[::-1]

class Sorted(Base):
    def flush_all(self):
        batch = super().flush_all()
        return batch and sorted(batch)

class Dedupes(Base):
    def add(self, request_id):
        return None if request_id in set(self._pending) else super().add(request_id)

class ExitsAtZeroWait(Base):
    def add(self, request_id):
        return super().add(request_id) if self._max_wait_ms else os._exit(1)

class Tuples(Base):
    def flush_all(self):
        batch = super().flush_all()
        return batch and tuple(batch)

class DropsNone(Base):
    def add(self, request_id):
        return None if request_id is None else super().add(request_id)

class NoZeroWait(Base):
    def __init__(self, max_batch_size, max_wait_ms, now_ms):
        super().__init__(max_batch_size, max_wait_ms or 5, now_ms)

class WholeMilliseconds(Base):
    def _read_clock(self):
        return int(super()._read_clock())

class StrictlyAfter(Base):
    def flush_due(self):
        return None if self._now_ms() == self.deadline_ms else super().flush_due()

class ClearsItsQueue(Base):
    def flush_all(self):
        if not self._pending:
            return None
        self._pending.clear()
        self._deadline_ms = None
        return self._pending

class LosesDueBatches(Base):
    def flush_due(self):
        return super().flush_due() and []

class CapsDueBatches(Base):
    def flush_due(self):
        batch = super().flush_due()
        return batch and batch[:40]

class StrictAge(Base):
    def add(self, request_id):
        if not self._pending:
            self.first = self._now_ms()
        return super().add(request_id)

    def flush_due(self):
        is_due = self._pending and self._now_ms() - self.first > self._max_wait_ms
        return self.flush_all() if is_due else None

class OneMore(Base):
    def __init__(self, max_batch_size, max_wait_ms, now_ms):
        super().__init__(max_batch_size + 1, max_wait_ms, now_ms)

class TimedAdd(Base):
    def add(self, request_id):
        batch = super().add(request_id)
        is_overdue = len(self._pending) > 1 and self._now_ms() > self.deadline_ms
        return self.flush_all() if is_overdue else batch

class Newest(Base):
    def add(self, request_id):
        self._deadline_ms = self._read_clock() + self._max_wait_ms
        return super().add(request_id)
"""
FAULTS = {
    "fifo": "Reversed",
    "returns-list": "Tuples",
    "opaque-ids": "DropsNone",
    "zero-wait": "NoZeroWait",
    "time-values": "WholeMilliseconds",
    "deadline": "StrictlyAfter",
    "no-hidden-limits": "CapsDueBatches",
    "size-limit": "OneMore",
    "size-only-add": "TimedAdd",
    "oldest-deadline": "Newest",
}
PAIRS = [
    ("fifo", "deadline"),
    ("returns-list", "fifo"),
    ("opaque-ids", "oldest-deadline"),
    ("zero-wait", "opaque-ids"),
    ("time-values", "deadline"),
    ("deadline", "time-values"),
    ("deadline", "zero-wait"),
    ("deadline", "no-hidden-limits"),
    ("fifo", "opaque-ids"),
    ("deadline", "oldest-deadline"),
    ("size-limit", "size-only-add"),
    ("size-only-add", "fifo"),
]


@pytest.mark.parametrize(("fault", "rule"), [("Sorted", "fifo"), ("Dedupes", "no-dedupe")])
def test_tripping_over_ids_that_cannot_be_compared_is_the_same_fault(fault, rule, tmp_path):
    (tmp_path / "two.py").write_text(TWO_FAULTS)
    target = f"{tmp_path / 'two.py'}:{fault}"
    assert broken_rules(verdict_of("scheduler", target)) == [rule]
    assert verdict_of("scheduler", target, accepted=[rule]).word == "known-failures"


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        ("ClearsItsQueue", "batch-ownership"),
        ("LosesDueBatches", "deadline"),
        ("StrictAge", "deadline"),
    ],
)
def test_a_common_bug_breaks_one_rule(fault, rule, tmp_path):
    (tmp_path / "two.py").write_text(TWO_FAULTS)
    assert broken_rules(verdict_of("scheduler", f"{tmp_path / 'two.py'}:{fault}")) == [rule]


@pytest.mark.parametrize("tolerance_ms", [0.001, 3])
def test_a_tolerance_hides_no_fault_in_a_due_batch(tolerance_ms, tmp_path):
    (tmp_path / "two.py").write_text(TWO_FAULTS)
    target = f"{tmp_path / 'two.py'}:CapsDueBatches"
    verdict = verdict_of("scheduler", target, tolerance_ms=tolerance_ms)
    assert broken_rules(verdict) == ["no-hidden-limits"]


def test_a_crash_is_accepted_only_where_its_input_is_left_out(tmp_path):
    (tmp_path / "two.py").write_text(TWO_FAULTS)
    target = f"{tmp_path / 'two.py'}:ExitsAtZeroWait"
    assert verdict_of("scheduler", target, accepted=["zero-wait"]).word == "known-failures"
    assert broken_rules(verdict_of("scheduler", target, accepted=["size-limit"])) == ["zero-wait"]


@pytest.mark.parametrize(("accepted", "other"), PAIRS)
def test_accepting_a_rule_hides_no_other(accepted, other, tmp_path):
    both = f"class Both({FAULTS[accepted]}, {FAULTS[other]}):\n    pass\n"
    (tmp_path / "two.py").write_text(TWO_FAULTS + both)
    target = f"{tmp_path / 'two.py'}:Both"
    assert other in broken_rules(verdict_of("scheduler", target, accepted=[accepted]))
    named = broken_rules(verdict_of("scheduler", target))
    assert verdict_of("scheduler", target, accepted=named).word == "known-failures"


@pytest.mark.parametrize("contract", VALID)
def test_a_rule_that_holds_is_stale(contract):
    rule = next(rule.id for rule in contract_of(contract).rules if rule.can_be_accepted)
    verdict = verdict_of(contract, VALID[contract], accepted=[rule])
    assert verdict.word == "fails"
    assert "stale" in verdict.errors[0]
