"""What a contract supplies to the engine."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from batching_conformance._abort import Abort, Pulse
from batching_conformance._engine.sampling import Sampler
from batching_conformance._runners.wire import Wire

Case = TypeVar("Case")


class Mismatch(Protocol):
    """One way in which a run departs from the contract."""

    @property
    def rule(self) -> str | None:
        """The rule, where the judge can name it outright. Shrinking then keeps to that rule."""

    @property
    def abort(self) -> Abort | None: ...


@dataclass(frozen=True)
class Counterexample(Generic[Case]):
    case: Case
    observed: Any
    # The contract's own kind of `Mismatch`.
    mismatch: Any

    @property
    def is_fatal(self) -> bool:
        """Whether the process died or hung."""
        return self.mismatch.abort is not None and bool(self.mismatch.abort.fatal)


class Lab(Protocol[Case]):
    """Further experiments on the implementation, judged with no known failure excused."""

    def observe(self, case: Case) -> Any: ...

    def test(self, case: Case) -> Counterexample[Case] | None: ...


@dataclass(frozen=True)
class Relaxation(Generic[Case]):
    """What all checks give up when a rule is a known failure, or does not apply.

    ``narrow`` takes a kind of input out of a case, or gives None to drop the case.
    ``excuses`` gives up a part of the comparison.
    """

    effect: str
    narrow: Callable[[Case], Case | None] | None = None
    excuses: Callable[[Counterexample[Case], Lab[Case]], bool] | None = None


@dataclass(frozen=True)
class Example(Generic[Case]):
    """A case with its result written out, as a witness that owes nothing to the judge."""

    case: Case
    expected: Any


@dataclass(frozen=True)
class Check(Generic[Case]):
    """One pytest item. ``claim`` says what a pass establishes, where that is more than a sample."""

    id: str
    generate: Callable[[Sampler], Iterable[Case]]
    examples: Sequence[Example[Case]] = ()
    claim: Callable[[Sampler], str] | None = None


@dataclass(frozen=True, kw_only=True)
class Rule(Check[Case]):
    """Without a relaxation nothing would be left to judge, so the rule cannot be accepted."""

    sentence: str
    relaxation: Relaxation[Case] | None = None


@dataclass(frozen=True)
class Scope:
    """What does not apply to one implementation: rules, each with the reason, and other notes."""

    not_applicable: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Script:
    """Source that plays cases and asserts their results: a preamble, and a function's body."""

    imports: Sequence[str]
    helpers: Sequence[str]
    body: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Contract(Generic[Case]):
    rules: Sequence[Rule[Case]]
    searches: Sequence[Check[Case]]
    # The search over the user's own traffic, if the contract has a use for it.
    traffic: Check[Case] | None = None

    # Runs in the worker, and returns plain data.
    drive: Callable[[Any, Case, Pulse], Any]
    reports_steps: bool = True
    judge: Callable[[Case, Any], Iterator[Mismatch]]
    # How much work a case is, counted in ``unit``.
    weigh: Callable[[Case], int]
    unit: str
    # What one unit costs to run, where a scheduler's call costs 1.
    unit_cost: float = 1

    # Cases to try in place of a failing one, boldest first, and the order of simplicity.
    simplify: Callable[[Counterexample[Case]], Iterable[Case]]
    complexity: Callable[[Case], Any]
    # The rule that a shrunk case breaks, and the case that shows it best.
    blame: Callable[[Counterexample[Case], Lab[Case]], tuple[str, Counterexample[Case]]]
    # The rule broken by a case that fails only after other cases.
    leftover_rule: str | None
    # Rule ids, with those whose faults cause the most other symptoms first.
    precedence: Sequence[str]

    # One plain sentence, and the lines of a timeline.
    explain: Callable[[Counterexample[Case]], tuple[str, list[str]]]
    script: Callable[[Sequence[Case], Counterexample[Case], str], Script]
    to_json: Callable[[Case], Any]
    from_json: Callable[[Any], Case]

    survey: Callable[[Lab[Case]], Scope] | None = None
    wire: Wire[Case] | None = None

    def cost(self, case: Case) -> int:
        return max(round(self.weigh(case) * self.unit_cost), 1)

    def rule(self, rule_id: str) -> Rule[Case] | None:
        return next((rule for rule in self.rules if rule.id == rule_id), None)
