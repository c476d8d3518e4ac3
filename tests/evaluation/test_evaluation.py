import json

import numpy as np
import pytest
from sklearn.metrics import f1_score, recall_score

from cotc_graph_agent import Settings
from cotc_graph_agent.evaluation.ablations import model_alone
from cotc_graph_agent.evaluation.cases import Hidden
from cotc_graph_agent.evaluation.generator import generate
from cotc_graph_agent.evaluation.judging import Gold
from cotc_graph_agent.evaluation.metrics import calibration_error, macro_scores, mean_of
from cotc_graph_agent.evaluation.simulated import SimulatedPatient
from cotc_graph_agent.graph.agent import Agent

TABLE = "disease,finding,frequency\nFlu,a,0.9\nFlu,b,0.2\nCold,a,0.3\nCold,b,0.9\nGout,c,0.9\n"


def test_gold_matching():
    entry = {
        "id": "aml",
        "name": "Acute myeloid leukemia",
        "synonyms": ["AML"],
        "broader": ["leukaemia"],
        "xrefs": ["OMIM:1"],
    }
    assert Gold(names=["Leukemias"]).rank_in([entry]) == 1
    assert Gold(names=["Leukemias"]).rank_in([entry], broader=False) is None
    assert Gold(names=["x"], ids=["OMIM:1"]).rank_in([entry]) == 1
    assert Gold(names=["AML"], ids=["OMIM:2"]).rank_in([entry]) is None


def test_metrics_against_independent_answers():
    truth, predicted = np.random.default_rng(0).integers(6, size=50), np.random.default_rng(1).integers(8, size=50)
    options = {"labels": np.unique(truth), "average": "macro"}
    assert macro_scores(truth, predicted) == pytest.approx(
        (recall_score(truth, predicted, **options), f1_score(truth, predicted, **options))
    )
    assert calibration_error(np.array([0.9, 0.9, 0.3, 0.3]), np.array([1, 0, 0, 0])) == pytest.approx(0.35)
    interval = mean_of([0, 1] * 200)
    assert (interval["low"], interval["high"]) == pytest.approx((0.451, 0.549), abs=0.01)


def test_eval_counts_lacking_diseases_and_errors_as_misses(cotc, write, tmp_path):
    cases = [
        {"id": 1, "present": ["a"], "gold": {"names": ["flu"]}},
        {"id": 2, "present": ["a"], "gold": {"names": ["Cold"]}},
        {"id": 3, "present": ["a"], "gold": {"names": ["Wobbles"]}},
        {"id": 4, "age": -1, "gold": {"names": ["Flu"]}},
    ]
    path, kb = write("cases.jsonl", "\n".join(map(json.dumps, cases))), write("kb.csv", TABLE)
    report = json.loads(cotc("eval", path, "--kb", kb, "--json", "--ablations", "--plots", tmp_path / "plots")[1])
    figures = {name: figure["value"] for name, figure in report["figures"].items()}
    assert (figures["top_1"], figures["top_2"], figures["mean_reciprocal_rank"], figures["in_knowledge_base"]) == (
        0.25,
        0.5,
        0.375,
        0.75,
    )
    assert [miss["id"] for miss in report["misses"]] == [2, 3, 4]
    assert report["misses"][0]["sunk_by"] == [{"label": "a", "behind_leader": -1.1}]  # ln(0.3 / 0.9)
    assert {"no TSA", "no questions", "25% of edges", "paper scorer"} <= report["ablations"].keys()
    assert (tmp_path / "plots/ablations.png").read_bytes().startswith(b"\x89PNG")
    assert "sunk_by: a -1.1" in cotc("eval", path, "--kb", kb, "--misses")[1]


def test_the_simulated_patient_affirms_broader_findings_only(common):
    patient = SimulatedPatient(Agent(common, Settings()), Hidden(present=["cough_productive"], text="No fever."))
    asked = [{"id": common.finding_ids[common.find(key)]} for key in ("cough", "sputum_rusty", "fever")]
    assert list(patient.reply({"findings": asked}).values()) == ["present", "absent", "absent"]


def test_generated_cases_are_seeded_labelled_and_need_their_trends(cotc, write, common):
    cases = list(generate(common, 30, seed=1))
    assert cases == list(generate(common, 30, seed=1)) != list(generate(common, 30, seed=2))

    def top_10(cases):
        report = json.loads(
            cotc(
                "eval",
                write("c.jsonl", "\n".join(map(json.dumps, cases))),
                "--kb",
                "common",
                "--questions",
                0,
                "--json",
            )[1]
        )
        assert (report["drawn_from_our_knowledge_base"], report["errors"]) == (30, 0)
        return report["figures"]["top_10"]["value"]

    assert top_10(cases) > top_10([case | {"record": None} for case in cases]) + 0.1


def test_the_model_alone(common, scripted_model, tmp_path):
    model = scripted_model("1. Flu: p=0.7 - fever\n2. **Wobbles**: p=0.3 - cough", "I cannot say.")
    record = {"series": [{"key": "crp", "unit": "mg/L", "points": [{"time": "2024-01-31", "value": 80}]}]}
    case = json.dumps({"text": "fever", "record": record, "hidden": {"text": "secret"}, "gold": {"names": ["secret"]}})
    first, second = model_alone(Agent(common, Settings(), model), [(1, case), (2, case)], tmp_path, narratives=True)
    assert [(entry["name"], entry["probability"]) for entry in first["ranking"]] == [
        ("Influenza", 0.7),
        ("Wobbles", 0.3),
    ]
    assert second["error"] == "malformed answer"
    assert '"trends"' in model.prompts[0]
    assert "2024" not in model.prompts[0]
    assert "secret" not in model.prompts[0]
