"""Would a server that meets its targets on a trace go on meeting them?

A queue has only the length of the trace to grow in, so an overloaded server can look well. Here the
trace is repeated end to end. The server must have the capacity for that, and meet the targets once
its queue has settled.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from operator import sub

from batching_reference._sim.planning.configuration import Configuration
from batching_reference._sim.planning.forecast import Targets, split_figure, spread
from batching_reference._sim.planning.traffic import Outcome, Traffic
from batching_reference._timeline import DECIMALS

# A long run fills each slot many times. It has two copies of the trace at least.
_REQUESTS_PER_SLOT = 20
_MIN_REQUESTS = 2_000
_MAX_REQUESTS = 20_000


class LongRun:
    """The traffic of which a trace is a sample. ``play`` runs a simulation."""

    def __init__(self, traffic: Traffic, play: Callable[[Traffic, Configuration], Outcome]) -> None:
        self._traffic, self._play = traffic, play
        self._capacities: dict[Configuration, float] = {}
        self.headroom = 1 + _load_error(traffic)

    def traffic_for(self, server: Configuration) -> Traffic:
        """Return the trace, repeated an even number of times."""
        wanted = _REQUESTS_PER_SLOT * server.replicas * server.max_batch_size
        requests = min(max(wanted, _MIN_REQUESTS), _MAX_REQUESTS)
        return self._traffic.repeated(2 * math.ceil(requests / 2 / len(self._traffic)))

    def holds(self, server: Configuration, targets: Targets, *, is_at_the_edge: bool) -> bool:
        """Return whether ``server`` keeps up, and meets ``targets`` in the run's second half.

        The highest rate ``is_at_the_edge`` of its targets, where slightly heavier traffic misses
        them by far. So it has to meet them with the headroom too. A whole count has some to spare.
        """
        offered = server.rate * len(self._traffic) / self._traffic.period
        if offered * self.headroom > self._capacity(replace(server, rate=1)) * (1 + 1e-9):
            return False
        if is_at_the_edge:
            server = replace(server, rate=server.rate * self.headroom)
        outcome = self._play(self.traffic_for(server), server)
        for name, limit in targets.items():
            time, statistic = split_figure(name)
            times = list(outcome.times(time))
            if round(getattr(spread(times[len(times) // 2 :]), statistic), DECIMALS) > limit:
                return False
        return True

    def _capacity(self, server: Configuration) -> float:
        """Return how many requests a second the server takes from a queue that is never empty."""
        if server not in self._capacities:
            flood = self._play(self.traffic_for(server), replace(server, rate=1e300))
            starts, half = flood.timeline.starts, len(flood.timeline.starts) // 2
            # Like requests start in waves, so take the mean over a wave.
            wave = min(server.replicas * server.max_batch_size, half)
            seconds = (sum(starts[-wave:]) - sum(starts[half - wave : half])) / wave
            self._capacities[server] = half / seconds if seconds > 0 else math.inf
        return self._capacities[server]


def _load_error(traffic: Traffic) -> float:
    """Return the standard error of the trace's tokens per second, as a share of them.

    Other traffic of the same kind is heavier or lighter by about this much.
    """
    mean_tokens, mean_gap = sum(traffic.tokens) / len(traffic), traffic.period / len(traffic)
    if not mean_tokens or not mean_gap:
        return 0.0
    pairs = zip(traffic.tokens, map(sub, traffic.arrivals[1:], traffic.arrivals), strict=False)
    squares = sum((tokens / mean_tokens - gap / mean_gap) ** 2 for tokens, gap in pairs)
    return math.sqrt(squares) / len(traffic)
