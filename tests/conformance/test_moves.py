"""The general moves of the shrinker, and the test that a result survives saving."""

from dataclasses import replace
from typing import NamedTuple

from batching_conformance._core.confirmation import Trials
from batching_conformance._core.executor import Executor
from batching_conformance._core.moves import simpler
from batching_conformance._core.scope import Scope
from batching_conformance._core.validation import whole
from toy import CONTRACT, FakeRunner, echo


class Case(NamedTuple):
    pairs: tuple
    wait: float = 10
    name: str = "usual"


def test_each_move_changes_one_field():
    case = Case(((7, "a"), (9, "b")), 2.75, "odd")
    moved = list(simpler(case))
    assert case._replace(name="usual") in moved
    assert case._replace(pairs=((9, "b"),)) in moved
    assert case._replace(pairs=((7, "a"), (0, "b"))) in moved
    assert case._replace(wait=2.5) in moved
    assert all(sum(new != old for new, old in zip(one, case, strict=True)) <= 1 for one in moved)


def test_a_bare_tuple_in_a_sequence_keeps_its_length():
    assert {len(pair) for one in simpler(Case(((7, 8), (9, 3)))) for pair in one.pairs} == {2}


def shrunk(case, **changes):
    """Under a fault that needs a number above 20."""
    contract = replace(CONTRACT, complexity=sum, **{"is_well_formed": bool} | changes)
    runner = FakeRunner(lambda case: [] if max(case) > 20 else echo(case))
    trials = Trials(Executor(contract, runner, 1), Scope(contract))
    return trials.shrink(trials.once(case), trials.once).case


def test_a_number_is_lowered_as_far_as_the_failure_allows():
    assert shrunk((3, 90, 5)) == (21,)


def test_a_shrunk_case_is_well_formed():
    assert shrunk((3, 90, 5), is_well_formed=lambda case: len(case) > 1) in [(1, 21), (21, 1)]


def test_a_shrunk_case_can_be_read_back_from_a_report():
    assert shrunk((90,), from_json=lambda saved: tuple(whole(n, 40) for n in saved)) == (40,)
