"""Files that an earlier release wrote must open. Never regenerate one: a new format gets a new folder.

tests/server/test_stored_formats.py opens the databases.
"""

import json
from pathlib import Path

import pytest

from cotc_graph_agent import load_kb, load_record
from cotc_graph_agent.report.files import FORMATS
from cotc_graph_agent.report.replay import read_result


@pytest.fixture(params=sorted(Path(__file__).with_name("formats").iterdir()), ids=lambda folder: folder.name)
def folder(request, own_cache):
    return request.param


def test_a_record(folder):
    record = load_record(folder / "record.json")
    creatinine = next(series for series in record.series if series.key == "creatinine")
    assert [point.value for point in creatinine.points] == pytest.approx([0.905, 1.097, 1.403], abs=0.002)
    assert (record.age, record.sex, record.conditions[0].icd10, len(record.series)) == (58, "female", "E11.9", 2)


def test_a_users_knowledge_base(folder, cotc):
    result = json.loads(cotc("rank", "--kb", folder / "clinic.kb", "--text", "fever, azure tongue", "--json")[1])
    assert [entry["name"] for entry in result["ranking"]] == ["Alpha fever", "Beta fever"]


def test_a_result(folder, cotc):
    saved = read_result(folder / "result.json")
    assert all("Alpha fever" in FORMATS[name].render(saved) for name in ("report.html", "report.md", "fhir.json"))
    replayed = json.loads(cotc("replay", folder / "result.json", "--kb", folder / "clinic.kb", "--json")[1])
    # Its figures may move as the scorer is tuned, but its inputs must still lead to the same disease.
    assert not [line for line in replayed["differences"] if line.startswith(("ranking[0] ", "ranking had"))]


def test_a_review_sheet(folder, cotc, tmp_path):
    base, overlay = folder / "clinic.kb", tmp_path / "overlay.kb"
    assert (
        "6 accepted, 1 rejected"
        in cotc("kb", "review", "merge", folder / "sheet.csv", "--kb", base, "--into", overlay)[1]
    )
    assert load_kb(base, overlay=overlay).stats()["edges"] == load_kb(base).stats()["edges"] - 1
