"""The command's outputs: none may overwrite an input, and a failure names the file."""

import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, BinaryIO


class OutputError(Exception):
    """A file cannot or may not be written."""


def status_of(file: str | IO[Any] | None) -> os.stat_result | None:
    """Return the status of a path or an open file, if it has one."""
    with suppress(OSError, ValueError):
        if file is not None:
            return os.stat(file if isinstance(file, str) else file.fileno())
    return None


def refuse_clashes(taken: dict[str, str | IO[Any] | None], outputs: dict[str, str]) -> None:
    """Make sure that no output is another one, or a file in ``taken``, under whatever name."""
    roles = {_identity(file): role for role, file in taken.items()}
    for option, path in outputs.items():
        identity = _identity(path)
        if identity is not None and identity in roles:
            raise OutputError(f"{option} {path} would overwrite {roles[identity]}")
        roles[identity] = f"the file of {option}"


def _identity(file: str | IO[Any] | None) -> tuple[int, int] | str | None:
    if status := status_of(file):
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return os.path.realpath(file) if isinstance(file, str) else None


@contextmanager
def writing(name: str) -> Iterator[None]:
    """Report an OSError as a failure to write ``name``. A closed pipe is no failure."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"cannot write {name}: {error.strerror or error}") from None


@contextmanager
def output_file(path: str) -> Iterator[BinaryIO]:
    """Open a file that is replaced only if the block succeeds."""
    from batching_reference._files import replacing

    with writing(path), replacing(path) as file:
        yield file


def print_out(text: str) -> None:
    """Write to standard output, whatever its encoding."""
    with writing("standard output"):
        if sys.stdout is None:
            raise OSError("it is closed")
        encoding = sys.stdout.encoding or "utf-8"
        try:
            sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
            sys.stdout.flush()
        except OSError:
            # Python flushes once more as it exits, and would print a traceback then.
            with suppress(OSError):
                sys.stdout.close()
            raise


@contextmanager
def progress(
    label: str, unit: str, total: int | None = None, *, is_shown: bool = True
) -> Iterator[Callable[..., object]]:
    """Yield a function that counts one more ``unit``, or as many as it is given.

    Nothing is shown unless standard error is a terminal, and the line is wiped afterwards.
    """
    if not is_shown or sys.stderr is None or not sys.stderr.isatty():
        yield lambda amount=1: None  # This also saves a script the time of importing tqdm.
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit=unit, unit_scale=unit == "B", leave=False) as bar:
        yield bar.update
