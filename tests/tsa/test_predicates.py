import json
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from cotc_graph_agent.knowledge.analytes import load_analytes
from cotc_graph_agent.knowledge.lab_states import lab_states
from cotc_graph_agent.records import load_record
from cotc_graph_agent.records.model import Record
from cotc_graph_agent.tsa import Analysis, run_analysis
from cotc_graph_agent.tsa.predicates.egfr import ckd_epi

MONTHS = np.arange(8) * 60


def test_a_recent_normal_result_denies_both_sides(analyse, series):
    normal = series("potassium", [0], [4.2])
    assert (analyse(normal).present, analyse(normal).absent) == ({}, {"potassium.high": 1, "potassium.low": 1})
    assert analyse(normal, day=400).absent == {}


def test_the_laboratorys_range_and_the_persons_sex_decide(analyse, series):
    assert "potassium.high" in analyse(series("potassium", [0], [4.8], low=3.3, high=4.5)).present
    borderline = series("hemoglobin", [0], [12.4])
    assert "hemoglobin.low" in analyse(borderline, sex="male").present
    assert "hemoglobin.low" in analyse(borderline, sex="female").absent


@pytest.mark.parametrize(
    ("key", "days", "values", "state"),
    [
        ("creatinine", [0, 1, 2, 3], [0.9, 1.0, 1.9, 2.6], "creatinine.high.acute"),
        ("creatinine", MONTHS, [2.0, 2.1, 1.9, 2.0, 2.1, 2.0, 1.9, 2.0], "creatinine.high.persistent"),
        ("creatinine", MONTHS, [0.8, 0.9, 1.0, 1.1, 1.2, 1.3, 1.45, 1.6], "creatinine.high.progressive"),
        ("alt", MONTHS, [20, 25, 20, 150, 22, 180, 25, 160], "alt.high.fluctuating"),
        ("platelets", [0, 2, 4], [250, 160, 70], "platelets.low.acute"),
        ("albumin", MONTHS, [2.9, 3.0, 2.9, 3.0, 2.9, 3.0, 2.9, 3.0], "albumin.low.persistent"),
    ],
)
def test_each_course_is_told_from_the_others(analyse, series, key, days, values, state):
    present = analyse(series(key, days, values)).present
    courses = {name: weight for name, weight in present.items() if name.count(".") == 2}
    assert courses.pop(state) > 0.7
    assert all(weight < 0.7 for weight in courses.values())


def test_days_are_weak_evidence_of_a_chronic_process(analyse, series):
    values = np.linspace(2, 2.9, 8)
    brief, long = (analyse(series("creatinine", days, values)).present for days in (range(8), MONTHS))
    assert not {"creatinine.rising", "creatinine.high.progressive"} & brief.keys()
    assert brief["creatinine.high.persistent"] <= 0.6 < long["creatinine.high.persistent"]


def test_size_and_steadiness_count_within_a_short_record(analyse, series):
    def lasting(values):
        return analyse(series("glucose", range(len(values)), values)).present.get("glucose.high.persistent", 0)

    assert lasting([230, 240, 220, 235, 225]) > lasting([145, 148, 144, 150, 146]) > 0
    swinging = analyse(series("glucose", range(7), [230, 262, 135, 244, 210, 275, 138]))
    assert swinging.present["glucose.high.persistent"] > 0.5
    assert "glucose.high.acute" not in swinging.present
    assert lasting([260, 240, 200, 160, 110]) == 0  # a recovery


def test_a_mild_abnormality_denies_a_marked_one(analyse, series):
    mild = analyse(series("inr", [0], [1.5]))
    assert "inr.high" in mild.present
    assert mild.absent["inr.very_high"] > analyse(series("inr", [0], [3.4])).absent["inr.very_high"]
    assert "inr.very_high" not in analyse(series("inr", [0], [">3"])).absent


def test_a_result_near_its_limit_denies_less(analyse, series):
    near, far = (analyse(series("creatinine", [0], [value])).absent["creatinine.high"] for value in (1.29, 0.8))
    assert near < 0.6 < far


def test_a_fixed_rise_counts_less_where_it_could_be_noise(analyse, series):
    low, high = (analyse(series("creatinine", [0, 1], [start, start + 0.3])).present for start in (0.9, 6))
    assert high["kdigo_creatinine_rise"] < 0.5 < low["kdigo_creatinine_rise"]


def test_egfr_finds_what_the_creatinine_range_hides(analyse, series):
    old, young = (analyse(series("creatinine", [0], [1.08]), age=age, sex="female") for age in (85, 25))
    assert "egfr.low" in old.present
    assert "creatinine.high" not in old.absent
    assert young.present == {}


def test_a_recovered_peak_counts_less_and_a_stray_value_hardly_at_all(analyse, series):
    def weight(values):
        present = analyse(series("creatinine", range(len(values)), values, low=0.5, high=1.2)).present
        return max((weight for key, weight in present.items() if ".high" in key), default=0)

    assert weight([1, 1, 2.5]) > weight([1, 2.5, 1]) > 0.4
    assert weight([1.15] * 9 + [1.22]) < 0.25
    assert weight([1.15] * 5 + [1.22] + [1.15] * 5) == 0
    assert "rose_then_recovered" in analyse(series("creatinine", range(3), [1, 2.5, 1])).estimands


def test_a_critical_value_fades_into_history(analyse, series):
    high, window = series("potassium", [0], [7.2]), load_analytes()["potassium"].window_days
    assert [(one["series"], one["side"]) for one in analyse(high).critical] == [("potassium", "high")]
    later = analyse(high, day=2 * window)
    assert (later.critical, later.present["potassium.very_high"]) == ([], 0.5)
    assert analyse(high, day=3 * 365).present == {}
    assert analyse(series("potassium", [0, 1], [7.2, 4.5])).critical == []


def test_censored_values_claim_only_what_they_show(analyse, series):
    assert "troponin.high" in analyse(series("troponin", [0], ["<0.01"])).absent
    assert analyse(series("troponin", [0], ["<0.5"])).analysis["findings"] == []
    assert analyse(series("troponin", [0], ["<5"])).critical == []
    assert analyse(series("glucose", [0], ["<20"])).critical[0]["side"] == "low"
    assert "egfr.low" in analyse(series("egfr", [0], [">60"])).absent


def test_later_results_are_left_out_and_counted(analyse, series):
    potassium = series("potassium", [0, 10, 20], [4, 4.1, 7.5])
    result = analyse(potassium, series("sodium", [30], [140]), day=10, ask="did my sodium jump?")
    assert (result.trend("level")["value"], result.critical, result.flags) == (4.1, [], [])
    assert [skip["count"] for skip in result.analysis["skipped"]] == [2]
    for as_of in (datetime(2024, 1, 21), datetime(2024, 1, 22, tzinfo=UTC)):  # a bare date includes its day
        assert run_analysis("", Record(series=[potassium]), as_of=as_of)["critical"]


def test_an_empty_record_gives_nothing(analyse):
    assert not any(analyse().analysis.values())


def test_an_unknown_test_or_unit_gets_a_trend_but_no_finding(analyse, series):
    micromoles = series("creatinine", MONTHS, np.linspace(60, 100, 8)).model_copy(update={"unit": "umol/L"})
    for unknown in (series("zeta", MONTHS, np.linspace(60, 100, 8)), micromoles):
        result = analyse(unknown)
        assert (result.trend("slope")["direction"], result.analysis["findings"]) == ("rising", [])


def test_change_from_own_baseline_inside_the_range(analyse, series):
    trend = analyse(series("creatinine", MONTHS, [0.6, 0.62, 0.58, 0.6, 0.61, 0.6, 0.59, 1.0])).trend("baseline_change")
    assert (trend["value"], trend["direction"]) == (pytest.approx(0.4), "rising")


@pytest.mark.parametrize(
    ("key", "days", "values", "finding", "met"),
    [
        ("creatinine", [0, 2], [0.9, 1.2], "kdigo_creatinine_rise", True),
        ("creatinine", [0, 2], [0.9, 1.19], "kdigo_creatinine_rise", False),
        ("creatinine", [0, 3], [0.9, 1.2], "kdigo_creatinine_rise", False),
        ("creatinine", [0, 7], [1.0, 1.5], "kdigo_creatinine_rise", True),
        ("creatinine", [0, 300], [1.0, 2.0], "kdigo_creatinine_rise", False),
        ("creatinine", [0, 1], [2.0, 1.0], "kdigo_creatinine_rise", False),
        ("creatinine", [0, 1], [1.0, "<2"], "kdigo_creatinine_rise", False),
        ("weight", [0, 180], [80, 75], "weight.falling", True),
        ("weight", [0, 5], [80, 74], "weight.falling", False),
        ("weight", [0, 90, 180], [80, 74, 80], "weight.falling", False),
        ("weight", [0, 30, 60, 120], [80, 88, 80, 80], "weight.falling", False),
        ("weight", np.arange(10) * 365, np.linspace(80, 73, 10), "weight.falling", False),
        ("hemoglobin", [0, 2], [15, 12.8], "hemoglobin.falling", True),
        ("hemoglobin", [0, 2], [15, 13.5], "hemoglobin.falling", False),
    ],
)
def test_clinical_rules(analyse, series, key, days, values, finding, met):
    assert (finding in analyse(series(key, days, values)).present) == met


@pytest.mark.parametrize(
    ("creatinine", "age", "sex", "expected"),
    [(1.0, 50, "male", 92), (1.0, 50, "female", 69), (0.5, 30, "female", 129), (2.0, 70, "male", 35)],
)
def test_ckd_epi(creatinine, age, sex, expected):
    assert round(ckd_epi(creatinine, age, sex)) == expected


def test_egfr_needs_an_adult_in_a_steady_state(analyse, series):
    values = np.linspace(1.5, 3.2, 8)
    chronic = series("creatinine", MONTHS, values)
    assert {"egfr.low.persistent", "egfr.falling"} <= analyse(chronic, age=60, sex="male").present.keys()
    acute = analyse(series("creatinine", range(8), values), age=60, sex="male")
    assert acute.trend("derived_level")["qual"] == ["UNSTABLE"]
    assert not any(key.startswith("egfr") for key in acute.present)
    assert "--age" in analyse(chronic).reasons
    assert "derived_level" not in analyse(chronic, age=9, sex="male").estimands


def test_a_graded_symptom_goes_by_its_latest_grade(analyse, series):
    relapsing = series("Headache", MONTHS[:5], [4, 2, 0, 1, 2], "graded")
    assert analyse(relapsing).present == {"symptom:Headache": 1}
    assert analyse(relapsing).trend("worsening_after_improvement")["direction"] == "rising"
    assert analyse(relapsing, day=120).absent == {"symptom:Headache": 1}
    assert analyse(relapsing, day=2000).analysis["findings"] == []
    assert "too long ago" in analyse(relapsing, day=2000).reasons


@settings(max_examples=120, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    key=st.sampled_from(["creatinine", "weight", "hemoglobin", "egfr", "troponin", "base_excess", "zeta"]),
    points=st.lists(
        st.tuples(
            st.one_of(st.floats(0, 5), st.floats(0, 4000)),
            st.one_of(st.sampled_from([0.0, 1.0, -2.0, "<1", ">60"]), st.floats(0, 200).map(lambda x: round(x, 3))),
        ),
        min_size=1,
        max_size=25,
    ),
)
def test_any_series_gives_plain_json_and_known_findings(analyse, series, key, points):
    result = analyse(series(key, *zip(*points, strict=True)), age=50, sex="female", script="change_point(ALL)")
    assert result.flags == []
    assert json.loads(json.dumps(result.analysis, allow_nan=False)) == result.analysis
    TypeAdapter(Analysis).validate_python(result.analysis, strict=True)
    analytes = [load_analytes()[name] for name in {key, "egfr"} - {"zeta"}]
    known = {state.key for analyte in analytes for state in lab_states(analyte, {})} | {"kdigo_creatinine_rise"}
    assert all(one["key"] in known and 0 < one["weight"] <= 1 for one in result.analysis["findings"])
    assert not any(key.startswith(denied) for denied in result.absent for key in result.present)


def test_patient_0077_has_the_papers_directions(analyse, shared_data):
    record = load_record(shared_data / "records/cotcagent/patient_0077.json")

    def of(word):
        (found,) = (one for one in record.series if word in one.label.lower())
        return analyse(found)

    for word in ("fetoprotein", "ematemesis"):
        assert of(word).trend("slope")["value"] > 0
        assert of(word).trend("worsened")["direction"] == "rising"
    assert of("headache").trend("slope")["value"] < 0
    assert of("headache").trend("worsening_after_improvement")["direction"] == "rising"
