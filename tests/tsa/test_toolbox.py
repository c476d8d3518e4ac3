"""The optional routines, on simulations with known answers."""

import json
import math

import numpy as np
import pytest
from scipy import stats
from statsmodels.regression.mixed_linear_model import MixedLM

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.knowledge.norms import cohort_norm
from cotc_graph_agent.tsa import Cohort, load_cohort
from cotc_graph_agent.tsa.estimators import change_point, spline
from cotc_graph_agent.tsa.estimators.cox import Intervals, auc_over_time
from cotc_graph_agent.tsa.estimators.imputation import pool
from cotc_graph_agent.tsa.estimators.mixed_effects import against_cohort, fit_mixed
from cotc_graph_agent.tsa.estimators.wavelets import energy_by_octave
from cotc_graph_agent.tsa.toolbox import DEFAULT_ROUTINES, ROUTINES

WEEKS = np.arange(64)
DAYS = 7 * WEEKS


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def test_change_point_equals_the_multivariate_t_likelihood(rng):
    values, count, noise = rng.normal(size=9) + 2.0 * (np.arange(9) > 3), 9, 1.3
    contrasts = np.linalg.svd(np.ones((1, count)))[2][1:]  # these remove the unknown mean

    def likelihood(column):
        shapes = [np.eye(count) + scale**2 * np.outer(column, column) for scale in change_point.EFFECT_SDS.ravel()]
        models = [stats.multivariate_t(shape=noise**2 * contrasts @ shape @ contrasts.T, df=3) for shape in shapes]
        return np.mean([model.pdf(contrasts @ values) for model in models])

    steps = np.array([likelihood(np.arange(count) >= split) for split in range(1, count)])
    evidence = change_point.PRIOR * [likelihood(np.zeros(count)), likelihood(np.linspace(0, 1, count)), steps.mean()]
    found = change_point.find_change_point(np.arange(9.0), values, noise)
    assert found.posterior == pytest.approx(steps / steps.sum())
    assert [found.no_change, found.drift, found.step] == pytest.approx(evidence / evidence.sum())


def test_a_step_is_told_from_a_drift_and_from_noise(analyse, series, rng):
    def ask(shape):
        values = shape * (1 + rng.normal(0, 0.04, 16))
        return analyse(series("creatinine", DAYS[:16], values), ask="did it jump?").trend("change_point")

    step = ask(np.where(WEEKS[:16] < 10, 1.0, 1.6))
    assert (step["direction"], step["detail"]["time"]) == ("rising", "2024-03-11")
    assert ask(np.linspace(1, 1.6, 16))["detail"]["p_drift"] > 0.9
    assert ask(1.0)["detail"]["p_no_change"] > 0.7


@pytest.mark.parametrize("routine", ["spline", "gaussian_process"])
def test_smoothers_cover_the_curve_and_flag_the_outlier(analyse, series, rng, routine):
    def truth(days):
        return 50 + 10 * np.sin(np.array(days) / 70)

    covered = []
    for _ in range(12):
        trend = analyse(series("x", DAYS, truth(DAYS) + rng.normal(size=64)), script=f"{routine}(ALL)").trend(
            "smooth_level"
        )
        days, low, high = (np.array(trend["detail"][name]) for name in ("days", "low", "high"))
        covered.append(((low < truth(days)) & (truth(days) < high)).mean())
        assert np.median(high - low) < 2.5
    assert np.mean(covered) > 0.9
    spiked = series("x", DAYS, truth(DAYS) + rng.normal(size=64) + 8 * (WEEKS == 10))
    anomalies = analyse(spiked, script=f"{routine}(ALL)").trend("smooth_residual")["detail"]["anomalies"]
    assert [date for date, *_ in anomalies] == ["2024-03-11"]


def test_z_scores_flag_beyond_two_and_a_half(analyse, series):
    norm = cohort_norm("hemoglobin", 50, "male")
    for z in (-2.6, -2.4):
        value = math.exp(norm.mean + z * norm.sd) if norm.log_scale else norm.mean + z * norm.sd
        trend = analyse(series("hemoglobin", [0], [value]), script="cohort_z(ALL)", age=50, sex="male").trend(
            "cohort_z"
        )
        assert (trend["value"], trend["detail"]["anomaly"]) == (pytest.approx(z), z < -2.5)


def simulate_people(rng, count):
    times = np.sort(rng.uniform(0, 5, (count, 6)))
    slopes = rng.normal(-1, 0.5, count)
    return times, rng.normal(50, 3, (count, 1)) + slopes[:, None] * times + rng.normal(0, 1, times.shape), slopes


def test_mixed_effects_equal_statsmodels_and_the_z_test_is_calibrated(rng):
    times, values, _ = simulate_people(rng, 150)
    design, groups = np.vander(times.ravel(), 2, increasing=True), np.repeat(np.arange(150), 6)
    fit, expected = (
        fit_mixed(values.ravel(), design, design, groups),
        MixedLM(values.ravel(), design, groups, design).fit(),
    )
    assert fit.fixed == pytest.approx(expected.fe_params, rel=1e-4)
    assert fit.log_likelihood == pytest.approx(expected.llf, abs=1e-3)
    times, values, slopes = simulate_people(rng, 500)
    estimates, errors, z = np.array([against_cohort(fit, *person) for person in zip(times, values, strict=True)]).T
    assert 0.85 < z.std() < 1.15
    assert 0.9 < (np.abs(estimates - slopes) < 1.96 * errors).mean() < 0.99


def test_a_steep_patient_differs_from_the_cohort(analyse, series, rng):
    times, values, _ = simulate_people(rng, 60)
    courses = {str(i): list(zip(times[i] * 365.25, values[i], strict=True)) for i in range(60)}
    options = {"ask": "Is x falling faster than the cohort?", "cohort": Cohort({"x": courses})}
    steep, usual = (
        analyse(series("x", WEEKS[:6] * 365.25, 50 + slope * WEEKS[:6]), **options).trend("cohort_slope")
        for slope in (-4, -1)
    )
    assert steep["detail"]["cohort_slope"] == pytest.approx(-1, abs=0.2)
    assert -4 < steep["value"] < -2
    assert steep["detail"]["p"] < 0.01 < 0.5 < usual["detail"]["p"]


def test_rubins_rules_by_hand():
    pooled = pool([1, 2, 3, 4, 5], [1] * 5, 1e9)
    assert (pooled.estimate, pooled.error, pooled.freedom) == pytest.approx((3, 2, 4 * (1 + 1 / 3) ** 2))


def test_imputation_recovers_a_correlation_and_widens_its_interval(analyse, series, rng):
    x, y = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 200).T
    days, kept = np.arange(200), rng.random(200) > 0.35
    whole, gappy = (
        analyse(series("x", days, x), series("y", days[rows] + 0.1, y[rows]), script="correlation(ALL)").trend(
            "correlation"
        )
        for rows in (slice(None), kept)
    )
    assert whole["value"] == pytest.approx(np.corrcoef(x, y)[0, 1], abs=1e-5)
    assert gappy["value"] == pytest.approx(whole["value"], abs=0.08)
    assert gappy["detail"]["imputed"] == pytest.approx((~kept).mean() / 2)
    assert np.ptp(gappy["detail"]["interval"]) > np.ptp(whole["detail"]["interval"])


def test_projection_finds_the_shared_drift(analyse, series, rng):
    panel = [
        series(key, DAYS, rate * WEEKS + rng.normal(size=64))
        for key, rate in zip("abcd", (0.2, 0.1, -0.1, 0), strict=True)
    ]
    trend = analyse(*panel, script="projection(ALL)").trend("component_slope")
    weights = trend["detail"]["weights"]
    assert weights["a"] * weights["b"] > 0 > weights["a"] * weights["c"]
    assert abs(weights["d"]) < abs(weights["a"]) / 2
    assert trend["value"] * weights["a"] > 0 and trend["detail"]["p"] < 0.01


def test_autoregression_finds_which_series_leads(analyse, series, rng):
    true, spurious = [], 0
    for a, b, c in rng.normal(size=(40, 3, 64)):
        b[1:] -= a[:-1]
        panel = [series(key, DAYS, values) for key, values in zip("abc", (a, b, c), strict=True)]
        trends = analyse(*panel, script="vector_autoregression(ALL)").analysis["trends"]
        links = {
            (trend["detail"]["other"], trend["series"], trend["detail"]["lag_days"]): trend["value"]
            for trend in trends
            if trend["estimand"] == "lagged_effect"
        }
        true.append(links.pop(("a", "b", 7)))
        spurious += bool(links)
    assert np.mean(true) == pytest.approx(-1 / math.sqrt(2), abs=0.05)
    assert spurious <= stats.binom(40, 0.05).ppf(0.99)


def test_the_forecast_continues_trend_and_season(analyse, series, rng):
    def truth(quarter):
        return 50 + 0.5 * quarter + 5 * np.cos(np.pi * quarter / 2)

    quarters = np.delete(np.arange(32), [5, 18])
    trend = analyse(
        series("x", quarters * 91.3, truth(quarters) + rng.normal(0, 0.5, 30)), script="forecast(ALL)"
    ).trend("forecast")
    future = truth(np.arange(32, 40))
    assert trend["detail"]["seasons"] == 4
    assert trend["detail"]["curve"] == pytest.approx(future, abs=1.5)
    assert (trend["detail"]["low"] < future).all() and (future < trend["detail"]["high"]).all()


def test_structural_regression_recovers_its_coefficient(analyse, series, rng):
    x = rng.normal(size=64)
    y = 0.1 * WEEKS + 2 * x + rng.normal(0, 0.5, 64)
    result = analyse(series("y", DAYS, y), series("x", DAYS, x), script="structural_regression(ALL)")
    assert result.trend("regression_effect")["value"] == pytest.approx(2 * x.std() / y.std(), rel=0.1)


def test_auc_by_hand():
    rows = Intervals(np.array([0, 0, 0, 0, 2]), np.array([1, 3, 5, 2, 5]), np.array([1, 1, 0, 0, 0]), np.empty((5, 0)))
    times, shares = auc_over_time(rows, np.array([5, 2, 1, 9, 2]))
    assert (times.tolist(), shares.tolist()) == ([1, 3], [2 / 3, 0.75])


def test_cox_recovers_a_time_dependent_hazard(analyse, series, rng):
    cohort = Cohort({"x": {}})
    for patient in map(str, range(250)):
        course = cohort.series["x"][patient] = []
        cohort.outcomes[patient] = (500.0, False)
        for day in range(0, 500, 100):
            course.append((float(day), rng.normal()))
            if (wait := rng.exponential(800 / math.exp(course[-1][1]))) < 100:
                cohort.outcomes[patient] = (day + wait, True)
                break
    trend = analyse(series("x", [0], [1.0]), script="cox(ALL)", cohort=cohort).trend("hazard_ratio")
    assert trend["detail"]["interval"][0] < math.e < trend["detail"]["interval"][1] < 2 * math.e
    assert trend["detail"]["auc"] == pytest.approx(stats.norm.cdf(1 / math.sqrt(2)), abs=0.06)


def test_wavelets_find_the_period_and_the_lead(analyse, series, rng):
    a, b = (
        series(key, DAYS, 3 * np.sin(2 * np.pi * (WEEKS - lag) / 8) + rng.normal(size=64))
        for key, lag in (("a", 0), ("b", 1))
    )
    result = analyse(a, b, script="wavelets('series_1')\ncoherence(ALL)")
    assert result.trend("period")["value"] == pytest.approx(56, rel=0.12)
    shared = result.trend("coherence")["detail"]
    assert shared["p"] < 0.05 and result.trend("period")["detail"]["p"] < 0.05
    assert shared["lead_days"] == pytest.approx(7, abs=2.5)
    assert np.argmax(energy_by_octave(np.sin(2 * np.pi * WEEKS / 6))) == 1


@pytest.mark.parametrize("routine", [name for name in ROUTINES if name not in DEFAULT_ROUTINES])
@pytest.mark.parametrize("count", [1, 3, 20])
def test_thin_or_constant_data_is_answered_or_explained(analyse, series, routine, count):
    panel = [series(key, DAYS[:count], [1.0] * count) for key in ("creatinine", "a", "b")]
    result = analyse(*panel, script=f"{routine}(ALL)", age=50, sex="male")
    assert result.flags == []
    assert routine in str(result.analysis["skipped"]) or "change_point" in result.estimands
    json.dumps(result.analysis, allow_nan=False)


def test_a_routine_says_what_it_lacks(analyse, series):
    labs = series("x", DAYS, WEEKS)
    assert "--cohort" in analyse(labs, script="mixed_effects(ALL)").reasons
    assert "outcome" in analyse(labs, script="cox(ALL)", cohort=Cohort({"x": {"1": [(0.0, 1.0)]}})).reasons


def test_a_failed_routine_leaves_the_rest(analyse, series, monkeypatch):
    monkeypatch.setattr(spline, "PENALTIES", [])
    result = analyse(series("x", DAYS, WEEKS), script="spline(ALL)")
    assert (result.flags, result.trend("slope")["direction"]) == (["fit-failed"], "rising")


def test_a_cohort_file_converts_units_and_counts_bad_rows(tmp_path, analyse, series):
    (tmp_path / "cohort.csv").write_text(
        "Patient,Date,Test,Value,Unit\n"
        "a,2000-01-11,Creatinine,176.8,µmol/L\n"
        "a,2000-01-01,creatinine,1,mg/dL\n"
        "a,2000-02-01,outcome,1,\n"
        "b,01/02/2000,creatinine,1,mg/dL\n"
        "b,2000-01-01,creatinine,1,furlongs\n"
        "b,2000-01-01,creatinine,nan,mg/dL\n"
        "b,2000-01-01,creatinine\n",
        encoding="utf-8",
    )
    cohort = load_cohort(tmp_path / "cohort.csv")
    assert cohort.series == {"creatinine": {"a": [(0, 1), (10, pytest.approx(2, rel=1e-3))]}}
    assert cohort.outcomes == {"a": (31, True)}
    assert sum(skip["count"] for skip in analyse(series("x", [0], [1]), cohort=cohort).analysis["skipped"]) == 4


@pytest.mark.parametrize("content", [None, b"", b"\xff\xfe\x00", b"a,b\n1,2\n", b"patient,day,test,value\n1,x,y,z\n"])
def test_an_unusable_cohort_is_refused(tmp_path, content):
    if content is not None:
        (tmp_path / "cohort.csv").write_bytes(content)
    with pytest.raises(RecordError, match="cohort"):
        load_cohort(tmp_path / "cohort.csv")
