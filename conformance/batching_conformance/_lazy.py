"""Module attributes that are imported on first use."""

from collections.abc import Callable, Mapping
from importlib import import_module


def load_on_use(module: str, homes: Mapping[str, str]) -> Callable[[str], object]:
    """A ``__getattr__`` for ``module``. ``homes`` maps a module of the kit to the names in it."""

    def get(name: str) -> object:
        for home, names in homes.items():
            if name in names.split():
                return getattr(import_module(f"batching_conformance.{home}"), name)
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return get
