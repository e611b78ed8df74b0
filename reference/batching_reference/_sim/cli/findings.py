"""What one call of the command found, which every output is made from."""

from collections.abc import Sequence
from dataclasses import dataclass

from batching_reference._sim.planning.fit import Fit
from batching_reference._sim.planning.forecast import Forecast
from batching_reference._sim.planning.search import Targets, Variable, meets
from batching_reference._sim.traces.model import Trace


@dataclass(frozen=True, slots=True, kw_only=True)
class Findings:
    """The runs, and where they came from. After a search there is one run."""

    name: str
    trace: Trace
    runs: Sequence[Forecast]
    targets: Targets
    searched: Variable | None
    recording_name: str
    fit: Fit | None
    warnings: Sequence[str]

    @property
    def found_nothing(self) -> bool:
        return self.searched is not None and not meets(self.runs[0], self.targets)
