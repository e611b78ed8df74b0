"""How request batchers are judged. For Hypothesis, see `batching_conformance.strategies`."""

from typing import TYPE_CHECKING

from batching_conformance._adapter import Rejected, Unsupported
from batching_conformance._lazy import load_on_use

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

if TYPE_CHECKING:
    from batching_conformance._contracts.engine.public import EngineRun, run_engine
    from batching_conformance._contracts.timed.public import BatcherRun, run_batcher
    from batching_conformance._declaration import declare
    from batching_conformance._protocols import Scheduler, SchedulerImplementation
    from batching_conformance._virtual.leaps import leaping_clocks
else:
    # Every pytest run and every worker imports this package, so it has to stay light.
    __getattr__ = load_on_use(
        __name__,
        {
            "_contracts.engine.public": "EngineRun run_engine",
            "_contracts.timed.public": "BatcherRun run_batcher",
            "_declaration": "declare",
            "_protocols": "Scheduler SchedulerImplementation",
            "_virtual.leaps": "leaping_clocks",
        },
    )
