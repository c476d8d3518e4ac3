from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from cotc_graph_agent import Settings, create_graph, load_record

CONFIG = {"configurable": {"thread_id": "1"}}
LABS = Path(__file__).parents[2] / "examples/labs.csv"
TABLE = "disease,finding,frequency,question\nA,seen,0.9,\nB,seen,0.9,\nA,hot,0.9,Do you have a fever?\nB,hot,0.1,\n"


@pytest.mark.parametrize(
    ("wording", "is_used"),
    [
        ("Have you had a fever at all?", True),
        ("Do you have a cough?", False),
        ("Do you have no fever?", False),
        ("Do you have a fever of 39?", False),
        ("Take aspirin. Do you have a fever?", False),
    ],
)
def test_a_rewording_must_keep_the_meaning(wording, is_used, scripted_model, write):
    model, settings = scripted_model({"question": wording}), Settings(reword=True)
    graph = create_graph(model=model, kb=write("kb.csv", TABLE), settings=settings, checkpointer=InMemorySaver())
    asked = graph.invoke({"present": ["seen"]}, CONFIG)["__interrupt__"][0].value["question"]
    assert asked == (wording if is_used else "Do you have a fever?")
    assert ("model-fallback" in graph.get_state(CONFIG).values.get("flags", [])) is not is_used


@pytest.mark.parametrize("reply", [TimeoutError("secret words"), "not json", {"unexpected": 1}])
def test_a_failing_model_falls_back_visibly(reply, scripted_model):
    request = {"messages": [("user", "tired; did my creatinine jump?")], "record": load_record(LABS)}
    model = scripted_model(reply)
    result = create_graph(model=model, kb="common").invoke(request)["result"]
    assert result["ranking"] == create_graph(kb="common").invoke(request)["result"]["ranking"]
    assert "model-fallback" in result["flags"]
    assert "secret" not in str(result)
    assert model.prompts
    assert not any("2022-03" in prompt for prompt in model.prompts)


def test_a_model_cannot_add_a_finding_that_was_not_offered(scripted_model):
    model = scripted_model({"picks": [{"id": "HP:0001945", "quote": "wheezles"}, {"id": "HP:0", "quote": "wheezles"}]})
    result = create_graph(model=model, kb="common").invoke(
        {"messages": [("user", "cough. Snorkish wheezlesque gurglings")]}
    )["result"]
    assert model.prompts
    assert [f["id"] for f in result["findings"] if f["status"] == "present"] == ["HP:0012735"]
