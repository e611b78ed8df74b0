"""The values that options take, with errors that show a good one."""

import re
from argparse import ArgumentTypeError

from batching_reference._sim.planning.configuration import BLOCK_TOKENS, MAX_RATE, MIN_RATE
from batching_reference._sim.planning.forecast import split_figure

_MAX_DURATION = 1e9
# No leading zeros, or 1,024 would pass for the sizes 1 and 24.
_COUNT = re.compile(r"\s*[1-9][0-9]{0,17}\s*")


def count(text: str) -> int:
    if not _COUNT.fullmatch(text):
        raise ArgumentTypeError(f"expected a whole number of at least 1, not {text!r}")
    return int(text)


def counts(text: str) -> list[int]:
    if not all(map(_COUNT.fullmatch, text.split(","))):
        raise ArgumentTypeError(
            f"expected whole numbers of at least 1, like 64 or 16,64,1024, not {text!r}"
        )
    return [int(each) for each in text.split(",")]


def cache_size(text: str) -> int:
    if count(text) < BLOCK_TOKENS:
        raise ArgumentTypeError(f"must be at least one block of {BLOCK_TOKENS}, not {text!r}")
    return int(text)


def duration(text: str) -> float:
    return _number(text, 0, _MAX_DURATION, example="0.025")


def rate(text: str) -> float:
    return _number(text, MIN_RATE, MAX_RATE, example="1.5")


def target(text: str) -> tuple[str, float]:
    name, equals, limit = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"expected a figure and seconds, like ttft.p99=0.5, not {text!r}")
    name = name.strip().lower()
    try:
        split_figure(name)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
    return name, _number(limit, 0, _MAX_DURATION, example="0.5 for 500 ms")


def plot_file(text: str) -> str:
    if not text.lower().endswith((".png", ".svg", ".pdf")):
        raise ArgumentTypeError(f"the name must end in one of .png, .svg, .pdf, not {text!r}")
    return text


def _number(text: str, low: float, high: float, *, example: str) -> float:
    try:
        value = float(text)
    except ValueError:
        raise ArgumentTypeError(
            f"expected a number with no unit, like {example}, not {text!r}"
        ) from None
    if not low <= value <= high:
        raise ArgumentTypeError(f"must be from {low:g} to {high:g}, not {text!r}")
    return value
