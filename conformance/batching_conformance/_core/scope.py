"""Which parts of a contract are in play for one implementation."""

import copy
from collections.abc import Collection, Iterable
from typing import Any, Generic, NamedTuple

from batching_conformance._core.contract import Contract, Counterexample
from batching_conformance._core.rules import Aspect, Case, Check, Part, Rule, Situation


class Judgement(NamedTuple, Generic[Case]):
    """The failure of a case, if any; or else the broken rule that cut it short, if any."""

    found: Counterexample[Case] | None = None
    cut_short_by: str | None = None


_NOTHING_FOUND: Judgement[Any] = Judgement()


class Scope(Generic[Case]):
    """Keeps the parts that are left out, and fits cases and judgements to them.

    A part is left out because it does not apply, because it is broken, or because it builds on
    one that is. The user's known failures play no role here: a fault gets the same name whether
    or not it is accepted.
    """

    def __init__(
        self,
        contract: Contract[Case],
        inapplicable: Iterable[Part] = (),
        tolerance_ms: float | None = None,
        design: Any = None,
    ) -> None:
        self.contract, self._tolerance_ms, self._design = contract, tolerance_ms, design
        self._inapplicable = list(inapplicable)
        self._rules = {part: rule for rule in contract.rules for part in rule.parts}
        self._ranks = {part: rank for rank, part in enumerate(self._rules)}
        self._situations = _situations(self._rules)
        self._aspects = _aspects(self._rules)
        # For each part that is left out through a fault, the rule that is broken.
        self._causes: dict[Part, str] = {}

    def copy(self) -> "Scope[Case]":
        other = copy.copy(self)
        other._causes = dict(self._causes)
        return other

    def under(self, design: Any, judged: Collection[Part]) -> "Scope[Case]":
        """A scope of only these parts, as if the implementation had declared another design."""
        # To leave out a sound aspect that relaxes others would excuse those too.
        relaxing = [one for one in self._aspects if one.relaxes and one not in self._causes]
        others = [part for part in self._rules if part not in judged and part not in relaxing]
        left_out = [*self._inapplicable, *_situations(self._causes), *others]
        return Scope(self.contract, left_out, self._tolerance_ms, design)

    def rule_of(self, part: Part | None) -> Rule[Case]:
        """With no part to blame, even the plainest case fails, which breaks the foundation."""
        return self.contract.foundation if part is None else self._rules[part]

    def cause(self, part: Part) -> str | None:
        """The broken rule for which a part is left out, if it is."""
        return self._causes.get(part)

    def leave_out(self, part: Part, cause: str, *, with_dependents: bool = True) -> None:
        self._causes.setdefault(part, cause)
        for other in self._rules if with_dependents else ():
            if part in other.builds_on:
                self.leave_out(other, cause)

    def beyond(self, check: Check[Case]) -> list[Situation[Any]]:
        """The situations that a check never meets: later rules', and those that do not apply."""
        rules = list(self.contract.rules)
        if isinstance(check, Rule):
            later = rules[[rule.id for rule in rules].index(check.id) + 1 :]
        else:
            later = [rule for rule in rules if rule.is_optional]
        return [*_situations(self._inapplicable), *(s for rule in later for s in rule.situations)]

    def fit(
        self, case: Case, beyond: Collection[Situation[Any]], limited_by: set[str]
    ) -> Case | None:
        """The case without what is left out. Broken rules that took from it join ``limited_by``."""
        whole = self._without(case, beyond)
        if whole is None or not self._causes:
            return whole
        broken = _situations(self._causes)
        if not broken:
            return whole
        rest = self._without(whole, [*beyond, *broken])
        if rest != whole:
            unnamed = [s for s in broken if self._causes[s] not in limited_by]
            limited_by.update(self._causes[s] for s in self.contract.situations_in(whole, unnamed))
        return rest

    def admits(self, case: Case) -> bool:
        """Whether a case has nothing in it that is left out."""
        return self._without(case, _situations([*self._inapplicable, *self._causes])) == case

    def judge(self, case: Case, observed: Any) -> Judgement[Case]:
        """Of the mismatches that count, the one with the plainest aspect."""
        counting = []
        for mismatch in self.contract.judge(case, observed):
            found = Counterexample(case, observed, mismatch)
            excuse = None if found.is_fatal else self._excuse(mismatch)
            if excuse is None:
                counting.append(found)
            elif mismatch.ends_case and not counting:
                cause = self._causes.get(excuse) or self._rules[excuse].id
                return Judgement(cut_short_by=cause)
        if not counting:
            return _NOTHING_FOUND
        return Judgement(min(counting, key=lambda found: self.ranks(self.aspects_of(found))))

    def aspects_of(self, found: Counterexample[Case]) -> list[Aspect[Any]]:
        return [aspect for aspect in self._aspects if aspect.shows(found.mismatch)]

    def situations_of(self, case: Case) -> set[Situation[Any]]:
        return self.contract.situations_in(case, self._situations)

    def last_part(self, found: Counterexample[Case]) -> Part | None:
        """The part that a shrunk failure is named after. None if it involves no part at all."""
        parts: list[Part] = [*self.situations_of(found.case), *self.aspects_of(found)]
        return max(parts, key=self._ranks.__getitem__, default=None)

    def ranks(self, parts: Iterable[Part]) -> list[int]:
        """A key by which plainer sets of parts sort first."""
        return sorted(map(self._ranks.__getitem__, parts), reverse=True)

    def adapted(self, case: Case) -> Case | None:
        """The case as it is played under the user's tolerance and the implementation's design."""
        rest: Case | None = case
        if self._tolerance_ms is not None and self.contract.with_tolerance is not None:
            rest = self.contract.with_tolerance(case, self._tolerance_ms)
        if rest is None or self._design is None or self.contract.with_design is None:
            return rest
        return self.contract.with_design(rest, self._design)

    def _without(self, case: Case, situations: Collection[Situation[Any]]) -> Case | None:
        rest = self.adapted(case)
        if rest is None or not situations:
            return rest
        return self.contract.without(rest, situations)

    def _excuse(self, mismatch: Any) -> Aspect[Any] | None:
        for aspect in _aspects([*self._inapplicable, *self._causes]):
            if aspect.covers(mismatch):
                return aspect
        return None


def _situations(parts: Iterable[Part]) -> list[Situation[Any]]:
    return [part for part in parts if isinstance(part, Situation)]


def _aspects(parts: Iterable[Part]) -> list[Aspect[Any]]:
    return [part for part in parts if isinstance(part, Aspect)]
