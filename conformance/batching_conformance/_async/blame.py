"""Which rule a shrunk scenario breaks. The judge names the symptom; this looks for its cause."""

from batching_conformance._async.generate import arriving
from batching_conformance._async.scenario import Run, Scenario, cancellations, has_equal_ids
from batching_conformance._engine.contract import Counterexample, Lab

Found = Counterexample[Scenario]

# Faults of the first rules here show in the most disguises.
PRECEDENCE = (
    *("exactly-once", "fifo", "full-batch", "size-limit", "never-early", "never-late"),
    *("deadline-reset", "no-empty-batch", "own-result", "no-dedupe", "shutdown", "cancellation"),
)
_MISTIMED = ("never-early", "never-late")


def blame(found: Found, lab: Lab[Scenario]) -> tuple[str, Found]:
    scenario, symptom = found.case, found.mismatch.rule
    if cancellations(scenario):
        return "cancellation", found
    if has_equal_ids(scenario):
        return "no-dedupe", found
    if symptom == "exactly-once" and scenario.leave_at is not None:
        return "shutdown", found
    if symptom == "full-batch" and (proof := _overfilled(scenario.size, lab)):
        return "size-limit", proof
    if symptom in _MISTIMED and found.mismatch.batch:
        return "deadline-reset", found
    if symptom in _MISTIMED and len(scenario.requests) == 1 and (proof := _carried_over(lab)):
        return "deadline-reset", proof
    return symptom, found


def is_down_to_size(found: Found, lab: Lab[Scenario]) -> bool:
    symptom = found.mismatch.rule
    return symptom == "size-limit" or (symptom == "full-batch" and bool(_overfilled(2, lab)))


def is_down_to_earlier_batch(found: Found, lab: Lab[Scenario]) -> bool:
    # A batch whose callers all gave up may never be emitted, but it came earlier all the same.
    has_forerunner = found.mismatch.batch or cancellations(found.case)
    starts_late = found.case.requests[0].at > 0
    return found.mismatch.rule in _MISTIMED and bool(
        has_forerunner or (starts_late and _carried_over(lab))
    )


def _overfilled(size: int, lab: Lab[Scenario]) -> Found | None:
    """A batch that leaves at once when it is one too large: it was not full by its own count."""
    found = lab.test(Scenario(size, 10, arriving([*[0] * size, 1])))
    if found is None or found.mismatch.rule != "size-limit":
        return None
    return found if found.observed.emissions[0].at < 2 else None


def _carried_over(lab: Lab[Scenario]) -> Found | None:
    """A wait that runs from the batch before, and for the first batch from the batcher's start."""
    if lab.test(Scenario(2, 10, arriving([0]))):
        return None
    for times in ([0, 12], [0, 1, 5], [3, 25]):
        together, alone = Scenario(2, 10, arriving(times)), Scenario(2, 10, arriving(times[-1:]))
        found = lab.test(together)
        if (
            found
            and found.mismatch.batch
            and _last_leaves(found.observed) != _last_leaves(lab.observe(alone))
        ):
            return found
    return None


def _last_leaves(run: Run) -> float | None:
    return round(run.emissions[-1].at, 2) if isinstance(run, Run) and run.emissions else None
