import ast

import pytest
from pydantic import BaseModel

from cotc_graph_agent.records.model import Record
from cotc_graph_agent.tsa import plan_analysis
from cotc_graph_agent.tsa.toolbox import DEFAULT_ROUTINES, ROUTINES

ODD_NAME = "Jane Roe'); open('x') #\n{question}"
QUESTIONS = {
    "change_point": "Did my creatinine jump suddenly?",
    "cohort_z": "Is my creatinine normal for my age?",
    "mixed_effects": "Is my creatinine rising faster than in other patients?",
    "spline": "Show a smooth trajectory of creatinine",
    "gaussian_process": "Fit a Gaussian process to creatinine",
    "forecast": "Where is my creatinine heading?",
    "structural_regression": "Is creatinine up after adjusting for haemoglobin?",
    "correlation": "Do creatinine and haemoglobin move together?",
    "projection": "What is the overall pattern in my labs?",
    "vector_autoregression": "Does creatinine change before haemoglobin?",
    "cox": "What does my creatinine mean for survival?",
    "wavelets": "Does my creatinine go in cycles?",
    "coherence": "Are creatinine and haemoglobin in sync?",
}


@pytest.fixture
def record(series):
    keys = ["hba1c", "hemoglobin", "creatinine", ODD_NAME]
    return Record(age=61, series=[series(key, [0, 30, 60], [5.125, 6, 7]) for key in keys])


def added(plan):
    assert [step["routine"] for step in plan["steps"][: len(DEFAULT_ROUTINES)]] == DEFAULT_ROUTINES
    return {step["routine"]: step["series"] for step in plan["steps"][len(DEFAULT_ROUTINES) :]}


@pytest.mark.parametrize("routine", [name for name in ROUTINES if name not in DEFAULT_ROUTINES])
def test_a_plain_question_reaches_each_routine_alone(record, routine):
    steps = added(plan_analysis(QUESTIONS[routine], record))
    assert list(steps) == [routine]
    assert routine == "projection" or steps[routine][0] == "creatinine"


@pytest.mark.parametrize(
    "question", ["", "I am 58 and the pain in my chest began suddenly while I was carrying the shopping up the stairs"]
)
def test_a_story_adds_nothing(record, question):
    plan = plan_analysis(question, record)
    assert (added(plan), plan["intent"], plan["planner"]) == ({}, "trend-test", "rules")


def test_a_longer_name_wins(record):
    assert added(plan_analysis("Did my hemoglobin A1c jump?", record)) == {"change_point": ["hba1c"]}


def test_the_router_runs_a_few_and_says_so(record):
    plan = plan_analysis(" ".join(QUESTIONS.values()), record)
    assert len(added(plan)) == 3
    assert plan["flags"] == ["plan-trimmed"]


def test_users_text_never_enters_the_script(record):
    script = plan_analysis(f"did {ODD_NAME} jump?", record)["script"]
    assert [node.value for node in ast.walk(ast.parse(script)) if isinstance(node, ast.Constant)] == ["series_4"]
    assert "Jane" not in script


def test_a_model_plans_without_seeing_the_record(record):
    prompts = []

    def model(prompt, schema):
        prompts.append(prompt)
        return schema.model_validate({"steps": [{"routine": "spline", "series": ["creatinine"]}]})

    plan = plan_analysis('Is it "wobbly" {x}?', record, model)
    assert (added(plan), plan["planner"], plan["flags"]) == ({"spline": ["creatinine"]}, "model", [])
    assert 'Is it \\"wobbly\\" {x}?' in prompts[0]
    assert not any(private in prompts[0] for private in ("Jane", "2024", "5.125", "61"))


class Unchecked(BaseModel):
    steps: list[dict]


@pytest.mark.parametrize(
    "steps",
    [
        None,
        [{"routine": "open", "series": ["creatinine"]}],
        [{"routine": "spline", "series": ["'); x('"]}],
        [{"routine": "correlation", "series": ["creatinine", "creatinine"]}],
        [{"routine": "spline", "series": ["creatinine"]}] * 4,
    ],
)
def test_a_bad_reply_falls_back_to_the_rules(record, steps):
    plan = plan_analysis(QUESTIONS["change_point"], record, lambda *_: steps and Unchecked(steps=steps))
    assert (added(plan), plan["planner"]) == ({"change_point": ["creatinine"]}, "rules")
    assert plan["flags"] == ["planner-fallback"]
