"""Fills a timeline's gaps K = 5 times, and pools the five estimates by Rubin's rules."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit
from sklearn.linear_model import BayesianRidge

from cotc_graph_agent.tsa.estimators.libraries import quietly
from cotc_graph_agent.tsa.estimators.timeline import Timeline

IMPUTATIONS = 5
ROUNDS = 6


@dataclass(frozen=True)
class Pooled:
    estimate: float
    error: float
    freedom: float

    @property
    def p(self) -> float:
        return float(2 * stdtr(self.freedom, -abs(self.estimate) / max(self.error, 1e-300)))

    def interval(self) -> tuple[float, float]:
        margin = float(stdtrit(self.freedom, 0.975)) * self.error
        return self.estimate - margin, self.estimate + margin


def pool(estimates: list[float], variances: list[float], complete_freedom: float) -> Pooled:
    """Rubin's rules, with Barnard and Rubin's degrees of freedom for small samples."""
    count = len(estimates)
    between = (1 + 1 / count) * float(np.var(estimates, ddof=1))
    total = float(np.mean(variances)) + between
    lost = min(between / total, 0.999) if total else 0.0
    observed = (complete_freedom + 1) / (complete_freedom + 3) * complete_freedom * (1 - lost)
    return Pooled(float(np.mean(estimates)), math.sqrt(total), max(1.0, 1 / (lost**2 / (count - 1) + 1 / observed)))


def _draw(predictors: np.ndarray, column: np.ndarray, missing: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    # Coefficients are drawn once for all gaps. scikit-learn's IterativeImputer draws each gap alone, which
    # understates the variance between imputations.
    seen = ~missing
    model = BayesianRidge(max_iter=50).fit(predictors[seen], column[seen])
    coefficients = rng.multivariate_normal(model.coef_, model.sigma_, check_valid="ignore")
    noise = math.sqrt(seen.sum() / rng.chisquare(seen.sum()) / model.alpha_)
    centre = column[seen].mean() + rng.normal(0, noise / math.sqrt(seen.sum()))
    return (
        centre
        + (predictors[missing] - predictors[seen].mean(axis=0)) @ coefficients
        + rng.normal(0, noise, missing.sum())
    )


def _neighbours(column: np.ndarray) -> np.ndarray:
    padded = np.r_[column[1], column, column[-2]]
    return (padded[:-2] + padded[2:]) / 2


def impute(timeline: Timeline) -> list[np.ndarray]:
    """Standardised, complete tables, by chained equations on the other series, time and a series' own neighbours."""
    table = (timeline.table - np.nanmean(timeline.table, axis=0)) / np.nanstd(timeline.table, axis=0)
    missing, clock = np.isnan(table), (timeline.days - timeline.days.mean()) / timeline.days.std()
    rng, tables = np.random.default_rng(0), []
    for _ in range(IMPUTATIONS):
        filled = np.where(missing, rng.standard_normal(table.shape), table)
        with quietly():
            for column in np.tile(np.flatnonzero(missing.any(axis=0)), ROUNDS):
                predictors = np.column_stack([np.delete(filled, column, axis=1), clock, _neighbours(filled[:, column])])
                filled[missing[:, column], column] = _draw(predictors, filled[:, column], missing[:, column], rng)
        tables.append(filled)
    return tables
