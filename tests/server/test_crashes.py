"""Real processes get SIGKILL at seeded points, and must end where an undisturbed consultation does."""

import json
import os
import random
import re
import signal
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from cotc_graph_agent.storage import open_store

STORY = "I'm a 34-year-old woman with a cough and a fever."
REPLIES = ["no", "my throat hurts", "yes", "not sure", "no", "yes", "no", "no"]
# Files, and about how many calls and returns one or two turns make in them.
PLACES = [
    (["graph/nodes.py"], 40),
    (["cotc_graph_agent/scoring/"], 300),
    (["checkpoint/sqlite/", "checkpoint/postgres/"], 100),
    (["storage/sqlite.py", "storage/postgres.py", "storage/sql.py"], 100),
    (["cli/consult.py", "server/page.py"], 60),
]


def kill_points(seed):
    chance = random.Random(seed)
    return [(places, chance.randint(1, most)) for places, most in chance.sample(PLACES, len(PLACES))]


def outcome(result):
    return {key: result[key] for key in ("dialogue", "findings", "ranking", "questions")}


def stored(database):
    with closing(open_store(database)) as store:
        (entry,) = store.entries()
        return entry.id, [turn["reply"] for turn in store.load(entry.id, entry.door).state.get("dialogue", [])]


@pytest.mark.parametrize("seed", range(3))
def test_the_terminal_keeps_every_acknowledged_answer(seed, launch, tmp_path):
    def consult(*arguments, replies, **options):
        return launch("consult", "--json", "--arity", "1", *arguments, typed="\n".join([*replies, "stop\n"]), **options)

    expected = json.loads(consult("--text", STORY, "--database", "memory", replies=REPLIES).wait())
    database, opening, kept = tmp_path / "cotc.db", ["--text", STORY], []
    for point in kill_points(seed):
        process = consult(*opening, "--database", database, replies=REPLIES[len(kept) :], kill_at=point)
        process.wait()
        assert "killed in" in process.log
        acknowledged = len(kept) + max(process.log.count("\nWhy: ") - 1, 0)
        key, kept = stored(database)
        assert kept in (REPLIES[:acknowledged], REPLIES[: acknowledged + 1]), process.log
        opening = ["--resume", key]
    result = json.loads(consult(*opening, "--database", database, replies=REPLIES[len(kept) :]).wait())
    assert outcome(result) == outcome(expected)


@pytest.mark.parametrize("seed", range(1))
def test_the_server_keeps_every_acknowledged_answer(seed, database, launch, visit):
    def server(**options):
        return launch("serve", "--port", "0", "--arity", "1", **{"COTC_DATABASE": database} | options)

    calm = visit(server(COTC_DATABASE="memory").client(), STORY)
    for words in REPLIES:
        calm.post("reply", text=words).raise_for_status()
    person = None
    for point in [*kill_points(seed), None]:
        process = server(kill_at=point)
        person = person or visit(process.client(), STORY)
        person.client = process.client()
        try:
            # The client cannot know whether its last answer arrived, so it sends that again.
            while (turn := person.view["turn"]) < len(REPLIES):
                if person.post("reply", text=REPLIES[turn]).status_code != 200:
                    person.view = person.get().json()
                    assert person.view["turn"] == turn + 1
        except httpx.TransportError:
            process.wait()
            assert stored(database)[1] in (REPLIES[:turn], REPLIES[: turn + 1])
        assert ("killed in" in process.log) is bool(point)
    assert outcome(person.result) == outcome(calm.result)


@pytest.mark.parametrize("key", ["Ctrl-C", "Ctrl-D"])
def test_leaving_a_terminal_says_how_to_resume(key, launch, until, cotc, tmp_path, monkeypatch):
    monkeypatch.setenv("COTC_HOME", str(tmp_path / "home"))
    keyboard, terminal = os.openpty()
    process = launch("consult", "--text", STORY, typed=Path(os.ttyname(terminal)), COTC_HOME=str(tmp_path / "home"))
    os.write(keyboard, b"no\n")
    until(lambda: process.log.count("\n> ") == 2)
    if key == "Ctrl-C":
        process.kill(signal.SIGINT)
    else:
        os.write(keyboard, b"\x04")
    process.wait()
    os.close(keyboard), os.close(terminal)
    command = re.search(r"Saved. To go on later: cotc (.*)\nexit 130\n$", process.log)[1]
    result = json.loads(cotc(*command.split(), "--json", typed="my throat hurts\n")[1])
    assert [turn["reply"] for turn in result["dialogue"]] == ["no", "my throat hurts"]
