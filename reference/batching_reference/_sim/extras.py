"""The libraries that only some users install."""

from importlib import import_module

_MODULES = {"fit": "scipy.optimize", "parquet": "pyarrow.parquet", "plot": "matplotlib.figure"}


class MissingExtra(ImportError):
    """The message says what to install."""


def require_extra(extra: str, purpose: str) -> None:
    """Import the library of an extra, or say that ``purpose`` needs it."""
    try:
        import_module(_MODULES[extra])
    except ImportError as error:
        library = _MODULES[extra].partition(".")[0]
        cause = "" if isinstance(error, ModuleNotFoundError) else f" ({error})"
        raise MissingExtra(
            f"{purpose} needs {library}{cause}; run: pip install 'pytest-batching[{extra}]'"
        ) from None
