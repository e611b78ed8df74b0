"""How a run of the implementation can end other than by returning."""

import os
from collections.abc import Iterable, MutableSequence
from typing import Literal, NamedTuple

from batching_conformance._text import describe, printable

# A driver writes the step it has reached to pulse[STEP]. It is shared memory, so the step is known
# even after a crash, and a slow implementation can be told from a hung one.
Pulse = MutableSequence[int]
STEP, CASE, IMPORTS = range(3)

_OWN_FOLDER = os.path.dirname(__file__) + os.sep


class Unusable(Exception):
    """The implementation cannot be judged at all. The message says why."""


class NotFound(Unusable):
    """The target names nothing: the mistake is in the command, not in the implementation."""


class Abort(NamedTuple):
    """``what`` completes a sentence: "raised ValueError: ...", "exited with status 0".

    An exception that ``except Exception`` lets through, as ``pytest.skip``'s, has ``escaped``.
    """

    what: str
    where: str = ""
    kind: Literal["raised", "escaped", "died", "hung"] = "raised"
    step: int | None = None
    output: str = ""

    @property
    def fatal(self) -> bool:
        return self.kind in ("died", "hung")

    @property
    def details(self) -> str:
        return with_output(self.where, self.output)


def with_output(text: str, output: str) -> str:
    return f"{text}\nits output ended with:\n{output}".strip() if output else text


def abort_from(error: BaseException) -> Abort:
    """Describe an exception from the implementation. Ctrl-C is not one, and is raised again."""
    if type(error) is KeyboardInterrupt:
        raise error
    frames = []
    link = error.__traceback__
    while link is not None:
        code = link.tb_frame.f_code
        frames.append((code.co_filename, link.tb_lineno, code.co_name))
        link = link.tb_next
    what = f"raised {type(error).__name__}: {describe(error, 200, str)}".removesuffix(": ")
    return Abort(what, locate(frames), "raised" if isinstance(error, Exception) else "escaped")


def locate(frames: Iterable[tuple[str, int, str]]) -> str:
    """Name the innermost few frames that are not the kit's. ``frames`` starts outermost."""
    here = os.getcwd() + os.sep
    places = [
        f"at {printable(file.removeprefix(here))}:{line} in {printable(function)}"
        for file, line, function in frames
        if not file.startswith((_OWN_FOLDER, "<frozen")) and "importlib" not in file
    ]
    return "\n".join(places[-3:])
