"""What a contract supplies to the core."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Generic, NamedTuple, Protocol

from batching_conformance._core.abort import Abort
from batching_conformance._core.rules import Case, Check, Part, Rule, Setting, Situation, any_of
from batching_conformance._core.runner import Driver
from batching_conformance._core.wire import Wire


class Mismatch(Protocol):
    """One way in which a run departs from the contract. Each judge has a class of its own."""

    @property
    def abort(self) -> Abort | None:
        """The exception, crash or hang behind it, if any."""

    @property
    def ends_case(self) -> bool:
        """Whether it leaves the rest of the case unjudged."""


class Counterexample(NamedTuple, Generic[Case]):
    """A case, what the implementation did with it, and one `Mismatch` in that."""

    case: Case
    observed: Any
    mismatch: Any

    @property
    def is_fatal(self) -> bool:
        """Whether the process died or hung."""
        return self.mismatch.abort is not None and bool(self.mismatch.abort.is_fatal)


# Plays one more case, and gives its failure if it has one.
Trial = Callable[[Case], Counterexample[Case] | None]


class Applicability(NamedTuple):
    """What the probe learns of one implementation: its design, and what does not apply to it."""

    # Each of these rules has no item. The value is the reason.
    not_applicable: Mapping[str, str] = {}
    # Left out besides the situations of those rules. Each is a rule's part, or a module's constant.
    left_out: Sequence[Part] = ()
    notes: Sequence[str] = ()
    # The rules that are only advice for this implementation, although they bind others.
    optional: Collection[str] = ()
    # The checks that could find nothing in it. They have no item, and get no mention.
    needless: Collection[str] = ()
    # What it says or shows of its design, as plain data of the contract's own. Generators get it
    # as `Sampler.design`, and `Contract.with_design` fits each case to it.
    design: Any = None
    # The same for the reports: the keywords that it declares, without those at their defaults.
    declared: Mapping[str, Any] = {}


class Suggestion(NamedTuple):
    """A declaration under which a fault might be none."""

    design: Any
    keywords: Mapping[str, Any]
    text: str
    # The parts that the declaration accounts for. They are left out, so that it is one finding.
    explains: Sequence[Part]
    # The parts that must hold under it.
    depends_on: Collection[Part]


class Script(NamedTuple):
    """Source that plays cases and asserts their results: a preamble, and a function's body."""

    imports: Sequence[str]
    helpers: Sequence[str]
    body: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Contract(Generic[Case]):
    """Rules, a kind of case, a judge and a driver. Each contract's contract.py fills one in."""

    # From rules.py and generate.py.
    rules: Sequence[Rule[Case]]
    searches: Sequence[Check[Case]]
    # The search over the user's own traffic, if the contract has a use for it.
    traffic: Check[Case] | None = None
    # A second worker takes the searches and these rules, so that two cores have about as much to
    # do. The first waits for each of them in its turn, so they are best late in the order.
    second_worker_rules: Collection[str] = ()
    # The part to name when a case fails only after other cases.
    shared_state: Part | None = None
    # With this advice, such a failure is an error instead, and no rule is named.
    leak_advice: str | None = None

    # From events.py: the events of a case, and the case without those that a test picks out.
    # A contract whose rules have only aspects needs neither.
    events: Callable[[Case], Iterable[Any]] = lambda case: ()
    drop_events: Callable[[Case, Callable[[Any], bool]], Case | None] = lambda case, test: case
    # The case as it is judged under --batching-tolerance, where timing is judged at all.
    with_tolerance: Callable[[Case, float], Case | None] | None = None
    # The case as it is played on an implementation of some design. A second call changes nothing.
    with_design: Callable[[Case, Any], Case | None] | None = None
    # The cases that a replay tries if a saved one passes, given a function that plays a case.
    # That is for a case which names a line of the implementation, since an edit may move it.
    stand_ins: Callable[[Case, Callable[[Case], Any]], Iterable[Case]] | None = None

    # From drivers/ and judge.py.
    driver: Driver
    wire: Wire[Case] | None = None
    judge: Callable[[Case, Any], Iterator[Mismatch]]
    # Given a function that plays a case, it finds out which rules apply to the implementation.
    probe: Callable[[Callable[[Case], Any]], Applicability] | None = None

    # From case.py: how much work a case is, counted in ``unit``.
    work: Callable[[Case], int]
    unit: str
    # What one unit costs to play, where a call to a scheduler costs 1.
    unit_cost: float = 1

    # From simplify.py: the contract's own moves for the shrinker, and a key by which simpler cases
    # sort first. The first move should be the one that takes away most, such as all that follows
    # the failure. A result that `from_json` refuses is passed over.
    simplify: Callable[[Counterexample[Case]], Iterable[Case]]
    complexity: Callable[[Case], Any]
    # Whether a case that a move made may be played. Only a contract that gives this test gets the
    # general moves of moves.py as well.
    is_well_formed: Callable[[Case], bool] | None = None

    # From render.py: one sentence and a timeline; and advice, for which it may play more cases.
    explain: Callable[[Counterexample[Case]], tuple[str, list[str]]]
    hint: Callable[[Counterexample[Case], Trial[Case]], str] | None = None
    # From suggest.py: given a failure and its rule, the declarations to try, from strict to lax.
    suggest: Callable[[Counterexample[Case], str], Iterable[Suggestion]] = lambda found, rule: ()

    # From script.py: the test to paste, given the earlier cases and the implementation's name.
    script: Callable[[Sequence[Case], Counterexample[Case], str], Script]
    # From storage.py.
    to_json: Callable[[Case], Any]
    from_json: Callable[[Any], Case]

    @property
    def foundation(self) -> Rule[Case]:
        """The rule that is broken when even the plainest case fails."""
        return next((rule for rule in self.rules if not rule.can_be_accepted), self.rules[0])

    @property
    def checks(self) -> list[Check[Case]]:
        return [*self.rules, *self.searches, *filter(None, [self.traffic])]

    @property
    def parts(self) -> list[Part]:
        """Those of all rules, from plain to unusual."""
        return [part for rule in self.rules for part in rule.parts]

    def cost(self, case: Case) -> int:
        return max(round(self.work(case) * self.unit_cost), 1)

    def rule(self, rule_id: str) -> Rule[Case] | None:
        return next((rule for rule in self.rules if rule.id == rule_id), None)

    def situations_in(self, case: Case, among: Collection[Situation[Any]]) -> set[Situation[Any]]:
        found: set[Situation[Any]] = {s for s in among if isinstance(s, Setting) and s.occurs(case)}
        unseen = [s for s in among if not isinstance(s, Setting)]
        for event in self.events(case) if unseen else ():
            if seen := [situation for situation in unseen if situation.occurs(event)]:
                found.update(seen)
                unseen = [situation for situation in unseen if situation not in seen]
            if not unseen:
                break
        return found

    def without(self, case: Case, situations: Collection[Situation[Any]]) -> Case | None:
        """The case without the events in these situations, or None if nothing is left of it."""
        tests = []
        for situation in situations:
            if not isinstance(situation, Setting):
                tests.append(situation.occurs)
            elif situation.occurs(case):
                return None
        return self.drop_events(case, any_of(tests)) if tests else case


def import_contract(name: str) -> Contract[Any]:
    """A contract by its ``module:NAME``. None is imported until it is needed."""
    module, _, attribute = name.partition(":")
    contract: Contract[Any] = getattr(import_module(module), attribute)
    return contract
