"""What every runner needs to know about the run."""

import os
from dataclasses import dataclass, field

from batching_conformance._core.runner import Tick, do_nothing

DEFAULT_TIMEOUT = 10.0


@dataclass(frozen=True)
class Conditions:
    """``folder`` is where relative names start."""

    folder: str = field(default_factory=os.getcwd)
    timeout: float = DEFAULT_TIMEOUT
    tick: Tick = do_nothing

    @property
    def start_timeout(self) -> float:
        """Room for loading a large library, and for starting an interpreter on a busy machine."""
        return max(6 * self.timeout, 3.0)
