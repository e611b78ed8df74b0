"""How request batchers are judged. For Hypothesis, see `batching_conformance.strategies`."""

from importlib import import_module
from typing import TYPE_CHECKING

from batching_conformance._adapter import Rejected, Unsupported

__all__ = [
    "BatcherRun",
    "EngineRun",
    "Rejected",
    "Scheduler",
    "SchedulerImplementation",
    "Unsupported",
    "declare",
    "leaping_clocks",
    "run_batcher",
    "run_engine",
]

# Every pytest run and every worker imports this package, so it has to stay light.
_LOADED_ON_USE = {
    "BatcherRun": "_contracts.timed.public",
    "EngineRun": "_contracts.engine.public",
    "Scheduler": "_protocols",
    "SchedulerImplementation": "_protocols",
    "declare": "_declaration",
    "leaping_clocks": "_virtual.leaps",
    "run_batcher": "_contracts.timed.public",
    "run_engine": "_contracts.engine.public",
}

if TYPE_CHECKING:
    from batching_conformance._contracts.engine.public import EngineRun, run_engine
    from batching_conformance._contracts.timed.public import BatcherRun, run_batcher
    from batching_conformance._declaration import declare
    from batching_conformance._protocols import Scheduler, SchedulerImplementation
    from batching_conformance._virtual.leaps import leaping_clocks
else:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    def __getattr__(name: str) -> object:
        if name not in _LOADED_ON_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_LOADED_ON_USE[name]}"), name)
