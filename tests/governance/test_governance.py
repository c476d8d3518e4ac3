import re

import pytest

from cotc_graph_agent import load_kb
from cotc_graph_agent.governance.check import check
from cotc_graph_agent.governance.review import tally
from cotc_graph_agent.governance.sheets import read_sheet, write_sheet
from cotc_graph_agent.knowledge.entries import disease_report

pytestmark = pytest.mark.usefixtures("own_cache")
SNIFFLES = """[sniffles]
name: Sniffles
system: ent
urgency: self-care
lasts: days 100
female: 100
findings: sneezing 90, fever 20"""
FINDING = "[zing]\nlabel: Zing\nkind: symptom\nsystem: ent\nbase: 1\n"


@pytest.mark.parametrize(
    ("addition", "problem"),
    [
        (", sneezzing 5", r"mine.kb:7: .* unknown finding"),
        (", sneezing 5", "listed twice"),
        (", knee_pain 90", "mine.kb:7: .* anatomy"),
        (", creatinine.high.progressive 90", "time"),
        (", shock 40", "severity"),
        (", testicular_pain 5", "male only"),
        (", high_fever 5\nagainst: fever", "argues against it"),
        (", sudden_onset 90, gradual_onset 90", "exclude each other"),
        ("\nicd10: Q99.999", "not an ICD-10-CM code"),
        ("\n" + SNIFFLES.replace("niffles", "nuffles"), r"mine.kb:8: \[snuffles\] cannot be told from"),
        ("\n[other]\nname: sniffle\nfindings: cough 5", "the name 'sniffle'"),
        (f"\n{FINDING}say: pyrexia", r"mine.kb:8: .* the phrase 'pyrexia'"),
        ("\n" + FINDING.replace("Zing", "Fever"), "the label"),
        (f"\n{FINDING}hpo: HP:9999999", "not a current HPO term"),
        (f"\n{FINDING}parents: zing", "its own ancestor"),
    ],
)
def test_each_check_can_fail(write, addition, problem):
    assert re.search(problem, "\n".join(check(str(write("mine.kb", SNIFFLES + addition)))))


def test_a_sound_base_passes(cotc, write):
    assert cotc("kb", "check", "--kb", write("mine.kb", SNIFFLES))[:2] == (0, "0 problems.\n")
    assert cotc("kb", "check", "--kb", write("mine.kb", SNIFFLES + ", shock 40"))[0] == 1


def test_kappa_of_a_worked_example():
    # 20 agreed accepts and 15 agreed rejects of 50: observed 0.7, chance 0.5.
    pairs = [("yes", "yes")] * 20 + [("yes", "no")] * 5 + [("no", "yes")] * 10 + [("no", "no")] * 15
    result = tally([{"rater:a": a, "rater:b": b} for a, b in pairs])
    assert (result.kappa, len(result.accepted), len(result.disputed)) == (pytest.approx(0.4), 20, 15)


def test_samples_are_seeded_and_a_holdout_takes_whole_diseases(cotc, tmp_path, common):
    for name, flags in {"a": ["--seed", 1], "b": ["--seed", 1], "c": ["--seed", 2], "held": ["--holdout"]}.items():
        cotc("kb", "review", "sample", "--out", tmp_path / name, *flags)
    assert read_sheet(tmp_path / "a") == read_sheet(tmp_path / "b") != read_sheet(tmp_path / "c")
    assert len({row["disease"] for row in read_sheet(tmp_path / "held")}) == round(len(common.disease_ids) / 10)
    assert cotc("kb", "review", "sample", "--out", tmp_path / "a")[0] == 2


def test_from_a_text_to_a_merged_overlay(cotc, write, tmp_path, scripted_model, monkeypatch):
    kb, text = write("mine.kb", SNIFFLES), write("text.txt", "=Sniffles brings cough, headache, nausea and shock.")
    said = [
        ("cough", "=Sniffles brings cough"),
        ("headache", "headache"),
        ("nausea", "nausea"),
        ("shock", "shock"),
        ("rash", "made up"),
        ("zorp", "and"),
    ]
    model = scripted_model(
        {"edges": [{"disease": "Sniffles", "finding": f, "percent": 30, "quote": quote} for f, quote in said]}
    )
    monkeypatch.setattr("cotc_graph_agent.language.model.chat_model", lambda *_: model)
    sheet, disputes, overlay = (tmp_path / name for name in ("sheet.csv", "disputes.csv", "overlay.kb"))

    out = cotc("kb", "propose", text, "--kb", kb, "--model", "m", "--out", sheet)[1]
    assert all(reason in out for reason in ("severity", "not in the text", "unknown finding"))
    assert ",'=Sniffles" in sheet.read_text()
    verdicts = {"cough": ("accept", "accept"), "headache": ("accept", "reject"), "nausea": ("reject", "accept")}
    rows = [
        row | dict(zip(("rater:a", "rater:b"), verdicts.pop(row["finding"]), strict=True)) for row in read_sheet(sheet)
    ]
    write_sheet(
        sheet,
        [*rows, {"disease": "sniffles", "finding": "fever", "percent": "20", "rater:a": "no", "rater:b": "no"}],
        [],
    )

    assert "2 disputed" in cotc("kb", "review", "score", sheet, "--disputes", disputes)[1]
    write_sheet(
        disputes,
        [row | {"adjudication": "accept" * (row["finding"] == "headache")} for row in read_sheet(disputes)],
        [],
    )
    cotc("kb", "review", "merge", sheet, disputes, "--kb", kb, "--into", overlay)
    merged = load_kb(kb, overlay=overlay)
    labels = {edge["label"] for edge in disease_report(merged, 0)["findings"] if "lasts" not in edge["id"]}
    assert labels == {"Sneezing", "Cough", "Headache"}
