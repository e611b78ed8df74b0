"""Importing the kit from the bytecode that pip wrote.

pytest rewrites the asserts in every module of an installed plugin. That compiles each anew, which
is a tenth of a gate's first run, and the kit's asserts are only for the type checker.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder

import pytest


class _PlainFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if name.startswith(("pytest_batching.", "batching_conformance.", "batching_reference.")):
            return PathFinder.find_spec(name, path)
        return None


def skip_rewriting(config: pytest.Config) -> None:
    finder = _PlainFinder()
    sys.meta_path.insert(0, finder)
    config.add_cleanup(lambda: sys.meta_path.remove(finder))
