"""A line on standard error that says how far a long run has got."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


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
