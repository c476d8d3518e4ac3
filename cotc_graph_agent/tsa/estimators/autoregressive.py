"""A line with AR(1) errors in continuous time, so that irregular gaps are handled exactly.

A handful of draws cannot pin the correlation down, and plugging in an estimate gives intervals that are far too
narrow. So the fit is averaged over a grid of correlations, each weighted by its restricted likelihood.
"""

import math

import numpy as np

from cotc_graph_agent.tsa.estimators.line import PRIOR_FREEDOM, Line

CORRELATIONS = np.array([1e-12, 0.03, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9])  # one mean gap apart; equally likely a priori


def fit_autoregressive(
    times: np.ndarray, values: np.ndarray, noise: float | None = None, correlations: np.ndarray = CORRELATIONS
) -> Line:
    """`noise` is the usual SD of a measurement, if known. It can widen the residual scale but never narrow it."""
    count = len(times)
    start, span, offset = float(times[0]), float(times[-1] - times[0]), float(values[0])
    columns = np.empty((3, count))
    columns[0], columns[1], columns[2] = 1.0, (times - start) / span, values - offset

    # A Markov process is whitened by taking from each point what the one before predicts.
    carried = np.zeros((len(correlations), 1, count))
    carried[:, 0, 1:] = correlations[:, None] ** ((columns[1, 1:] - columns[1, :-1]) * (count - 1))
    fresh = 1 - carried * carried
    previous = np.zeros((3, count))
    previous[:, 1:] = columns[:, :-1]
    white = (columns - carried * previous) / np.sqrt(fresh)
    moments = (white @ white.transpose(0, 2, 1)).reshape(-1, 9).tolist()
    log_determinants = np.log(fresh).sum(axis=(1, 2)).tolist()

    prior_freedom = PRIOR_FREEDOM if noise else 0
    prior_squares = prior_freedom * (noise or 0.0) ** 2
    freedom = count - 2 + prior_freedom
    fits, scores = [], []
    for (ones, t, y, _, tt, ty, _, _, yy), log_determinant in zip(moments, log_determinants, strict=True):
        spread = tt - t * t / ones
        slope = (ty - t * y / ones) / spread
        squares = max(yy - y * y / ones - slope * slope * spread, 1e-300)
        variance = max(squares / (count - 2), (squares + prior_squares) / freedom)
        fits.append((slope, variance / spread, t / ones, y / ones, variance / ones))
        scores.append(-0.5 * (log_determinant + math.log(ones * spread) + freedom * math.log(squares + prior_squares)))

    best = max(scores)
    weights = np.array([math.exp(score - best) for score in scores])
    weights /= weights.sum()
    table = np.array(fits)
    slope, slope_variance, centre, level, level_variance = (weights @ table).tolist()
    slope_variance += float(weights @ (table[:, 0] - slope) ** 2)
    return Line(
        slope=slope / span,
        slope_error=math.sqrt(slope_variance) / span,
        centre=start + centre * span,
        level=offset + level,
        level_error=math.sqrt(level_variance),
        freedom=freedom,
        correlation=float(weights @ correlations),
    )
