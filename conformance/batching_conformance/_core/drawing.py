"""What the contracts' public strategies share. Only they import it, since it needs Hypothesis."""

from itertools import chain
from typing import TypeVar

from hypothesis import strategies as st

T = TypeVar("T")


def value_or_strategy(
    argument: T | st.SearchStrategy[T] | None, default: st.SearchStrategy[T]
) -> st.SearchStrategy[T]:
    if argument is None:
        return default
    return argument if isinstance(argument, st.SearchStrategy) else st.just(argument)


def sequences(elements: st.SearchStrategy[T], max_size: int) -> st.SearchStrategy[list[T]]:
    """Lists that are never empty, and longer than those of ``st.lists``, which average six.

    Joining short lists does that, and Hypothesis can still delete any one element.
    """
    pieces = st.lists(st.lists(elements, min_size=1), min_size=1)
    return pieces.map(lambda lists: list(chain.from_iterable(lists))[:max_size])
