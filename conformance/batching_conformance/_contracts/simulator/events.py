"""Each request of a workload with how it is served. The rules' situations are asked about these."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from typing import NamedTuple

from batching_conformance._contracts.simulator.case import Workload, requests_of
from batching_conformance._contracts.simulator.model import serve

# Up to here, requests are taken out one at a time, since that may mend the others.
_FEW_GROUPS = 20


class Event(NamedTuple):
    """A request at the moment when a valid simulator starts it."""

    workload: Workload
    # Which of the workload's groups it belongs to, and how many requests were served before it.
    group: int
    served_before: int
    arrival: float
    tokens: int
    start: float
    # How many others run beside it, and how many of those have started at this very moment.
    beside: int
    starting_with: int
    # Whether another has ended at this very moment.
    follows_another: bool
    # When the current busy period began, and whether it is the request that began it.
    busy_since: float
    ends_idle_time: bool
    # Whether it is listed after a request that arrives later.
    is_out_of_order: bool
    # The arrival of the latest request for another number of tokens that was chosen before it,
    # though both were waiting.
    rival_arrival: float | None

    @property
    def waited(self) -> bool:
        """Whether a step began without it, for want of a slot."""
        return self.start - self.arrival >= self.workload.step


def events(workload: Workload) -> Iterator[Event]:
    requests = requests_of(workload)
    arrivals = [request["arrival_time"] for request in requests]
    starts, ends = serve(requests, workload.size, workload.step)
    groups = [n for n, group in enumerate(workload.groups) for _ in range(group.copies)]
    out_of_order = _listed_too_late(arrivals)
    running: list[float] = []
    starting: Counter[float] = Counter()
    busy_since = busy_until = last_end = 0.0
    # For each number of tokens, the latest request that asked for it: its start and its arrival.
    latest: dict[int, tuple[float, float]] = {}
    for served, n in enumerate(sorted(range(len(requests)), key=arrivals.__getitem__)):
        arrival, tokens, start = arrivals[n], requests[n]["num_tokens"], starts[n]
        while running and running[0] <= start:
            last_end = heappop(running)
        is_after_idle = arrival > busy_until
        if is_after_idle:
            busy_since = arrival
        waits = start - arrival >= workload.step
        rivals = (
            [a for t, (s, a) in latest.items() if t != tokens and arrival <= s] if waits else []
        )
        yield Event(
            workload,
            groups[n],
            served,
            arrival,
            tokens,
            start,
            beside=len(running),
            starting_with=starting[start],
            follows_another=served > 0 and last_end == start,
            busy_since=busy_since,
            ends_idle_time=is_after_idle,
            is_out_of_order=out_of_order[n],
            rival_arrival=max(rivals, default=None),
        )
        heappush(running, ends[n])
        starting[start] += 1
        busy_until = max(busy_until, ends[n])
        latest[tokens] = start, arrival


def drop_events(workload: Workload, is_unwanted: Callable[[Event], bool]) -> Workload | None:
    """Without one request, others are served differently. So look again until none is unwanted."""
    is_first_look = True
    while True:
        served = [(event.group, is_unwanted(event)) for event in events(workload)]
        first = next((place for place, (_, is_bad) in enumerate(served) if is_bad), None)
        if first is None:
            return workload
        if len(workload.groups) <= _FEW_GROUPS:
            gone = {served[first][0]}
        elif is_first_look:
            gone = {group for group, is_bad in served if is_bad}
        else:
            # Each further look might uncover just one more, so end the workload here.
            gone = {group for group, _ in served[first:]}
        groups = tuple(group for n, group in enumerate(workload.groups) if n not in gone)
        if not groups:
            return None
        workload, is_first_look = workload._replace(groups=groups), False


def _listed_too_late(arrivals: list[float]) -> list[bool]:
    flags, latest = [], -math.inf
    for arrival in arrivals:
        flags.append(arrival < latest)
        latest = max(latest, arrival)
    return flags
