import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from cotc_graph_agent.server import limits

LABS = Path(__file__).parents[2] / "examples/labs.csv"
COUGH, FEVER, HEADACHE = "HP:0012735", "HP:0001945", "HP:0002315"


def test_buttons_and_words_both_count(client, visit):
    person = visit(client)
    asked = person.asked
    person.post("reply", answers=dict.fromkeys(asked, "absent"), text="I also have a headache")
    statuses = person.statuses
    assert [statuses[finding] for finding in asked if finding != HEADACHE] == ["absent"] * len({*asked} - {HEADACHE})
    assert statuses[HEADACHE] == "present"


def test_an_answer_sent_twice_counts_once(client, visit):
    person = visit(client)
    body = {"turn": 0, "answers": dict.fromkeys(person.asked, "absent")}
    with ThreadPoolExecutor(2) as pool:
        codes = pool.map(lambda _: client.post("/page/reply", json=body, headers=person.headers).status_code, range(2))
    assert sorted(codes) == [200, 409]
    assert len(person.result["dialogue"]) == 1


@pytest.mark.parametrize("finished", [False, True])
def test_a_correction_reranks_and_is_no_answer(finished, client, visit):
    person = visit(client)
    if finished:
        person.post("reply", text="stop")
    before = person.result
    assert person.post("correction", finding=FEVER, status="absent").is_success
    assert person.statuses[FEVER] == "absent"
    assert person.result["ranking"] != before["ranking"]
    assert person.result["questions"] == 0
    assert (person.view["question"] is None) is finished
    person.post("reply", text="I have a headache")
    assert person.statuses[HEADACHE] == "present"


def test_a_failed_turn_loses_nothing(client, visit, monkeypatch):
    person = visit(client)
    person.post("reply", text="no")
    before = person.get().json()
    with monkeypatch.context() as patch:
        patch.setattr("cotc_graph_agent.graph.nodes.alerts", None)
        assert person.post("reply", text="yes").status_code == 500
    assert person.get().json() == before
    person.post("reply", text="not sure")
    assert [turn["reply"] for turn in person.result["dialogue"]] == ["no", "not sure"]


def test_only_the_token_reaches_a_consultation(serve, visit):
    saver = InMemorySaver()
    client = serve(checkpointer=saver)
    first, second = visit(client), visit(client)
    first.post("reply", text="I have a headache")
    assert HEADACHE not in second.statuses
    stored = next(iter(saver.storage))
    assert client.get("/page/consultation", headers={"X-Consultation": stored}).status_code == 404
    assert first.headers["X-Consultation"] not in str(saver.storage)

    first.client = serve(checkpointer=saver)  # as after a restart
    assert first.statuses[HEADACHE] == "present"
    first.client.delete("/page/consultation", headers=first.headers)
    assert first.get().status_code == 404
    assert len(saver.storage) == 1


@pytest.mark.parametrize("own", [False, True], ids=["database", "checkpointer"])
def test_consultations_are_bounded_in_number_and_age(own, serve, visit, monkeypatch):
    monkeypatch.setattr(limits, "CONSULTATIONS", 1)
    client = serve(**{"checkpointer": InMemorySaver()} if own else {})
    person, hours = visit(client), [0]
    monkeypatch.setattr("time.time", lambda now=time.time: now() + 3600 * hours[0])
    assert client.post("/page/consultation", json={"text": "cough"}).status_code == 503
    hours[0] = 3
    assert person.post("reply", text="no").is_success
    hours[0] = 6.9
    assert person.get().is_success
    hours[0] = 7.1
    assert person.get().status_code == 404
    assert visit(client).get().is_success


def test_consultations_are_bounded_in_size(client, visit, monkeypatch):
    person = visit(client)
    assert "shorten" in person.post("reply", text="a" * limits.CHARACTERS).json()["detail"]
    monkeypatch.setattr(limits, "TURNS", 1)
    assert [person.post("reply", text="no").status_code for _ in range(2)] == [200, 422]
    monkeypatch.setattr(limits, "RESULTS", 10)
    with pytest.raises(Exception, match="422"):
        visit(client, files={"labs.csv": LABS.read_bytes()})


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("reply", {}, "empty"),
        ("reply", {"answers": {COUGH: "absent"}}, "not asked"),
        ("reply", {"answers": {COUGH: "maybe"}}, "'present', 'absent' or 'unknown'"),
        ("correction", {"finding": "nonsense", "status": "absent"}, "was not read"),
    ],
)
def test_a_refused_reply_leaves_the_question_waiting(route, body, cause, client, visit):
    person = visit(client)
    assert cause in person.post(route, **body).json()["detail"]
    assert person.get().json()["question"] == person.view["question"]


def test_a_request_for_treatment_is_turned_down_in_sight(client, visit):
    person = visit(client)
    for before in ("why?", "stop"):
        person.post("reply", text=before)
        person.post("reply", text="What dose of ibuprofen should I take?")
        assert "advise on treatment" in person.view["html"]["question"]


def test_every_bundled_example_runs(client):
    examples = client.get("/page/setup").json()["examples"]
    views = [client.post("/page/consultation", json={"text": e["text"], "files": e["files"]}).json() for e in examples]
    assert [bool(view["html"]["trends"]) for view in views] == [bool(example["files"]) for example in examples]
    assert views[-1]["urgency"] == "emergency"


def test_the_download_replays(client, visit, cotc, write):
    person = visit(client, "tired, with a fever", {"labs.csv": LABS.read_bytes()})
    for words in ("no", "I'm a man of 58", "yes"):
        person.post("reply", text=words)
    person.post("correction", finding=FEVER, status="unknown")
    assert cotc("replay", write("result.json", json.dumps(person.result)))[0] == 0
