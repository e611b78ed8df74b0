"""Comparing a scheduler's answers with the model's."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from batching_conformance._abort import Abort
from batching_conformance._scheduler.ids import Id
from batching_conformance._scheduler.model import Model, right_results
from batching_conformance._scheduler.trace import (
    Batch,
    Call,
    Changed,
    NotABatch,
    Result,
    Trace,
    Unbuilt,
    spell_out,
)

Aspect = Literal["unbuilt", "aborted", "type", "early", "late", "contents", "order", "changed"]


@dataclass(frozen=True)
class Mismatch:
    """``pending`` and ``arrivals`` are as they stood before the call's emission, if any."""

    aspect: Aspect
    index: int
    call: Call
    got: Result
    emits: bool = False
    pending: tuple[Id, ...] = ()
    arrivals: tuple[float, ...] = ()
    rule = None

    @property
    def abort(self) -> Abort | None:
        got = self.got.abort if isinstance(self.got, Unbuilt) else self.got
        return got if isinstance(got, Abort) else None

    @property
    def method(self) -> str:
        return self.call[1]

    @property
    def is_timing(self) -> bool:
        return self.aspect in ("early", "late")


def as_results(trace: Trace, observed: list[Result] | Abort) -> list[Result]:
    """When only the end of a run is known, take the answers before it to have been right."""
    if not isinstance(observed, Abort):
        return observed
    last = len(spell_out(trace)) - 1
    step = last if observed.step is None else min(observed.step, last)
    return [*islice(right_results(trace), step), observed]  # type: ignore[list-item]


def judge(trace: Trace, observed: list[Result] | Abort) -> Iterator[Mismatch]:
    """Each mismatch in turn. The model follows a wrong decision, so that judging can go on."""
    results, calls = as_results(trace, observed), spell_out(trace)
    models = [Model(size, wait) for size, wait in trace.limits]
    for index, (call, got) in enumerate(zip(calls, results, strict=False)):
        at, method, argument, on = call
        model = models[on]
        emits = model.must_emit(at, method, argument)
        if got is None and emits is False:
            continue
        if emits and got == model.pending:
            model.emit()
            continue
        ids = got.ids if isinstance(got, NotABatch) else got
        aspects = _compare(got, emits, model.pending)
        for aspect in aspects:
            state = tuple(model.pending), tuple(model.arrivals)
            yield Mismatch(aspect, index, call, got, bool(emits), *state)
        lost_track = ids is not got and ids is None
        if emits is None or lost_track or {"unbuilt", "aborted", "contents"}.intersection(aspects):
            return
        if ids:
            model.emit()
    if isinstance(results[-1], Changed):
        yield Mismatch("changed", len(calls) - 1, calls[-1], results[-1])


def _compare(got: Result, emits: bool | None, pending: list[Id]) -> list[Aspect]:
    if isinstance(got, Unbuilt):
        return ["unbuilt"]
    if isinstance(got, Abort):
        return ["aborted"]
    if emits is None:
        return []
    if isinstance(got, NotABatch):
        return ["type", *([] if got.ids is None else _compare_ids(got.ids, emits, pending))]
    assert not isinstance(got, Changed)
    return _compare_ids(got or [], emits, pending)


def _compare_ids(ids: Batch, emits: bool, pending: list[Id]) -> list[Aspect]:
    if not ids:
        return ["late"] if emits else []
    aspects: list[Aspect] = [] if emits or not pending else ["early"]
    if ids != pending:
        aspects.append("order" if Counter(ids) == Counter(pending) else "contents")
    return aspects
