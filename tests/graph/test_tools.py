import json
from pathlib import Path

import pytest
from langchain_core.utils.function_calling import convert_to_openai_tool

from cotc_graph_agent import create_graph, create_tools, load_record

LABS = Path(__file__).parents[2] / "examples/labs.csv"


@pytest.fixture(scope="module")
def tools():
    return {tool.name: tool for tool in create_tools("common")}


def test_signatures(tools):
    schemas = {name: convert_to_openai_tool(tool)["function"]["parameters"] for name, tool in tools.items()}
    assert {name: list(schema["properties"]) for name, schema in schemas.items()} == {
        "match_findings": ["text"],
        "analyze_trends": ["record", "question"],
        "score_diseases": ["present", "absent", "age", "sex"],
        "next_gaps": ["present", "absent", "age", "sex"],
        "explain_disease": ["disease", "present", "absent"],
    }
    assert all(schema["required"] == list(schema["properties"])[:1] for schema in schemas.values())


def test_they_chain_and_agree_with_the_graph(tools):
    read = tools["match_findings"].invoke({"text": "30-year-old woman, burning when I pee, no fever"})
    facts = {key: read[key] for key in ("present", "absent", "age", "sex")}
    assert (facts["absent"], facts["age"], facts["sex"]) == (["HP:0001945"], 30, "female")
    scored = tools["score_diseases"].invoke(facts)
    assert scored["ranking"] == create_graph(kb="common").invoke(facts)["result"]["ranking"]
    leader = scored["ranking"][0]
    explained = tools["explain_disease"].invoke({"disease": leader["id"], "present": facts["present"]})
    assert set(facts["present"]) <= {term.get("finding") for term in explained["evidence"]}
    gaps = tools["next_gaps"].invoke(facts)["gaps"]
    assert gaps
    assert not {gap["id"] for gap in gaps} & {*facts["present"], *facts["absent"]}
    json.dumps([read, scored, explained, gaps], allow_nan=False)


def test_trends_take_content_and_never_a_path(tools):
    record = load_record(LABS)
    trends = tools["analyze_trends"].invoke({"record": record.model_dump(mode="json")})["trends"]
    assert trends == tools["analyze_trends"].invoke({"record": record})["trends"] != []
    assert "never opened" in tools["analyze_trends"].invoke({"record": str(LABS)})


def test_unknown_names_are_reported(tools):
    assert tools["score_diseases"].invoke({"present": ["nonsense"]})["skipped"][0]["item"] == "nonsense"
    assert tools["next_gaps"].invoke({"present": []})["flags"] == ["low-coverage"]
    assert "no disease is named" in tools["explain_disease"].invoke({"disease": "wobbles"})
