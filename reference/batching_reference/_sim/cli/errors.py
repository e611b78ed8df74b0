"""The failure that the command explains in one line."""


class CommandError(Exception):
    """Something other than the trace stops the command."""
