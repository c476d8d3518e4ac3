"""Databases that an earlier release wrote must open. Each holds three consultations in which "no" was answered."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from cotc_graph_agent.storage.store import FORMAT

FORMATS = Path(__file__).parents[1] / "storage/formats"


@pytest.mark.parametrize("same_base", [True, False], ids=["same base", "changed base"])
@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_saved_consultations_open_and_go_on(number, same_base, database, common, cotc, serve, monkeypatch):
    kind = "postgres" if database.startswith("postgresql:") else "sqlite"
    script = (FORMATS / f"{number}/consultations.{kind}.sql").read_text()
    script += f"UPDATE cotc_consultations SET kb_sha256 = '{common.sha256 if same_base else 'another'}';"
    if kind == "postgres":
        with psycopg.connect(database) as connection:
            connection.execute(script)
    else:
        Path(database).parent.mkdir()
        with closing(sqlite3.connect(database)) as connection:
            connection.executescript(script)
    monkeypatch.setenv("COTC_DATABASE", database)

    rows = json.loads(cotc("saved", "list", "--json")[1])
    assert [(row["from"], row["status"]) for row in rows] == [
        ("page", "waiting"),
        ("terminal", "finished"),
        ("terminal", "waiting"),
    ]
    assert "Step by step" in cotc("saved", "show", "bbbb")[1]
    resumed = json.loads(cotc("consult", "--resume", "aaaa", "--json", typed="I have a headache\n")[1])
    assert (resumed["trends"][0]["series"], resumed["settings"]["top"]) == ("creatinine", 2)
    client, headers = serve(database=database), {"X-Consultation": "token"}
    client.post("/page/reply", json={"turn": 1, "text": "I have a headache"}, headers=headers).raise_for_status()
    for result in (resumed, client.get("/page/files/result.json", headers=headers).json()):
        assert [turn["reply"] for turn in result["dialogue"]] == ["no", "I have a headache"]
        assert ("kb-changed" in result["flags"]) is not same_base
