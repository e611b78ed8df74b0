"""The core, on a toy contract and a fake runner.

A case is a tuple of numbers, and a valid implementation returns them as a list.
"""

from dataclasses import replace

import pytest

from batching_conformance._core.abort import Abort, Unusable
from batching_conformance._core.confirmation import Trials
from batching_conformance._core.contract import Applicability
from batching_conformance._core.executor import Executor
from batching_conformance._core.replay import Saved
from batching_conformance._core.scope import Scope
from toy import CONTRACT, FakeRunner, echo, open_gate, outcomes_of


def drops_negatives(case):
    return [number for number in case if number >= 0]


def drops_zeros(case):
    return [number for number in case if number]


def drops_both(case):
    return [number for number in case if number > 0]


def reverses(case):
    return list(reversed(case))


def statuses(outcomes):
    return {name: one.status for name, one in outcomes.items() if one.status != "passed"}


class TestOutcomes:
    def test_a_valid_implementation_holds_every_rule_in_full(self):
        outcomes = outcomes_of(echo)
        assert statuses(outcomes) == {}
        assert not any(outcome.limited_by for outcome in outcomes.values())

    @pytest.mark.parametrize(("fault", "rule"), [(drops_zeros, "zero"), (reverses, "order")])
    def test_one_bug_is_one_red_item(self, fault, rule):
        assert statuses(outcomes_of(fault)) == {rule: "failed"}

    def test_two_bugs_are_two(self):
        outcomes = outcomes_of(lambda case: reverses(drops_zeros(case)))
        assert statuses(outcomes) == {"zero": "failed", "order": "failed"}

    def test_a_check_that_lost_cases_holds_in_part(self):
        outcome = outcomes_of(drops_zeros)["exhaustive"]
        assert (outcome.status, outcome.limited_by) == ("passed", ["zero"])

    def test_a_rule_that_builds_on_a_broken_one_is_blocked(self):
        outcome = outcomes_of(drops_negatives)["very-negative"]
        assert (outcome.status, outcome.limited_by) == ("not run", ["negative"])
        assert outcome.is_red

    def test_a_blocked_item_is_green_if_its_blocker_is_accepted(self):
        outcomes = outcomes_of(drops_negatives, accepted=["negative"])
        assert statuses(outcomes) == {"negative": "known", "very-negative": "not run"}
        assert not any(outcome.is_red for outcome in outcomes.values())

    def test_accepting_a_rule_hides_no_other(self):
        assert outcomes_of(drops_both, accepted=["zero"])["negative"].status == "failed"

    def test_an_entry_that_names_the_wrong_rule_fails_and_says_which_to_name(self):
        outcomes = outcomes_of(lambda c: reverses(c) if 0 in c else echo(c), accepted=["order"])
        assert statuses(outcomes) == {"order": "failed", "zero": "failed"}
        assert "name zero in its place" in outcomes["order"].error

    def test_a_known_failure_that_holds_is_stale(self):
        outcome = outcomes_of(echo, accepted=["zero"])["zero"]
        assert outcome.status == "failed"
        assert "stale" in outcome.error

    def test_it_is_stale_also_if_another_known_failure_needs_its_situation(self):
        def fault(case):
            return [] if 0 in case and -1 in case else echo(case)

        outcomes = outcomes_of(fault, accepted=["zero", "negative"])
        assert "stale" in outcomes["zero"].error

    def test_a_rule_that_only_a_search_finds_broken_fails_its_own_item_even_alone(self):
        def fault(case):
            return [] if case == (0, 0, 0) else echo(case)

        outcomes = outcomes_of(fault)
        assert statuses(outcomes) == {"zero": "failed", "exhaustive": "failed"}
        assert open_gate(FakeRunner(fault)).run("zero") == outcomes["zero"]

    def test_a_search_makes_no_claim_beside_a_known_failure(self):
        assert outcomes_of(echo)["exhaustive"].claim == "all triples"
        outcome = outcomes_of(reverses, accepted=["order"])["exhaustive"]
        assert (outcome.claim, outcome.limited_by) == (None, ["order"])

    def test_an_optional_rule_is_advice_until_it_is_required(self):
        def caps(case):
            return [min(number, 99) for number in case]

        assert statuses(outcomes_of(caps)) == {"huge": "advice"}
        assert statuses(outcomes_of(caps, required=["huge"])) == {"huge": "failed"}

    def test_an_item_has_the_same_outcome_alone_and_in_any_order(self):
        together = outcomes_of(drops_both)
        backwards = open_gate(FakeRunner(drops_both))
        for name in reversed(together):
            assert backwards.run(name) == together[name]
            assert open_gate(FakeRunner(drops_both)).run(name) == together[name]


class TestDiagnosis:
    def test_a_fault_that_needs_an_earlier_case_is_saved_with_it(self):
        runner = FakeRunner(lambda case: [] if (0,) in runner.played[:-1] else echo(case))
        gate = open_gate(runner)
        (finding,) = [one for name in gate.check_ids for one in gate.run(name).findings][:1]
        assert finding.cases[0] == (0,)
        assert len(finding.cases) == 2

    def test_a_failure_that_is_left_to_a_later_rule_counts_even_if_it_happens_only_once(self):
        runner = FakeRunner(lambda c: reverses(c) if runner.played == [(1,), (1, 2)] else echo(c))
        assert open_gate(runner).run("order").status == "failed"

    def test_a_saved_case_that_fails_for_another_reason_is_no_known_failure(self):
        saved = [Saved("order", [(2, 1)], repeats=1)]
        outcome = open_gate(FakeRunner(lambda case: []), ["order"], saved=saved).run("order")
        assert (outcome.status, outcome.findings[0].rule) == ("failed", "echo")
        assert (
            open_gate(FakeRunner(reverses), ["order"], saved=saved).run("order").status == "known"
        )

    def test_a_crash_is_named_after_the_input_that_it_needs(self):
        crash = Abort("ended the process", kind="died")
        outcomes = outcomes_of(lambda case: crash if 0 in case else echo(case))
        assert statuses(outcomes) == {"zero": "failed"}

    def test_a_crash_that_does_not_repeat_is_blamed_on_no_rule(self):
        crashes = [Abort("ended the process", kind="died")]
        outcome = outcomes_of(lambda c: crashes.pop() if 0 in c and crashes else echo(c))["zero"]
        assert (outcome.status, outcome.findings) == ("failed", [])
        assert "no rule is named" in outcome.error

    def test_an_interruption_leaves_no_reply_for_a_later_check(self):
        interruptions = [KeyboardInterrupt()]

        def interrupted_once(case):
            if 0 in case and interruptions:
                raise interruptions.pop()
            return echo(case)

        gate = open_gate(FakeRunner(interrupted_once))
        with pytest.raises(KeyboardInterrupt):
            gate.run("zero")
        assert gate.run("negative").status == "passed"


class TestProbe:
    def red_outcomes(self, runner, accepted=()):
        def probe(play):
            play((1,))
            return Applicability()

        gate = open_gate(runner, accepted, contract=replace(CONTRACT, probe=probe))
        return [outcome for outcome in map(gate.run, gate.check_ids) if outcome.is_red]

    def test_a_valid_implementation_stays_in_the_process_that_was_probed(self):
        runner = FakeRunner(echo)
        assert self.red_outcomes(runner) == []
        assert runner.played[:3] == [(1,), (1,), (1, 2)]

    def test_it_does_not_use_up_a_fault_of_the_first_use_in_a_process(self):
        runner = FakeRunner(lambda case: [] if len(runner.played) == 1 else echo(case))
        assert self.red_outcomes(runner)[0].findings[0].rule == "echo"

    def test_a_known_failure_does_not_hide_a_fault_of_the_first_use(self):
        def implementation(case):
            return [] if runner.played == [(1,)] else drops_zeros(case)

        runner = FakeRunner(implementation)
        assert self.red_outcomes(runner, accepted=["zero"])[0].findings[0].rule == "echo"

    def test_a_first_case_that_passes_in_a_new_process_is_no_fault(self):
        """The probe plays it before it knows the design, under which it may be right."""
        results = [[]]
        assert self.red_outcomes(FakeRunner(lambda c: results.pop() if results else echo(c))) == []

    def test_advice_on_the_first_case_costs_a_search_nothing(self):
        def probe(play):
            play((5, 6))
            return Applicability(optional=["order"])

        runner = FakeRunner(lambda case: reverses(case) if case == (5, 6) else echo(case))
        gate = open_gate(runner, contract=replace(CONTRACT, probe=probe))
        assert gate.run("exhaustive").claim == "all triples"

    def test_a_crash_that_no_check_meets_again_is_no_pass(self):
        crashes = [Abort("ended the process", kind="died")]
        runner = FakeRunner(lambda case: crashes.pop() if crashes else echo(case))
        (outcome,) = self.red_outcomes(runner)
        assert outcome.error.startswith("it ended the process before the checks")


class TestShrinking:
    def shrunk(self, implementation, case):
        trials = Trials(Executor(CONTRACT, FakeRunner(implementation), 1), Scope(CONTRACT))
        return trials.shrink(trials.once(case), trials.once).case

    def test_it_keeps_only_what_the_failure_needs(self):
        assert self.shrunk(drops_zeros, (5, -200, 0, 3, 0, 100, 7)) == (0,)

    def test_it_prefers_a_plainer_situation_to_a_shorter_case(self):
        def fault(case):
            return [] if min(case) < 0 or len(case) > 2 else echo(case)

        assert self.shrunk(fault, (1, -1, 1, 1)) == (1, 1, 1)

    def test_it_stops_when_its_budget_is_spent(self):
        case = (1,) * 100_000
        runner = FakeRunner(lambda case: [] if len(case) > 99_000 else echo(case))
        trials = Trials(Executor(CONTRACT, runner, 1), Scope(CONTRACT))
        trials.shrink(trials.once(case), trials.once)
        assert len(runner.played) < 10


class TestExecutor:
    def test_a_stream_pairs_each_case_with_its_result_across_chunks(self):
        cases = [(number,) for number in range(1000)]
        runner = FakeRunner(echo)
        assert list(Executor(CONTRACT, runner, 1).stream(cases)) == [(c, echo(c)) for c in cases]
        assert 1 < runner.chunks < 10

    def test_a_stream_ends_with_the_case_that_ends_the_process(self):
        crash = Abort("hung", kind="hung")
        runner = FakeRunner(lambda case: crash if case == (500,) else echo(case))
        results = list(Executor(CONTRACT, runner, 1).stream((n,) for n in range(1000)))
        assert (len(results), results[-1]) == (501, ((500,), crash))

    def test_an_accident_is_an_error_and_not_a_result(self):
        runner = FakeRunner(lambda case: Abort("was killed", kind="accident"))
        with pytest.raises(Unusable, match="no rule is to blame"):
            Executor(CONTRACT, runner, 1).play_one((1,))


class TestCasesThatRulesShare:
    def plays(self, implementation, unit_cost):
        """How often the case that both rules list is played, and what comes of the later rule."""
        first, second, *_ = CONTRACT.rules
        rules = [replace(rule, generate=lambda sampler: [(1, 2)]) for rule in (first, second)]
        runner = FakeRunner(implementation)
        gate = open_gate(runner, contract=replace(CONTRACT, rules=rules, unit_cost=unit_cost))
        status = gate.run(second.id).status
        return runner.played.count((1, 2)), status

    def test_a_costly_case_that_has_passed_is_not_played_again(self):
        assert self.plays(echo, unit_cost=30) == (1, "passed")
        assert self.plays(echo, unit_cost=1) == (2, "passed")

    def test_one_that_fails_the_later_rule_still_fails_it(self):
        assert self.plays(reverses, unit_cost=30)[1] == "failed"
