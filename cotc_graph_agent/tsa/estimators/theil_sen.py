"""The Theil–Sen slope, and the Mann–Kendall test that goes with it. Both compare every pair: keep series short."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np


def theil_sen(times: Sequence[float], values: Sequence[float]) -> float:
    when, what = np.array(times), np.array(values)
    gaps = when[:, None] - when
    later = gaps > 0
    slopes = (what[:, None] - what)[later] / gaps[later]
    slopes.sort()
    return (slopes.item(len(slopes) // 2) + slopes.item((len(slopes) - 1) // 2)) / 2


def mostly_steeper(times: Sequence[float], values: Sequence[float], slope: float) -> bool:
    """Whether over half of the pairs pass `slope`, away from zero. If so Theil–Sen's does, which is slower to find."""
    seen: list[float] = []
    steeper = 0
    for time, value in zip(times, values, strict=True):
        lead = value / slope - time
        place = bisect_left(seen, lead)
        seen.insert(place, lead)
        steeper += place
    return 4 * steeper > len(seen) * (len(seen) - 1)


def mann_kendall(values: Sequence[float]) -> float:
    """The two-sided p of no monotonic trend: the normal approximation, corrected for ties and continuity."""
    score = sum((later > earlier) - (later < earlier) for earlier, later in combinations(values, 2))

    def variance(count: int) -> float:
        return count * (count - 1) * (2 * count + 5) / 18

    total = variance(len(values)) - sum(map(variance, Counter(values).values()))
    return math.erfc((abs(score) - 1) / math.sqrt(2 * total)) if score else 1.0
