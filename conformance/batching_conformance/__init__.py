"""How request batchers are judged. For Hypothesis, see `batching_conformance.strategies`."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "BatcherRun",
    "Scheduler",
    "SchedulerImplementation",
    "Unsupported",
    "leaping_clocks",
    "run_batcher",
]

# Every pytest run and every worker imports this package, so each name loads on first use.
_HOMES = {
    "BatcherRun": "_async.public",
    "Scheduler": "_protocols",
    "SchedulerImplementation": "_protocols",
    "Unsupported": "_adapter",
    "leaping_clocks": "_clocks",
    "run_batcher": "_async.public",
}

if TYPE_CHECKING:
    from batching_conformance._adapter import Unsupported
    from batching_conformance._async.public import BatcherRun, run_batcher
    from batching_conformance._clocks import leaping_clocks
    from batching_conformance._protocols import Scheduler, SchedulerImplementation
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
