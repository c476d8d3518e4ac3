"""A short seeded run of `tools/fuzz.py`, and each fault that it or oddly saved files have shown."""

import importlib
import json
from collections import Counter
from itertools import islice
from pathlib import Path

import pytest

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.governance.sheets import read_sheet
from cotc_graph_agent.knowledge.importers import read_edge_table
from cotc_graph_agent.knowledge.schema import Source
from cotc_graph_agent.tsa import load_cohort

TRIALS = dict.fromkeys(("table", "json", "hl7", "mimic", "screen", "cohort", "sheet"), 150)
TRIALS |= dict.fromkeys(("workbook", "trends", "cases", "edges", "authors-kb", "replay", "text"), 40)
TRIALS |= {"kb": 12, "conversation": 12}


@pytest.fixture
def fuzz(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "tools")
    module = importlib.import_module("fuzz")
    monkeypatch.setattr(module, "SLOW_SECONDS", float("inf"))
    return module


@pytest.mark.parametrize("target", TRIALS)
def test_any_input_gives_a_result_or_a_refusal(fuzz, tmp_path, target):
    outcomes = Counter(outcome for outcome, _ in islice(fuzz.trials(target, 0, tmp_path), TRIALS[target]))
    assert set(outcomes) - {"refused"} == {"result"}


def test_the_fuzzer_covers_each_target_and_sees_a_crash(fuzz, tmp_path, monkeypatch):
    assert TRIALS.keys() == fuzz.TARGETS.keys()
    monkeypatch.setitem(fuzz.TARGETS, "frail", fuzz.Target("n", lambda: ["12"], lambda path: int(path.read_bytes())))
    assert any("ValueError" in outcome for outcome, _ in islice(fuzz.trials("frail", 0, tmp_path), 30))


@pytest.mark.parametrize(
    ("target", "old", "new", "cause"),
    [
        ("authors-kb", '"\\u75c50"', '""', "blank"),
        ("kb", "ages: 0.2", "ages: 1e39", "ages"),
        ("json", '"count": 1', f'"count": {10**30}', "count"),
        ("replay", '"count": 1', f'"count": {10**30}', "large number"),
        ("replay", '"questions": 0', f'"questions": {10**400}', "large number"),
    ],
    ids=range(5),
)
def test_past_crashes_are_refusals(fuzz, write, target, old, new, cause):
    file, seeds, run = fuzz.TARGETS[target]
    with pytest.raises(InputError, match=cause):
        run(write(file, seeds()[0].replace(old, new)))


def test_an_edge_table_joins_spellings_of_one_name_and_takes_na_for_blank(write):
    text = "disease,finding,frequency,prevalence\nCrohn's disease,a,NA,1\xa0200\ncrohn’s  disease,b,0.5,\n"
    (disease,) = read_edge_table(write("kb.csv", text), Source()).diseases.values()
    assert (disease.name, disease.rate, [e.frequency for e in disease.edges]) == ("Crohn's disease", 1200, [None, 0.5])


@pytest.mark.parametrize(
    ("text", "cause"),
    [('disease,finding,prevalence\nFlu,a,"1,200"\n', "decimals or thousands"), ("disease,finding,phi,phi\n", "two")],
)
def test_an_ambiguous_edge_table_is_refused(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_edge_table(write("kb.csv", text), Source())


def test_a_review_sheet_as_a_spreadsheet_saves_it(write):
    text = "Review\r\nDisease;Finding;Percent;sheet_version;rater:zoë\r\nflu;fever;12,5;1,0;accept\r\n;;;;\r\n"
    (row,) = read_sheet(write("sheet.csv", text.encode("cp1252")))
    assert (row["percent"], row["rater:zoë"]) == ("12.5", "accept")


def test_a_cohort_as_a_spreadsheet_saves_it(write):
    text = "Export\npatient;date;test;value\na;02.01.2000;Creatinine.;1,25\na;13.01.2000;creatinine;1,250\n"
    cohort = load_cohort(write("cohort.csv", (text + "a;14.01.2000;creatinine;<1\n").encode("utf-16")))
    assert cohort.series == {"creatinine": {"a": [(1, 1.25), (12, 1.25)]}}
    assert [skip["count"] for skip in cohort.skipped] == [1]


def test_a_case_with_a_repeated_key_or_a_second_object_is_an_error(cotc, write, tmp_path):
    lines = ['{"id": 1, "text": "cough"}', '{"text": "cough", "text": "rash"}', '{"id": 3} {"id": 4}']
    cotc("batch", write("cases.jsonl", "\n".join(lines)), "--out", tmp_path / "out", "--kb", "common")
    first, second, third = map(json.loads, (tmp_path / "out").read_text().splitlines())
    assert (bool(first["ranking"]), "twice" in second["error"], "several" in third["error"]) == (True, True, True)
