from dataclasses import astuple

import numpy as np
import pytest
from scipy import stats
from statsmodels.regression.linear_model import GLS

from cotc_graph_agent.tsa.estimators import slope
from cotc_graph_agent.tsa.estimators.autoregressive import Sample, fit_autoregressive
from cotc_graph_agent.tsa.estimators.line import Line
from cotc_graph_agent.tsa.estimators.theil_sen import mann_kendall, mostly_steeper, theil_sen

YEARLY = np.arange(10) * 365.25


@pytest.mark.parametrize("correlation", [1e-12, 0.4, 0.85])
def test_a_fixed_correlation_equals_generalised_least_squares(correlation):
    rng = np.random.default_rng(0)
    times, values = np.sort(rng.uniform(-900, 0, 14)), rng.normal(50, 4, 14)
    matrix = correlation ** (np.abs(times[:, None] - times) / np.diff(times).mean())
    expected = GLS(values, np.vander(times, 2), matrix).fit()
    (line,) = fit_autoregressive([Sample(times, values)], correlations=(correlation,))
    assert (line.slope, line.at(0)) == pytest.approx(expected.params)
    assert line.interval() == pytest.approx(expected.conf_int()[0])
    assert line.p == pytest.approx(expected.pvalues[0])


def test_a_fit_does_not_depend_on_those_beside_it():
    rng = np.random.default_rng(3)
    samples = [
        Sample(np.sort(rng.uniform(-900, 0, n)), rng.normal(50, 4, n), noise) for n, noise in [(3, None), (40, 4)]
    ]
    overflowing = Sample([0, 1, 2], [1e300, -1e300, 1e300])
    first, failed, last = fit_autoregressive([samples[0], overflowing, samples[1]])
    assert not np.isfinite(failed.slope_error)
    for line, sample in zip((first, last), samples, strict=True):
        assert astuple(line) == pytest.approx(astuple(*fit_autoregressive([sample])))


@pytest.mark.parametrize("sign", [1, -1])
def test_counting_pairs_brackets_the_theil_sen_slope(sign):
    times, values = np.arange(10.0), sign * (np.arange(10) + np.random.default_rng(4).normal(size=10))
    assert mostly_steeper(times, values, 0.999 * theil_sen(times, values))
    assert not mostly_steeper(times, values, 1.001 * theil_sen(times, values))


def test_rank_methods_equal_scipy():
    rng = np.random.default_rng(1)
    times, values = np.sort(rng.uniform(size=60)), np.round(rng.normal(size=60) + np.arange(60) / 80, 1)
    assert theil_sen(times, values) == pytest.approx(stats.theilslopes(values, times).slope)
    assert mann_kendall(values.tolist()) == pytest.approx(stats.kendalltau(times, values).pvalue, rel=0.03)


def test_the_crossing_interval_is_where_the_band_meets_the_limit():
    line = Line(slope=2.0, slope_error=0.4, centre=3.0, level=10.0, level_error=0.7, freedom=8)
    expected, *ends = line.crossing(20.0)
    assert expected == 8
    t_values = [(line.at(end) - 20) / np.hypot(0.7, 0.4 * (end - 3)) for end in ends]
    assert t_values == pytest.approx(stats.t(8).interval(0.95))


@pytest.mark.parametrize(("count", "method"), [(2, "simple slope"), (6, "Theil–Sen"), (7, "AR(1) errors")])
def test_the_slope_is_a_year_in_the_conventional_unit(analyse, series, count, method):
    trend = analyse(series("creatinine", YEARLY[:count], 1 + 0.2 * np.arange(count))).trend("slope")
    assert (trend["value"], trend["unit"], trend["method"]) == (pytest.approx(0.2), "mg/dL/year", method)
    assert (trend["direction"], trend["qual"]) == (("flat", ["SPARSE"]) if count == 2 else ("rising", []))


def test_a_significant_change_within_the_reference_change_value_is_flat(analyse, series):
    trend = analyse(series("creatinine", np.arange(60) * 30, np.linspace(1, 1.1, 60))).trend("slope")
    assert trend["detail"]["p"] < 0.05
    assert trend["direction"] == "flat"


def test_doubling_is_a_trend(analyse, series):
    assert analyse(series("psa", YEARLY[:7], 0.2 * 3.0 ** np.arange(7))).trend("slope")["direction"] == "rising"


def test_two_stays_in_hospital_are_two_visits(analyse, series):
    trend = analyse(series("creatinine", [*range(6), *range(1000, 1006)], [1.0] * 6 + [1.5] * 6)).trend("slope")
    assert (trend["detail"]["visits"], trend["direction"], trend["qual"]) == (2, "flat", ["SPARSE"])


def test_a_moving_assay_limit_is_no_trend(analyse, series):
    trend = analyse(series("crp", YEARLY[:6], ["<9", "<7", "<5", "<3", "<2", "<1"])).trend("slope")
    assert (trend["direction"], trend["qual"]) == ("flat", ["CENSORED", "UNSTABLE"])


def test_a_failed_fit_downgrades_and_weighs_less(analyse, series, monkeypatch):
    def fail(*_):
        raise ArithmeticError

    drifting = series("creatinine", YEARLY, np.linspace(0.7, 1.1, 10))
    sound = analyse(drifting).present["creatinine.rising"]
    monkeypatch.setattr(slope, "fit_autoregressive", lambda samples: [Line(*[np.nan] * 6) for _ in samples])
    result = analyse(drifting)
    assert (result.trend("slope")["method"], result.trend("slope")["qual"]) == ("Mann–Kendall", ["UNSTABLE"])
    assert result.present["creatinine.rising"] < sound
    monkeypatch.setattr(slope, "mann_kendall", fail)
    trend = analyse(drifting).trend("slope")
    assert (trend["method"], trend["qual"], trend["direction"]) == ("simple slope", ["UNSTABLE"], "flat")


@pytest.mark.parametrize("kind", ["numeric", "graded"])
def test_noise_is_seldom_called_a_trend(analyse, series, kind):
    rng = np.random.default_rng(2)
    counts = rng.integers(3, 13, 400)
    flat = [series(f"s{i}", np.sort(rng.uniform(0, 900, n)), rng.integers(0, 5, n), kind) for i, n in enumerate(counts)]
    slopes = [trend for trend in analyse(*flat).analysis["trends"] if trend["estimand"] == "slope"]
    assert len(slopes) == 400
    assert np.mean([trend["direction"] != "flat" for trend in slopes]) <= 0.05


def test_a_drift_inside_the_range_says_when_it_would_leave(analyse, series):
    result = analyse(series("creatinine", YEARLY[:7], 0.7 + 0.05 * np.arange(7), low=0.5, high=1.2))
    crossing = result.trend("time_to_limit")
    assert crossing["value"] == pytest.approx(4)
    assert crossing["detail"]["interval"][0] < 4 < crossing["detail"]["interval"][1]
    assert result.present.keys() == {"creatinine.rising"}
    assert "creatinine.high" in result.absent


def test_a_recovery_is_not_projected_through_the_range(analyse, series):
    result = analyse(series("hemoglobin", np.arange(7) * 30, np.linspace(8, 14, 7)))
    assert result.trend("slope")["direction"] == "rising"
    assert "time_to_limit" not in result.estimands
    assert "hemoglobin.rising" not in result.present


def test_a_late_drift_after_steady_years_is_found(analyse, series):
    result = analyse(series("creatinine", np.arange(20) * 180, [1.0] * 15 + [1.1, 1.3, 1.5, 1.7, 1.9]))
    assert "creatinine.high.progressive" in result.present
