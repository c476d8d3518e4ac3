import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from fastapi import FastAPI
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langserve import RemoteRunnable

from cotc_graph_agent import InputError, Settings, create_graph, load_record
from cotc_graph_agent.server import add_routes, limits

LABS = Path(__file__).parents[2] / "examples/labs.csv"
COUGH = "I'm a 34-year-old woman with a cough and a fever."
TABLE = """disease,finding,frequency,question
Alpha,HP:0012735,0.9,Do you have a cough?
Beta,HP:0012735,0.9,Do you have a cough?
Alpha,HP:0001945,0.8,Do you have a fever?
Beta,HP:0001945,0.1,Do you have a fever?
Alpha,HP:0002315,0.25,Do you have a headache?
Beta,HP:0002315,0.7,Do you have a headache?
"""


def remote(client, route):
    return RemoteRunnable(f"{client.base_url}/{route}", client_kwargs={"trust_env": False})


def say(client, *turns):
    messages = [{"type": "ai" if number % 2 else "human", "content": text} for number, text in enumerate(turns)]
    return client.post("/chat/invoke", json={"input": {"messages": messages}}).raise_for_status().json()["output"]


def converse(client, *said):
    history = []
    for text in said:
        history += [text, say(client, *history, text)]
    return history


@pytest.mark.parametrize("with_model", [False, True])
def test_rank_is_the_graphs_result_by_every_method(with_model, serve, scripted_model):
    model = scripted_model({"steps": []}) if with_model else None
    rank, record = remote(serve(model=model, settings=None), "rank"), load_record(LABS).model_dump(mode="json")
    case = {"id": "a", "text": "tired", "age": 58, "record": record}
    local = create_graph(kb="common").invoke({"messages": [("user", "tired")], "age": 58, "record": record})["result"]
    assert local["ranking"]
    result = rank.invoke(case)
    assert result | {"flags": local["flags"]} == {"id": "a", **json.loads(json.dumps(local))}
    assert "model-fallback" not in result["flags"]
    assert [chunk["ranking"] for chunk in rank.stream(case)] == [local["ranking"]]
    assert [result["id"] for result in rank.batch([case, {"id": "b", "text": COUGH}])] == ["a", "b"]
    assert not with_model or model.prompts


@pytest.mark.parametrize("with_model", [False, True])
def test_chat_by_every_method(with_model, serve, scripted_model):
    model = scripted_model({"picks": []}) if with_model else None
    client = serve(model=model)
    chat, opening = remote(client, "chat"), {"messages": [HumanMessage(f"{COUGH} Snorkish wheezlesque gurglings")]}
    question = chat.invoke(opening)
    assert "?" in question
    assert "".join(chat.stream(opening)) == question
    stopped = {"messages": [*opening["messages"], AIMessage(question), HumanMessage("stop")]}
    again, summary = chat.batch([opening, stopped])
    assert again == question
    assert "Possible explanation" in summary
    for route in ("stream_log", "stream_events"):
        body = {"input": {"messages": [{"type": "human", "content": COUGH}]}, "config": {}}
        events = client.post(f"/chat/{route}", json=body).text
        assert "event: end" in events
        assert "check_stop" not in events
    assert not with_model or model.prompts


def test_chat_follows_the_graph_even_across_a_restart(client, serve):
    said = [COUGH, "no", "why?", "my throat hurts", "yes", "stop"]
    graph = create_graph(kb="common", settings=Settings(theta=1), checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    expected = [graph.invoke({"messages": [("user", text)]}, config)["messages"][-1].text for text in said]
    history = converse(client, *said)
    assert history[1::2] == expected
    assert say(serve(), *history[:-1]) == expected[-1]


def test_people_who_type_the_same_words_share_nothing(client, serve):
    scripts = [[COUGH, answer, "stop"] for answer in ("yes", "no")]
    alone = [converse(serve(), *script) for script in scripts]
    assert alone[0][-1] != alone[1][-1]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda script: converse(client, *script), scripts * 3)) == alone * 3


def test_a_model_sees_each_turn_once_and_a_lost_question_gets_no_answer(serve, scripted_model, write):
    model = scripted_model({"question": "Have you had a fever at all?"}, {"question": "Any headache?"})
    settings = Settings(scorer="paper", reword=True, theta=1, gate=-100, entropy_band=0)  # Eq. 7 fixes the order
    options = {"kb": write("kb.csv", TABLE), "settings": settings, "model": model}
    client = serve(**options)
    history = converse(client, "I'm a woman of 30 with a cough", "yes", "stop")
    assert history[1::2][:2] == ["Have you had a fever at all?", "Any headache?"]
    assert "Possible explanation" in history[-1]
    assert say(client, *history[:-1]) == history[-1]  # as when the playground regenerates a reply
    assert len(model.prompts) == 2
    after_restart = say(serve(**options), *history[:3])
    assert "fever" in after_restart
    assert "could not match" in after_restart


def test_every_reply_in_an_emergency_begins_with_the_advice(client):
    history = converse(client, "I'm 63, with crushing chest pain spreading to my left arm", "not sure", "why?", "stop")
    assert [reply.startswith("Call your local emergency number") for reply in history[1::2]] == [True] * 4


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("rank/invoke", {"input": {"record": str(LABS)}}, "never opened"),
        ("rank/stream", {"input": {"record": str(LABS)}}, "never opened"),
        ("rank/batch", {"inputs": [{}, {"age": -1}]}, "input 2: `age`"),
        ("rank/batch", {"inputs": [{}] * (limits.BATCH_INPUTS + 1)}, "split it"),
        *[("rank/invoke", {"input": {key: "x"}}, "not a known key") for key in ("model", "base_url", "kb")],
        ("rank/invoke", {"input": {"text": "a" * (limits.CHARACTERS + 1)}}, "shorten"),
        ("rank/invoke", {"input": {"text": "cough \ud800"}}, "UTF-8"),
        ("rank/invoke", [], 'no "input"'),
        ("chat/invoke", {"input": "hello"}, "must be"),
        ("chat/stream", {"input": {"messages": []}}, "nothing to reply to"),
        ("chat/invoke", {"input": {"messages": [{"type": "human", "content": "no"}] * 101}}, "start a new one"),
        ("chat/invoke", {"input": {"messages": [{"type": "ai", "content": ""}] * 301}}, "300 messages"),
        ("chat/invoke", {"input": {"messages": [{"type": "system", "content": "a" * 1_000_001}]}}, "history is over"),
        ("rank/invoke", {"input": {"options": ["a"] * 1001}}, "`options` has over 1,000"),
        ("rank/invoke", {"input": {"hidden": {"present": ["a"] * 1001}}}, "`present` has over 1,000"),
    ],
)
def test_refusals_name_their_cause(route, body, cause, client):
    response = client.post(f"/{route}", content=json.dumps(body))
    assert response.status_code == 422
    assert cause in response.json()["detail"]


def test_a_clients_config_changes_nothing(client):
    config = {"configurable": {"model": "other", "thread_id": "1", "top": 1}, "recursion_limit": 1}
    plain, configured = (
        client.post("/rank/invoke", json={"input": {"text": COUGH}, "config": c}) for c in ({}, config)
    )
    assert configured.json()["output"] == plain.json()["output"]


def test_a_large_request_is_refused_without_a_stated_length(client, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_BYTES", 1000)
    for route in ("/rank/invoke", "/page/consultation"):
        assert client.post(route, content=iter([b" " * 600] * 2)).status_code == 413


def test_a_failure_is_logged_without_the_patients_words(client, monkeypatch, caplog):
    def fail(agent, state, text):
        raise ValueError(text)

    monkeypatch.setattr("cotc_graph_agent.graph.intake.hear", fail)
    case = {"text": "a private matter"}
    responses = [client.post("/rank/invoke", json={"input": case}), client.post("/page/consultation", json=case)]
    assert [response.status_code for response in responses] == [500, 500]
    assert "ValueError" in caplog.text
    assert case["text"] not in caplog.text + responses[0].text + responses[1].text


def test_on_someone_elses_app_behind_a_key(serve):
    app = FastAPI()
    app.get("/theirs")(lambda: "open")
    client = serve(app, path="/cotc", api_key="sesame")
    for route in ("/theirs", "/cotc/health", "/openapi.json"):
        assert client.get(route).status_code == 200
    for route in ("/cotc/", "/cotc/page/setup", "/cotc/chat/playground/", "/cotc/rank/input_schema"):
        assert client.get(route).status_code == 401
        assert client.get(route, auth=("", "wrong")).status_code == 401
        assert client.get(route, auth=("anyone", "sesame")).status_code == 200
    assert client.post("/cotc/rank/invoke", json={"input": {}}).status_code == 401
    answer = client.post(
        "/cotc/rank/invoke", json={"input": {"text": COUGH}}, headers={"Authorization": "Bearer sesame"}
    )
    assert answer.json()["output"]["ranking"]


@pytest.mark.parametrize(
    "options",
    [
        {"path": "cotc"},
        {"api_key": ""},
        {"model": "gpt"},
        {"expire_hours": 0},
        {"database": 5},
        {"database": "memory", "checkpointer": InMemorySaver()},
    ],
)
def test_bad_arguments_fail_when_mounting(options):
    with pytest.raises(InputError, match=next(iter(options))):
        add_routes(FastAPI(), kb="common", **options)


def test_serve_refuses_an_open_address_without_a_key_and_a_taken_port(cotc, client, monkeypatch):
    monkeypatch.delenv("COTC_API_KEY", raising=False)
    code, _, error = cotc("serve", "--host", "0.0.0.0", "--port", client.base_url.port)
    assert (code, "COTC_API_KEY" in error) == (2, True)
    code, _, error = cotc("serve", "--port", client.base_url.port)
    assert (code, "choose another --port" in error) == (2, True)


def test_the_serve_command():
    command = [sys.executable, "-m", "cotc_graph_agent", "serve", "--kb", "common", "--port", "0", "--top", "2"]
    environment = os.environ | {"COTC_API_KEY": ""}
    with subprocess.Popen(
        command, stderr=subprocess.STDOUT, stdout=subprocess.PIPE, text=True, env=environment
    ) as server:
        try:
            url = next(found[0] for line in server.stdout if (found := re.search(r"http://127.0.0.1:\d+", line)))
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                assert client.get("/health").json()["kb"] == "common"
                body = {"input": {"text": COUGH}}
                assert len(client.post("/rank/invoke", json=body).json()["output"]["ranking"]) == 2
                assert (
                    client.post("/rank/invoke", json=body, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
                )
                assert client.get("/", headers={"Host": "elsewhere.invalid"}).status_code == 400
        finally:
            server.terminate()
        assert "cough" not in server.stdout.read()


def test_the_manuals_example(client):
    page = (LABS.parents[1] / "docs/serving.md").read_text()
    scope = {}
    for code in re.findall(r"```python\n(.*?)```", page, re.S):
        exec(code.replace("http://127.0.0.1:8000", str(client.base_url)), scope)
    assert scope["result"]["ranking"]
    assert "/cotc/health" in scope["app"].openapi()["paths"]
