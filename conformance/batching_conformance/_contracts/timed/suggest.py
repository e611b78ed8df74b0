"""Looking for a declaration under which a mistimed batcher would conform."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from batching_conformance._contracts.timed.case import Scenario, events, with_tolerance
from batching_conformance._contracts.timed.judge import judge
from batching_conformance._contracts.timed.mismatch import MISTIMED
from batching_conformance._contracts.timed.rules import RULE
from batching_conformance._contracts.timed.run import Traits
from batching_conformance._core.contract import Counterexample, Stream, Suggestion
from batching_conformance._core.rules import Check
from batching_conformance._core.sampling import Sampler
from batching_conformance._declaration import Declaration, Timer
from batching_conformance._syntax import Language, declaration

WithDesign = Callable[[Scenario, Declaration], Scenario]

# From strict to lax.
_TIMERS: dict[Timer, str] = {
    "oldest": "",
    "none": "it has no timer, and sends what it has whenever a handler is free",
    "idle": "an arrival restarts its wait",
    "periodic": "it sends on a tick, or counts its wait from the last batch",
    "adaptive": "it may send a batch before the wait is over",
}
# Where a declaration goes, and what stands around it.
_TO_PASTE: dict[Language, tuple[str, str]] = {
    "python": ("on the adapter", "from batching_conformance import declare\n    @{}"),
    "javascript": ("in the adapter's file", "export const {};"),
    "commonjs": ("at the end of the adapter's file", "module.exports.{};"),
    "json": ("in the reply to hello", "{}"),
}
# A large tolerance gives up more than a laxer timer does, so each timer is tried with these first.
_SMALL_TOLERANCES_MS, _LARGE_TOLERANCES_MS = (0, 1, 2), (5, 10, 20, 50, 100)
_TIMING_RULES = ("full-batch", "never-early", "never-late", "deadline-reset")
# No declaration excuses these, so none is suggested for a batcher that shows them.
_REFUTES = (*MISTIMED, "no batching", "stall")


def suggest(
    checks: Sequence[Check[Scenario]],
    with_design: WithDesign,
    found: Counterexample[Scenario],
    sampler: Sampler,
    stream: Stream[Scenario],
) -> Suggestion | None:
    """The strictest one that holds on the cases of ``checks``, as the gate would play them."""
    if found.mismatch.kind not in MISTIMED or not _is_plain(found.case) or found.case.holds:
        return None
    # Most candidates fail on a case that another has failed on, so those are played first.
    refuting = [found.case]
    for design in _candidates(found.case.design):
        trial = _Trial(replace(sampler, design=design), stream, with_design)
        if any(trial.refuted_by([case]) for case in reversed(refuting)):
            continue
        if case := trial.refuted_by(trial.cases_of(checks)):
            refuting.append(case)
            continue
        return _suggestion(found.observed.traits, design)
    return None


class _Trial:
    """Plays cases under the declaration that its sampler has."""

    def __init__(self, sampler: Sampler, stream: Stream[Scenario], with_design: WithDesign) -> None:
        self._sampler, self._stream, self._with_design = sampler, stream, with_design

    def refuted_by(self, cases: Iterable[Scenario]) -> Scenario | None:
        for case, run in self._stream(map(self._adapted, filter(_is_plain, cases))):
            if run is not None and any(one.kind in _REFUTES for one in judge(case, run)):
                return case
        return None

    def cases_of(self, checks: Iterable[Check[Scenario]]) -> Iterator[Scenario]:
        for check in checks:
            yield from (example.case for example in check.examples)
            yield from check.generate(
                replace(self._sampler, stream=check.id, observe=self._observe, counts=Counter())
            )

    def _observe(self, case: Scenario) -> Any:
        return next(self._stream([self._adapted(case)]))[1]

    def _adapted(self, case: Scenario) -> Scenario:
        case = with_tolerance(case, self._sampler.tolerance_ms or 0)
        return self._with_design(case, self._sampler.design)


def _is_plain(case: Scenario) -> bool:
    """Timing that goes wrong in another case counts under the rule of what is special in it."""
    is_special = case.failures or case.result or case.clock_step
    if is_special or case.has_cancellations or case.has_budget_or_keys:
        return False
    return all(
        event.request.id and not event.is_repeat and event.request.at < case.closing_time
        for event in events(case)
    )


def _candidates(current: Declaration) -> Iterator[Declaration]:
    seen = {current}
    for tolerances in (_SMALL_TOLERANCES_MS, _LARGE_TOLERANCES_MS):
        for timer, waits, least in product(_TIMERS, (False, True), tolerances):
            ms = max(least, current.tolerance_ms)
            candidate = current._replace(timer=timer, full_batch_waits=waits, tolerance_ms=ms)
            if candidate not in seen:
                seen.add(candidate)
                yield candidate


def _suggestion(traits: Traits, design: Declaration) -> Suggestion:
    declared = traits.declaration
    design = design._replace(results=declared.results)
    # It is right whether it is pasted in place of the old declaration, or above it.
    every = design._asdict() | {"cancels": True}
    words = {
        name: value
        for name, value in every.items()
        if name in design.keywords or name in traits.declared
    }
    reasons = [_TIMERS[design.timer]]
    if design.full_batch_waits:
        reasons.append("a full batch waits for its timer")
    if design.tolerance_ms > declared.tolerance_ms:
        reasons.append(f"it polls or rounds, by up to {design.tolerance_ms} ms")
    reason = ", and ".join(filter(None, reasons)) or "it counts its wait from the oldest request"
    place, template = _TO_PASTE[traits.language]
    text = (
        f"Its timing fits another design: {reason}. If that is what you want, put this {place}, "
        f"and the gate holds it to that:\n"
        f"    {template.format(declaration(words, traits.language))}"
    )
    return Suggestion(words, text, [part for rule in _TIMING_RULES for part in RULE[rule].parts])
