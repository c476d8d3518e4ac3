"""A line with AR(1) errors in continuous time, so that irregular gaps are handled exactly.

A handful of draws cannot pin the correlation down, and plugging in an estimate gives intervals that are far too
narrow. So the fit is averaged over a grid of correlations, each weighted by its restricted likelihood.
"""

import math

import numpy as np

from cotc_graph_agent.tsa.estimators.line import PRIOR_FREEDOM, Line

CORRELATIONS = (1e-12, 0.1, 0.3, 0.5, 0.7, 0.85)  # one mean gap apart
# The prior on independence, against 1 for each other correlation. Without a known variation no reference change
# value guards against a slow wander, so the prior is warier.
INDEPENDENCE_KNOWN, INDEPENDENCE_UNKNOWN = 18.0, 3.0
CONFLICT = 1.3  # residuals this many times the stated noise show that it does not describe this series


def _regressions(times: np.ndarray, values: np.ndarray, correlations: tuple[float, ...]) -> list[tuple[float, ...]]:
    """Generalised least squares under each correlation, for `times` from 0 to 1."""
    count = len(times)
    columns = np.zeros((3, count + 1))
    columns[0, 1:], columns[1, 1:], columns[2, 1:] = 1.0, times, values
    # A Markov process is whitened by taking from each point what the one before predicts.
    carried = np.array(correlations)[:, None, None] ** ((times - columns[1, :-1]) * (count - 1))
    carried[:, :, 0] = 0
    fresh = np.sqrt(1 - carried * carried)
    white = (columns[:, 1:] - carried * columns[:, :-1]) / fresh
    moments = (white @ white.transpose(0, 2, 1)).reshape(-1, 9).tolist()
    fits: list[tuple[float, ...]] = []
    for (ones, t, y, _, tt, ty, _, _, yy), (log_scale,) in zip(moments, np.log(fresh).sum(2).tolist(), strict=True):
        spread = tt - t * t / ones
        slope = (ty - t * y / ones) / spread
        squares = max(yy - y * y / ones - slope * slope * spread, 1e-300)
        fits.append((squares, log_scale + math.log(ones * spread) / 2, slope, spread, t / ones, y / ones, ones))
    return fits


def fit_autoregressive(
    times: np.ndarray, values: np.ndarray, noise: float | None = None, correlations: tuple[float, ...] = CORRELATIONS
) -> Line:
    """`noise` is the usual SD of a measurement, if known: it steadies the residual scale of a short series."""
    start, span, offset = float(times[0]), float(times[-1] - times[0]), float(values[0])
    fits = _regressions((times - start) / span, values - offset, correlations)
    freedom, prior_squares, independence = len(times) - 2, 0.0, INDEPENDENCE_UNKNOWN
    if noise and fits[0][0] <= freedom * (CONFLICT * noise) ** 2:
        freedom, prior_squares, independence = freedom + PRIOR_FREEDOM, PRIOR_FREEDOM * noise**2, INDEPENDENCE_KNOWN

    scores = [-log_scale - freedom * math.log(squares + prior_squares) / 2 for squares, log_scale, *_ in fits]
    scores[0] += math.log(independence)
    best = max(scores)
    weights = np.array([math.exp(score - best) for score in scores])
    first = fits[0][2]
    rows = [
        (slope - first, (slope - first) ** 2 + variance / spread, centre, level, variance / ones, correlation)
        for (squares, _, slope, spread, centre, level, ones), correlation in zip(fits, correlations, strict=True)
        for variance in [(squares + prior_squares) / freedom]
    ]
    shift, second_moment, centre, level, level_variance, correlation = (
        weights @ np.array(rows) / weights.sum()
    ).tolist()
    return Line(
        slope=(first + shift) / span,
        slope_error=math.sqrt(max(second_moment - shift**2, 0.0)) / span,
        centre=start + centre * span,
        level=offset + level,
        level_error=math.sqrt(level_variance),
        freedom=freedom,
        correlation=correlation,
    )
