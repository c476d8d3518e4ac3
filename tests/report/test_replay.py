import json

import pytest

from cotc_graph_agent import create_graph, load_record

TABLE = "disease,finding,frequency\nA,HP:0012735,0.9\nB,HP:0012735,0.3\n"


@pytest.fixture
def replay(cotc, write):
    return lambda result, *flags: cotc("replay", write("result.json", json.dumps(result)), *flags)


def test_a_consultation_matches(replay, result):
    assert replay(result)[:2] == (0, "The result matches: trends, ranking and urgency.\n")


@pytest.mark.parametrize(
    "flags", [["--scorer", "paper", "--set", "gamma=0.005"], ["--as-of", "2024-01-22", "--age", "57", "--sex", "male"]]
)
def test_settings_and_dates_are_replayed(flags, replay, cotc, labs):
    text = "tired; my potassium is 7.2 mmol/L. Did my creatinine jump suddenly?"
    result = json.loads(cotc("rank", labs, "--kb", "common", "--text", text, "--json", *flags)[1])
    assert replay(result)[0] == 0


def test_what_a_model_read_is_replayed_without_it(replay, scripted_model, labs):
    model = scripted_model({"steps": [{"routine": "spline", "series": ["creatinine"]}]})
    request = {"messages": [("user", "tired")], "record": load_record(labs)}
    result = create_graph(model=model, kb="common").invoke(request)["result"]
    assert "spline" in result["script"]
    assert replay(result)[0] == 0


@pytest.mark.parametrize(
    ("path", "value", "place"),
    [
        (("ranking", 0, "probability"), 0.001, "ranking[0].probability was 0.001"),
        (("urgency",), None, "urgency was None"),
        (("findings", 0, "status"), "absent", "ranking["),
        (("inputs", "record", "series", 0, "points", -1, "value"), 77.0, "trends["),
    ],
)
def test_a_changed_result_does_not_match(path, value, place, replay, result):
    holder = result
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    code, out, _ = replay(result, "--json")
    assert (code, json.loads(out)["matches"]) == (1, False)
    assert place in out


def test_a_users_base_is_asked_for_and_its_change_is_named(replay, cotc, write, own_cache):
    base = write("kb.csv", TABLE)
    result = json.loads(cotc("rank", "--kb", base, "--text", "cough and crushing chest pain, sweating", "--json")[1])
    assert result["urgency"] == "emergency"
    assert "--kb PATH" in replay(result)[2]
    assert replay(result, "--kb", base)[0] == 0
    code, out, _ = replay(result, "--kb", write("kb.csv", TABLE.replace("0.3", "0.6")))
    assert (code, "knowledge base is not the one" in out) == (1, True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "result format 1"),
        ({"inputs": None}, "`inputs` is missing or damaged"),
        ({"findings": [{}]}, "`findings.0.id`"),
        ({"settings": {"top": 0}}, "setting top"),
        ({"as_of": "soon"}, "`as_of`"),
    ],
)
def test_a_damaged_result_is_refused(change, cause, replay, result):
    code, _, error = replay(result | change)
    assert (code, cause in error) == (2, True)


@pytest.mark.parametrize("content", [b"", b"[]", b"{}", b"\xff\x00\xfe"])
def test_what_is_no_result_is_refused(content, cotc, write):
    code, _, error = cotc("replay", write("other.json", content))
    assert (code, "cotc rank --json" in error) == (2, True)
