"""Races between threads: finding them, telling them, and showing them again."""

import inspect
import json
from collections import Counter
from dataclasses import replace

import pytest

from batching_conformance import run_batcher
from batching_conformance._contracts.timed.cases import races
from batching_conformance._contracts.timed.contract import ON_THREADS
from batching_conformance._core.sampling import Sampler
from corpus.threaded_batchers import faulty_races as faulty
from corpus.threaded_batchers import valid_designs
from gates import on_another, passes_in_fresh_process, verdict_of

RACY = "corpus.threaded_batchers.faulty_races:LooksBeforeLocking"
VALID = "corpus.threaded_batchers.valid_designs:ConditionAndWorker"


def play(adapter, scenario):
    return ON_THREADS.driver.play(adapter, scenario, [0])


def sampler_for(adapter, effort):
    return Sampler(effort, 0, observe=lambda scenario: play(adapter, scenario), counts=Counter())


def first_failure(adapter, effort, is_tried=bool):
    with ON_THREADS.driver.environment():
        for scenario in filter(is_tried, races.schedules(sampler_for(adapter, effort))):
            if mismatches := list(ON_THREADS.judge(scenario, play(adapter, scenario))):
                return scenario, mismatches
    pytest.fail("no schedule failed")


@pytest.fixture(scope="module")
def verdict():
    return verdict_of("threaded", RACY)


@pytest.mark.parametrize(
    "adapter",
    [
        faulty.TimerChecksThenLocks,
        faulty.SwapsOutsideLock,
        faulty.LooksBeforeLocking,
        faulty.CancelledTimerFiresAnyway,
        faulty.TakesLocksInBothOrders,
    ],
)
def test_one_pre_emption_shows_each_classic_race_and_shows_it_every_time(adapter):
    scenario, mismatches = first_failure(adapter, "quick")
    assert len(scenario.holds) <= 1
    saved = json.dumps(ON_THREADS.to_json(scenario))
    for _ in range(3):
        again = ON_THREADS.from_json(json.loads(saved))
        assert list(ON_THREADS.judge(again, play(adapter, again))) == mismatches


def test_thorough_tries_pairs(monkeypatch):
    monkeypatch.setattr(races, "_MEETINGS", races._MEETINGS[4:5])

    def is_in_its_own_file(scenario):
        return all(hold.file == "faulty_races.py" for hold in scenario.holds)

    scenario, _ = first_failure(faulty.GuardsTicketsWithAFlag, "thorough", is_in_its_own_file)
    assert len(scenario.holds) == 2


def test_one_race_is_one_finding_that_says_who_was_held_and_where(verdict):
    (finding,) = verdict.findings
    ((hold,),) = (case["holds"] for case in finding.cases)
    assert f"{hold['thread']} was held before {hold['file']}:{hold['line']}" in finding.timeline
    assert "Meanwhile " in finding.timeline
    assert "the GIL can hide this race" in finding.timeline
    assert finding.repeats == 1
    assert not any("pre-emption" in claim for claim in verdict.claims)


def test_the_pasted_test_fails_until_the_race_is_mended(verdict, tmp_path):
    source = verdict.findings[0].reproducer
    assert not passes_in_fresh_process(source, tmp_path)
    assert passes_in_fresh_process(on_another(source, RACY, VALID), tmp_path)


def test_a_hold_whose_line_has_moved_still_finds_the_race():
    lines, first = inspect.getsourcelines(faulty.SwapsOutsideLock)
    (line,) = [first + n for n, text in enumerate(lines) if "Held here" in text]
    for named in (line, line + 7):
        holds = [("thread work", "faulty_races.py", named)]
        run = run_batcher(faulty.SwapsOutsideLock, 2, 10, [0, 10], lag_turns=1, holds=holds)
        assert run.outcomes == ["own result", "hangs"]
        assert f"thread work was held before faulty_races.py:{line}" in run.timeline


def test_a_deadlock_shows_where_each_thread_waits():
    adapter = faulty.TakesLocksInBothOrders
    waiting = play(adapter, first_failure(adapter, "quick")[0]).clock.waiting_threads
    assert [line.partition(" waits at ")[0] for line in waiting[:2]] == ["thread work", "caller b"]
    assert all("faulty_races.py:" in line for line in waiting[:2])


def test_the_claim_says_whether_every_pre_emption_was_tried():
    sampler = sampler_for(valid_designs.ConditionAndWorker, "gate")
    with ON_THREADS.driver.environment():
        held = sum(bool(scenario.holds) for scenario in races.schedules(sampler))
    assert races.claim(sampler).startswith(f"every single pre-emption ({held:,}) in 27 scenarios")
    fewer = replace(sampler, counts=sampler.counts | Counter({"found 1": held + 1}))
    assert races.claim(fewer).startswith(
        f"all the single pre-emptions that were tried (a sample of {held:,} from {held + 1:,})"
    )


def test_two_workers_together_try_as_many_holds_as_one():
    def races_played(**settings):
        return verdict_of("threaded", VALID, checks=["races"], **settings).cases

    assert races_played() == races_played(in_process=True) > 100
