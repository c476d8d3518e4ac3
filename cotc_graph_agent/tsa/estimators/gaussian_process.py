"""Gaussian process regression (Eq. 8 to 13) with a Matérn kernel."""

import numpy as np
from scipy.special import stdtrit
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.estimators.libraries import quietly
from cotc_graph_agent.tsa.estimators.smooth import GRID, Smooth, left_out_residuals, report_smooth
from cotc_graph_agent.tsa.report import Report
from cotc_graph_agent.tsa.track import Track


def fit_gaussian_process(times: np.ndarray, values: np.ndarray) -> Smooth:
    """`times` run from 0 to 1, and `values` are standardised."""
    count = len(times)
    shortest = max(0.02, 3 / count)  # any shorter and the curve would chase single points
    signal = ConstantKernel(1.0, (0.1, 100)) * Matern(max(0.3, shortest), (shortest, 10), nu=2.5)
    with quietly():
        model = GaussianProcessRegressor(signal + WhiteKernel(0.3, (1e-4, 10))).fit(times[:, None], values)
    curve, covariance = model.predict(GRID[:, None], return_cov=True)
    covariance -= model.kernel_.k2.noise_level * np.eye(len(GRID))  # the band is for the curve, not for a new draw
    reach = stdtrit(count - 3, 0.975)
    return Smooth(
        curve=curve,
        margin=reach * np.sqrt(np.diag(covariance)),
        change_margin=reach * np.sqrt(covariance[0, 0] + covariance[-1, -1] - 2 * covariance[0, -1]),
        fitted=model.predict(times[:, None]),
        residuals=left_out_residuals(np.linalg.inv(model.kernel_(times[:, None])), values, count - 1),
    )


def gaussian_process(track: Track, context: Context, report: Report) -> None:
    report_smooth(track, fit_gaussian_process, "Gaussian process", report)
