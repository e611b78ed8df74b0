"""Holding the record of a run against the rules for an asyncio batcher."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from batching_conformance._abort import Abort, Unusable
from batching_conformance._async.scenario import Emission, Run, Scenario
from batching_conformance._text import bracket, number

THREADS = (
    "not supported: this batcher keeps time, waits or emits on a thread of its own or an "
    "executor's, which virtual time cannot follow; it was not judged"
)
_RIGHT_RESULT = "not its own item of what `await emit(items)` gives"


@dataclass(frozen=True)
class Mismatch:
    """``batch`` is the place of the emission in question, if it is about one."""

    rule: str
    sentence: str
    batch: int | None = None
    abort: Abort | None = None


def ms(value: float) -> str:
    return number(round(value, 3) + 0.0)


def names(scenario: Scenario, members: tuple[int | str, ...]) -> str:
    return bracket([scenario.requests[m].id if isinstance(m, int) else m for m in members])


def is_excusably_refused(scenario: Scenario, run: Run) -> bool:
    return run.refused and (scenario.size == 1 or scenario.wait == 0)


def is_late_somewhere(scenario: Scenario, run: Run) -> bool:
    return any(m.rule in ("never-late", "full-batch") for m in _Judge(scenario, run).timing())


def judge(scenario: Scenario, run: Run | Abort) -> Iterator[Mismatch]:
    if isinstance(run, Abort):
        yield Mismatch("exactly-once", f"the batcher {run.what}", abort=run)
        return
    if run.driven_by_thread:
        raise Unusable(THREADS)
    if is_excusably_refused(scenario, run) or run.ambiguous:
        return
    if run.abort is not None and not run.leaving:
        hint = " (only a size of 1 or a wait of 0 may be refused)" if run.refused else ""
        if not run.emissions and (scenario.size == 1 or scenario.wait == 0):
            hint = " (to refuse these limits, raise batching_conformance.Unsupported)"
        yield Mismatch("exactly-once", f"the adapter {run.abort.what}{hint}", abort=run.abort)
        return
    checks = _Judge(scenario, run)
    yield from checks.batches()
    yield from checks.deliveries()
    yield from checks.timing()
    yield from checks.answers()
    if run.abort is not None:
        yield Mismatch("shutdown", f"the adapter {run.abort.what}", abort=run.abort)


class _Judge:
    def __init__(self, scenario: Scenario, run: Run) -> None:
        self._scenario, self._run, self._requests = scenario, run, scenario.requests
        self._left_early = scenario.leave_at is not None
        # Each request's first emission. A dict keeps the order in which they left.
        self._batch_of: dict[int, int] = {}
        for batch, emission in enumerate(run.emissions):
            for member in emission.members:
                if isinstance(member, int):
                    self._batch_of.setdefault(member, batch)

    def batches(self) -> Iterator[Mismatch]:
        size, seen = self._scenario.size, set()
        for batch, (at, members) in enumerate(self._run.emissions):
            if not members:
                yield Mismatch(
                    "no-empty-batch", f"the handler got an empty batch at {ms(at)}", batch
                )
            for member in members:
                if isinstance(member, str):
                    yield Mismatch(
                        "exactly-once", f"{member} was emitted, but never submitted", batch
                    )
                elif member in seen:
                    sentence = f"{self._requests[member].id} was emitted again at {ms(at)}"
                    yield Mismatch("exactly-once", sentence, batch)
                seen.add(member)
            if len(members) > size:
                shown = names(self._scenario, members)
                sentence = f"{shown} has {len(members)} requests, but the limit is {size}"
                yield Mismatch("size-limit", sentence, batch)
        for later, earlier in pairwise(self._batch_of):
            if earlier < later:
                first, second = self._requests[earlier].id, self._requests[later].id
                yield Mismatch("fifo", f"{first} arrived before {second}, but left after it")

    def deliveries(self) -> Iterator[Mismatch]:
        for place, (request, fate) in enumerate(zip(self._requests, self._run.fates, strict=True)):
            if place in self._batch_of or fate.kind == "gave up":
                continue
            lost = f"{request.id} arrived at {ms(request.at)}, but was never emitted"
            if not self._run.emissions and fate.kind == "wrong result":
                lost += " (does the handler call emit?)"
            if not self._left_early:
                reason = f": submit {fate.detail}" if fate.kind == "error" else ""
                yield Mismatch("exactly-once", lost + reason)
            elif fate.kind != "error":
                outcome = "hangs" if fate.kind == "waiting" else "got no error"
                yield Mismatch("shutdown", f"{lost}, and its caller {outcome}")

    def answers(self) -> Iterator[Mismatch]:
        left_at = self._run.left_at - self._run.tolerance
        for place, (request, fate) in enumerate(zip(self._requests, self._run.fates, strict=True)):
            if place not in self._batch_of or fate.kind == "gave up":
                continue
            emitted = f"{request.id} was emitted at {ms(self._emitted_at(place))}, but its caller"
            is_stuck = fate.at >= left_at and self._emitted_at(place) < left_at
            if fate.kind == "waiting" or (is_stuck and not self._left_early):
                rule = "shutdown" if self._left_early else "own-result"
                yield Mismatch(rule, f"{emitted} hangs")
            elif fate.kind in ("wrong result", "no result"):
                yield Mismatch("own-result", f"{emitted} got {fate.detail}, {_RIGHT_RESULT}")
            elif fate.kind == "error" and fate.at < left_at:
                yield Mismatch("own-result", f"{emitted}'s submit {fate.detail}")

    def timing(self) -> Iterator[Mismatch]:
        """Within a busy spell, timing is judged up to the first thing that disturbs it."""
        for spell in self._spells():
            gave_up = [self._run.fates[n].at for n in spell if self._run.fates[n].kind == "gave up"]
            calm_until = min([*gave_up, self._scenario.leave_at or math.inf]) - self._run.tolerance
            pending = [place for place in spell if place in self._batch_of]
            for batch in sorted({self._batch_of[place] for place in pending}):
                emission = self._run.emissions[batch]
                if emission.at >= calm_until or len(emission.members) > self._scenario.size:
                    break
                if mismatch := self._mistimed(batch, emission, pending):
                    yield mismatch
                    break
                pending = [place for place in pending if self._batch_of[place] != batch]
                if self._scenario.handling_time(batch):
                    break
            yield from self._stalls(spell)

    def _stalls(self, spell: list[int]) -> Iterator[Mismatch]:
        """However free the timing, a request may not wait until shutdown comes to its rescue."""
        for place in spell if not self._left_early else ():
            is_live = place in self._batch_of and self._run.fates[place].kind != "gave up"
            if is_live and self._emitted_at(place) >= self._run.left_at:
                request = self._requests[place]
                sentence = f"{request.id} arrived at {ms(request.at)}, but left only at shutdown"
                yield Mismatch("never-late", sentence, self._batch_of[place])
                return

    def _spells(self) -> Iterator[list[int]]:
        """Runs of requests, between which the batcher is surely idle."""
        spell: list[int] = []
        busy_until, abandoned = 0.0, 0
        for place, request in enumerate(self._requests):
            # An abandoned request may still hold a window open, each in its turn.
            if (
                spell
                and request.at > busy_until + abandoned * self._scenario.wait + self._run.tolerance
            ):
                yield spell
                spell, abandoned = [], 0
            spell.append(place)
            if self._run.fates[place].kind == "gave up":
                busy_until, abandoned = max(busy_until, self._run.fates[place].at), abandoned + 1
            if place in self._batch_of:
                handling = self._scenario.handling_time(self._batch_of[place])
                busy_until = max(busy_until, self._emitted_at(place) + handling)
        yield spell

    def _mistimed(self, batch: int, emission: Emission, pending: list[int]) -> Mismatch | None:
        (size, wait), tolerance, at = self._scenario[:2], self._run.tolerance, emission.at
        members = [self._requests[n] for n in pending if self._batch_of[n] == batch]
        waiting = [self._requests[n] for n in pending if self._requests[n].at < at - tolerance]
        oldest, deadline = members[0], members[0].at + wait
        left = "left only at shutdown" if at >= self._run.left_at else f"left at {ms(at)}"
        due = (
            f"{oldest.id} arrived at {ms(oldest.at)}, so it is due at {ms(deadline)}, but it {left}"
        )
        if len(members) < size and len(waiting) < size and at < deadline - tolerance:
            return Mismatch("never-early", due, batch)
        if at > self._run.blind_from:
            return None
        full = members if len(members) == size else waiting
        filler = full[size - 1] if len(full) >= size else None
        if filler and filler.at < min(at, deadline + 2 * tolerance) - tolerance:
            sentence = f"{filler.id} filled the batch at {ms(filler.at)}, but it {left}"
            return Mismatch("full-batch", sentence, batch)
        if at > deadline + tolerance:
            is_in_seconds = math.isclose(at - oldest.at, 1000 * wait, rel_tol=0.001)
            hint = " (are milliseconds taken for seconds?)" if is_in_seconds else ""
            return Mismatch("never-late", due + hint, batch)
        if len(members) < min(size, len(waiting)):
            behind = next(r for r in waiting if not any(r is member for member in members))
            sentence = f"{behind.id} was pending when the batch left at {ms(at)}, but stayed behind"
            return Mismatch("never-late", sentence, batch)
        return None

    def _emitted_at(self, place: int) -> float:
        return self._run.emissions[self._batch_of[place]].at
