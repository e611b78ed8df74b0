"""How a run of the implementation can end other than by returning."""

import errno
import importlib
import os
from collections.abc import Iterable
from types import FrameType
from typing import Literal, NamedTuple, TypeGuard

from batching_conformance._text import describe, printable

KIT_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_NOT_THE_USERS = (KIT_FOLDER, os.path.dirname(importlib.__file__) + os.sep, "<frozen")
# What the system says of a port, a lock or a file that another process holds.
_IN_USE = {errno.EADDRINUSE, errno.EAGAIN, errno.EACCES, errno.EEXIST, errno.EBUSY}

# A file, a line in it, and the function's name.
Frame = tuple[str, int, str]


class Unusable(Exception):
    """The implementation cannot be judged, and no rule is to blame. The message says why."""

    # The module that an import could not find, if that is the reason.
    missing_module = ""


class NotFound(Unusable):
    """The target names nothing: the mistake is in the command, not in the implementation."""


class Abort(NamedTuple):
    """An exception, a crash or a hang. ``what`` completes "it ...", as "raised ValueError" does.

    An exception that ``except Exception`` lets through, as ``pytest.skip``'s, has ``escaped``.
    An ``accident`` is the machine's doing: memory ran out, or the process was killed.
    """

    what: str
    where: str = ""
    kind: Literal["raised", "escaped", "died", "hung", "accident"] = "raised"
    # How far the driver had got in the case, where only the heartbeat can tell.
    step: int | None = None
    output: str = ""
    may_be_a_clash: bool = False

    @property
    def is_fatal(self) -> bool:
        return self.kind in ("died", "hung", "accident")

    @property
    def details(self) -> str:
        return with_output(self.where, self.output)


def ended_the_process(observed: object) -> TypeGuard[Abort]:
    """Whether a crash or a hang took the place of a case's result."""
    return isinstance(observed, Abort) and observed.is_fatal


def with_output(text: str, output: str) -> str:
    if not output:
        return text
    return f"{text}\nits output ended with:\n{output}".strip()


def what_was_raised(error: BaseException) -> str:
    """Ctrl-C and a lack of memory are not the implementation's faults, so they are raised again."""
    if type(error) is KeyboardInterrupt or isinstance(error, MemoryError):
        raise error
    return f"raised {type(error).__name__}: {describe(error, 200, str)}".removesuffix(": ")


def abort_from(error: BaseException) -> Abort:
    what, frames = what_was_raised(error), []
    link = error.__traceback__
    while link is not None:
        code = link.tb_frame.f_code
        frames.append((code.co_filename, link.tb_lineno, code.co_name))
        link = link.tb_next
    if not isinstance(error, Exception):
        return Abort(what, locate(frames), "escaped")
    is_in_use = isinstance(error, OSError) and error.errno in _IN_USE
    return Abort(what, locate(frames), may_be_a_clash=is_in_use)


def stack_of(frame: FrameType | None) -> list[Frame]:
    """The calls that led to ``frame``, outermost first."""
    frames = []
    while frame is not None:
        frames.append((frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name))
        frame = frame.f_back
    return frames[::-1]


def locate(frames: Iterable[Frame]) -> str:
    """Name the innermost few frames that are not the kit's. ``frames`` starts outermost."""
    here = os.getcwd() + os.sep
    places = [
        f"at {printable(file.removeprefix(here))}:{line} in {printable(function)}"
        for file, line, function in frames
        if not file.startswith(_NOT_THE_USERS)
    ]
    return "\n".join(places[-3:])
