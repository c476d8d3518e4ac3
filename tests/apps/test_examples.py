"""Each example runs as a script, with a person at the keyboard and, where it needs one, a model on loopback."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
STORY = "I'm a 40-year-old woman with a cough"


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name, *arguments, typed=()):
        asked, replies = [], iter(typed)
        monkeypatch.setattr("builtins.input", lambda prompt: asked.append(prompt) or next(replies))
        monkeypatch.setattr("sys.argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return asked, capsys.readouterr().out

    return run


def test_subgraph(run):
    asked, out = run("subgraph.py", typed=[STORY, "no", "stop"])
    assert len(set(asked)) == 3
    assert "Possible explanation" in out


def test_agent_tool(run, endpoint):
    endpoint.answer = lambda request: ("consult", {"story": request["messages"][-1]["content"]})
    asked, out = run(
        "agent_tool.py", "openai:any", typed=[STORY, "no, but my neck is stiff and I have a fever", "stop"]
    )
    assert len(set(asked)) == 3
    assert out.startswith("Call your local emergency number")
    assert len(endpoint.requests) == 1  # the questions and replies never went through the model


def test_bound_tools(run, endpoint):
    def answer(request):
        last = request["messages"][-1]
        if last["role"] == "user":
            return "match_findings", {"text": last["content"]}
        found = json.loads(last["content"])
        if "ranking" not in found:
            return "score_diseases", {key: found[key] for key in ("present", "absent", "age", "sex")}
        return " ".join(term["label"] for term in found["ranking"][0]["evidence"])

    endpoint.answer = answer
    assert "Cough" in run("bound_tools.py", "openai:any", typed=[STORY])[1]
    assert [len(request["tools"]) for request in endpoint.requests] == [5, 5, 5]


def test_runnable(run):
    printed = dict(line.split(": ", 1) for line in run("runnable.py")[1].splitlines())
    assert all(printed[way] == printed[f"a{way}"] for way in ("invoke", "batch", "stream"))
    assert printed["invoke"] in printed["batch"]
    assert printed["stream"].endswith("'report']")


STRICT = """
import sys
from functools import partial
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from cotc_graph_agent import Record, Settings, create_graph, load_record

class Clinic(MessagesState):
    record: Record | None
    result: dict | None

build = partial(create_graph, kb="common", settings=Settings(theta=1))
parent = StateGraph(Clinic).add_node("consult", build(checkpointer=True)).add_edge(START, "consult")
config = {"configurable": {"thread_id": "1"}}
for graph in (build(checkpointer=InMemorySaver()), parent.compile(checkpointer=InMemorySaver())):
    graph.invoke({"messages": "tired", "record": load_record(sys.argv[1])}, config)
    graph.invoke(Command(resume="no"), config)
    graph.invoke({"messages": "not sure"}, config)
    result = graph.invoke(Command(resume="stop"), config)["result"]
    print(len(result["dialogue"]), bool(result["trends"]), len(list(graph.get_state_history(config))) > 3)
"""


def test_the_strict_serializer_has_nothing_to_say(common):
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", STRICT, EXAMPLES / "labs.csv"],
        env=os.environ | {"LANGGRAPH_STRICT_MSGPACK": "true"},
        capture_output=True,
        text=True,
    )
    assert (done.stderr, done.stdout) == ("", "2 True True\n" * 2)
