"""The Theil–Sen slope, and the Mann–Kendall test that goes with it."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from statistics import median


def theil_sen(times: Sequence[float], values: Sequence[float]) -> float:
    points = zip(times, values, strict=True)
    return median((y2 - y1) / (t2 - t1) for (t1, y1), (t2, y2) in combinations(points, 2))


def mann_kendall(values: Sequence[float]) -> float:
    """The two-sided p of no monotonic trend: the normal approximation, corrected for ties and continuity."""
    score = sum((later > earlier) - (later < earlier) for earlier, later in combinations(values, 2))

    def variance(count: int) -> float:
        return count * (count - 1) * (2 * count + 5) / 18

    total = variance(len(values)) - sum(map(variance, Counter(values).values()))
    return math.erfc((abs(score) - 1) / math.sqrt(2 * total)) if score else 1.0
