"""Reference implementations of request batching. Importing it loads the standard library alone."""

from importlib import import_module
from typing import TYPE_CHECKING

from batching_reference._clock import FakeClock
from batching_reference._scheduler import BatchScheduler
from batching_reference._simulator import RequestResult, continuous_batching_sim, simulate_requests
from batching_reference._timeline import SimulationResult

__all__ = [
    "AsyncBatcher",
    "BatchScheduler",
    "Configuration",
    "ContinuousBatcher",
    "FakeClock",
    "Fit",
    "Forecast",
    "Overloaded",
    "RequestResult",
    "SimulationResult",
    "Trace",
    "TraceError",
    "continuous_batching_sim",
    "find_configuration",
    "fit_step_costs",
    "read_trace",
    "simulate_requests",
    "simulate_trace",
]

# These bring in asyncio, dataclasses, the file parsers or the planner, which take time.
_LOADED_ON_USE = {
    "AsyncBatcher": "_async_batcher",
    "Configuration": "_sim.planning.configuration",
    "ContinuousBatcher": "_engine",
    "Fit": "_sim.planning.fit",
    "Forecast": "_sim.planning.forecast",
    "Overloaded": "_async_batcher",
    "Trace": "_sim.traces.model",
    "TraceError": "_sim.traces.errors",
    "find_configuration": "_sim.planning.search",
    "fit_step_costs": "_sim.planning.fit",
    "read_trace": "_sim.traces.reader",
    "simulate_trace": "_sim.planning.forecast",
}

if TYPE_CHECKING:
    from batching_reference._async_batcher import AsyncBatcher, Overloaded
    from batching_reference._engine import ContinuousBatcher
    from batching_reference._sim.planning.configuration import Configuration
    from batching_reference._sim.planning.fit import Fit, fit_step_costs
    from batching_reference._sim.planning.forecast import Forecast, simulate_trace
    from batching_reference._sim.planning.search import find_configuration
    from batching_reference._sim.traces.errors import TraceError
    from batching_reference._sim.traces.model import Trace
    from batching_reference._sim.traces.reader import read_trace
else:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    def __getattr__(name: str) -> object:
        if name not in _LOADED_ON_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_LOADED_ON_USE[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
