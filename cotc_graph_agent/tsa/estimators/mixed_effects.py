"""Mixed-effects trend (Eq. 2) with a random slope and AR(1) residuals, and one person's slope against it.

statsmodels' MixedLM has no correlated residuals, so the profiled likelihood is written out here.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

from cotc_graph_agent.tsa import wording
from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.estimators.scale import is_logged, to_model
from cotc_graph_agent.tsa.estimators.slope import FEWEST_UNFLAGGED, visits
from cotc_graph_agent.tsa.report import Report, direction_of
from cotc_graph_agent.tsa.results import SPARSE, UNSTABLE, NotApplicable
from cotc_graph_agent.tsa.rules import load_rules
from cotc_graph_agent.tsa.track import YEAR, Track

FEWEST_PATIENTS = 8
MOST_EVALUATIONS = 3000


@dataclass(frozen=True)
class Mixed:
    fixed: np.ndarray
    fixed_covariance: np.ndarray
    random_covariance: np.ndarray
    effects: np.ndarray  # each group's predicted random effects
    sigma: float
    correlation: float  # of residuals one unit of time apart
    log_likelihood: float
    converged: bool


def _whiten(columns: np.ndarray, gaps: np.ndarray, decay: float) -> tuple[np.ndarray, float]:
    """`gaps` is infinite at each group's first row. Also gives the log determinant of the correlation matrix."""
    carried = np.exp(-decay * gaps)[:, None]
    fresh = 1 - carried**2
    return (columns - carried * np.roll(columns, 1, axis=0)) / np.sqrt(fresh), float(np.log(fresh).sum())


def fit_mixed(
    values: np.ndarray,
    fixed: np.ndarray,
    random: np.ndarray,
    groups: np.ndarray,
    times: np.ndarray | None = None,
    restricted: bool = True,
) -> Mixed:
    """Rows are sorted by group, then time. With `times`, residuals are AR(1) in continuous time."""
    q, p = random.shape[1], fixed.shape[1]
    starts = np.flatnonzero(np.r_[True, groups[1:] != groups[:-1]])
    freedom = len(values) - p * restricted
    sizes = np.sqrt((random**2).mean(axis=0))  # so that the optimiser's steps suit every column
    columns = np.column_stack([random / sizes, fixed, values])
    gaps = np.full(len(values), np.inf) if times is None else np.diff(times, prepend=0.0)
    gaps[starts] = np.inf
    usual_gap = 1.0 if times is None else float(np.median(gaps[np.isfinite(gaps)]))
    lower = np.tril_indices(q)

    def solve(parameters: np.ndarray) -> Mixed:
        factor = np.zeros((q, q))
        factor[lower] = parameters[:-1]
        decay = math.exp(parameters[-1]) / usual_gap
        white, log_determinant = _whiten(columns, gaps, decay)
        moments = np.add.reduceat(white[:, :, None] * white[:, None, :], starts)
        precision = np.eye(q) + factor.T @ moments[:, :q, :q] @ factor
        cross = factor.T @ moments[:, :q, q:]
        solved = np.linalg.solve(precision, cross)
        total = (moments[:, q:, q:] - cross.transpose(0, 2, 1) @ solved).sum(axis=0)
        coefficients = np.linalg.solve(total[:p, :p], total[:p, p])
        variance = max((total[p, p] - total[p, :p] @ coefficients) / freedom, 1e-300)
        deviance = log_determinant + np.linalg.slogdet(precision)[1].sum()
        deviance += freedom * (1 + math.log(2 * math.pi * variance)) + restricted * np.linalg.slogdet(total[:p, :p])[1]
        return Mixed(
            fixed=coefficients,
            fixed_covariance=variance * np.linalg.inv(total[:p, :p]),
            random_covariance=variance * factor @ factor.T / np.outer(sizes, sizes),
            effects=(solved @ np.r_[-coefficients, 1.0]) @ factor.T / sizes,
            sigma=math.sqrt(variance),
            correlation=0.0 if times is None else math.exp(-decay),
            log_likelihood=-float(deviance) / 2,
            converged=True,
        )

    best = minimize(
        lambda parameters: -solve(parameters).log_likelihood,
        np.r_[np.eye(q)[lower], 0.0],
        method="L-BFGS-B",
        jac="3-point",
        bounds=[(-1e3, 1e3)] * len(lower[0]) + [(-4, 4)],
        options={"maxfun": MOST_EVALUATIONS, "ftol": 1e-11},
    )
    return replace(solve(best.x), converged=bool(best.success or np.abs(best.jac).max() < 0.05))


def against_cohort(fit: Mixed, times: np.ndarray, values: np.ndarray) -> tuple[float, float, float]:
    """For someone outside the cohort: the slope shrunk towards it, that slope's error, and the z-test on slopes."""
    decay = -math.log(max(fit.correlation, 1e-300))
    white, _ = _whiten(np.column_stack([np.ones(len(times)), times, values]), np.diff(times, prepend=-np.inf), decay)
    own_covariance = np.linalg.inv(white[:, :2].T @ white[:, :2])
    difference = own_covariance @ white[:, :2].T @ white[:, 2] - fit.fixed
    prior = fit.random_covariance + fit.fixed_covariance
    total = prior + fit.sigma**2 * own_covariance
    gain = prior @ np.linalg.inv(total)
    error = math.sqrt(max((prior - gain @ prior)[1, 1], 0.0))
    return float((fit.fixed + gain @ difference)[1]), error, float(difference[1] / math.sqrt(total[1, 1]))


def mixed_effects(track: Track, context: Context, report: Report) -> None:
    courses = [course for course in context.need_cohort().courses(track.key).values() if course[-1][0] > course[0][0]]
    if len(courses) < FEWEST_PATIENTS or len(track.values) < 2:
        raise NotApplicable(f"it needs 2 results here and {FEWEST_PATIENTS} cohort patients with 2 or more each")
    rows = [
        (patient, day - course[0][0], value)
        for patient, course in enumerate(courses)
        for day, value in zip(*visits([day for day, _ in course], [value for _, value in course]), strict=True)
    ]
    groups, days, values = np.array(rows).T
    span = float(np.median([course[-1][0] - course[0][0] for course in courses]))
    tick = float(np.median(np.diff(days)[np.diff(groups) == 0]))  # keeps the correlation a tick apart above zero
    design = np.column_stack([np.ones(len(days)), days / tick])
    fit = fit_mixed(to_model(track, values), design, design, groups, days / tick)
    own_days, own_values = visits(track.days, track.values)
    slope, error, z = against_cohort(fit, (np.array(own_days) - own_days[0]) / tick, to_model(track, own_values))

    per, period = (YEAR, "year") if span >= load_rules().course.chronic else (1.0, "day")
    rates = np.array([slope, slope - 1.96 * error, slope + 1.96 * error, fit.fixed[1]]) * per / tick
    own, low, high, cohort = (100 * np.expm1(rates) if is_logged(track) else rates).tolist()
    unit, p = "%" if is_logged(track) else track.unit, float(2 * ndtr(-abs(z)))
    verdict = (
        "no established difference" if p >= 0.05 else f"a {'higher' if z > 0 else 'lower'} slope than its patients'"
    )
    report.trend(
        track,
        "cohort_slope",
        own,
        f"{track.label} changes by an estimated {wording.number(own, 2)} {unit} a {period} "
        f"({wording.interval(low, high)}) against {wording.number(cohort, 2)} in the cohort: {verdict} (z = {z:.1f}).",
        method="mixed effects with AR(1) residuals",
        unit=f"{unit}/{period}",
        # The estimate borrows from the cohort, so only the person's own results may establish a direction.
        direction=direction_of(own, low * high > 0 and track.matters(own_values[0], own_values[-1])),
        qual=[SPARSE] * (len(own_days) < FEWEST_UNFLAGGED) + [UNSTABLE] * (not fit.converged),
        detail={"interval": [low, high], "cohort_slope": cohort, "patients": len(courses), "z": z, "p": p},
    )
