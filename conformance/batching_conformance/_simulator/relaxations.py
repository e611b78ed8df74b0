"""What the other checks give up when a simulator rule is a known failure."""

from collections.abc import Callable

from batching_conformance._engine.contract import Counterexample, Lab, Relaxation
from batching_conformance._simulator import traits
from batching_conformance._simulator.workload import Workload

_DERIVED_KEYS = {"throughput_tps", "avg_latency", "avg_queue_time"}


def _leaving_out(what: str, has_it: Callable[[Workload], bool]) -> Relaxation[Workload]:
    return Relaxation(f"{what} left out", narrow=lambda case: None if has_it(case) else case)


def _in_plain_order(workload: Workload) -> Workload | None:
    groups = sorted((group._replace(id=None) for group in workload.groups), key=lambda g: g.arrival)
    ordered = workload._replace(groups=tuple(groups), keys_reversed=False)
    arrivals = traits.arrivals_of(ordered)
    return None if traits.has_unlike_ties(ordered) or arrivals != sorted(arrivals) else ordered


def _excuse_metrics(found: Counterexample[Workload], lab: Lab[Workload]) -> bool:
    starts_late = all(group.arrival > 0 for group in found.case.groups)
    free = _DERIVED_KEYS | ({"total_time"} if starts_late else set())
    return found.mismatch.aspect == "values" and free.issuperset(found.mismatch.keys)


ARRIVAL_ORDER = Relaxation[Workload](
    "the input is sorted and numbered, and requests that tie are alike", narrow=_in_plain_order
)
ADMISSION = _leaving_out(
    "arrivals at a running batch are", lambda case: "joins" in traits.situations(case)
)
CAPACITY = Relaxation[Workload](
    "a result may be the one for a batch size one off, doubled or unlimited",
    excuses=lambda found, lab: traits.suits_another_size(found),
)
SLOT_REFILL = _leaving_out("requests that take over a slot are", traits.refills_a_slot)
IDLE_SKIP = _leaving_out("idle time is", lambda case: "idle" in traits.situations(case))
METRICS = Relaxation[Workload](
    "the two means and the throughput are not judged, nor total_time after a late start",
    excuses=_excuse_metrics,
)
ROUNDING = Relaxation[Workload](
    "values compare to within 0.01",
    excuses=lambda found, lab: traits.is_only_rounded_badly(found, within=0.01),
)
EMPTY_INPUT = _leaving_out("the empty list is", lambda case: not case.groups)
ZERO_TOKENS = _leaving_out("requests for 0 tokens are", traits.has_zero_tokens)
PURE = Relaxation[Workload](
    "the input may change, and no call is repeated",
    narrow=lambda case: case._replace(again=False),
    excuses=lambda found, lab: found.mismatch.aspect == "impure",
)
NO_HIDDEN_LIMITS = _leaving_out(
    f"more than {traits.MOST_ORDINARY_REQUESTS} requests or slots, more than "
    f"{traits.MOST_ORDINARY_TOKENS} tokens, and very large or fine times are",
    lambda case: traits.is_large(case) or traits.has_odd_scale(case),
)
