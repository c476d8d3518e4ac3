"""A penalised cubic spline, with its smoothness chosen by restricted likelihood. SciPy's own gives no band."""

import numpy as np
from scipy.interpolate import BSpline
from scipy.special import stdtrit

from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.estimators.smooth import GRID, Smooth, left_out_residuals, report_smooth
from cotc_graph_agent.tsa.report import Report
from cotc_graph_agent.tsa.track import Track

PENALTIES = np.logspace(-2, 6, 33)
MOST_SEGMENTS = 30


def fit_spline(times: np.ndarray, values: np.ndarray) -> Smooth:
    """`times` run from 0 to 1."""
    count, segments = len(times), min(MOST_SEGMENTS, max(4, len(times) // 2))
    knots = np.arange(-3, segments + 4) / segments
    basis, on_grid = (BSpline.design_matrix(at, knots, 3).toarray() for at in (times, GRID))
    curvature = np.diff(np.eye(segments + 3), 2, axis=0)

    def precision(penalty: float) -> np.ndarray:
        return basis.T @ basis + penalty * curvature.T @ curvature

    def deviance(penalty: float) -> float:
        squares = values @ (values - basis @ np.linalg.solve(precision(penalty), basis.T @ values))
        log_determinants = np.linalg.slogdet(precision(penalty))[1] - len(curvature) * np.log(penalty)
        return (count - 2) * np.log(max(squares, 1e-9)) + log_determinants

    covariance = np.linalg.inv(precision(min(PENALTIES, key=deviance)))
    coefficients = covariance @ basis.T @ values
    residual_maker = np.eye(count) - basis @ covariance @ basis.T
    variance = max(values @ residual_maker @ values, 0.0) / (count - 2)
    reach = stdtrit(max(1.0, np.trace(residual_maker)), 0.975)
    change = on_grid[-1] - on_grid[0]
    return Smooth(
        curve=on_grid @ coefficients,
        margin=reach * np.sqrt(variance * ((on_grid @ covariance) * on_grid).sum(axis=1)),
        change_margin=reach * np.sqrt(variance * change @ covariance @ change),
        fitted=basis @ coefficients,
        residuals=left_out_residuals(residual_maker, values, count - 2),
    )


def spline(track: Track, context: Context, report: Report) -> None:
    report_smooth(track, fit_spline, "penalised spline", report)
