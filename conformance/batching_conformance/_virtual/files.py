"""Telling the implementation's own code from the standard library's and the kit's."""

import os
import threading
from functools import cache
from types import FrameType

from batching_conformance._core.abort import KIT_FOLDER, stack_of
from batching_conformance._text import printable

# As frames spell it. Where there is a symlink on the way, sysconfig may spell it otherwise.
_STANDARD_LIBRARY = os.path.dirname(threading.__file__) + os.sep


@cache
def is_own_file(file: str) -> bool:
    if file.startswith(("<", KIT_FOLDER)):
        return False
    # Outside a virtual environment, packages are installed in the standard library's folder.
    return is_installed(file) or not file.startswith(_STANDARD_LIBRARY)


@cache
def is_installed(file: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(file.split(os.sep))


def has_own_line(frame: FrameType | None) -> bool:
    return any(is_own_file(file) for file, _, _ in stack_of(frame))


def own_line(frame: FrameType | None) -> str:
    """The innermost line of the implementation on a stack, or else the innermost of all."""
    places = [(file, line) for file, line, _ in stack_of(frame) if not file.startswith(KIT_FOLDER)]
    if not places:
        return "an unknown line"
    own = [(file, line) for file, line in places if is_own_file(file)]
    file, line = (own or places)[-1]
    return printable(f"{os.path.basename(file)}:{line}")
