"""Telling the implementation's own code from the standard library's and the kit's."""

import os
import sysconfig
from functools import cache
from types import FrameType

from batching_conformance._core.abort import KIT_FOLDER, stack_of
from batching_conformance._text import printable

_PATHS = sysconfig.get_paths()
_STANDARD = _PATHS["stdlib"] + os.sep
# Outside a virtual environment, these lie inside the standard library's folder.
_INSTALLED = (os.path.join(_STANDARD, "site-packages"), _PATHS["purelib"], _PATHS["platlib"])


@cache
def is_own_file(file: str) -> bool:
    if file.startswith(("<", KIT_FOLDER)):
        return False
    return is_installed(file) or not file.startswith(_STANDARD)


def is_installed(file: str) -> bool:
    return file.startswith(_INSTALLED)


def has_own_line(frame: FrameType | None) -> bool:
    return any(is_own_file(file) for file, _, _ in stack_of(frame))


def own_line(frame: FrameType | None) -> str:
    """The innermost line of the implementation on a stack, or else the innermost of all."""
    stack = [one for one in stack_of(frame) if not one[0].startswith(KIT_FOLDER)]
    own = [one for one in stack if is_own_file(one[0])] or stack
    return printable(f"{os.path.basename(own[-1][0])}:{own[-1][1]}") if own else "an unknown line"
