"""Textbook outpatient records, with no words to go on. Model-written."""

from datetime import date, timedelta

import pytest

from cotc_graph_agent import create_graph
from cotc_graph_agent.knowledge.analytes import load_analytes

NORMAL = {
    "sodium": 140, "potassium": 4.2, "creatinine": 0.85, "bun": 14, "glucose": 92, "calcium": 9.4, "alt": 22,
    "ast": 21, "bilirubin": 0.6, "albumin": 4.3, "hemoglobin": 14.2, "mcv": 90, "wbc": 6.5, "platelets": 250,
}  # fmt: skip


def record(age, sex, every=120, **courses):
    """These results, so many days apart, among an otherwise normal panel."""
    count = max(map(len, courses.values()))
    times = [(date(2024, 1, 8) + timedelta(every * n)).isoformat() for n in range(count)]
    series = [
        {
            "key": key,
            "label": load_analytes()[key].name,
            "unit": load_analytes()[key].unit,
            "points": [{"time": time, "value": value} for time, value in zip(times, values, strict=True)],
        }
        for key, values in ({key: [value] * count for key, value in NORMAL.items()} | courses).items()
    ]
    return {"age": age, "sex": sex, "series": series}


def consult(chart):
    return create_graph(kb="common").invoke({"record": chart})


STORIES = {
    "hypothyroidism": (record(52, "female", tsh=[4.1, 6.8, 11, 18], free_t4=[1.0, 0.85, 0.68, 0.55]), ("E03", "E06.3")),
    "iron deficiency": (
        record(34, "female", hemoglobin=[12.8, 11.9, 11.0, 10.1], mcv=[86, 82, 77, 73], ferritin=[28, 16, 10, 6]),
        "D50",
    ),
    "kidney disease": (record(68, "male", creatinine=[1.5, 1.6, 1.75, 1.9], bun=[26, 28, 31, 35]), "N18.9"),
    "kidney disease behind a normal creatinine": (record(84, "female", creatinine=[1.05, 1.08, 1.06, 1.09]), "N18.9"),
    "diabetes": (record(57, "male", glucose=[150, 132, 188, 205], hba1c=[6.6, 6.9, 7.5, 8.1]), "E11.9"),
    "prediabetes": (record(50, "male", hba1c=[5.8, 5.9, 6.0, 6.1]), "R73.03"),
    "glucose high in most draws": (record(60, "male", 1, glucose=[230, 262, 135, 244, 210, 275, 138]), "E11.9"),
}
MARGINAL = [("potassium", 5.2), ("sodium", 134), ("alt", 48), ("wbc", 11.3), ("platelets", 146), ("calcium", 10.5)]
DRIFT = record(55, "male", 180, creatinine=[0.8, 0.86, 0.93, 0.99, 1.06, 1.12, 1.19])
ACUTE_ON_CHRONIC = record(72, "male", 30, creatinine=[1.8, 1.9, 1.8, 1.9, 1.8, 1.9, 3.6])


@pytest.mark.parametrize("story", STORIES)
def test_the_textbook_cause_leads_and_is_no_emergency(story):
    chart, codes = STORIES[story]
    result = consult(chart)["result"]
    assert result["ranking"][0]["icd10"].startswith(codes)
    assert result["urgency"] == "routine"


@pytest.mark.parametrize(("key", "value"), MARGINAL)
def test_one_marginal_value_does_not_alarm(key, value):
    result = consult(record(45, "male", **{key: [NORMAL[key]] * 3 + [value]}))["result"]
    assert result["urgency"] not in ("urgent", "emergency")
    assert "slightly out of range" in result["advice"]
    assert all(entry["probability"] < 0.5 for entry in result["ranking"] + result["also"])


def test_a_passing_rise_in_glucose_is_not_called_diabetes():
    ranking = consult(record(60, "male", 1, glucose=[105, 198, 165, 118, 101]))["result"]["ranking"]
    assert "R73.9" in [entry["icd10"] for entry in ranking[:3]]
    assert ranking[0]["probability"] < 0.5


def test_a_normal_panel_is_said_to_be_normal():
    state = consult(record(40, "male", alt=[20, 22, 21]))
    assert state["result"]["ranking"] == []
    assert "within their ranges" in state["messages"][-1].text


def test_a_drift_within_the_range_is_forecast_without_alarm():
    state = consult(DRIFT)
    assert "would pass 1.3 mg/dL" in state["messages"][-1].text
    assert state["result"]["urgency"] == "routine"


def test_a_sudden_rise_on_a_lasting_one_is_two_problems():
    result = consult(ACUTE_ON_CHRONIC)["result"]
    assert {entry["icd10"][:3] for entry in (result["ranking"][0], *result["also"][:1])} == {"N17", "N18"}
    assert result["urgency"] in ("urgent", "emergency")


def test_everyday_hospital_results_are_not_led_by_a_much_published_rare_disease():
    chart = record(
        68, "male", every=2, alt=[70, 85, 80], ast=[75, 90, 88], albumin=[3.1, 3.0, 3.0], inr=[1.4, 1.5, 1.4]
    )
    ranking = create_graph().invoke({"record": chart})["result"]["ranking"]
    assert [entry["name"] for entry in ranking[:3] if entry["id"].startswith(("OMIM", "ORPHA"))] == []


def test_a_symptom_given_by_its_id_weakens_the_prior_as_one_in_words_does():
    chart, graph = record(50, "male", crp=[2, 3, 90]), create_graph(kb="common")
    priors = []
    for told in ({"present": ["fever"]}, {"messages": "fever"}):
        (leader,) = graph.invoke({"record": chart, "options": ["Influenza"], **told})["result"]["ranking"]
        priors.append(sum(term["value"] for term in leader["evidence"] if term["kind"] == "prior"))
    assert priors[0] == priors[1] > 0
