"""A line with AR(1) errors in continuous time, so that irregular gaps are handled exactly.

A handful of draws cannot pin the correlation down, and plugging in an estimate gives intervals that are far too
narrow. So the fit is averaged over a grid of correlations, each weighted by its restricted likelihood.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from cotc_graph_agent.tsa.estimators.line import PRIOR_FREEDOM, Line

CORRELATIONS = (1e-12, 0.1, 0.3, 0.5, 0.7, 0.85)  # one mean gap apart
# The prior on independence, against 1 for each other correlation. Without a known variation no reference change
# value guards against a slow wander, so the prior is warier.
INDEPENDENCE_KNOWN, INDEPENDENCE_UNKNOWN = 18.0, 3.0
CONFLICT = 1.3  # residuals this many times the stated noise show that it does not describe this series


class Sample(NamedTuple):
    times: list[float]
    values: list[float]
    noise: float | None = None  # the usual SD of a measurement: it steadies the residual scale of a short series


class _Regressions(NamedTuple):
    """Each has a row a correlation and a column a series."""

    slope: np.ndarray
    slope_precision: np.ndarray
    centre: np.ndarray
    level: np.ndarray
    level_precision: np.ndarray
    squares: np.ndarray  # of the residuals
    log_scale: np.ndarray  # the determinants of the restricted likelihood


def _regressions(points: np.ndarray, firsts: np.ndarray, correlations: tuple[float, ...]) -> _Regressions:
    """Generalised least squares. `points` has times, in mean gaps, over values; the series lie end to end."""
    before = np.concatenate((points[:, :1], points[:, :-1]), axis=1)
    gaps = points[0] - before[0]
    gaps[firsts] = np.inf
    # A Markov process is whitened by taking from each point what the one before predicts.
    carried = np.exp(np.log(correlations)[:, None] * gaps)
    precision = 1 / (1 - carried * carried)
    one, time, value = 1 - carried, points[0] - carried * before[0], points[1] - carried * before[1]

    def total(terms: np.ndarray) -> np.ndarray:
        return np.add.reduceat(terms, firsts, axis=1)

    weighted_one, weighted_time = precision * one, precision * time
    ones, times, values = total(weighted_one * one), total(weighted_one * time), total(weighted_one * value)
    centre, level = times / ones, values / ones
    spread, product = total(weighted_time * time) - times * centre, total(weighted_time * value) - times * level
    slope = product / spread
    squares = np.maximum(total(precision * value * value) - values * level - slope * product, 1e-300)
    log_scale = (np.log(ones * spread) - total(np.log(precision))) / 2
    return _Regressions(slope, spread, centre, level, ones, squares, log_scale)


@np.errstate(all="ignore")
def fit_autoregressive(samples: Sequence[Sample], correlations: tuple[float, ...] = CORRELATIONS) -> list[Line]:
    """Fits many series at once, which costs little more than one. A fit that fails gives a line that is not finite."""
    if not samples:
        return []
    every_time, every_value, noises = zip(*samples, strict=True)
    counts = np.array(list(map(len, every_time)))
    lasts = counts.cumsum() - 1
    firsts = lasts - (counts - 1)
    points = np.fromiter(chain(*every_time, *every_value), float).reshape(2, -1)
    origins = points.take(firsts, axis=1)
    points -= origins.repeat(counts, axis=1)
    mean_gap = points[0][lasts] / (counts - 1)
    points[0] /= mean_gap.repeat(counts)
    fits = _regressions(points, firsts, correlations)

    stated = np.array([noise or np.nan for noise in noises]) ** 2
    trusted = fits.squares[0] <= (counts - 2) * CONFLICT**2 * stated
    freedom = counts - 2 + PRIOR_FREEDOM * trusted
    variance = (fits.squares + np.where(trusted, PRIOR_FREEDOM * stated, 0.0)) / freedom
    scores = -fits.log_scale - freedom / 2 * np.log(variance)
    scores[0] += np.log(np.where(trusted, INDEPENDENCE_KNOWN, INDEPENDENCE_UNKNOWN))
    weights = np.exp(scores - scores.max(axis=0))
    weights /= weights.sum(axis=0)

    def average(each: np.ndarray) -> np.ndarray:
        return (weights * each).sum(axis=0)

    slope = fits.slope[0] + average(fits.slope - fits.slope[0])  # exact when all agree
    columns = (
        slope / mean_gap,
        np.sqrt(average((fits.slope - slope) ** 2 + variance / fits.slope_precision)) / mean_gap,
        origins[0] + average(fits.centre) * mean_gap,
        origins[1] + average(fits.level),
        np.sqrt(average(variance / fits.level_precision)),
        freedom,
    )
    return list(map(Line, *(column.tolist() for column in columns)))
