"""The declarations under which a mistimed batcher might conform."""

from collections.abc import Iterator
from itertools import product

from batching_conformance._contracts.timed.case import Scenario
from batching_conformance._contracts.timed.rules import LEAVING_EARLY, RULE, TIMING
from batching_conformance._contracts.timed.run import Traits
from batching_conformance._core.contract import Counterexample, Suggestion
from batching_conformance._declaration import Declaration, Timer
from batching_conformance._syntax import Language, declaration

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
_EXPLAINED = [part for rule in TIMING for part in RULE[rule].parts]
# No declaration excuses the two rules, so none is suggested for a batcher that breaks them. Timing
# that goes wrong in an unusual situation counts under the rule of that.
_JUDGED = {*_EXPLAINED, *RULE["batches-form"].parts, *RULE["no-stall"].parts, LEAVING_EARLY}


def suggest(found: Counterexample[Scenario], rule: str) -> Iterator[Suggestion]:
    if rule not in TIMING or found.case.holds:
        return
    current = found.case.design
    seen = {current}
    for tolerances in (_SMALL_TOLERANCES_MS, _LARGE_TOLERANCES_MS):
        for timer, waits, least in product(_TIMERS, (False, True), tolerances):
            ms = max(least, current.tolerance_ms)
            design = current._replace(timer=timer, full_batch_waits=waits, tolerance_ms=ms)
            if design not in seen:
                seen.add(design)
                yield _suggestion(found.observed.traits, design)


def _suggestion(traits: Traits, design: Declaration) -> Suggestion:
    declared = traits.declaration
    to_declare = design._replace(results=declared.results)
    # It is right whether it is pasted in place of the old declaration, or above it.
    every = to_declare._asdict() | {"cancels": True}
    words = {
        name: value
        for name, value in every.items()
        if name in to_declare.keywords or name in traits.declared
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
    return Suggestion(design, words, text, _EXPLAINED, _JUDGED)
