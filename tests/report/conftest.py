import json
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from cotc_graph_agent import Settings, create_graph, load_record


@pytest.fixture(scope="session")
def labs():
    return Path(__file__).parents[2] / "examples/labs.csv"


@pytest.fixture(scope="session")
def saved(labs):
    graph = create_graph(kb="common", settings=Settings(theta=1), checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    graph.invoke({"messages": [("user", "Tired, and my ankles swell. Snorkish")], "record": load_record(labs)}, config)
    for reply in ("no", "I'm a man of 58", "yes", "stop"):
        state = graph.invoke(Command(resume=reply), config)
    return json.dumps(state["result"])


@pytest.fixture
def result(saved):
    return json.loads(saved)
