"""How firmly a series is out of range on one side in its current episode: the window up to its last result."""

import math
from dataclasses import dataclass
from itertools import pairwise

from cotc_graph_agent.tsa.results import Side
from cotc_graph_agent.tsa.rules import load_rules
from cotc_graph_agent.tsa.track import RCV, SIGNS, Track

MARGINAL_WEIGHT = 0.6  # of values that are all outside, but only just
BRIEF_WEIGHT = 0.25  # of the shortest stretch that counts towards a chronic process
CLEAR = 1.96  # within-person SDs past the limit


@dataclass(slots=True)
class Episode:
    outside: list[int]
    peak: int
    ongoing: bool  # the last result is outside
    clear: bool  # more than a stray marginal value
    weight: float
    habitual: bool  # mostly outside, and back outside after a normal result: so one more is no recovery


def excess(track: Track, index: int, side: Side) -> float:
    """How far past the limit, in within-person SDs."""
    return SIGNS[side] * track.distance(track.limit(index, side), track.values[index])


def typical(track: Track, side: Side, among: range) -> int:
    """The median result, or the less abnormal of the middle two."""
    return sorted(among, key=lambda index: SIGNS[side] * track.values[index])[(len(among) - 1) // 2]


def lasting_weight(track: Track, side: Side, run: range) -> float:
    """How surely a run of results outside the range is chronic: by its length, or else by its size and steadiness."""
    rules, days = load_rules(), track.days[run[-1]] - track.days[run[0]]
    margin = min(1.0, max(0.0, excess(track, typical(track, side, run), side)) / RCV)
    unbroken = rules.weights.unbroken * (1 + margin) / 2 * (1 - 0.5 ** (len(run) - 1))
    return max(unbroken, chronicity(days, rules.course.shortest_persistence))


def recovered_weight(track: Track, index: int, window: float | None = None) -> float:
    """What is left of an abnormality at `index` that has since passed."""
    window = window or track.window
    return load_rules().weights.recovered * 0.5 ** (-track.days[index] / window) * track.freshness(index, window)


def chronicity(days: float, shortest: float) -> float:
    """From little at `shortest` to full weight at the chronic duration."""
    progress = math.log(max(days, shortest) / shortest) / math.log(load_rules().course.chronic / shortest)
    return BRIEF_WEIGHT + (1 - BRIEF_WEIGHT) * min(1.0, progress) ** 2


def _episode(track: Track, side: Side) -> Episode | None:
    count, first = len(track.values), track.since(track.days[-1] - track.window)
    outside = [index for index in range(first, count) if track.beyond(index, side)]
    if not outside:
        return None
    peak = max(outside, key=lambda index: (SIGNS[side] * track.values[index], index))
    share = len(outside) / (count - first)

    def firmness(index: int) -> float:
        base = MARGINAL_WEIGHT * share
        distance = RCV if track.censored[index] else excess(track, index, side)
        return base + (1 - base) * min(1.0, max(0.0, distance) / RCV)

    ongoing = outside[-1] == count - 1
    clear = excess(track, peak, side) >= CLEAR or share >= 0.5
    weight = firmness(peak) * recovered_weight(track, outside[-1])
    if ongoing:
        weight = max(weight, firmness(count - 1) * track.freshness())
    habitual = share >= 0.5 and outside[-1] >= count - 2 and any(b - a > 1 for a, b in pairwise(outside))
    if ongoing or habitual:  # the usual result says more than the last one alone
        weight = max(weight, firmness(typical(track, side, range(first, count))) * track.freshness())
    return Episode(outside, peak, ongoing, clear, weight, habitual)


def episode_of(track: Track, side: Side) -> Episode | None:
    if side not in track.memo:
        track.memo[side] = _episode(track, side)
    return track.memo[side]
