"""Fits on R's example data sets against lme4, nlme and survival."""

import numpy as np
import pandas as pd
import pytest

from cotc_graph_agent.tsa import load_cohort
from cotc_graph_agent.tsa.estimators.change_point import find_change_point
from cotc_graph_agent.tsa.estimators.cox import Intervals, fit_cox
from cotc_graph_agent.tsa.estimators.mixed_effects import fit_mixed
from cotc_graph_agent.tsa.estimators.structural import fit_structural


@pytest.fixture
def table(shared_data):
    return lambda name: pd.read_csv(shared_data / f"reference/estimators/{name}.csv")


@pytest.fixture
def reference(table):
    def of(*words):
        fits = table("reference_fits")
        fits = fits[[all(word in model for word in words) for model in fits.model]]
        assert fits.model.nunique() == 1
        return dict(zip(fits.quantity, fits.value, strict=True))

    return of


def named(prefix, names, values):
    return {f"{prefix}.{name}": value for name, value in zip(names, values, strict=True)}


@pytest.mark.parametrize(
    ("name", "method", "response", "time", "group"),
    [
        ("sleepstudy", " REML", "Reaction", "Days", "Subject"),
        ("sleepstudy", " ML", "Reaction", "Days", "Subject"),
        ("Orthodont", " REML", "distance", "age", "Subject"),
        ("pbcseq", " REML", "log_bili", "yr", "id"),
    ],
)
def test_random_slopes_equal_lme4(table, reference, name, method, response, time, group):
    data, expected = table(name), reference(name, method)
    if name == "pbcseq":
        data = data.assign(log_bili=np.log(data.bili), yr=data.day / 365.25)
    design, terms = np.vander(data[time].astype(float), 2, increasing=True), ["(Intercept)", time]
    fit = fit_mixed(data[response].to_numpy(), design, design, data[group].to_numpy(), restricted=method == " REML")
    spreads = np.sqrt(np.diag(fit.random_covariance))
    found = {
        **named("coef", terms, fit.fixed),
        **named("se", terms, np.sqrt(np.diag(fit.fixed_covariance))),
        **named("sd", terms, spreads),
        **named("blup_slope", data[group].unique(), fit.fixed[1] + fit.effects[:, 1]),
        "corr": fit.random_covariance[0, 1] / spreads.prod(),
        "sigma": fit.sigma,
        "logLik": fit.log_likelihood,
    }
    assert fit.converged
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("structure", ["corAR1", "corCAR1"])
def test_correlated_residuals_equal_nlme(table, reference, structure):
    data, terms = table("Ovary"), ["(Intercept)", "sin(2 * pi * Time)", "cos(2 * pi * Time)"]
    design = np.column_stack([np.ones(len(data)), np.sin(2 * np.pi * data.Time), np.cos(2 * np.pi * data.Time)])
    times = np.arange(len(data), dtype=float) if structure == "corAR1" else data.Time.to_numpy()
    fit = fit_mixed(data.follicles.to_numpy(), design, design[:, :1], data.Mare.to_numpy(), times)
    found = {
        **named("coef", terms, fit.fixed),
        **named("se", terms, np.sqrt(np.diag(fit.fixed_covariance))),
        "sd_intercept": np.sqrt(fit.random_covariance[0, 0]),
        "sigma": fit.sigma,
        "phi": fit.correlation,
        "logLik": fit.log_likelihood,
    }
    assert found == pytest.approx(reference("Ovary", structure), rel=2e-3)


@pytest.mark.parametrize(
    ("name", "ties"), [("heart", "efron"), ("heart", "breslow"), ("pbc_counting_process", "efron")]
)
def test_cox_equals_survival(table, reference, name, ties):
    data = table(name)
    if name == "heart":
        terms = ["age", "year", "surgery", "transplant1"]
        columns = (data.start, data.stop, data.event, data[["age", "year", "surgery", "transplant"]])
    else:
        terms = ["log(bili)", "log(protime)"]
        columns = (data.tstart, data.tstop, data.death == 2, np.log(data[["bili", "protime"]]))
    rows = Intervals(*(column.to_numpy(float) for column in columns))
    fit = fit_cox(rows, ties)
    found = {
        **named("coef", terms, fit.coefficients),
        **named("se", terms, np.sqrt(np.diag(fit.covariance))),
        "logLik": fit.log_likelihood,
        "n": len(rows.stop),
        "events": rows.event.sum(),
    }
    assert found == pytest.approx(reference(name, ties), rel=1e-5)


def test_a_cohort_file_gives_rs_cox_fit(table, reference, tmp_path, analyse, series):
    data = table("pbc_counting_process")
    rows = [(row.id, row.tstart, "bilirubin", row.bili) for row in data.itertuples()]
    rows += [(row.id, row.tstart, "pt", row.protime) for row in data.itertuples()]
    rows += [(row.id, row.tstop, "outcome", int(row.death == 2)) for row in data.groupby("id").tail(1).itertuples()]
    pd.DataFrame(rows, columns=["patient", "day", "test", "value"]).to_csv(tmp_path / "cohort.csv", index=False)
    labs = series("bilirubin", [0], [6.0]), series("pt", [0], [13.0])
    result = analyse(*labs, ask="What is my prognosis?", cohort=load_cohort(tmp_path / "cohort.csv"))
    found, expected = result.trend("hazard_ratio")["detail"]["coefficients"], reference("pbc_counting_process")
    assert found["log(bilirubin)"] == pytest.approx([expected["coef.log(bili)"], expected["se.log(bili)"]], rel=1e-4)
    assert found["log(pt)"] == pytest.approx([expected["coef.log(protime)"], expected["se.log(protime)"]], rel=1e-4)


def test_the_nile_drops_after_1898(table, reference):
    data, expected = table("Nile"), reference("Nile means")
    found = find_change_point(data.year.to_numpy(float), data.flow.to_numpy(float))
    split = found.posterior.argmax() + 1
    assert found.step > 0.99
    assert (data.flow[:split].mean(), data.flow[split:].mean()) == pytest.approx(list(expected.values()))


def test_the_niles_posterior_holds_rs_variances(table, reference):
    fit, expected = fit_structural(table("Nile").flow.to_numpy(float), slope=False), reference("StructTS")
    for ours, theirs in (("level", "level"), ("noise", "epsilon")):
        low, high = np.quantile(fit.variances[ours], [0.1, 0.9])
        assert expected[theirs] / 5 < low < expected[theirs] < high < expected[theirs] * 5
