"""The ``batching-sim`` command."""

from batching_reference._sim.cli.command import main

__all__ = ["main"]
