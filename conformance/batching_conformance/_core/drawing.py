"""What the contracts' public strategies share. Only they import it, since it needs Hypothesis."""

from collections.abc import Callable
from itertools import chain
from typing import Any, TypeVar

from hypothesis import strategies as st

T = TypeVar("T")


def value_or_strategy(
    argument: T | st.SearchStrategy[T] | None, default: st.SearchStrategy[T]
) -> st.SearchStrategy[T]:
    if argument is None:
        return default
    return argument if isinstance(argument, st.SearchStrategy) else st.just(argument)


def composed(
    name: str, compose: Callable[..., T], *arguments: st.SearchStrategy[Any]
) -> st.SearchStrategy[T]:
    """Like ``st.builds``, which would print a failing example as a call of our private function."""

    def draw_one(draw: st.DrawFn) -> T:
        return compose(*map(draw, arguments))

    draw_one.__name__ = draw_one.__qualname__ = name
    return st.composite(draw_one)()


def sequences(elements: st.SearchStrategy[T], max_size: int) -> st.SearchStrategy[list[T]]:
    """Lists that are never empty, and longer than those of ``st.lists``, which average six.

    Joining short lists does that, and Hypothesis can still delete any one element.
    """
    pieces = st.lists(st.lists(elements, min_size=1), min_size=1)
    return pieces.map(lambda lists: list(chain.from_iterable(lists))[:max_size])
