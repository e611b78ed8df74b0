"""The hook through which a conftest or another plugin adds implementations."""

from collections.abc import Iterable

import pytest


@pytest.hookspec
def pytest_batching_implementations(config: pytest.Config) -> Iterable[tuple[str, str]] | None:
    """Return ``(contract, target)`` pairs to check when no path is typed.

    The contract is ``"scheduler"``, ``"simulator"``, ``"async"``, ``"threaded"``, ``"engine"``,
    or ``"batcher"`` for JavaScript. The target is a string, as that contract's flag takes. Mark a
    conftest's implementation with ``@pytest.hookimpl(optionalhook=True)``, so that it also loads
    without this plugin.
    """
