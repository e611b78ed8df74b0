"""Which rule a shrunk trace breaks.

The shrinker has taken out all that the failure can do without. So a second scheduler, an odd ID
or an earlier batch that is still there is needed for it, and is taken for the cause.
"""

from collections.abc import Callable

from batching_conformance._engine.contract import Counterexample, Lab
from batching_conformance._scheduler import traits
from batching_conformance._scheduler.judge import Mismatch
from batching_conformance._scheduler.model import Model, right_results
from batching_conformance._scheduler.trace import (
    ADD,
    FLUSH_ALL,
    FLUSH_DUE,
    LEAP,
    Loop,
    NotABatch,
    Trace,
    add,
    flush_all,
    flush_due,
    spell_out,
    weigh,
)
from batching_conformance._text import plain_ids

Found = Counterexample[Trace]

# Faults of the first rules here show in the most disguises.
PRECEDENCE = (
    *("signature", "independent-instances", "injected-clock", "returns-list", "batch-ownership"),
    *("fifo", "size-only-add", "size-limit", "deadline", "oldest-deadline", "late-arrivals"),
    *("deadline-reset", "flush-all", "empty-flush", "no-dedupe", "opaque-ids", "zero-wait"),
    *("time-values", "no-hidden-limits"),
)

_TRAITS: list[tuple[str, Callable[[Trace], bool]]] = [
    ("independent-instances", lambda trace: len(trace.limits) > 1),
    ("injected-clock", traits.moves_wall_clocks),
    ("batch-ownership", lambda trace: trace.tamper is not None),
    ("signature", lambda trace: trace.build != "usual"),
    ("no-hidden-limits", traits.is_large),
    ("no-dedupe", traits.has_equal_ids),
    ("opaque-ids", traits.has_odd_ids),
    ("time-values", traits.has_odd_times),
    ("zero-wait", traits.has_zero_wait),
]
_RULE_OF_METHOD = {ADD: "size-limit", FLUSH_DUE: "deadline", FLUSH_ALL: "flush-all"}
_SIGNS_OF_COMPARING = ("compared or hashed", "unhashable", "not supported between")
_A_YEAR = 365 * 86_400.0


def blame(found: Found, lab: Lab[Trace]) -> tuple[str, Found]:
    mismatch: Mismatch = found.mismatch
    if mismatch.aspect == "changed":
        return "batch-ownership", found
    if proof := _more_direct_case(found, lab):
        return blame(proof, lab)
    if mismatch.is_timing and (proof := _wall_clock_proof(found, lab)):
        return "injected-clock", proof
    trait = next((rule for rule, has in _TRAITS if has(found.case)), None)
    if trait in ("opaque-ids", "no-dedupe") and (cause := why_it_compares_ids(found, lab)):
        return cause
    rule = trait or _rule_of_symptom(found, lab)
    return rule, _proof_against_hash_luck(found, lab) if rule == "fifo" else found


def _more_direct_case(found: Found, lab: Lab[Trace]) -> Found | None:
    """A case that shows the same fault, and that the shrinker cannot get to."""
    trace, mismatch = found.case, found.mismatch
    at, _, _, on = mismatch.call
    if found.is_fatal and mismatch.abort.step == weigh(trace) and not trace.abandoned:
        # It died in the flush that follows every trace, so spell that flush out.
        flushes = (flush_all(at, on) for on in range(len(trace.limits)))
        return lab.test(trace._replace(calls=(*trace.calls, *flushes), abandoned=True))
    if (
        mismatch.method == FLUSH_DUE
        and mismatch.is_timing
        and weigh(trace) > traits.MOST_ORDINARY_CALLS
    ):
        # A long history also brings large clock readings, which may be all that matters.
        arrival, wait = mismatch.arrivals[0], trace.limits[on][1]
        return lab.test(Trace(((2, wait),), (add(arrival, "a"), flush_due(at)), arrival))
    return None


def _wall_clock_proof(found: Found, lab: Lab[Trace]) -> Found | None:
    """A lone request whose fate a leap changes, if a leap changes this case's outcome too."""
    trace, index = found.case, found.mismatch.index
    if traits.moves_wall_clocks(trace) or Loop in map(type, trace.calls):
        return None
    lone = Trace(((3, 10),), (add(0, "a"), (0, LEAP, _A_YEAR, 0), flush_due(0)))
    proof = lab.test(lone)
    if proof is None or lab.test(lone._replace(calls=lone.calls[::2])):
        return None
    at, _, _, on = found.mismatch.call
    for seconds in (_A_YEAR, -_A_YEAR):
        calls = (*trace.calls[:index], (at, LEAP, seconds, on), trace.calls[index])
        if lab.observe(trace._replace(calls=calls))[-1] != found.mismatch.got:
            return proof
    return None


def why_it_compares_ids(found: Found, lab: Lab[Trace]) -> tuple[str, Found] | None:
    """Sorting or deduplicating also trips over IDs that cannot be compared. That is one bug."""
    abort = found.mismatch.abort
    if abort is None or not any(words in abort.what for words in _SIGNS_OF_COMPARING):
        return None
    for size, ending in ((4, [flush_all(0)]), (4, [flush_due(10)]), (3, [])):
        plain, repeated, unsorted = (
            lab.test(Trace(((size, 10),), (*(add(0, name) for name in ids), *ending)))
            for ids in ("abc", "aab", "bca")
        )
        if repeated and not plain:
            return "no-dedupe", repeated
        if unsorted and unsorted.mismatch.aspect == "order":
            return "fifo", _proof_against_hash_luck(unsorted, lab)
    return None


def _proof_against_hash_luck(found: Found, lab: Lab[Trace]) -> Found:
    """The order of a set changes between processes, and two IDs are in order half the time."""
    trace, calls = found.case, spell_out(found.case)
    salted = (
        trace._replace(
            calls=tuple((at, m, i + salt if m == ADD else i, n) for at, m, i, n in calls)
        )
        for salt in "0123456789"
    )
    if all(map(lab.test, salted)):
        return found
    index = found.mismatch.index
    names = (f"{name}x" for name, _ in zip(plain_ids(), range(10), strict=False))
    crowd = [add(calls[index][0], name, calls[index][3]) for name in names]
    limits = tuple((size + len(crowd), wait) for size, wait in trace.limits)
    return (
        lab.test(trace._replace(limits=limits, calls=(*calls[:index], *crowd, calls[index])))
        or found
    )


def _rule_of_symptom(found: Found, lab: Lab[Trace]) -> str:
    trace, mismatch = found.case, found.mismatch
    if mismatch.aspect == "unbuilt":
        return "size-limit" if trace.limits[0][0] == 1 else "signature"
    if mismatch.aspect == "aborted" and _is_called_wrongly(mismatch):
        return "signature"
    if mismatch.aspect == "order":
        return "fifo"
    if mismatch.aspect == "type":
        return _rule_of_wrong_type(mismatch, lab)
    if _has_empty_flush(trace):
        return _rule_of_empty_flush(found, lab)
    if mismatch.method == FLUSH_DUE and mismatch.is_timing:
        return _rule_of_mistimed_poll(found, lab)
    earlier = _earlier_flushes(trace) or _earlier_emissions(trace)
    if earlier and mismatch.method == ADD and mismatch.is_timing:
        return "flush-all" if earlier[-1] == FLUSH_ALL else "size-limit"
    if earlier:
        return _RULE_OF_METHOD[earlier[-1]]
    if mismatch.method == ADD and mismatch.aspect != "late" and len(set(mismatch.arrivals)) > 1:
        return "size-only-add"
    if mismatch.method == FLUSH_DUE and len(mismatch.pending) > 1:
        return "late-arrivals"
    return _RULE_OF_METHOD[mismatch.method]


def _is_called_wrongly(mismatch: Mismatch) -> bool:
    abort = mismatch.abort
    return abort is not None and abort.what.startswith("raised TypeError") and not abort.where


def _rule_of_wrong_type(mismatch: Mismatch, lab: Lab[Trace]) -> str:
    assert isinstance(mismatch.got, NotABatch)
    if mismatch.emits and mismatch.got.description == "[]":
        return "batch-ownership"  # the list was emptied before it was handed over
    if mismatch.pending:
        return "returns-list"
    elsewhere = lab.test(Trace(((3, 10),), (add(0, "a"), flush_due(0))))
    return "returns-list" if elsewhere and elsewhere.mismatch.aspect == "type" else "empty-flush"


def _rule_of_empty_flush(found: Found, lab: Lab[Trace]) -> str:
    mismatch, emissions = found.mismatch, _earlier_emissions(found.case)
    # A batch that comes out twice was not cleared by the call that first emitted it.
    if mismatch.aspect == "contents" and not mismatch.pending and emissions:
        return _RULE_OF_METHOD[emissions[-1]]
    if mismatch.aspect == "aborted" and weigh(found.case) == 1:
        with_a_request = lab.test(Trace(((2, 10),), (add(0, "a"), (0, mismatch.method, None, 0))))
        if with_a_request is not None and with_a_request.mismatch.aspect == "aborted":
            return _RULE_OF_METHOD[mismatch.method]
    return "empty-flush"


def _rule_of_mistimed_poll(found: Found, lab: Lab[Trace]) -> str:
    trace, mismatch = found.case, found.mismatch
    if _earlier_emissions(trace):
        return "deadline-reset"
    if len(mismatch.pending) > 1:
        is_late = mismatch.arrivals[-1] >= mismatch.arrivals[0] + trace.limits[0][1]
        is_staggered = mismatch.arrivals[-1] > mismatch.arrivals[0]
        return "late-arrivals" if is_late else "oldest-deadline" if is_staggered else "deadline"
    return "time-values" if _is_rounding_error(found, lab) else "deadline"


def _is_rounding_error(found: Found, lab: Lab[Trace]) -> bool:
    """A lone request is late by less than a millisecond, and only for some numbers."""
    trace, (at, *_) = found.case, found.mismatch.call
    if weigh(trace) > 2 or found.mismatch.aspect != "late":
        return False
    just_after = trace._replace(calls=(trace.calls[0], flush_due(at + 2**-10)))
    usual = Trace(((2, 10),), (add(0, "a"), flush_due(10)))
    return not (lab.test(just_after) or lab.test(usual))


def _earlier_emissions(trace: Trace) -> list[str]:
    pairs = zip(spell_out(trace)[:-1], right_results(trace), strict=False)
    return [call[1] for call, batch in pairs if batch]


def _earlier_flushes(trace: Trace) -> list[str]:
    return [call[1] for call in spell_out(trace)[:-1] if call[1] != ADD]


def _has_empty_flush(trace: Trace) -> bool:
    model = Model(*trace.limits[0])
    for at, method, argument, _ in spell_out(trace):
        if method != ADD and not model.pending:
            return True
        if model.must_emit(at, method, argument):
            model.emit()
    return False
