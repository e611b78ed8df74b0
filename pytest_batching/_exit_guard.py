"""Keeping ``os._exit(0)`` in pytest's own process from ending a gate green.

The suite runs implementations in a worker, but users' tests and conftests import them here.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn


@contextmanager
def exit_guarded() -> Iterator[None]:
    """Enter it while pytest's capturing is off, so that the message reaches the terminal."""
    real_exit, own_id, stderr = os._exit, os.getpid(), os.dup(2)

    def guarded_exit(status: int) -> NoReturn:
        if os.getpid() == own_id and os._exit is guarded_exit:  # a forked child may leave
            os.write(stderr, f"\nbatching: os._exit({status}) ended pytest early\n".encode())
            status = status % 256 or 1
        real_exit(status)

    os._exit = guarded_exit
    try:
        yield
    finally:
        os._exit = real_exit
        os.close(stderr)
