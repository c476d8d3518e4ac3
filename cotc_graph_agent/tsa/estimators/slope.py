"""The slope of one series: picks the estimator, downgrades when it fails, and decides whether a change is real."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, pairwise
from statistics import median

import numpy as np

from cotc_graph_agent.tsa.estimators.autoregressive import Sample, fit_autoregressive
from cotc_graph_agent.tsa.estimators.line import Line
from cotc_graph_agent.tsa.estimators.theil_sen import mann_kendall, mostly_steeper, theil_sen
from cotc_graph_agent.tsa.results import CENSORED, SPARSE, UNSTABLE
from cotc_graph_agent.tsa.track import Track

ALPHA = 0.05
MOST_VISITS = 100  # which also bounds the estimators that compare every pair
MOST_FOR_THEIL_SEN = 6
FEWEST_UNFLAGGED = 5
WIDE_RATIO = 3  # beyond this a skewed analyte is tested on its logarithm


@dataclass(slots=True)
class Slope:
    per_day: float
    method: str
    days: list[float]  # of the visits
    values: list[float]
    ends: tuple[float, float]  # fitted
    qual: list[str]
    p: float | None = None
    line: Line | None = None
    established: bool = False

    @property
    def span(self) -> float:
        return self.days[-1] - self.days[0]


def visits(days: list[float], values: list[float]) -> tuple[list[float], list[float]]:
    """Merges draws that are close on the scale of the record: a week in hospital is not ten years' evidence."""
    reach = (days[-1] - days[0]) / MOST_VISITS
    merged_days, merged_values, start, count = [], [], 0, len(days)
    while start < count:
        day, value, end = days[start], values[start], start + 1
        if end < count and days[end] <= day + reach:
            end = bisect_right(days, day + reach, end)
            day, value = (days[(start + end - 1) // 2] + days[(start + end) // 2]) / 2, median(values[start:end])
        merged_days.append(day)
        merged_values.append(value)
        start = end
    return merged_days, merged_values


def _rounding_noise(values: list[float]) -> float:
    return min((b - a for a, b in pairwise(sorted(set(values)))), default=0.0) / math.sqrt(12)


def _samples(track: Track, first: int) -> list[Sample]:
    """The visits, and then their logarithms if a straight line would hide growth by doubling."""
    days, values = visits(track.days[first:], track.values[first:])
    samples = [Sample(days, values, track.noise(median(values)))]
    if track.analyte and track.analyte.log_scale and max(values) > WIDE_RATIO * min(values) > 0:
        samples.append(Sample(days, list(map(math.log, values)), track.analyte.variation))
    return samples


def _modelled(sample: Sample, line: Line, logged: Line | None = None) -> Slope:
    days, values, noise = sample
    if noise is None:  # a few rounded values can fall on a line by chance
        least = _rounding_noise(values) / math.sqrt(len(days) * float(np.var(days)))
        line.slope_error = max(line.slope_error, least)
    method = "AR(1) errors"
    if len(days) <= MOST_FOR_THEIL_SEN:
        method, line.slope = "Theil–Sen", theil_sen(days, values)
    if not math.isfinite(line.slope + line.slope_error + line.level):
        raise ArithmeticError("the fit is not finite")
    if logged is None:
        return Slope(line.slope, method, days, values, (line.at(days[0]), line.at(days[-1])), [], line.p, line)
    p = logged.p if logged.slope * line.slope > 0 else 1.0
    ends = (math.exp(logged.at(days[0])), math.exp(logged.at(days[-1])))
    return Slope(line.slope, f"{method}, tested on logarithms", days, values, ends, [], p, line)


def _ranked(days: list[float], values: list[float]) -> Slope:
    per_day, span = theil_sen(days, values), days[-1] - days[0]
    ends = (median(values) - per_day * span / 2, median(values) + per_day * span / 2)
    return Slope(per_day, "Mann–Kendall", days, values, ends, [UNSTABLE], mann_kendall(values))


def _simple(days: list[float], values: list[float], qual: list[str]) -> Slope:
    span = days[-1] - days[0]
    return Slope((values[-1] - values[0]) / span, "simple slope", days, values, (values[0], values[-1]), qual)


def _first_that_fits(sample: Sample, lines: list[Line]) -> Slope:
    if len(sample.times) < 3:
        return _simple(sample.times, sample.values, [])
    try:
        return _modelled(sample, *lines)
    except (ArithmeticError, ValueError):
        try:
            return _ranked(sample.times, sample.values)
        except (ArithmeticError, ValueError):
            return _simple(sample.times, sample.values, [UNSTABLE])


def _rests_on_outliers(slope: Slope) -> bool:
    if not slope.per_day or mostly_steeper(slope.days, slope.values, slope.per_day / 3):
        return False
    return theil_sen(slope.days, slope.values) / slope.per_day < 1 / 3


def _judge(slope: Slope, track: Track, first: int, alpha: float) -> None:
    slope.established = slope.p is not None and slope.p < alpha and track.matters(*slope.ends)
    if len(slope.days) < FEWEST_UNFLAGGED:
        slope.qual.append(SPARSE)
    marks = track.censored[first:]
    censored = len(marks) - marks.count(None)
    if censored:
        slope.qual.append(CENSORED)
    rests_on_outliers = slope.established and _rests_on_outliers(slope)
    if (rests_on_outliers or 2 * censored > len(marks)) and UNSTABLE not in slope.qual:
        slope.qual.append(UNSTABLE)
    if censored == len(marks):  # only the assay's limit moved
        slope.established = False


def fit_slopes(stretches: list[tuple[Track, int]], alpha: float = ALPHA) -> list[Slope]:
    """The slope of each track from that index on, where it needs two points."""
    samples = [_samples(track, first) for track, first in stretches]
    lines = iter(fit_autoregressive([sample for own in samples for sample in own]))
    slopes = [_first_that_fits(own[0], list(islice(lines, len(own)))) for own in samples]
    for slope, (track, first) in zip(slopes, stretches, strict=True):
        _judge(slope, track, first, alpha)
    return slopes


def slope_of(track: Track, along_with: Iterable[Track] = ()) -> Slope:
    """Fitted once. Tracks whose slopes will be wanted too are fitted in the same pass."""
    if "slope" not in track.memo:
        others = [one for one in along_with if one is not track and len(one.days) > 1 and "slope" not in one.memo]
        tracks = [track, *others]
        for one, slope in zip(tracks, fit_slopes([(one, 0) for one in tracks]), strict=True):
            one.memo["slope"] = slope
    return track.memo["slope"]
