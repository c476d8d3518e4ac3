"""Puts series on one timeline of equal steps, with NaN where nothing was measured."""

from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np

from cotc_graph_agent.tsa.estimators.scale import to_model
from cotc_graph_agent.tsa.report import Report
from cotc_graph_agent.tsa.results import SPARSE, NotApplicable
from cotc_graph_agent.tsa.track import Track

MOST_STEPS = 256
LONGEST_GAP = 6  # steps; a longer one separates two stretches, such as two stays in hospital
LEAST_FILLED = 0.4


@dataclass(frozen=True)
class Timeline:
    tracks: list[Track]
    days: np.ndarray
    table: np.ndarray  # a row a step and a column a track, on the model's scale
    step: float

    @property
    def missing(self) -> float:
        return float(np.isnan(self.table).mean())

    @property
    def qual(self) -> list[str]:
        return [SPARSE] * (self.missing > 0.3)

    def subject(self, column: int = 0) -> Track:
        """A track to report on, whose span is the timeline's."""
        track = self.tracks[column]
        ends = np.clip(self.days[[0, -1]], track.days[0], track.days[-1]).tolist()
        return replace(track, times=[track.times[-1] + timedelta(day - track.days[-1]) for day in ends])


def _usable(tracks: list[Track], keep: list[bool], needed: int, reason: str, report: Report) -> list[Track]:
    if sum(keep) < needed:
        raise NotApplicable(f"it needs {needed} series with {reason}" if needed > 1 else f"it needs {reason}")
    for track, kept in zip(tracks, keep, strict=True):
        if not kept:
            report.skip(f"{track.label} on the shared timeline", f"it needs {reason}")
    return [track for track, kept in zip(tracks, keep, strict=True) if kept]


def _longest_stretch(cells: np.ndarray) -> np.ndarray:
    stretch = max(reversed(np.split(cells, np.flatnonzero(np.diff(cells) > LONGEST_GAP) + 1)), key=len)
    return np.arange(stretch[0], stretch[-1] + 1)


def build_timeline(tracks: list[Track], report: Report, *, series: int, steps: int, unbroken: bool) -> Timeline:
    """Needs that many `series` filling that many `steps`. Unless `unbroken`, wholly empty steps are dropped."""
    need = f"at least {steps} {'fairly evenly spaced ' * unbroken}results that vary"
    need += " over the same period" * (series > 1)
    tracks = _usable(tracks, [len(track.days) >= steps for track in tracks], series, need, report)
    gaps = sorted(float(np.quantile(np.diff(track.days), 0.5 if unbroken else 0.25)) for track in tracks)
    step, end = gaps[len(gaps) // 2], max(track.days[-1] for track in tracks)
    cells = [np.rint((np.array(track.days) - end) / step).astype(np.int64) for track in tracks]
    rows = np.unique(np.concatenate(cells))
    rows = (_longest_stretch(rows) if unbroken else rows)[-MOST_STEPS:]
    table = np.empty((len(rows), len(tracks)))
    for column, (track, cell) in enumerate(zip(tracks, cells, strict=True)):
        inside = np.isin(cell, rows)
        row = np.searchsorted(rows, cell[inside])
        counts = np.bincount(row, minlength=len(rows))
        sums = np.bincount(row, to_model(track, track.values)[inside], len(rows))
        table[:, column] = np.where(counts, sums / np.maximum(counts, 1), np.nan)
        if left_out := int((~inside).sum()):
            reason = f"outside the longest unbroken stretch, or before its last {MOST_STEPS} steps"
            report.skip(f"{track.label} on the shared timeline", reason, left_out)
    filled = [column[~np.isnan(column)] for column in table.T]
    keep = [len(seen) >= max(steps, LEAST_FILLED * len(rows)) and float(np.ptp(seen)) > 1e-12 for seen in filled]
    return Timeline(_usable(tracks, keep, series, need, report), end + rows * step, table[:, keep], step)
