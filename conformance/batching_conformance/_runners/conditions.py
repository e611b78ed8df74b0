"""What every runner needs to know about the run."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field

DEFAULT_TIMEOUT = 10.0


def do_nothing() -> None:
    pass


@dataclass(frozen=True)
class Conditions:
    """``folder`` is where relative names start; ``tick`` is called often while waiting."""

    folder: str = field(default_factory=os.getcwd)
    timeout: float = DEFAULT_TIMEOUT
    tick: Callable[[], object] = do_nothing

    @property
    def start_timeout(self) -> float:
        """Room for loading a large library, and for starting an interpreter on a busy machine."""
        return max(6 * self.timeout, 3.0)
