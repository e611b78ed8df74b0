"""Telling from an implementation's parameters that it was set up wrongly."""

from collections.abc import Sequence

from batching_conformance._registry import KINDS, Kind


def mix_up(kind: Kind, parameters: Sequence[str]) -> str | None:
    """Only ever a hint beside a failure: the names that a valid implementation uses are its own."""
    given = tuple(parameters[: len(kind.parameters)])
    listed = f"its parameters are ({', '.join(parameters)})"
    if given != kind.parameters and set(given) == set(kind.parameters):
        return f"hint: {listed}, but they are passed in the order ({', '.join(kind.parameters)})"
    for other in KINDS.values():
        is_another = other.is_python and other.parameters != kind.parameters
        if is_another and set(other.parameters).issubset(parameters):
            return f"hint: {listed}, like those of {other.noun}; for that, use {other.flag}"
    return None
