"""Exact percentiles, without sorting a million values for the sake of two."""

import math
from collections.abc import Sequence

_SAMPLE_STRIDE = 101
# How far the sample's estimate of a rank may be off, in standard deviations at the median.
_MARGIN = 4


def percentile(values: Sequence[float], percent: int) -> float:
    """Interpolate between the two nearest ranks, as vLLM and NumPy do."""
    rank = percent / 100 * (len(values) - 1)
    skipped, ordered = _sorted_around(values, rank)
    if not skipped <= rank <= skipped + len(ordered) - 1:
        skipped, ordered = 0, sorted(values)  # The sample was misleading.
    below, above = ordered[math.floor(rank) - skipped], ordered[math.ceil(rank) - skipped]
    return below + (above - below) * (rank % 1)


def _sorted_around(values: Sequence[float], rank: float) -> tuple[int, list[float]]:
    """Sort the values that a sample puts near ``rank``, and say how many others are smaller."""
    sample = sorted(values[::_SAMPLE_STRIDE])
    middle, margin = int(rank / _SAMPLE_STRIDE), _MARGIN * math.isqrt(len(sample)) // 2
    low = sample[middle - margin] if middle >= margin else -math.inf
    high = sample[middle + margin] if middle + margin < len(sample) else math.inf
    upper = [value for value in values if value >= low]
    return len(values) - len(upper), sorted([value for value in upper if value <= high])
