"""The ``batching-sim`` command."""

from batching_reference._cli.command import main

__all__ = ["main"]
