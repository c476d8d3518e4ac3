"""What the smoothers share: a curve with its band, and the results that stand out from it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from cotc_graph_agent.tsa import wording
from cotc_graph_agent.tsa.estimators.scale import from_model, to_model
from cotc_graph_agent.tsa.report import Report, direction_of
from cotc_graph_agent.tsa.results import SPARSE, NotApplicable
from cotc_graph_agent.tsa.track import Track

FEWEST_POINTS = 5
MOST_POINTS = 300
GRID = np.linspace(0, 1, 25)


@dataclass(frozen=True)
class Smooth:
    curve: np.ndarray  # on GRID
    margin: np.ndarray  # half the 95% band
    change_margin: float  # the same, for the last value less the first
    fitted: np.ndarray  # at each point
    residuals: np.ndarray  # of each point against a fit without it, as t statistics


def left_out_residuals(precision: np.ndarray, values: np.ndarray, freedom: int) -> np.ndarray:
    """The scale leaves each point out too, or an outlier would hide behind the noise that it adds."""
    weighted = precision @ values
    scaled = weighted / np.sqrt(np.diag(precision))
    return scaled / np.sqrt(np.maximum(values @ weighted - scaled**2, 1e-12) / (freedom - 1))


def report_smooth(
    track: Track, smoother: Callable[[np.ndarray, np.ndarray], Smooth], method: str, report: Report
) -> None:
    if len(track.values) < FEWEST_POINTS:
        raise NotApplicable(f"it needs at least {FEWEST_POINTS} results")
    first = max(0, len(track.values) - MOST_POINTS)
    if first:
        report.skip(f"{method} of {track.label}", f"only the latest {MOST_POINTS} results are smoothed", first)
    days, values = np.array(track.days[first:]), to_model(track, track.values[first:])
    if not np.ptp(values):
        raise NotApplicable("every result is the same")
    span, centre, size = days[-1] - days[0], values.mean(), values.std()
    fit = smoother((days - days[0]) / span, (values - centre) / size)
    curve, low, high, fitted = (
        from_model(track, centre + size * part)
        for part in (fit.curve, fit.curve - fit.margin, fit.curve + fit.margin, fit.fitted)
    )
    threshold = stdtrit(len(days) - 3, 1 - 0.025 / len(days))  # 5% for the whole series
    anomalies = [first + index for index in np.flatnonzero(np.abs(fit.residuals) > threshold).tolist()]
    worst = int(np.abs(fit.residuals).argmax())
    moved = abs(fit.curve[-1] - fit.curve[0]) > fit.change_margin and track.matters(curve[0], curve[-1])
    qual = [SPARSE] * (len(days) < 2 * FEWEST_POINTS)
    report.trend(
        track,
        "smooth_level",
        curve[-1],
        f"Smoothed, {track.label} went from {wording.amount(track, curve[0])} to {wording.amount(track, curve[-1])} "
        f"(95% band {wording.number(low[-1])} to {wording.number(high[-1])}) over {wording.duration(span)}.",
        method=method,
        direction=direction_of(curve[-1] - curve[0], moved),
        qual=qual,
        between=(first, -1),
        detail={"interval": [low[-1], high[-1]], "days": GRID * span, "curve": curve, "low": low, "high": high},
    )
    if anomalies:
        others = f", as do {len(anomalies) - 1} more" * (len(anomalies) > 1)
        sentence = f"{track.label} of {wording.dated(track, first + worst)} stands out from its smooth course{others}."
    else:
        sentence = f"No result of {track.label} stands out from its smooth course."
    report.trend(
        track,
        "smooth_residual",
        fit.residuals[worst],
        sentence,
        method=method,
        unit="SD",
        qual=qual,
        between=(first, -1),
        detail={"anomalies": [[track.date(index), track.values[index], fitted[index - first]] for index in anomalies]},
    )
