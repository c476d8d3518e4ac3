"""Projects a wide panel on its first principal component (Z = WᵀY), and tests that component for a trend."""

from dataclasses import replace

import numpy as np
from sklearn.decomposition import PCA

from cotc_graph_agent.tsa import wording
from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.estimators.autoregressive import Sample, fit_autoregressive
from cotc_graph_agent.tsa.estimators.imputation import IMPUTATIONS, impute, pool
from cotc_graph_agent.tsa.estimators.timeline import build_timeline
from cotc_graph_agent.tsa.report import Report, direction_of
from cotc_graph_agent.tsa.track import YEAR, Track


def projection(tracks: list[Track], context: Context, report: Report) -> None:
    timeline = build_timeline(tracks, report, series=3, steps=6, unbroken=False)
    tables = impute(timeline)
    # One set of weights for all imputations, or their slopes would not measure the same thing.
    components = PCA(1, svd_solver="full").fit(np.vstack(tables))
    weights = components.components_[0]
    order = np.argsort(-np.abs(weights))
    weights = weights * np.sign(weights[order[0]])
    years = (timeline.days / YEAR).tolist()
    lines = fit_autoregressive([Sample(years, (table @ weights).tolist()) for table in tables])
    pooled = pool([line.slope for line in lines], [line.slope_error**2 for line in lines], lines[0].freedom)
    direction, share = direction_of(pooled.estimate, pooled.p < 0.05), float(components.explained_variance_ratio_[0])
    leaders = [timeline.tracks[column] for column in order[:3] if abs(weights[column]) >= weights.max() / 2]
    course = "shows no established trend" if direction == "flat" else f"drifts with {leaders[0].label} {direction}"
    report.trend(
        replace(timeline.subject(), key="panel"),
        "component_slope",
        pooled.estimate,
        f"One pattern, led by {wording.names(leaders)}, holds {share:.0%} of the variation in "
        f"{len(weights)} series and {course}.",
        method=f"principal component, {IMPUTATIONS} imputations pooled by Rubin's rules",
        unit="score/year",
        direction=direction,
        qual=timeline.qual,
        detail={
            "n": len(timeline.days),
            "interval": pooled.interval(),
            "p": pooled.p,
            "explained": share,
            "weights": {track.key: weight for track, weight in zip(timeline.tracks, weights, strict=True)},
        },
    )
