"""Hypothesis strategies for your own tests. The gate's ``differential`` checks draw from them."""

from batching_conformance._contracts.engine.strategies import engine_workloads
from batching_conformance._contracts.scheduler.strategies import (
    SchedulerCall,
    SchedulerTrace,
    scheduler_traces,
)
from batching_conformance._contracts.simulator.strategies import simulator_workloads
from batching_conformance._contracts.timed.strategies import batcher_traces

__all__ = [
    "SchedulerCall",
    "SchedulerTrace",
    "batcher_traces",
    "engine_workloads",
    "scheduler_traces",
    "simulator_workloads",
]
