"""The page's consultations in a database: privacy, expiry, and a server that has changed."""

import sqlite3
import time
from contextlib import closing

import pytest

from cotc_graph_agent import Settings

TABLE = "disease,finding,frequency\n" + "".join(
    f"Alpha,{finding},{alpha}\nBeta,{finding},{beta}\n"
    for finding, alpha, beta in [("cough", 0.9, 0.9), ("itch", 0.9, 0.2), ("thirst", 0.3, 0.7), ("hiccups", 0.4, 0.6)]
)
NOTICE = "knowledge base has changed"


def held(folder, words):
    return any(words.encode() in path.read_bytes() for path in folder.iterdir())


def test_the_token_is_not_stored_and_expiry_erases_with_no_traffic(serve, visit, until, tmp_path, monkeypatch):
    monkeypatch.setattr("cotc_graph_agent.server.limits.SWEEP_SECONDS", 0.1)
    client = serve(database=tmp_path / "cotc.db", expire_hours=1)
    person = visit(client, "A cough, and quizzical xylophones")
    client.post("/chat/invoke", json={"input": {"messages": [{"type": "human", "content": "A cough; zithers"}]}})
    assert (held(tmp_path, "xylophones"), held(tmp_path, "zithers")) == (True, True)
    assert not held(tmp_path, person.headers["X-Consultation"])
    monkeypatch.setattr("time.time", lambda now=time.time: now() + 3601)
    until(lambda: not held(tmp_path, "xylophones") and not held(tmp_path, "zithers"))
    assert person.get().status_code == 404


@pytest.fixture
def moved(serve, visit, write, tmp_path, own_cache):
    """Begins under TABLE, and goes on under a base made from it and the question that waits."""

    def moved(change):
        options = {"database": tmp_path / "cotc.db", "settings": Settings(theta=1, arity=1)}
        person = visit(serve(kb=write("kb.csv", TABLE), **options))
        person.post("reply", text="no").raise_for_status()
        assert NOTICE not in person.view["html"]["question"]
        person.client = serve(kb=write("kb.csv", change(person.asked[0])), **options)
        return person

    return moved


def test_under_a_changed_base_a_waiting_question_can_still_be_answered(moved):
    person = moved(lambda asked: TABLE.replace("Alpha", "Gamma").replace("Beta", "Delta"))
    (asked,), shown = person.asked, person.get().json()
    assert (shown["question"], NOTICE in shown["html"]["question"]) == (person.view["question"], True)
    for words in ("why?", "yes"):
        person.post("reply", text=words).raise_for_status()
    assert person.statuses[asked] == "present"
    assert {entry["name"] for entry in person.result["ranking"]} == {"Gamma", "Delta"}


def test_an_answer_about_a_finding_that_is_gone_answers_nothing_else(moved):
    person = moved(lambda asked: TABLE.replace(asked, "chills"))
    assert person.post("reply", text="yes").status_code == 409
    person.view = person.get().json()
    assert (person.asked, NOTICE in person.view["html"]["question"]) == (["chills"], True)
    person.post("reply", text="not sure").raise_for_status()
    assert [turn["reply"] for turn in person.result["dialogue"]] == ["no", "not sure"]


def test_a_newer_format_is_refused(serve, visit, tmp_path):
    person = visit(serve(database=tmp_path / "cotc.db"))
    with closing(sqlite3.connect(tmp_path / "cotc.db")) as connection, connection:
        connection.execute("UPDATE cotc_consultations SET format = 2")
    assert "upgrade" in person.get().json()["detail"]
