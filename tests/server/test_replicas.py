"""Several servers on one database."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from cotc_graph_agent import Settings
from cotc_graph_agent.storage import open_store
from cotc_graph_agent.storage.turns import Turns

STORY = "I'm a 34-year-old woman with a cough and a fever."


def say(client, *turns):
    messages = [{"type": "ai" if number % 2 else "human", "content": text} for number, text in enumerate(turns)]
    return client.post("/chat/invoke", json={"input": {"messages": messages}}).raise_for_status().json()["output"]


def replies(result):
    return [turn["reply"] for turn in result["dialogue"]]


def test_begun_on_one_server_and_finished_on_another_across_a_database_crash(cluster, postgres, launch, visit):
    first, second = (launch("serve", "--port", "0", COTC_DATABASE=postgres) for _ in range(2))  # they set up at once
    person = visit(first.client())
    person.post("reply", text="no").raise_for_status()
    first.kill()
    person.client = second.client()
    person.post("reply", text="my throat hurts").raise_for_status()
    question = say(person.client, STORY)
    cluster.crash()
    try:
        refused = person.post("reply", text="yes")
        assert (refused.status_code, "try again" in refused.json()["detail"]) == (503, True)
        assert "Possible explanation" in say(person.client, STORY, question, "stop")
    finally:
        cluster.start()
    person.post("reply", text="yes").raise_for_status()
    cluster.crash()
    cluster.start()  # with no request between, so the server still holds dead connections
    person.post("reply", text="stop").raise_for_status()
    assert replies(person.result) == ["no", "my throat hurts", "yes"]
    assert "cannot be reached" in second.log
    assert not any(secret in first.log + second.log for secret in (cluster.password, "throat"))


def test_an_answer_that_races_on_two_replicas_counts_once(database, serve, visit, monkeypatch):
    clients = [serve(database=database) for _ in range(2)]
    person, both_computed, following = visit(clients[0]), threading.Barrier(2, timeout=30), Turns.next

    def together(*arguments):
        both_computed.wait()
        return following(*arguments)

    def send(client, turn):
        return client.post("/page/reply", json={"turn": turn, "text": "no"}, headers=person.headers).status_code

    monkeypatch.setattr(Turns, "next", together)
    with ThreadPoolExecutor(2) as pool:
        for turn in range(3):
            assert sorted(pool.map(send, clients, [turn, turn])) == [200, 409]
    assert replies(person.result) == ["no"] * 3


def test_a_models_question_is_answered_on_another_replica(database, serve, scripted_model, write):
    table = "disease,finding,frequency\nA,cough,0.9\nB,cough,0.9\nA,fever,0.8\nB,fever,0.1\n"
    model = scripted_model({"question": "Have you had a fever at all?"})
    settings = Settings(scorer="paper", reword=True, theta=1, gate=-100, entropy_band=0)
    options = {"kb": write("kb.csv", table), "settings": settings, "model": model, "database": database}
    question = say(serve(**options), "I'm a woman of 30 with a cough")
    assert question == "Have you had a fever at all?"
    answer = say(serve(**options), "I'm a woman of 30 with a cough", question, "yes")
    assert "Possible explanation" in answer
    assert "could not match" not in answer


def test_the_command_line_shares_the_database_but_http_cannot_reach_its_own(database, serve, visit, cotc, monkeypatch):
    monkeypatch.setenv("COTC_DATABASE", database)
    client = serve(database=None)
    person = visit(client, "A cough \0 and a 'fever'; -- %s ?")
    person.post("reply", text="no \0").raise_for_status()
    monkeypatch.setattr("secrets.token_hex", lambda size: "guessed")
    assert cotc("consult", "--kb", "common", "--text", STORY)[0] == 0
    terminal, page = json.loads(cotc("saved", "list", "--json")[1])
    assert (terminal["from"], page["from"]) == ("terminal", "page")
    with monkeypatch.context() as patch:
        patch.setattr("cotc_graph_agent.server.consultations._key", lambda token: terminal["id"])
        for method in ("GET", "DELETE"):
            assert client.request(method, "/page/consultation", headers=person.headers).status_code == 404
    result = json.loads(cotc("consult", "--resume", page["id"], "--json", typed="my throat hurts\n")[1])
    assert replies(result) == replies(person.result) == ["no \0", "my throat hurts"]
    assert cotc("saved", "delete", page["id"])[1] == "Deleted 1.\n"
    assert person.get().status_code == 404


def test_postgres_holds_one_checkpoint_a_consultation_and_nothing_once_expired(postgres, serve, visit, until):
    def rows():
        tables = ("cotc_consultations", "checkpoints", "checkpoint_blobs", "checkpoint_writes")
        with psycopg.connect(postgres) as connection:
            return [connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables]

    client = serve(database=postgres)
    person = visit(client)
    for _ in range(3):
        person.post("reply", text="no").raise_for_status()
    assert rows()[:2] == [1, 1]
    say(client, STORY)
    with closing(open_store(postgres)) as store:
        store.sweep(chat_copies=0)
    assert rows()[:2] == [1, 1]
    client.delete("/page/consultation", headers=person.headers)
    brief = serve(database=postgres, expire_hours=0.3 / 3600)
    visit(brief), say(brief, STORY)
    until(lambda: rows() == [0, 0, 0, 0])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda url: url.replace("0pen", "0pen-wrong"), "refused the user or the password"),
        (lambda url: url + "_missing", "does not exist"),
        (lambda url: url + "?sslmode=require", "cannot be reached"),
        (lambda url: url.replace("0pen", "0pen%zz"), "malformed"),
        (lambda url: url.replace("postgresql", "postgresql+psycopg"), "no known kind"),
        (lambda url: url.removeprefix("postgresql://"), "no known kind"),
    ],
)
def test_a_wrong_url_gets_a_short_error_without_the_password(change, cause, cluster, cotc):
    code, out, error = cotc("serve", "--port", 0, "--database", change(cluster.url()))
    assert (code, error.count("\n"), cause in error) == (2, 1, True)
    assert "s3same" not in out + error
