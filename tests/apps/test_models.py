"""The real langchain-openai client against a server that misbehaves on request."""

import json
import re
import socket
import time
from pathlib import Path

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from cotc_graph_agent import Settings, create_graph, load_record
from cotc_graph_agent.language.model import chat_model

LABS = Path(__file__).parents[2] / "examples/labs.csv"
STORY = "I'm 58 and tired. Snorkish wheezlesque gurglings."


def graph_for(endpoint):
    model = chat_model("any", endpoint.url) if endpoint else None
    settings = Settings(reword=True, questions=4, arity=2, theta=1)
    return create_graph(model=model, kb="common", settings=settings, checkpointer=InMemorySaver())


def consult(graph, record=LABS, thread="1", **config):
    config |= {"configurable": {"thread_id": thread}}
    state = graph.invoke({"messages": STORY, "record": load_record(record)}, config)
    while "__interrupt__" in state:
        state = graph.invoke(Command(resume="no"), config)
    return state


def faults(result):
    return " ".join(item["reason"] for item in result["skipped"] if item["item"] == "model")


@pytest.fixture(scope="module")
def by_rules():
    return consult(graph_for(None))["result"]


def test_a_working_model_plans_picks_and_rewords(endpoint):
    result = consult(graph_for(endpoint))["result"]
    schemas = {request["response_format"]["json_schema"]["name"] for request in endpoint.requests}
    assert schemas == {"AnalysisPlan", "Picks", "Rewording"}
    assert "change_point" in result["script"]
    assert not {"planner-fallback", "model-plain-json"} & set(result["flags"])


@pytest.mark.parametrize(
    ("answer", "cause", "is_tried_again"),
    [
        (TimeoutError, "timed out", False),
        (429, "rate limit", False),
        (503, "HTTP 503", False),
        (400, "HTTP 400", True),
        (None, "empty or malformed", True),
        ('{"steps": [', "empty or malformed", True),
        ({"diagnosis": "gout"}, "empty or malformed", True),
        (b"<html>Welcome</html>", "--base-url", True),
    ],
)
def test_each_failure_falls_back_visibly(answer, cause, is_tried_again, endpoint, by_rules, monkeypatch, caplog):
    monkeypatch.setenv("COTC_MODEL_TIMEOUT", "1" if answer is TimeoutError else "")
    endpoint.answer = lambda request: answer
    state = consult(graph_for(endpoint))
    result = state["result"]
    assert (result["ranking"], result["dialogue"]) == (by_rules["ranking"], by_rules["dialogue"])
    assert "model-fallback" in result["flags"]
    assert cause in faults(result)
    assert cause in state["messages"][-1].text
    assert "wheezlesque" not in faults(result) + caplog.text
    assert (len(endpoint.requests) > 2) is is_tried_again  # one call and its retry


def test_a_resting_model_is_reported_to_each_person_and_called_again_later(endpoint, monkeypatch):
    graph, endpoint.answer = graph_for(endpoint), lambda request: 429
    consult(graph)
    endpoint.answer, calls = endpoint.sensibly, len(endpoint.requests)
    assert "rate limit" in faults(consult(graph, thread="2")["result"])
    assert len(endpoint.requests) == calls
    now = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: now() + 31)
    assert "change_point" in consult(graph, thread="3")["result"]["script"]


def test_a_rejected_schema_is_sent_once_and_plain_json_takes_over(endpoint):
    def answer(request):
        return 400 if "response_format" in request else f"```json\n{json.dumps(endpoint.sensibly(request))}\n```"

    endpoint.answer = answer
    result = consult(graph_for(endpoint))["result"]
    assert sum("response_format" in request for request in endpoint.requests) == 1
    assert "model-plain-json" in result["flags"]
    assert "change_point" in result["script"]


@pytest.mark.parametrize(
    ("wrong", "said"),
    [("key", "check OPENAI_API_KEY"), ("path", "often ends in /v1"), ("port", "could not be reached")],
)
def test_a_wrong_key_or_url_is_reported_plainly(wrong, said, endpoint, cotc, monkeypatch, caplog):
    monkeypatch.setenv("OPENAI_API_KEY", "wrong-key" if wrong == "key" else "right-key")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        urls = {"path": endpoint.url.removesuffix("/v1"), "port": f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"}
        url = urls.get(wrong, endpoint.url)
        code, out, _ = cotc("rank", LABS, "--text", STORY, "--kb", "common", "--model", "any", "--base-url", url)
    assert code == 0
    assert said in out
    assert [said in record.getMessage() for record in caplog.records if record.name == "cotc_graph_agent"] == [True]
    assert "wrong-key" not in out + caplog.text


@pytest.mark.parametrize("url", ["localhost:8080", "ftp://localhost", "http://", "http://localhost:port"])
def test_a_malformed_url_is_refused(url, cotc):
    code, _, err = cotc("rank", "--text", "cough", "--model", "any", "--base-url", url)
    assert (code, "is not a URL" in err) == (2, True)


def test_a_malformed_time_out_is_refused(endpoint, cotc, monkeypatch):
    monkeypatch.setenv("COTC_MODEL_TIMEOUT", "soon")
    code, _, err = cotc("rank", "--text", "cough", "--model", "any")
    assert (code, "whole seconds" in err) == (2, True)


def test_names_ids_and_dates_of_a_record_reach_no_prompt(endpoint, write):
    rows = [f"MRN-884213,Zelda Quillfeather,1961-07-19,{row}" for row in LABS.read_text().splitlines()[1:]]
    rows += [f"MRN-884213,Zelda Quillfeather,1961-07-19,2023-0{m}-17,Quillfeather study assay,{m},U" for m in (1, 2, 3)]
    record = write("named.csv", "\n".join(["patient_id,patient_name,birth_date,date,test,value,unit", *rows]))
    result = consult(graph_for(endpoint), record)["result"]
    sent = json.dumps(endpoint.requests)
    assert "Quillfeather" in json.dumps(result["trends"])  # so the name was there to leak
    assert all(task in sent for task in ("AnalysisPlan", "Picks", "Rewording"))
    assert re.findall(r"(?i)zelda|quillfeather|884213|\b(?:19|20)\d\d\b", sent) == []


def test_callbacks_tags_and_metadata_reach_the_model(endpoint):
    seen = []

    class Watcher(BaseCallbackHandler):
        def on_chat_model_start(self, serialized, messages, *, tags, metadata, **others):
            seen.append(("clinic" in tags, metadata.get("ward"), metadata["langgraph_node"]))

    consult(graph_for(endpoint), callbacks=[Watcher()], tags=["clinic"], metadata={"ward": 7})
    assert len(seen) == len(endpoint.requests)
    assert set(seen) == {(True, 7, node) for node in ("intake", "plan_tsa", "render_question")}


@pytest.mark.filterwarnings("error")
def test_the_models_json_stays_out_of_a_message_stream(endpoint):
    graph = create_graph(model=chat_model("any", endpoint.url), kb="common")
    streamed = list(graph.stream({"messages": STORY, "record": load_record(LABS)}, stream_mode="messages"))
    assert [source["langgraph_node"] for _, source in streamed] == ["report"]
    assert endpoint.requests
    assert "rules were used" not in streamed[0][0].text


def test_a_reply_sent_as_a_message_does_not_plan_again(endpoint):
    graph, config = graph_for(endpoint), {"configurable": {"thread_id": "1"}}
    graph.invoke({"messages": STORY, "record": load_record(LABS)}, config)
    graph.invoke({"messages": "no"}, config)
    assert "change_point" in graph.invoke({"messages": "stop"}, config)["result"]["script"]
    assert json.dumps(endpoint.requests).count("statistical routines") == 1
