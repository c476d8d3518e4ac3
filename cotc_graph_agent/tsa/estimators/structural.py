"""Bayesian structural time series (Eq. 14 to 18), by Gibbs sampling around statsmodels' simulation smoother."""

from dataclasses import dataclass

import numpy as np
from statsmodels.tsa.statespace.structural import UnobservedComponents

from cotc_graph_agent.tsa import wording
from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.estimators.imputation import impute
from cotc_graph_agent.tsa.estimators.libraries import quietly
from cotc_graph_agent.tsa.estimators.scale import from_model
from cotc_graph_agent.tsa.estimators.timeline import Timeline, build_timeline
from cotc_graph_agent.tsa.report import Report, direction_of
from cotc_graph_agent.tsa.results import SPARSE, UNSTABLE, NotApplicable
from cotc_graph_agent.tsa.track import YEAR, Track

CHAINS, WARM_UP, DRAWS = 2, 150, 350
# Inverse-gamma priors on the variances, in units of the series' variance from one step to the next.
SHAPE = 1.0
SCALES = {"noise": 0.1, "level": 0.02, "slope": 1e-4, "season": 1e-3}
MOST_SEASONS = 13
MOST_REGRESSORS = 3
METHOD = "Bayesian structural time series"


@dataclass(frozen=True)
class Structural:
    """Draws from the posterior, a row each."""

    variances: dict[str, np.ndarray]
    level: np.ndarray  # at the last step
    coefficients: np.ndarray
    ahead: np.ndarray  # a column for each future step, leaving out the regression
    mixed: bool  # the chains agree


def fit_structural(
    values: np.ndarray,
    *,
    slope: bool = True,
    seasons: int | None = None,
    regressors: np.ndarray | None = None,
    horizon: int = 1,
    draws: int = DRAWS,
) -> Structural:
    """`values` are a step apart, with NaN for a gap."""
    seen = ~np.isnan(values)
    centre, size = values[seen].mean(), max(np.diff(values[seen]).std(), values[seen].std() / 100)
    data, names = (values - centre) / size, ["noise", "level", *["slope"] * slope, *["season"] * bool(seasons)]
    moving, width = len(names) - 1, 0 if regressors is None else regressors.shape[1]
    rng, kept = np.random.default_rng(0), []
    with quietly():
        model = UnobservedComponents(
            data, "lltrend" if slope else "llevel", seasonal=seasons, exog=regressors, mle_regression=False
        )
        smoother, scales = model.simulation_smoother(), np.array([SCALES[name] for name in names])
    for chain in range(CHAINS):
        variances = scales * 10.0**chain
        for iteration in range(WARM_UP + draws):
            model.update(variances)
            smoother.simulate(
                measurement_disturbance_variates=rng.standard_normal(len(data)),
                state_disturbance_variates=rng.standard_normal(len(data) * model.ssm.k_posdef),
                initial_state_variates=rng.standard_normal(model.k_states),
            )
            states = smoother.simulated_state
            noise = (data - (model.ssm.design[0] * states).sum(axis=0))[seen]
            shocks = (states[:, 1:] - model["transition"] @ states[:, :-1])[:moving]
            squares, counts = np.r_[noise @ noise, (shocks**2).sum(axis=1)], np.r_[len(noise), [len(data) - 1] * moving]
            variances = (scales + squares / 2) / rng.gamma(SHAPE + counts / 2)
            if iteration >= WARM_UP:
                kept.append((variances, states[:, -1].copy()))
    drawn, last = (np.array(part) for part in zip(*kept, strict=True))
    own, state, ahead = model.k_states - width, last, []
    for _ in range(horizon):
        state = state @ model["transition"].T
        state[:, :moving] += rng.normal(0, np.sqrt(drawn[:, 1:]))
        ahead.append(state[:, :own] @ model.ssm.design[0, :own, -1] + rng.normal(0, np.sqrt(drawn[:, 0])))
    chains = np.column_stack([last[:, 0], ahead[-1], last[:, own:]]).reshape(CHAINS * 2, draws // 2, -1)
    r_hat = np.sqrt(1 + chains.mean(axis=1).var(axis=0, ddof=1) / chains.var(axis=1).mean(axis=0))
    return Structural(
        variances=dict(zip(names, drawn.T * size**2, strict=True)),
        level=centre + size * last[:, 0],
        coefficients=size * last[:, own:],
        ahead=centre + size * np.array(ahead).T,
        mixed=bool(r_hat.max() < 1.1),
    )


def _seasons(timeline: Timeline) -> int | None:
    """A yearly or daily cycle, if the steps divide it and the timeline covers it twice."""
    for cycle in (YEAR, 1.0):
        count = round(cycle / timeline.step)
        if 3 <= count <= min(MOST_SEASONS, len(timeline.days) / 2) and abs(count * timeline.step / cycle - 1) < 0.03:
            return count
    return None


def _qual(timeline: Timeline, mixed: bool) -> list[str]:
    return [SPARSE] * (bool(timeline.qual) or len(timeline.days) < 12) + [UNSTABLE] * (not mixed)


def forecast(track: Track, context: Context, report: Report) -> None:
    timeline = build_timeline([track], report, series=1, steps=6, unbroken=True)
    if timeline.days[-1] < track.days[-1] - timeline.step:
        raise NotApplicable("the latest results are too few and too far from the earlier ones to forecast from")
    horizon, seasons = min(12, max(1, len(timeline.days) // 4)), _seasons(timeline)
    fit = fit_structural(timeline.table[:, 0], seasons=seasons, horizon=horizon)
    low, middle, high = from_model(track, np.quantile(fit.ahead, [0.025, 0.5, 0.975], axis=0))
    if track.analyte:
        low, middle, high = np.clip([low, middle, high], *track.analyte.plausible)
    higher = float((fit.ahead[:, -1] > fit.level).mean())
    now = float(from_model(track, np.median(fit.level)))
    report.trend(
        timeline.subject(),
        "forecast",
        middle[-1],
        f"If its course holds, {track.label} will be about {wording.amount(track, middle[-1])} "
        f"{wording.duration(horizon * timeline.step)} after the last result "
        f"(95% interval {wording.number(low[-1])} to {wording.number(high[-1])}).",
        method=METHOD,
        direction=direction_of(higher - 0.5, abs(higher - 0.5) > 0.475 and track.matters(now, middle[-1])),
        qual=_qual(timeline, fit.mixed),
        detail={
            "interval": [low[-1], high[-1]],
            "p_higher": higher,
            "seasons": seasons,
            "days_ahead": np.arange(1, horizon + 1) * timeline.step,
            "curve": middle,
            "low": low,
            "high": high,
        },
    )


def structural_regression(tracks: list[Track], context: Context, report: Report) -> None:
    """The first series on the others, allowing for its own level, slope and season."""
    if len(tracks) > MOST_REGRESSORS + 1:
        report.skip("regressors", f"only the first {MOST_REGRESSORS} are used", len(tracks) - MOST_REGRESSORS - 1)
    timeline = build_timeline(tracks[: MOST_REGRESSORS + 1], report, series=2, steps=12, unbroken=True)
    if timeline.tracks[0] is not tracks[0]:
        raise NotApplicable(f"{tracks[0].label} has too few results over the same period")
    target = timeline.table[:, 0] / np.nanstd(timeline.table[:, 0])
    tables = impute(timeline)[: None if np.isnan(timeline.table[:, 1:]).any() else 1]
    fits = [fit_structural(target, seasons=_seasons(timeline), regressors=table[:, 1:], draws=150) for table in tables]
    draws = np.vstack([fit.coefficients for fit in fits])  # pooling draws is the Bayesian form of Rubin's rules
    for other, (low, middle, high) in zip(
        timeline.tracks[1:], np.quantile(draws, [0.025, 0.5, 0.975], axis=0).T, strict=True
    ):
        verdict = "has no established link with" if low * high <= 0 else "rises with" if low > 0 else "moves against"
        report.trend(
            timeline.subject(),
            "regression_effect",
            middle,
            f"Allowing for its own trend, {tracks[0].label} {verdict} {other.label} "
            f"({wording.number(middle, 2)} SD for each SD, {wording.interval(low, high)}).",
            method=METHOD,
            unit="SD/SD",
            qual=_qual(timeline, all(fit.mixed for fit in fits)),
            detail={"other": other.key, "interval": [low, high]},
        )
