"""Measures slopes (`accuracy`) and the other routines (`toolbox`) on simulated series, `speed` against GLSAR, and
`growth` with the number of draws.

A clinically real drift is a true change, over the record, of twice the analyte's reference change value.
"""

import argparse
import statistics
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import numpy as np

from cotc_graph_agent.knowledge.analytes import Analyte, load_analytes
from cotc_graph_agent.records.model import Point, Record, Series
from cotc_graph_agent.tsa import Trend, plan_analysis, run_analysis
from cotc_graph_agent.tsa.estimators.slope import fit_slopes
from cotc_graph_agent.tsa.track import RCV, YEAR, make_track

ANALYTES = ("creatinine", "hemoglobin", "potassium", "albumin", "platelets", "sodium", "cholesterol", "calcium")
REAL_DRIFT = 2.0  # in reference change values


@dataclass(frozen=True)
class Scenario:
    name: str
    correlation: float = 0.0  # one mean gap apart
    noise: float = 1.0  # times the analyte's stated variation
    known: bool = True
    heavy_tails: bool = False


SCENARIOS = (
    Scenario("Independent"),
    Scenario("Autocorrelated, 0.5", 0.5),
    Scenario("Autocorrelated, 0.8", 0.8),
    Scenario("Heavy tails (t, 4 df)", heavy_tails=True),
    Scenario("Twice the stated noise", noise=2),
    Scenario("Twice the stated noise, 0.5", 0.5, noise=2),
    Scenario("Unknown test", known=False),
    Scenario("Unknown test, 0.5", 0.5, known=False),
)


def simulate(
    rng: np.random.Generator, analyte: Analyte, scenario: Scenario, drift: float, count: int
) -> tuple[Series, float]:
    """Draws at random times over one to five years. Also gives the true slope a year."""
    years = np.sort(rng.uniform(size=count))
    years = (years - years[0]) / np.ptp(years) * rng.uniform(1, 5)
    level = sum(analyte.reference_range()) / 2
    errors = rng.standard_t(4, count) / np.sqrt(2) if scenario.heavy_tails else rng.standard_normal(count)
    for index, gap in enumerate(np.diff(years) / np.diff(years).mean(), 1):
        carried = scenario.correlation**gap
        errors[index] = carried * errors[index - 1] + np.sqrt(1 - carried**2) * errors[index]
    spread = analyte.variation * level
    slope = rng.choice([-1, 1]) * drift * RCV * spread / years[-1]
    values = level + slope * (years - years[-1] / 2) + scenario.noise * spread * errors
    points = [
        Point(time=datetime(2020, 1, 1) + timedelta(year * YEAR), value=value)
        for year, value in zip(years.tolist(), values.tolist(), strict=True)
    ]
    key = analyte.key if scenario.known else f"other {analyte.key}"
    return Series(key=key, label=key, unit=analyte.unit, known=scenario.known, points=points), float(slope)


def measure(scenario: Scenario, drift: float, runs: int, seed: int) -> tuple[float, float]:
    """The share called a trend (in the true direction, if there is one), and the share of intervals that cover."""
    rng, called, covered = np.random.default_rng([seed, round(10 * drift)]), [], []
    for _ in range(runs // len(ANALYTES)):
        made = [simulate(rng, load_analytes()[key], scenario, drift, int(rng.integers(6, 17))) for key in ANALYTES]
        record = Record(age=None, series=[series for series, _ in made])
        trends = run_analysis(plan_analysis("", record)["script"], record)["trends"]
        for (_, truth), trend in zip(made, (one for one in trends if one["estimand"] == "slope"), strict=True):
            expected = ("rising",) if truth > 0 else ("falling",) if truth < 0 else ("rising", "falling")
            called.append(trend["direction"] in expected)
            low, high = trend["detail"]["interval"] or (np.nan, np.nan)
            covered.append(low <= truth <= high)
    return statistics.fmean(called), statistics.fmean(covered)


def accuracy(runs: int, seed: int) -> None:
    print("| Noise | Flat called a trend | Real drifts found | Found at 1.5 RCV | Coverage |\n|---|---|---|---|---|")
    for scenario in SCENARIOS:
        (false, flat_covered), (found, covered), (smaller, _) = (
            measure(scenario, drift, runs, seed) for drift in (0, REAL_DRIFT, 1.5)
        )
        print(f"| {scenario.name} | {false:.1%} | {found:.1%} | {smaller:.1%} | {(flat_covered + covered) / 2:.1%} |")


def _panel(rng: np.random.Generator, routine: str, planted: bool) -> np.ndarray:
    """Three series of 48 weekly draws with noise of SD 1, and the effect that the routine looks for."""
    table, weeks = rng.standard_normal((3, 48)), np.arange(48)
    if routine not in ("change_point", "spline", "gaussian_process"):  # those assume independent noise
        for week in weeks[1:]:
            table[:, week] = 0.5 * table[:, week - 1] + np.sqrt(0.75) * table[:, week]
    if not planted:
        return table
    if routine == "change_point":
        table[0, 30:] += 3
    elif routine in ("spline", "gaussian_process"):
        table[0] += 3 * np.sin(weeks / 8) + 6 * (weeks == 20)
    elif routine in ("wavelets", "coherence"):
        table[:2] += 2 * np.sin(2 * np.pi * weeks / 8)
    elif routine == "vector_autoregression":
        table[0, 1:] += 1.5 * table[1, :-1]
    elif routine == "projection":
        table += weeks / 16
    else:
        table[0] += table[1]
    return table


def _claims_an_effect(trend: Trend) -> bool:
    detail = trend["detail"]
    if trend["estimand"] in ("correlation", "period", "coherence", "component_slope", "lagged_effect"):
        return bool(detail["p"] < 0.05)
    if trend["estimand"] == "regression_effect":
        return bool(detail["interval"][0] * detail["interval"][1] > 0)
    return bool(detail.get("anomalies")) or (trend["estimand"] == "change_point" and trend["direction"] != "flat")


def toolbox(runs: int, seed: int) -> None:
    widths = {"change_point": 1, "spline": 1, "gaussian_process": 1, "wavelets": 1, "coherence": 2, "correlation": 2}
    widths |= {"structural_regression": 2, "vector_autoregression": 3, "projection": 3}
    print("| Routine | Found in noise | Planted effect found |\n|---|---|---|")
    for routine, width in widths.items():
        rng, claims = np.random.default_rng(seed), []
        for planted in [False] * runs + [True] * runs:
            series = [
                Series(
                    key=f"test {number}",
                    label=f"test {number}",
                    points=[
                        Point(time=datetime(2020, 1, 1) + timedelta(weeks=week), value=value)
                        for week, value in enumerate(row.tolist())
                        if week == 20 or rng.random() > 0.1  # a tenth of the draws are missing
                    ],
                )
                for number, row in enumerate(_panel(rng, routine, planted)[:width])
            ]
            analysis = run_analysis(f"{routine}(ALL)", Record(age=None, series=series))
            if analysis["flags"]:
                raise SystemExit(f"{routine} failed: {analysis['skipped']}")
            claims.append(any(map(_claims_an_effect, analysis["trends"])))
        print(f"| `{routine}` | {np.mean(claims[:runs]):.0%} | {np.mean(claims[runs:]):.0%} |", flush=True)


def _milliseconds(
    jobs: list[Callable[[], object]], repeats: int, clock: Callable[[], float] = time.perf_counter
) -> list[list[float]]:
    """Jobs take turns, so that a busy machine slows them alike."""
    timings: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeats):
        for job, timing in zip(jobs, timings, strict=True):
            start = clock()
            job()
            timing.append(1000 * (clock() - start))
    return timings


def _analyse(record: Record, question: str = "") -> object:
    analysis = run_analysis(plan_analysis(question, record)["script"], record)
    if analysis["flags"]:
        raise SystemExit(f"the analysis failed: {analysis['skipped']}")
    return analysis


def speed(seed: int) -> None:
    from statsmodels.regression.linear_model import GLSAR

    rng = np.random.default_rng(seed)
    bounded = [one for one in load_analytes().values() if np.isfinite(one.reference_range()).all()][:30]
    small, large = (
        Record(
            age=60,
            sex="male",
            series=[
                simulate(rng, one, SCENARIOS[1], REAL_DRIFT * (i % 3 == 0), count)[0] for i, one in enumerate(bounded)
            ],
        )
        for count in (20, 500)
    )
    arrays = [
        (
            np.array([p.value for p in one.points]),
            np.vander([(p.time - one.points[0].time).days for p in one.points], 2),
        )
        for one in small.series
    ]

    def glsar() -> object:
        return [GLSAR(values, design, rho=1).iterative_fit().pvalues for values, design in arrays]

    tracks = [(make_track(one, one.points[-1].time, small.age, small.sex), 0) for one in small.series]
    timings = _milliseconds([glsar, lambda: fit_slopes(tracks), lambda: _analyse(small)], 200)
    # Run it on an idle machine: a busy one interrupts the longer job more often, which flatters the ratio.
    for name, summary in (("best", map(min, timings)), ("median", map(statistics.median, timings))):
        theirs, slopes, whole = summary
        print(f"30 series of 20 draws, {name} of 200: GLSAR's slopes {theirs:.1f} ms")
        print(f"  these slopes {slopes:.1f} ms ({theirs / slopes:.1f} times as fast)")
        print(f"  the whole default analysis {whole:.1f} ms ({theirs / whole:.2f} times as fast)")
    print(f"30 series of 500 draws, best of 9: {min(_milliseconds([lambda: _analyse(large)], 9)[0]):.0f} ms")


def _peak_kilobytes(job: Callable[[], object]) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1024


def growth(seed: int) -> None:
    """Each series drifts far out of range within five years, so that every rule has work to do."""
    rng, counts = np.random.default_rng(seed), (20, 200, 2000, 20000)
    print(f"| Series | Measure | {' | '.join(map(str, counts))} draws | Largest step |\n|{'---|' * 7}")
    for key, question in (("creatinine", ""), ("hemoglobin", ""), ("potassium", ""), ("potassium", "any jump?")):
        made = [simulate(rng, load_analytes()[key], SCENARIOS[1], 2 * REAL_DRIFT, count)[0] for count in counts]
        jobs: list[Callable[[], object]] = [
            partial(_analyse, Record(age=80, sex="female", series=[series]), question) for series in made
        ]
        # By the wall clock, a busy machine would interrupt only the long runs.
        fastest = list(map(min, _milliseconds(jobs, 15, time.process_time)))
        for unit, row in (("CPU ms", fastest), ("kB", list(map(_peak_kilobytes, jobs)))):
            cells, step = " | ".join(f"{cell:.1f}" for cell in row), np.divide(row[1:], row[:-1]).max()
            print(f"| {key}{', with its change point' * bool(question)} | {unit} | {cells} | {step:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["accuracy", "toolbox", "speed", "growth"])
    parser.add_argument("--runs", type=int, help="series for each cell; default 2000, or 100 for the toolbox")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.what == "accuracy":
        accuracy(arguments.runs or 2000, arguments.seed)
    elif arguments.what == "toolbox":
        toolbox(arguments.runs or 100, arguments.seed)
    elif arguments.what == "growth":
        growth(arguments.seed)
    else:
        speed(arguments.seed)
