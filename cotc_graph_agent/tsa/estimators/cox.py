"""Cox regression with time-dependent covariates (Eq. 21 and 22), and its AUC(t) (Eq. 23)."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize
from statsmodels.duration.hazard_regression import PHReg

from cotc_graph_agent.tsa import wording
from cotc_graph_agent.tsa.cohort import Cohort
from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.estimators.libraries import quietly
from cotc_graph_agent.tsa.estimators.scale import is_logged, to_model
from cotc_graph_agent.tsa.report import Report
from cotc_graph_agent.tsa.results import SPARSE, UNSTABLE, NotApplicable
from cotc_graph_agent.tsa.track import Track

FEWEST_EVENTS_EACH, AMPLE_EVENTS_EACH = 5, 10  # for each covariate
MOST_WORK = 2e7  # intervals times events
LARGEST_EFFECT = 10  # log hazard ratio for an SD; beyond it the covariates separate the outcomes
AUC_PERIODS = 4


@dataclass(frozen=True)
class Intervals:
    """A row for each stretch (start, stop] in which a patient's covariates stood still."""

    start: np.ndarray
    stop: np.ndarray
    event: np.ndarray
    covariates: np.ndarray


@dataclass(frozen=True)
class Cox:
    coefficients: np.ndarray
    covariance: np.ndarray
    log_likelihood: float


def fit_cox(rows: Intervals, ties: str = "efron") -> Cox:
    # statsmodels counts a row as at risk at its own start, which would count a patient twice.
    entry = rows.start + np.diff(np.unique(np.r_[rows.start, rows.stop])).min() / 2
    sizes = rows.covariates.std(axis=0)
    standardised = (rows.covariates - rows.covariates.mean(axis=0)) / sizes
    with quietly():
        model = PHReg(rows.stop, standardised, status=rows.event, entry=entry, ties=ties)
        # Its own Newton steps overshoot to NaN on strong effects; a trust region does not.
        best = minimize(
            lambda coefficients: -model.loglike(coefficients),
            np.zeros(len(sizes)),
            method="trust-exact",
            jac=lambda coefficients: -model.score(coefficients),
            hess=lambda coefficients: -model.hessian(coefficients),
            options={"maxiter": 30, "gtol": 1e-6},
        )
    return Cox(best.x / sizes, np.linalg.inv(best.hess) / np.outer(sizes, sizes), -float(best.fun))


def auc_over_time(rows: Intervals, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At each event: its time, and the share of those still free of it whose index was lower."""
    found = []
    for case in np.flatnonzero(rows.event):
        time = rows.stop[case]
        others = index[(rows.start < time) & (rows.stop >= time) & ~((rows.stop == time) & (rows.event > 0))]
        if len(others):
            found.append((time, ((others < index[case]).sum() + (others == index[case]).sum() / 2) / len(others)))
    times, shares = np.array(sorted(found)).T
    return times, shares


def cohort_intervals(cohort: Cohort, keys: list[str]) -> tuple[Intervals, int]:
    """Each value holds until the next. Time runs from when a patient first has every test. Also counts patients."""
    rows, patients = [], 0
    for patient, (end, event) in cohort.outcomes.items():
        courses = [cohort.courses(key).get(patient, []) for key in keys]
        if not all(courses) or (origin := max(course[0][0] for course in courses)) >= end:
            continue
        patients += 1
        changes = sorted({day for course in courses for day, _ in course if origin <= day < end})
        for start, stop in pairwise([*changes, end]):
            values = [course[bisect_right(course, (start, np.inf)) - 1][1] for course in courses]
            rows.append([round(start - origin, 6), round(stop - origin, 6), event and stop == end, *values])
    table = np.array(rows, dtype=float).reshape(-1, 3 + len(keys))
    return Intervals(table[:, 0], table[:, 1], table[:, 2], table[:, 3:]), patients


def cox(tracks: list[Track], context: Context, report: Report) -> None:
    cohort = context.need_cohort()
    if not cohort.outcomes:
        raise NotApplicable("it needs outcomes: add a row with the test `outcome` for each patient of the cohort")
    for track in tracks:
        if not cohort.courses(track.key):
            report.skip(f"{track.label} in the Cox model", "the cohort has no such test")
    tracks = [track for track in tracks if cohort.courses(track.key)]
    if not tracks:
        raise NotApplicable("the cohort has none of these tests")
    rows, patients = cohort_intervals(cohort, [track.key for track in tracks])
    events = int(rows.event.sum())
    if events < FEWEST_EVENTS_EACH * len(tracks):
        raise NotApplicable(f"it needs {FEWEST_EVENTS_EACH} events for each test and has {events}; name fewer tests")
    if events * len(rows.stop) > MOST_WORK:
        raise NotApplicable("the cohort is too large for it; give a random sample of its patients")
    if left_out := len(cohort.outcomes) - patients:
        report.skip("cohort patients in the Cox model", "not every test was measured before the outcome", left_out)
    table = np.column_stack([to_model(track, column) for track, column in zip(tracks, rows.covariates.T, strict=True)])
    if not np.ptp(table, axis=0).all():
        raise NotApplicable("one of these tests has a single value throughout the cohort; name the others")
    fit = fit_cox(replace(rows, covariates=table))
    own = np.array([to_model(track, track.values)[-1] for track in tracks])
    contrast = own - np.median(table, axis=0)
    margin = 1.96 * np.sqrt(contrast @ fit.covariance @ contrast)
    ratio, low, high = np.exp(contrast @ fit.coefficients + np.array([0, -margin, margin])).tolist()
    times, shares = auc_over_time(rows, table @ fit.coefficients)
    separated = (np.abs(fit.coefficients) * table.std(axis=0)).max() > LARGEST_EFFECT
    extrapolated = ((own < table.min(axis=0)) | (own > table.max(axis=0))).any()
    periods = np.array_split(np.arange(len(times)), min(AUC_PERIODS, len(times)))
    report.trend(
        tracks[0] if len(tracks) == 1 else replace(tracks[0], key="panel"),
        "hazard_ratio",
        ratio,
        f"With the latest {wording.names(tracks)}, the hazard of the cohort's outcome is {wording.number(ratio, 2)} "
        f"times that at its median values ({wording.interval(low, high)}; AUC {shares.mean():.2f} within the cohort).",
        method="Cox with time-dependent covariates",
        unit="ratio",
        qual=[SPARSE] * (events < AMPLE_EVENTS_EACH * len(tracks)) + [UNSTABLE] * bool(separated or extrapolated),
        between=(-1, -1),
        detail={
            "n": patients,
            "events": events,
            "interval": [low, high],
            "coefficients": {
                f"log({track.key})" if is_logged(track) else track.key: [coefficient, error]
                for track, coefficient, error in zip(
                    tracks, fit.coefficients, np.sqrt(np.diag(fit.covariance)), strict=True
                )
            },
            "auc": shares.mean(),
            "auc_by_day": [[np.median(times[period]), shares[period].mean()] for period in periods],
        },
    )
