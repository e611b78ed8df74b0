"""Write a file whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of ``path`` only if the block succeeds. Raises OSError.

    A symbolic link stays a link, and a file keeps its mode.
    """
    exists = os.path.exists(path)
    if not os.path.basename(path) or (exists and not os.path.isfile(path)):
        # A pipe or a device has to stay what it is, and opening a folder gives the right error.
        with open(path, "wb") as file:
            yield file
        return
    if exists and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    path = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(path), f".batching-{os.urandom(6).hex()}")
    try:
        with open(draft, "xb") as file:
            if exists:
                shutil.copymode(path, draft)
            yield file
        os.replace(draft, path)
    finally:
        with suppress(OSError):
            os.unlink(draft)
