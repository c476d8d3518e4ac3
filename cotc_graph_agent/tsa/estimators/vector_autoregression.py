"""Elastic-net vector autoregression (Eq. 19 and 20): which series foretell which."""

from typing import Any

import numpy as np
from sklearn.linear_model import ElasticNetCV
from sklearn.model_selection import TimeSeriesSplit

from cotc_graph_agent.tsa import wording
from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.estimators.imputation import Pooled, impute, pool
from cotc_graph_agent.tsa.estimators.libraries import quietly
from cotc_graph_agent.tsa.estimators.timeline import build_timeline
from cotc_graph_agent.tsa.report import Report
from cotc_graph_agent.tsa.track import Track

PENALTIES = np.logspace(0, -2.5, 12)
STEPS_FOR_TWO_LAGS = 60
MOST_REPORTED = 5


def _lagged(table: np.ndarray, lags: int) -> np.ndarray:
    return np.hstack([table[lags - lag : len(table) - lag] for lag in range(1, lags + 1)])


def fit_var(table: np.ndarray, lags: int) -> np.ndarray:
    """A row for each series foretold; a column for each series one step back, then two steps back."""
    model = ElasticNetCV(l1_ratio=0.5, alphas=PENALTIES, cv=TimeSeriesSplit(3), max_iter=500)
    with quietly():
        return np.array([model.fit(_lagged(table, lags), target).coef_.copy() for target in table[lags:].T])


def _refit(tables: list[np.ndarray], lags: int, target: int, chosen: list[int], source: int) -> Pooled:
    """A penalised coefficient has no standard error, so a link is tested by least squares on the chosen columns."""
    estimates, variances, place = [], [], chosen.index(source)
    freedom = max(1, len(tables[0]) - lags - len(chosen) - 2)
    for table in tables:
        design, values = _lagged(table, lags)[:, chosen], table[lags:, target]
        inverse = np.linalg.pinv(design.T @ design)
        coefficients = inverse @ design.T @ values
        estimates.append(coefficients[place])
        variances.append(((values - design @ coefficients) ** 2).sum() / freedom * inverse[place, place])
    return pool(estimates, variances, freedom)


def _detrended(table: np.ndarray) -> np.ndarray:
    clock = np.vander(np.arange(len(table)), 2)
    residuals = table - clock @ np.linalg.lstsq(clock, table)[0]
    return residuals / np.maximum(residuals.std(axis=0), 1e-6)


def vector_autoregression(tracks: list[Track], context: Context, report: Report) -> None:
    timeline = build_timeline(tracks, report, series=2, steps=15, unbroken=True)
    width, lags = len(timeline.tracks), 2 if len(timeline.days) >= STEPS_FOR_TWO_LAGS else 1
    tables = [_detrended(table) for table in impute(timeline)]  # two unrelated drifts would foretell each other
    fits = np.array([fit_var(table, lags) for table in (tables if timeline.missing else tables[:1])])
    selected, links = (fits != 0).mean(axis=0) > 0.5, []
    for target, source in np.argwhere(selected).tolist():
        if source % width != target:
            chosen = sorted({target, *np.flatnonzero(selected[target]).tolist()})
            pooled = _refit(tables, lags, target, chosen, source)
            if (p := pooled.p * width * (width - 1) * lags) < 0.05:
                links.append((p, target, source, pooled))
    shared: dict[str, Any] = {"n": len(timeline.days), "step_days": timeline.step, "imputed": timeline.missing}
    method = f"elastic-net VAR({lags})"
    if len(links) > MOST_REPORTED:
        report.skip("lagged links", f"only the {MOST_REPORTED} clearest are shown", len(links) - MOST_REPORTED)
    for p, target, source, pooled in sorted(links)[:MOST_REPORTED]:
        leader, delay = timeline.tracks[source % width], (source // width + 1) * timeline.step
        sentence = (
            f"A rise in {leader.label} tends to be followed {wording.duration(delay)} later by a "
            f"{'rise' if pooled.estimate > 0 else 'fall'} in {timeline.tracks[target].label} (a link, not a cause)."
        )
        detail = {"other": leader.key, "lag_days": delay, "penalised": fits[:, target, source].mean(), "p": p}
        report.trend(
            timeline.subject(target),
            "lagged_effect",
            pooled.estimate,
            sentence,
            method=method,
            unit="SD/SD",
            qual=timeline.qual,
            detail={**shared, **detail, "interval": pooled.interval()},
        )
    if not links:
        sentence = f"Among {wording.names(timeline.tracks)}, none is established to foretell another."
        report.trend(
            timeline.subject(),
            "lagged_links",
            0,
            sentence,
            method=method,
            unit="links",
            qual=timeline.qual,
            detail=shared,
        )
