"""What a rule declares.

A rule is made of parts. A part is either a `Situation` that the rule adds to a case, or an
`Aspect` that it judges in a result. A contract lists its rules from plain to unusual, and that
puts all their parts in order. Everything else follows from the order:

- A rule's check meets its own situations and those of earlier rules, but no later ones.
- A failure is shrunk, and then named after the last part that it still involves.
- That part is left out of all further checks, so that one bug breaks one rule.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from batching_conformance._core.sampling import Sampler

Case = TypeVar("Case")
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Situation(Generic[T]):
    """A kind of input. ``occurs`` is asked about each event of a case, such as a call.

    While it is left out, the events in which it occurs are taken out of every case. It is also
    left out whenever a part that it ``builds_on`` is.
    """

    description: str
    occurs: Callable[[T], object]
    builds_on: "Sequence[Part]" = ()


class Setting(Situation[T]):
    """A situation of a case as a whole. ``occurs`` is asked about the case, which stays or goes."""


@dataclass(frozen=True, eq=False)
class Aspect(Generic[T]):
    """A part of the comparison. ``shows`` says whether a mismatch is a fault in this aspect.

    While it is left out, such mismatches are ignored. So are those that it ``relaxes``: the side
    effects of the same fault, which alone would point to another rule.
    """

    description: str
    shows: Callable[[T], bool]
    relaxes: Callable[[T], bool] | None = None
    builds_on: "Sequence[Part]" = ()

    def covers(self, mismatch: T) -> bool:
        return self.shows(mismatch) or (self.relaxes is not None and self.relaxes(mismatch))


Part: TypeAlias = Situation[Any] | Aspect[Any]


class Example(NamedTuple, Generic[Case]):
    """A case with its result written out. The tests hold the judge and the reference to it."""

    case: Case
    expected: Any


@dataclass(frozen=True)
class Check(Generic[Case]):
    """One pytest item: a rule, or a search across all rules.

    ``claim`` says what a pass establishes, for a check that covers something in full.
    """

    id: str
    generate: Callable[[Sampler], Iterable[Case]]
    examples: Sequence[Example[Case]] = ()
    claim: Callable[[Sampler], str] | None = None
    # The check ends at a fault whose shrunk case passes this test. That is for a bug that cannot be
    # left out, and would go on to break one rule after another, as a race does.
    ends_at: Callable[[Case], object] | None = None
    # For a search that can outweigh all other checks: each of two workers takes half of its cases.
    is_shared: bool = False


@dataclass(frozen=True, kw_only=True)
class Rule(Check[Case]):
    sentence: str
    parts: Sequence[Part]
    # The rules that take over some of what the sentence says. While one of them is broken, this
    # rule holds only in part.
    overlaps: Sequence[str] = ()
    # False where nothing worth gating would be left without the rule.
    can_be_accepted: bool = True
    # A broken optional rule is advice, unless the user requires it.
    is_optional: bool = False

    @property
    def situations(self) -> list[Situation[Any]]:
        return [part for part in self.parts if isinstance(part, Situation)]


def all_of(*generators: Callable[[Sampler], Iterable[Case]]) -> Callable[[Sampler], Iterator[Case]]:
    """One generator of cases after another."""

    def generate(sampler: Sampler) -> Iterator[Case]:
        for generator in generators:
            yield from generator(sampler)

    return generate


def any_of(tests: Sequence[Callable[[T], object]]) -> Callable[[T], bool]:
    """One test of an event from several."""

    def passes_any(event: T) -> bool:
        for test in tests:  # noqa: SIM110 (any() takes twice as long)
            if test(event):
                return True
        return False

    return passes_any


def drawn_by_hypothesis(sampler: Sampler) -> Iterable[Any]:
    return sampler.drawn()


def differential(*generators: Callable[[Sampler], Iterable[Case]]) -> Check[Case]:
    """The search that mixes all rules' features: by these generators, and then by Hypothesis."""
    return Check("differential", all_of(*generators, drawn_by_hypothesis))


def rule_shown_by(mismatch: object, rules: Sequence[Rule[Case]]) -> Rule[Case]:
    """The plainest rule that it breaks, in any situation. A crash counts under the first."""
    for rule in rules:
        if any(isinstance(part, Aspect) and part.shows(mismatch) for part in rule.parts):
            return rule
    return rules[0]


def run_order(rules: Sequence[Rule[Case]]) -> list[Rule[Case]]:
    """The rules as they are listed, but each after those that it builds on."""
    owners = {part: rule for rule in rules for part in rule.parts}
    ordered: dict[str, Rule[Case]] = {}

    def place(rule: Rule[Case]) -> None:
        for part in rule.parts:
            for base in part.builds_on:
                if owners[base] is not rule:
                    place(owners[base])
        ordered.setdefault(rule.id, rule)

    for rule in rules:
        place(rule)
    return list(ordered.values())
