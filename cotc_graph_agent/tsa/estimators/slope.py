"""The slope of one series: picks the estimator, downgrades when it fails, and decides whether a change is real."""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

import numpy as np

from cotc_graph_agent.tsa.estimators.autoregressive import fit_autoregressive
from cotc_graph_agent.tsa.estimators.line import Line
from cotc_graph_agent.tsa.estimators.theil_sen import mann_kendall, theil_sen
from cotc_graph_agent.tsa.results import CENSORED, SPARSE, UNSTABLE
from cotc_graph_agent.tsa.track import Track

ALPHA = 0.05
MOST_VISITS = 100
MOST_FOR_THEIL_SEN = 6
FEWEST_UNFLAGGED = 5
WIDE_RATIO = 3  # beyond this a skewed analyte is tested on its logarithm


@dataclass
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
    merged_days, merged_values, start = [], [], 0
    while start < len(days):
        end = bisect_right(days, days[start] + reach, start)
        merged_days.append(days[start] if end == start + 1 else median(days[start:end]))
        merged_values.append(values[start] if end == start + 1 else median(values[start:end]))
        start = end
    return merged_days, merged_values


def _rounding_noise(values: list[float]) -> float:
    return min((b - a for a, b in pairwise(sorted(set(values)))), default=0.0) / math.sqrt(12)


def _modelled(track: Track, days: list[float], values: list[float]) -> Slope:
    times, typical = np.array(days), median(values)
    noise = track.noise(typical)
    line = fit_autoregressive(times, np.array(values), noise)
    if noise is None:  # a few rounded values can fall on a line by chance
        least = _rounding_noise(values) / math.sqrt(len(days) * float(times.var()))
        line = replace(line, slope_error=max(line.slope_error, least))
    method = "AR(1) errors"
    if len(days) <= MOST_FOR_THEIL_SEN:
        method, line = "Theil–Sen", replace(line, slope=theil_sen(days, values))
    if not math.isfinite(line.slope + line.slope_error + line.level):
        raise ArithmeticError("the fit is not finite")
    p, ends = line.p, (line.at(days[0]), line.at(days[-1]))
    if track.analyte and track.analyte.log_scale and max(values) > WIDE_RATIO * min(values) > 0:
        # Growth by doubling fits a straight line badly, which would hide the clearest trends.
        logged = fit_autoregressive(times, np.log(values), track.analyte.variation)
        p = logged.p if logged.slope * line.slope > 0 else 1.0
        method, ends = f"{method}, tested on logarithms", (math.exp(logged.at(days[0])), math.exp(logged.at(days[-1])))
    return Slope(line.slope, method, days, values, ends, [], p, line)


def _ranked(track: Track, days: list[float], values: list[float]) -> Slope:
    per_day, span = theil_sen(days, values), days[-1] - days[0]
    ends = (median(values) - per_day * span / 2, median(values) + per_day * span / 2)
    return Slope(per_day, "Mann–Kendall", days, values, ends, [UNSTABLE], mann_kendall(values))


def _simple(days: list[float], values: list[float], qual: list[str]) -> Slope:
    span = days[-1] - days[0]
    return Slope((values[-1] - values[0]) / span, "simple slope", days, values, (values[0], values[-1]), qual)


def _first_that_fits(track: Track, days: list[float], values: list[float]) -> Slope:
    if len(days) < 3:
        return _simple(days, values, [])
    for estimator in (_modelled, _ranked):
        try:
            return estimator(track, days, values)
        except (ArithmeticError, ValueError):
            continue
    return _simple(days, values, [UNSTABLE])


def fit_slope(track: Track, first: int = 0, alpha: float = ALPHA) -> Slope:
    """Needs two points from `first` on."""
    days, values = visits(track.days[first:], track.values[first:])
    slope = _first_that_fits(track, days, values)
    slope.established = slope.p is not None and slope.p < alpha and track.matters(*slope.ends)
    if len(days) < FEWEST_UNFLAGGED:
        slope.qual.append(SPARSE)
    marks = track.censored[first:]
    censored = len(marks) - marks.count(None)
    if censored:
        slope.qual.append(CENSORED)
    rests_on_outliers = slope.established and theil_sen(days, values) / slope.per_day < 1 / 3
    if (rests_on_outliers or 2 * censored > len(marks)) and UNSTABLE not in slope.qual:
        slope.qual.append(UNSTABLE)
    if censored == len(marks):  # only the assay's limit moved
        slope.established = False
    return slope


def slope_of(track: Track) -> Slope:
    if "slope" not in track.memo:
        track.memo["slope"] = fit_slope(track)
    return track.memo["slope"]
