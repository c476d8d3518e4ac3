import json
import subprocess
import sys

import numpy as np
import pytest

from cotc_graph_agent import InputError, load_kb
from cotc_graph_agent.knowledge.entries import disease_report
from cotc_graph_agent.knowledge.load import built_in
from cotc_graph_agent.knowledge.schema import name_key

pytestmark = pytest.mark.usefixtures("own_cache")
OWN = "[wobbles]\nname: Wobbles\nurgency: routine\nfindings: fever 40,\n  cough 90!\nagainst: rash\n"


def edges(kb, name):
    return {edge["id"]: edge for edge in disease_report(kb, kb.find_disease(name))["findings"]}


def test_the_built_in_base_has_the_papers_scale(monkeypatch):
    monkeypatch.delenv("COTC_CACHE")
    kb = built_in("all")
    stats = kb.stats()
    assert stats["common"] >= 700
    assert stats["diseases"] >= 9948
    assert stats["findings"] >= 8673
    assert stats["trend_edges"] >= 1500
    written = kb.edge_finding[~kb.rare[kb.edge_disease]]
    assert len({kb.finding(f).analyte for f in np.unique(written).tolist()} - {""}) >= 100
    marfan = kb.disease(kb.find_disease("OMIM:154700"))
    assert (marfan.layer, "ORPHA:558" in marfan.xrefs) == ("common", True)


def test_own_format_keeps_each_edges_line(write):
    found = edges(load_kb(write("mine.kb", OWN)), "Wobbles")
    assert (found["HP:0012735"]["row"], found["HP:0012735"]["cardinal"], found["HP:0001945"]["frequency"]) == (
        "mine.kb:5",
        True,
        0.4,
    )
    assert sum(edge["against"] for edge in found.values()) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OWN.replace("cough", "couhg"), r"mine.kb:5.*did you mean cough"),
        (OWN.replace("40", "140"), r"mine.kb:4.*percentage"),
        (OWN.replace("routine", "soon"), r"mine.kb:3.*use one of"),
        (OWN + "colour: red\n", r"mine.kb:7.*unknown field"),
        (OWN + "lasts: days 50\n", r"mine.kb:7.*shares 100"),
        ("[@file]\nversion: 2\n" + OWN, "format version 1"),
        ("name: x", "mine.kb:1"),
        ("", "no `.key.` stanza"),
        (b"\xff\xfe\x00\x01", "not UTF-8"),
    ],
)
def test_faults_name_their_line(write, text, message):
    with pytest.raises(InputError, match=message):
        load_kb(write("mine.kb", text))


def test_an_overlay_adds_corrects_and_retires(write, common):
    flu, cold = (common.disease_ids[common.find_disease(name)] for name in ("influenza", "common cold"))
    kb = load_kb(
        "common", overlay=write("ours.kb", f"{OWN}[{flu}]\nfindings: fever 12\nremove: cough\n[{cold}]\nretired: yes\n")
    )
    found = edges(kb, "influenza")
    assert (found["HP:0001945"]["frequency"], found["HP:0001945"]["row"]) == (0.12, "ours.kb:8")
    assert found.keys() == edges(common, "influenza").keys() - {"HP:0012735"}
    assert cold not in kb.disease_ids
    assert "wobbles" in kb.disease_ids
    assert kb.sha256 != common.sha256


@pytest.mark.parametrize(
    "table",
    [
        "disease,finding,frequency\nFlu,x,0.5\nFlu,y,\n",
        "\ufeffMy edges\r\n\r\nDisease;Finding;Frequency\r\nFlu; x ;0,5\r\n;;\r\nFlu;y;\r\n",
        "finding\tdisease\tfrequency\nx\tFlu\t50%\ny\tFlu\n".encode("utf-16"),
    ],
)
def test_a_table_of_edges_as_spreadsheets_save_it(write, table):
    kb = load_kb(write("kb.csv", table))
    assert (kb.disease_ids, kb.finding_ids, kb.edge_phi.tolist()) == (["Flu"], ["x", "y"], [0.75, 0.78])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "empty"),
        (b"\x00\x01\x02", "not text"),
        ("a,b\n1,2\n", "no header"),
        ("disease,finding\n", "at least one"),
        ("disease,finding,phi\nFlu,x,0.2\n", "kb.csv:2: phi"),
        ("disease,finding,frequency\nFlu,x,nan\n", "kb.csv:2: frequency"),
        ("disease,finding\nFlu,x\nFlu,x\n", "kb.csv:3.*twice"),
        ("disease,finding\nFlu,x\nCold", "kb.csv:3"),
        ('disease,finding\nFlu,"x', "quotes"),
    ],
)
def test_a_bad_table_is_refused(write, table, message):
    with pytest.raises(InputError, match=message):
        load_kb(write("kb.csv", table))


def test_the_authors_format(shared_data):
    path = shared_data / "records/cotcagent/batch_001_processed_diseases.json"
    kb, written = load_kb(path), json.loads(path.read_text())["疾病库"]
    first = edges(kb, written[0]["疾病ID"])
    assert set(kb.disease_ids) == {entry["疾病ID"] for entry in written}
    assert {f: e["cardinal"] for f, e in first.items()} == {
        s["symptom_name"]: s["specificity"] for s in written[0]["症状列表"]
    }


def test_a_newer_hpo_release_merges_same_named_entries(write, tmp_path):
    terms = [
        ("HP:0000118", "Root", ""),
        ("HP:9000001", "Blue elbows", "is_a: HP:0000118\nalt_id: HP:9000009"),
        ("HP:9000002", "Tall ears", "is_a: HP:0000118"),
    ]
    write(
        "hp.obo",
        "data-version: hp/releases/2031-01-01\n"
        + "".join(f"\n[Term]\nid: {i}\nname: {n}\n{rest}\n" for i, n, rest in terms),
    )
    rows = [
        "database_id|disease_name|qualifier|hpo_id|reference|evidence|frequency|aspect",
        "ORPHA:1|Syndrome, elbow||HP:9000001|A|TAS|3/4|P",
        "OMIM:1|Elbow syndrome||HP:9000009|B|PCS|4/5|P",
        "OMIM:1|Elbow syndrome||HP:9000002|B|IEA||P",
        "OMIM:2|Denied only|NOT|HP:9000002|B|PCS||P",
    ]
    write("phenotype.hpoa", "\n".join(rows).replace("|", "\t"))
    kb = load_kb("rare", hpo=tmp_path)
    assert (kb.disease_ids, kb.disease(0).xrefs, kb.versions) == (
        ["OMIM:1"],
        ["ORPHA:1", "OMIM:1"],
        {"hpo": "2031-01-01"},
    )
    assert {f: e["frequency"] for f, e in edges(kb, "ORPHA:1").items()} == {"HP:9000001": 0.75}


def test_the_cache_survives_racing_first_runs_and_damage(write, own_cache):
    path = write("mine.kb", OWN)
    code = f"from cotc_graph_agent import load_kb; print(load_kb({str(path)!r}).sha256)"
    racers = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert {racer.communicate()[0].strip() for racer in racers} == {load_kb(path).sha256}
    [cached] = own_cache.glob("*.npz")
    with np.load(cached, allow_pickle=False) as arrays:
        assert all(array.dtype != object for array in arrays.values())
    cached.write_bytes(cached.read_bytes()[:1000])
    assert load_kb(path).disease_ids == ["wobbles"]


def test_an_unwritable_cache_only_warns(write, monkeypatch):
    monkeypatch.setenv("COTC_CACHE", str(write("a-file", "") / "below"))
    with pytest.warns(UserWarning, match="COTC_CACHE"):
        assert load_kb(write("mine.kb", OWN)).disease_ids == ["wobbles"]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Crohn's disease", "disease, CROHN", True),
        ("Iron-deficiency anaemia", "iron deficiency anemia", True),
        ("Kidney stones", "kidney stone", True),
        ("Oesophageal tumours", "esophageal tumor", True),
        ("Hepatitis A", "Hepatitis B", False),
        ("Hypothyroidism", "Hyperthyroidism", False),
    ],
)
def test_names_compare_as_people_would(one, other, same):
    assert (name_key(one) == name_key(other)) is same
