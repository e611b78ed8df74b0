"""Judging when batches left.

After a cancellation, a slow handler or a retry, valid batchers differ until they are next idle. So
a run is cut into busy periods, and each is judged up to the first such disturbance. A budget or a
second key only makes a period *crowded*: from then on a batch may be early, but still not late.
"""

import math
from collections.abc import Iterable, Iterator

from batching_conformance._contracts.timed.judge.history import History
from batching_conformance._contracts.timed.mismatch import Mismatch, ms, names
from batching_conformance._contracts.timed.policy import Window


def mismatches(history: History) -> list[Mismatch]:
    return Timing(history).mismatches


class Timing:
    """Goes through a run's batches once. The timeline shows the ``windows`` that it finds."""

    def __init__(self, history: History) -> None:
        self._history, self._policy, self._size = history, history.policy, history.scenario.size
        self._arrivals, self._tolerance = history.arrivals, history.tolerance
        self.mismatches: list[Mismatch] = []
        # For each batch whose timing was judged, when it could have left.
        self.windows: dict[int, Window] = {}
        # The partial batches for which both ends of the window were judged.
        self._fully_judged: set[int] = set()
        self._slow_empty_batches = [
            (one.at, one.until)
            for one in history.emissions
            if not one.members and one.until > one.at
        ]
        self._can_be_crowded = history.scenario.has_budget_or_keys
        self._has_a_past = self._arrivals[0] > 0 or history.scenario.has_cancellations
        self._closing_sent_a_batch = any(one.at >= history.run.left_at for one in history.emissions)
        self._withdrawals = {n: history.withdrawn_at(n) for n in history.unserved}
        for period in self._busy_periods():
            calm_until = self._calm_until(period)
            self._judge_period(period, calm_until)
            if self._can_be_crowded:
                self._judge_exact_fit(period, calm_until)
            self._judge_rescue(period)

    def _busy_periods(self) -> Iterator[list[int]]:
        """Runs of requests, between which the batcher is surely idle."""
        history = self._history
        period: list[int] = []
        busy_until, withdrawn = 0.0, 0
        for request, arrival in enumerate(self._arrivals):
            for at, until in self._slow_empty_batches:
                if at <= arrival:
                    busy_until = max(busy_until, until)
            # A withdrawn request may still hold a window open, each in its turn.
            idle_from = busy_until + withdrawn * (history.scenario.wait + self._tolerance)
            if period and arrival > idle_from + self._tolerance:
                yield period
                period, withdrawn = [], 0
            period.append(request)
            if request in self._withdrawals and (
                self._withdrawals[request] < math.inf or history.is_turned_away(request)
            ):
                busy_until, withdrawn = max(busy_until, history.outcomes[request].at), withdrawn + 1
            for batch in history.batches_of.get(request, ()):
                busy_until = max(busy_until, history.busy_until[batch])
        yield period

    def _calm_until(self, period: list[int]) -> float:
        history, start = self._history, self._arrivals[period[0]]
        disturbances = [history.scenario.closing_time]
        if self._withdrawals or self._slow_empty_batches:
            disturbances += [self._withdrawals.get(request, math.inf) for request in period]
            disturbances += [at for at, until in self._slow_empty_batches if until >= start]
        return min(disturbances) - self._tolerance

    def _crowded_from(self, period: list[int]) -> float:
        """When two keys were first pending together, or as much weight as the budget."""
        history = self._history
        if not self._can_be_crowded:
            return math.inf
        pending: list[int] = []
        for request in period:
            since = self._arrivals[request] - self._tolerance
            # One that is never emitted counts to the end of the period.
            pending = [*(one for one in pending if history.emitted_at(one) >= since), request]
            if self._policy.may_force_a_batch(pending):
                return since
        return math.inf

    def _judge_period(self, period: list[int], calm_until: float) -> None:
        """Up to its first mistimed batch, since that upsets those after it."""
        history, crowded_from = self._history, self._crowded_from(period)
        # The requests that are still to leave, in order of arrival, each with its first batch.
        pending = {n: history.batches_of[n][0] for n in period if n in history.batches_of}
        for batch in sorted(set(pending.values())):
            emission = history.emissions[batch]
            if emission.at >= calm_until or len(emission.members) > self._size:
                return
            members = sorted({n for n in history.requests_in[batch] if pending.get(n) == batch})
            if emission.at >= crowded_from:
                not_after = self._policy.not_after(members[0], emission.at)
                self.windows[batch] = Window(not_after=not_after)
                mismatch = self._late(batch, members[0], not_after)
            else:
                mismatch = self._mistimed(batch, members, pending)
            if mismatch:
                self._note(batch, mismatch)
            if mismatch or history.is_slow(batch) or batch in history.retried:
                return
            for request in members:
                del pending[request]

    def _mistimed(self, batch: int, members: list[int], pending: Iterable[int]) -> Mismatch | None:
        history, size, oldest = self._history, self._size, members[0]
        at = history.emissions[batch].at
        waiting = [request for request in pending if self._arrivals[request] < at - self._tolerance]
        not_after = self._policy.not_after(oldest, at)
        full = members if len(members) == size else waiting
        if len(full) < size:
            self.windows[batch] = Window(self._not_before(batch, oldest), not_after)
            self._fully_judged.add(batch)
            if at < self.windows[batch].not_before - self._tolerance:
                return Mismatch("early", self._due(batch, oldest, is_early=True), oldest)
        elif self._is_due_when_full(filler := full[size - 1], not_after):
            filled_at = self._arrivals[filler]
            self.windows[batch] = Window(filled_at, filled_at)
            if filled_at < at - self._tolerance and not self._may_be_invented(at):
                filled = f"{history.name(filler)} filled the batch at {ms(filled_at)}"
                return Mismatch("full batch waits", f"{filled}, but {self._left(at)}", filler)
        else:
            self.windows[batch] = Window(not_after=not_after)
        return self._late(batch, oldest, not_after) or self._left_behind(batch, members, waiting)

    def _is_due_when_full(self, filler: int, not_after: float) -> bool:
        is_in_time = self._arrivals[filler] < not_after + self._tolerance
        return is_in_time and self._policy.sends_full_batch_at_once

    def _late(self, batch: int, oldest: int, not_after: float) -> Mismatch | None:
        at = self._history.emissions[batch].at
        if at <= not_after + self._tolerance or self._may_be_invented(at):
            return None
        sentence = self._due(batch, oldest, is_early=False)
        waited = at - self._arrivals[oldest]
        if math.isclose(waited, 1000 * self._history.scenario.wait, rel_tol=0.001):
            sentence += " (are milliseconds taken for seconds?)"
        return Mismatch("late", sentence, oldest)

    def _left_behind(self, batch: int, members: list[int], waiting: list[int]) -> Mismatch | None:
        if len(members) >= min(self._size, len(waiting)) or not self._policy.waits_for_more:
            return None
        at = self._history.emissions[batch].at
        if self._history.run.traits.emits_on_threads:
            # The order within an instant is unknown, so a full batch may have been cut first.
            waiting = [one for one in waiting if not self._left_in_full_batch(one, by=at)]
        if len(members) >= len(waiting) or self._may_be_invented(at):
            return None
        behind = next(request for request in waiting if request not in members)
        was_pending = f"{self._history.name(behind)} was pending when the batch left at {ms(at)}"
        return Mismatch("late", f"{was_pending}, but stayed", behind)

    def _left_in_full_batch(self, request: int, by: float) -> bool:
        emission = self._history.emissions[self._history.batches_of[request][0]]
        return len(emission.members) == self._size and emission.at <= by + self._history.instant

    def _not_before(self, batch: int, oldest: int) -> float:
        emissions, clock = self._history.emissions, self._history.run.clock
        at = emissions[batch].at
        if self._policy.goes_by_previous_batch:
            previous = self._previous_partial(batch, oldest)
            # A clock that was moved on for the batcher may have delayed the previous tick.
            if previous not in self._fully_judged or clock.was_nudged or self._may_be_invented(at):
                return -math.inf
            previous_at = emissions[previous].at
            if max(at - previous_at, previous_at - self._arrivals[oldest]) <= self._tolerance:
                return -math.inf  # It came in the very instant of the tick, which took it too.
            return self._policy.not_before(oldest, previous_at)
        if not self._policy.sends_full_batch_at_once and self._follows_a_due_batch(batch):
            return -math.inf
        return self._policy.not_before(oldest, None)

    def _previous_partial(self, batch: int, oldest: int) -> int:
        """The last partial batch of the same key before this one, or -1."""
        requests = self._history.scenario.requests
        for earlier in reversed(range(batch)):
            members = self._history.emissions[earlier].requests
            if 0 < len(members) < self._size and requests[members[0]].key == requests[oldest].key:
                return earlier
        return -1

    def _follows_a_due_batch(self, batch: int) -> bool:
        """Where full batches wait, the timer may cut all that is pending into batches at once."""
        emissions = self._history.emissions
        at = emissions[batch].at
        for earlier in reversed(range(batch)):
            members = emissions[earlier].requests
            if emissions[earlier].at < at - self._history.instant or len(members) < self._size:
                return False
            if at >= self._policy.not_before(members[0], None) - self._tolerance:
                return True
        return False

    def _judge_exact_fit(self, period: list[int], calm_until: float) -> None:
        """Requests that come to an idle batcher and weigh just the budget stay together."""
        history, budget = self._history, self._history.scenario.budget
        if budget is None or not self._policy.keeps_exact_fit_whole:
            return
        first = period[0]
        for last in period[1 : self._size]:
            together = list(range(first, last + 1))
            if self._policy.weight(together) == budget and self._come_undisturbed(together):
                break
        else:
            return
        batches = {history.batches_of[request][0] for request in together}
        if len(batches) > 1 and history.emitted_at(first) < calm_until:
            weigh = f"{names(history.scenario, together)} weigh just the limit of {budget} together"
            self.mismatches.append(Mismatch("split", f"{weigh}, but they were split", last))

    def _come_undisturbed(self, together: list[int]) -> bool:
        history, first, last = self._history, together[0], together[-1]
        if not all(request in history.batches_of for request in together):
            return False
        if len({history.scenario.requests[request].key for request in together}) > 1:
            return False
        # A thread of the same instant could get in between.
        following = self._arrivals[last + 1 : last + 2]
        is_contested = bool(following) and following[0] <= self._arrivals[last] + self._tolerance
        if is_contested and history.run.traits.callers_are_threads:
            return False
        return self._arrivals[last] < self._policy.not_before(first, None) - self._tolerance

    def _judge_rescue(self, period: list[int]) -> None:
        """However free the timing, a request may not wait until closing comes to its rescue."""
        history = self._history
        if history.scenario.leave_at is not None or not self._closing_sent_a_batch:
            return
        for request in period:
            is_wanted = history.outcomes[request].kind != "gave up"
            if is_wanted and history.run.left_at <= history.emitted_at(request) < math.inf:
                sentence = f"{history.arrived(request)}, but left only at shutdown"
                self._note(history.batches_of[request][0], Mismatch("late", sentence, request))
                return

    def _note(self, batch: int, mismatch: Mismatch) -> None:
        history = self._history
        # A periodic batch can only be early beside the one before it.
        needed = int(mismatch.kind == "early" and self._policy.goes_by_previous_batch)
        # A wake-up that is lost in a race has nothing to do with the batch before.
        is_lost = history.scenario.holds and history.emissions[batch].at >= history.run.left_at
        follows_a_batch = batch > needed and not is_lost
        self.mismatches.append(
            mismatch._replace(follows_a_batch=follows_a_batch, has_a_past=self._has_a_past)
        )

    def _may_be_invented(self, at: float) -> bool:
        return at > self._history.run.clock.jumped_at

    def _left(self, at: float) -> str:
        return (
            "it left only at shutdown"
            if at >= self._history.run.left_at
            else f"it left at {ms(at)}"
        )

    def _due(self, batch: int, oldest: int, *, is_early: bool) -> str:
        """Why a batch is mistimed, in the terms of the declared design."""
        history, window = self._history, self.windows[batch]
        scenario, left = history.scenario, self._left(history.emissions[batch].at)
        cause = history.arrived(oldest)
        if is_early and self._policy.goes_by_previous_batch:
            previous_at = history.emissions[self._previous_partial(batch, oldest)].at
            cause = f"the previous partial batch left at {ms(previous_at)}"
            return f"{cause}, so the next is not due before {ms(window.not_before)}, but {left}"
        if scenario.design.timer == "none":
            return f"{cause} and no handler was running, so it is due at once, but {left}"
        if window.not_before == window.not_after:
            return f"{cause}, so it is due at {ms(window.not_after)}, but {left}"
        if is_early:
            return f"{cause}, so it is not due before {ms(window.not_before)}, but {left}"
        not_after = self._policy.not_after(oldest, history.emissions[batch].at)
        restart = not_after - scenario.wait
        if restart > self._arrivals[oldest] + history.instant:
            cause += f" and the wait last restarted at {ms(restart)}"
        return f"{cause}, so it is due by {ms(not_after)}, but {left}"
