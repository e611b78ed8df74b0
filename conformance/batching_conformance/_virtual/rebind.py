"""Replacing a function everywhere that ``from module import name`` can have carried it."""

import _queue
import _thread
import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from types import CellType, FunctionType
from typing import Any, NamedTuple

# The interpreter's own machinery looks names up in these, and must go on finding the real ones.
_UNTOUCHED = (vars(_thread), vars(_queue))


class _Place(NamedTuple):
    """Somewhere that holds one of the originals."""

    get: Callable[[], object]
    set: Callable[[Any], object]


class Rebinder:
    """Swaps originals for stand-ins in globals, attributes, closures and default arguments.

    Finding those takes a sweep of the heap, so it is done again only when there may be more.
    """

    def __init__(self, *pairs: tuple[object, object]) -> None:
        # Tuples, which the sweep leaves alone.
        self._originals, self._stand_ins = zip(*pairs, strict=True)
        self._places: list[_Place] = []
        self._swept_at: object = None

    @contextmanager
    def applied(self) -> Iterator[None]:
        if self._signs_of_change() != self._swept_at:
            self._places = []
            self._places = list(_places_of(self._originals))
            self._swept_at = self._signs_of_change()
        stand_ins = dict(zip(map(id, self._originals), self._stand_ins, strict=True))
        swapped = [(place, held) for place in self._places if id(held := place.get()) in stand_ins]
        for place, original in swapped:
            place.set(stand_ins[id(original)])
        modules = len(sys.modules)
        try:
            yield
        finally:
            # Place by place, since two originals may have one stand-in.
            for place, original in swapped:
                if place.get() is stand_ins[id(original)]:
                    place.set(original)
            for module in list(sys.modules.values())[modules:]:
                self._restore(_attributes(module))

    def _restore(self, names: dict[str, object]) -> None:
        """Give the originals to a module that was imported while the stand-ins were in place."""
        originals = dict(zip(map(id, self._stand_ins), self._originals, strict=True))
        names.update({k: originals[id(v)] for k, v in list(names.items()) if id(v) in originals})

    def _signs_of_change(self) -> object:
        """A new holder of a function raises its reference count. That of a class means nothing."""
        functions = [one for one in self._originals if not isinstance(one, type)]
        return len(sys.modules), list(map(sys.getrefcount, functions))


def _places_of(originals: Sequence[object]) -> Iterator[_Place]:
    wanted = set(map(id, originals))

    def keys_in(names: Any) -> list[Any]:
        return [key for key, value in dict(names).items() if id(value) in wanted]

    gc.unfreeze()  # The sweep does not see what gc.freeze() has put away, not even `time` itself.
    holders = gc.get_referrers(*originals)
    containers = [holder for holder in holders if type(holder) in (dict, tuple)]
    for owner in gc.get_referrers(*containers):
        if issubclass(type(owner), type):
            # Through setattr, or the class's attribute cache would go stale.
            for name in keys_in(vars(owner)):
                yield _Place(partial(vars(owner).get, name), partial(setattr, owner, name))
        elif type(owner) is FunctionType:
            for index in keys_in(enumerate(owner.__defaults__ or ())):
                yield _Place(partial(_default, owner, index), partial(_set_default, owner, index))
    for holder in holders:
        if type(holder) is CellType:
            yield _Place(partial(_contents, holder), partial(setattr, holder, "cell_contents"))
        elif type(holder) is staticmethod:
            yield _Place(
                partial(getattr, holder, "__func__"), partial(staticmethod.__init__, holder)
            )
        elif not issubclass(type(holder), type):
            names = holder if type(holder) is dict else _attributes(holder)
            for key in keys_in(names) if all(names is not one for one in _UNTOUCHED) else ():
                yield _Place(partial(names.get, key), partial(names.__setitem__, key))


def _attributes(holder: object) -> dict[str, object]:
    return vars(holder) if type(holder).__dictoffset__ else {}


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has been deleted.
        return None


def _default(function: FunctionType, index: int) -> object:
    return dict(enumerate(function.__defaults__ or ())).get(index)


def _set_default(function: FunctionType, index: int, value: object) -> None:
    defaults = function.__defaults__ or ()
    function.__defaults__ = (*defaults[:index], value, *defaults[index + 1 :])
