"""Faulty and valid implementations, written from the rules and model-labelled.

Each contract has a folder, in which a member's name is unique.
A module named ``faulty_*`` holds implementations with one fault each, marked with `breaks`.
Its name says which family of rules they break.
A module named ``valid_*`` holds conforming ones, marked with `conforms`.
"""


def breaks(*rules):
    """Mark a faulty implementation. Any of `rules` is a right name for its fault."""

    def mark(implementation):
        implementation.breaks = rules
        return implementation

    return mark


def conforms(implementation):
    """Mark a valid implementation."""
    return breaks()(implementation)


def misjudged(reason):
    """Mark an implementation on which the gate is known to be wrong."""

    def mark(implementation):
        implementation.misjudged = reason
        return implementation

    return mark
