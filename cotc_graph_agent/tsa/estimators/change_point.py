"""Bayesian change point (Eq. 3): one shift in the mean, weighed against no change and against a steady drift."""

from dataclasses import dataclass

import numpy as np

from cotc_graph_agent.tsa import wording
from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.estimators.line import PRIOR_FREEDOM
from cotc_graph_agent.tsa.report import Report, direction_of
from cotc_graph_agent.tsa.results import SPARSE, NotApplicable
from cotc_graph_agent.tsa.track import Track

PRIOR = np.array([0.5, 0.25, 0.25])  # no change, drift, step
EFFECT_SDS = np.array([2.0, 6.0, 20.0])[:, None]  # a change's prior scale in noise SDs: small to very large
CONVINCING = 0.8
MOST_PLOTTED = 20


@dataclass(frozen=True)
class ChangePoint:
    posterior: np.ndarray  # given a step: that it came just before point 1, 2, ...
    no_change: float
    drift: float
    step: float


def find_change_point(times: np.ndarray, values: np.ndarray, noise: float | None = None) -> ChangePoint:
    """Means and variance are integrated out, so each hypothesis is a regression on one column."""
    count, centred = len(values), values - values.mean()
    prior_freedom = PRIOR_FREEDOM if noise else 0
    total = float(centred @ centred) + prior_freedom * (noise or 0.0) ** 2 or 1.0

    def log_bayes_factor(spread: np.ndarray, product: np.ndarray) -> np.ndarray:
        unexplained = 1 - product**2 / (spread + EFFECT_SDS**-2) / total
        each = -0.5 * (np.log1p(spread * EFFECT_SDS**2) + (count - 1 + prior_freedom) * np.log(unexplained))
        return np.logaddexp.reduce(each) - np.log(len(EFFECT_SDS))

    before = np.arange(1, count)
    steps = log_bayes_factor(before * (count - before) / count, np.cumsum(centred)[:-1])
    ramp = (times - times.mean()) / (times[-1] - times[0])
    drift = log_bayes_factor(np.array([ramp @ ramp]), np.array([ramp @ centred]))[0]
    any_step = np.logaddexp.reduce(steps)
    evidence = np.log(PRIOR) + np.array([0.0, drift, any_step - np.log(count - 1)])
    return ChangePoint(np.exp(steps - any_step), *np.exp(evidence - np.logaddexp.reduce(evidence)).tolist())


def change_point(track: Track, context: Context, report: Report) -> None:
    values = np.array(track.values)
    if len(values) < 4:
        raise NotApplicable("it needs at least 4 results")
    if track.analyte and track.analyte.log_scale and values.min() > 0:
        found = find_change_point(np.array(track.days), np.log(values), track.analyte.variation)
    else:
        found = find_change_point(np.array(track.days), values, track.noise(float(np.median(values))))
    split = int(found.posterior.argmax()) + 1
    before, after = float(values[:split].mean()), float(values[split:].mean())
    established = found.step >= CONVINCING and track.matters(before, after)
    if established:
        sentence = (
            f"{track.label} shifted from about {wording.amount(track, before)} to {wording.amount(track, after)}, "
            f"most likely between {track.date(split - 1)} and {track.date(split)} "
            f"(probability of an abrupt change {wording.chance(found.step)})."
        )
    else:
        sentence = (
            f"{track.label} shows no established abrupt change (probability of a step {wording.chance(found.step)}, "
            f"of a gradual drift {wording.chance(found.drift)}, of no change {wording.chance(found.no_change)})."
        )
    earliest, latest = np.searchsorted(np.cumsum(found.posterior), [0.025, 0.975]).tolist()
    likeliest = sorted(np.argsort(-found.posterior)[:MOST_PLOTTED].tolist())
    report.trend(
        track,
        "change_point",
        found.step,
        sentence,
        method="Bayesian change point",
        unit="probability",
        direction=direction_of(after - before, established),
        qual=[SPARSE] * (len(values) < 6),
        detail={
            "time": track.date(split),
            "interval": [track.date(earliest), track.date(latest + 1)],
            "before": before,
            "after": after,
            "p_no_change": found.no_change,
            "p_drift": found.drift,
            "posterior": [[track.date(index + 1), found.posterior[index]] for index in likeliest],
        },
    )
