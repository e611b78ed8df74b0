"""The one loop of a search: make a check's cases, play them and judge them, up to a failure.

It runs where the implementation does. A worker is sent a `Scan` and answers with a `Report`, so
the cases that pass never leave it. For a program, and under --batching-in-process, the same loop
runs in pytest's process.
"""

import zlib
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, Generic, NamedTuple

from batching_conformance._core.contract import Counterexample
from batching_conformance._core.rules import Case, Check, Rule, Situation
from batching_conformance._core.sampling import Sampler
from batching_conformance._core.scope import Scope

REMEMBERED_CASES = 200
MOST_DEFERRED = 5

# Plays cases exactly as they are, and gives each with what was observed.
Stream = Callable[[Iterable[Case]], Iterator[tuple[Case, Any]]]


class Played(Generic[Case]):
    """The cases that have passed in one worker, or in one program."""

    def __init__(self) -> None:
        self.recent: deque[Case] = deque(maxlen=REMEMBERED_CASES)
        # Those that are not played again. Rules that judge one kind of traffic share its cases.
        self.known: set[Case] = set()


class Failure(NamedTuple, Generic[Case]):
    """A case that failed, with the cases that the same process played before it."""

    case: Case
    observed: Any
    recent: tuple[Case, ...]


@dataclass
class Report(Generic[Case]):
    """What came of a scan. Without a ``failure``, it reached the end of the check's cases."""

    failure: Failure[Case] | None = None
    # The failing case's place among those of the check.
    position: int = 0
    # Failures that are left for a later rule's check to explain, by that rule.
    deferred: dict[str, list[Failure[Case]]] = field(default_factory=dict)
    # The broken rules that took cases away, and whether that left any that matter to the check.
    limited_by: set[str] = field(default_factory=set)
    has_judged: bool = False
    claim: str | None = None
    cases: int = 0
    work: int = 0


class Scan(NamedTuple, Generic[Case]):
    """A check's cases from the place ``start`` on, under the scope as it is at some moment."""

    check: Check[Case]
    scope: Scope[Case]
    sampler: Sampler
    # The situations that the check never meets, and the checks whose turn has not come.
    beyond: Sequence[Situation[Any]]
    later_checks: Collection[str]
    start: int = 0
    # 0 or 1, if the other half of the cases is another worker's.
    half: int | None = None

    def run(
        self, stream: Stream[Case], drawn: Callable[[], Sequence[Case]], played: Played[Case]
    ) -> Report[Case]:
        """``drawn`` gives Hypothesis's cases. Each case that passes is added to ``played``."""
        scope, contract = self.scope, self.scope.contract
        report: Report[Case] = Report()
        sampler = self._sampler_with(stream, drawn)
        # Only where to play a case costs much more than to remember it.
        remembers = isinstance(self.check, Rule) and contract.unit_cost > 1
        # A stream reads ahead, so these are the places of the cases that await their results.
        positions: deque[int] = deque()

        def cases() -> Iterator[Case]:
            examples = (example.case for example in self.check.examples)
            numbered = enumerate(chain(examples, self.check.generate(sampler)))
            for position, case in islice(numbered, self.start, None):
                # By content and not by place, as two processes may not list quite the same cases.
                if self.half is not None and zlib.crc32(repr(case).encode()) % 2 != self.half:
                    continue
                fitted = scope.fit(case, self.beyond, report.limited_by)
                if fitted is None:
                    continue
                if remembers and fitted in played.known:
                    report.has_judged = report.has_judged or self._is_relevant(fitted)
                else:
                    positions.append(position)
                    yield fitted

        for case, observed in stream(cases()):
            report.position = positions.popleft()
            report.cases += 1
            report.work += contract.work(case)
            found, cut_short_by = scope.judge(case, observed)
            if found is not None:
                rule = self._later_rule_for(found)
                if rule is None:
                    report.failure = Failure(case, observed, tuple(played.recent))
                    return report
                if len(deferred := report.deferred.setdefault(rule, [])) < MOST_DEFERRED:
                    deferred.append(Failure(case, observed, tuple(played.recent)))
            if cut_short_by is not None:
                report.limited_by.add(cut_short_by)
            elif not report.has_judged:
                report.has_judged = self._is_relevant(case)
            if remembers and found is None and cut_short_by is None:
                played.known.add(case)
            played.recent.append(case)
            del observed  # It can be large, and the next is made before the loop goes round.
        if self.check.claim is not None:
            report.claim = self.check.claim(sampler)
        return report

    def _is_relevant(self, case: Case) -> bool:
        """Whether it has one of the check's own situations, if the check has any."""
        own = self.check.situations if isinstance(self.check, Rule) else []
        return not own or bool(self.scope.contract.situations_in(case, own))

    def _sampler_with(self, stream: Stream[Case], drawn: Callable[[], Sequence[Case]]) -> Sampler:
        def observe(case: Case) -> Any:
            fitted = self.scope.fit(case, self.beyond, set())
            if fitted is None:
                return None
            ((_, observed),) = stream([fitted])
            return observed

        return replace(
            self.sampler,
            stream=self.check.id,
            avoid=self.beyond,
            observe=observe,
            drawn=drawn,
            counts=Counter(),
        )

    def _later_rule_for(self, found: Counterexample[Case]) -> str | None:
        """The rule to which a mismatch is left, because it spoils nothing else in its case.

        It may be a side effect of a plainer fault, which is best found and left out first.
        """
        aspects = self.scope.aspects_of(found)
        if found.mismatch.ends_case or not aspects:
            return None
        rule = self.scope.rule_of(aspects[0]).id
        return rule if rule in self.later_checks else None
