"""Whether series move together, once aligned and imputed."""

from itertools import combinations

import numpy as np

from cotc_graph_agent.tsa import wording
from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.estimators.imputation import IMPUTATIONS, Pooled, impute, pool
from cotc_graph_agent.tsa.estimators.timeline import build_timeline
from cotc_graph_agent.tsa.report import Report
from cotc_graph_agent.tsa.track import Track

MOST_REPORTED = 5


def pooled_correlation(tables: list[np.ndarray], first: int, second: int) -> Pooled:
    """On Fisher's z scale."""
    estimates, sizes = [], []
    for table in tables:
        x, y = table[:, first], table[:, second]
        # Two slow series agree by chance, so their shared memory shrinks the sample (Bartlett).
        memory = np.clip(np.nan_to_num(np.corrcoef(x[1:], x[:-1])[0, 1] * np.corrcoef(y[1:], y[:-1])[0, 1]), 0, 1)
        sizes.append(max(4.0, len(x) * (1 - memory) / (1 + memory)))
        estimates.append(float(np.arctanh(np.clip(np.corrcoef(x, y)[0, 1], -0.9999, 0.9999))))
    return pool(estimates, [1 / (size - 3) for size in sizes], len(tables[0]) - 2)


def correlation(tracks: list[Track], context: Context, report: Report) -> None:
    timeline = build_timeline(tracks, report, series=2, steps=6, unbroken=False)
    tables = impute(timeline)
    pairs = {pair: pooled_correlation(tables, *pair) for pair in combinations(range(len(timeline.tracks)), 2)}
    if len(pairs) > MOST_REPORTED:
        report.skip("correlations", f"only the {MOST_REPORTED} clearest pairs are shown", len(pairs) - MOST_REPORTED)
    for (first, second), pooled in sorted(pairs.items(), key=lambda item: item[1].p)[:MOST_REPORTED]:
        r, low, high = np.tanh([pooled.estimate, *pooled.interval()]).tolist()
        p = min(1.0, pooled.p * len(pairs))
        verdict = "show no established link" if p >= 0.05 else "move together" if r > 0 else "move in opposite ways"
        both = wording.names([timeline.tracks[first], timeline.tracks[second]])
        report.trend(
            timeline.subject(first),
            "correlation",
            r,
            f"{both} {verdict} (correlation {r:.2f}, {wording.interval(low, high)}).",
            method=f"aligned, {IMPUTATIONS} imputations pooled by Rubin's rules",
            unit="r",
            qual=timeline.qual,
            detail={
                "other": timeline.tracks[second].key,
                "n": len(timeline.days),
                "interval": [low, high],
                "p": p,
                "imputed": timeline.missing,
            },
        )
