import json
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
LABS = EXAMPLES / "labs.csv"
HIDDEN = {
    "id": "h",
    "text": "25-year-old woman with a headache",
    "hidden": {"text": "Recurrent throbbing headaches on one side, severe, with nausea and photophobia."},
}


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_the_demo(cotc):
    code, out, err = cotc(
        "consult", LABS, "--text", "58 year old man, tired, ankles swelling", "--simulate", EXAMPLES / "story.txt"
    )
    assert code == 0
    assert all(part in err for part in ("Creatinine rose", "Leading explanations", "Why:", "> "))
    assert all(part in out for part in ("Step by step", "Knowledge-base row", "not a diagnosis"))


def test_consult_reads_typed_replies_and_ends_with_the_input(cotc):
    code, out, _ = cotc("consult", "--json", "--arity", 1, typed="I'm a man of 30 with a sore throat\nyes\n")
    result = json.loads(out)
    assert (code, result["questions"], result["stop"], result["age"]) == (0, 1, "stopped", 30)


def test_rank_and_trends(cotc):
    result = json.loads(cotc("rank", LABS, "--text", "tired", "--top", 3, "--age", 58, "--sex", "male", "--json")[1])
    assert len(result["ranking"]) == 3
    assert result["kb"]["sha256"] == json.loads(cotc("kb", "stats", "--json")[1])["sha256"]
    report = json.loads(cotc("trends", LABS, "--ask", "did my creatinine jump suddenly?", "--json")[1])
    assert any("change" in trend["estimand"] and "point" in trend["estimand"] for trend in report["trends"])
    assert "Creatinine rose" in cotc("trends", LABS)[1]


def test_kb_commands(cotc):
    listed = json.loads(cotc("kb", "list", "--kb", "common", "--json")[1])
    assert set(listed[0]) == {"id", "name", "synonyms", "broader", "icd10", "xrefs"}
    assert "Model-written" in cotc("kb", "show", "heart attack", "--kb", "common")[1]
    assert json.loads(cotc("kb", "show", "HP:0001945", "--json")[1])["label"] == "Fever"
    assert "ppendicitis" in json.loads(cotc("kb", "search", "apendicitis", "--kb", "common", "--json")[1])[0]["name"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rank"], "--text"),
        (["rank", "missing.csv"], "missing.csv"),
        (["rank", "--text", "cough", "--scorer", "magic"], "'clinical' or 'paper'"),
        (["rank", "--text", "cough", "--set", "colour=red"], "unknown setting"),
        (["rank", "--text", "cough", "--top", "0"], "top"),
        (["rank", "--text", "cough", "--kb", "nowhere"], "nowhere"),
        (["rank", "--text", "cough", "--as-of", "soon"], "YYYY-MM-DD"),
        (["rank", "--text", "cough", "--base-url", "http://127.0.0.1"], "--model"),
        (["batch", "missing.jsonl", "--out", "unused.jsonl"], "missing.jsonl"),
        (["kb", "show", "wobbles"], "search"),
    ],
)
def test_refusals_exit_2_with_the_remedy(cotc, arguments, message):
    code, out, err = cotc(*arguments)
    assert (code, out) == (2, "")
    assert message in err


@pytest.mark.parametrize("content", [b"", bytes(range(256)), b'{"series": [{"key": "creat'])
def test_an_unreadable_record_is_refused(cotc, write, content):
    code, _, err = cotc("rank", write("labs.dat", content))
    assert code == 2
    assert "labs.dat" in err


def test_a_batch_keeps_order_and_goes_on_past_bad_cases(cotc, write, tmp_path):
    write("labs.csv", LABS.read_text())
    cases = [
        HIDDEN,
        {"id": 2, "record": "labs.csv"},
        {"id": 3, "age": "old"},
        {"id": 4, "txet": "x"},
        {"id": 5, "record": "no.csv"},
        [1],
    ]
    path = write("cases.jsonl", "\n".join([*map(json.dumps, cases), "{broken", json.dumps({"id": 8, "text": "cough"})]))
    for workers in (1, 2):
        assert cotc("batch", path, "--out", tmp_path / f"{workers}.jsonl", "--workers", workers)[0] == 0
    results = lines(tmp_path / "1.jsonl")
    assert results == lines(tmp_path / "2.jsonl")
    assert [(r["id"], "error" in r) for r in results] == [
        ("h", False),
        (2, False),
        (3, True),
        (4, True),
        (5, True),
        (None, True),
        (None, True),
        (8, False),
    ]
    assert results[0]["questions"] > 0
    assert "igraine" in results[0]["ranking"][0]["name"]
    assert results[-1]["questions"] == 0


def test_hidden_and_gold_reach_the_agent_only_through_answers(cotc, write, tmp_path):
    plain = {key: HIDDEN[key] for key in ("id", "text")}
    path = write("cases.jsonl", "\n".join(map(json.dumps, [HIDDEN, plain, plain | {"gold": {"names": ["Gout"]}}])))
    cotc("batch", path, "--out", tmp_path / "out.jsonl", "--questions", 0)
    first, second, third = lines(tmp_path / "out.jsonl")
    assert first == second == third


def test_real_patients_get_trends_and_a_ranking(cotc, write, tmp_path, shared_data):
    from cotc_graph_agent.records import list_patients

    folder = shared_data / "records/mimic-iv-demo"
    cases = [{"id": patient, "record": str(folder), "patient": patient} for patient in list_patients(folder)]
    cotc("batch", write("cases.jsonl", "\n".join(map(json.dumps, cases))), "--out", tmp_path / "out.jsonl")
    results = lines(tmp_path / "out.jsonl")
    assert len(results) == 100
    assert [result["id"] for result in results if not (result.get("trends") and result.get("ranking"))] == []
