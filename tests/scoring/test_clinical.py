import random

import numpy as np
import pytest

from cotc_graph_agent import Settings, load_kb
from cotc_graph_agent.knowledge.load import built_in
from cotc_graph_agent.resources import KB_DIR
from cotc_graph_agent.scoring import clinical, information
from cotc_graph_agent.scoring.types import Patient


def scores(kb, present=(), absent=(), **person):
    patient = Patient({kb.find(f): 1 for f in present}, {kb.find(f): 1 for f in absent}, **person)
    return clinical.score(kb, patient, Settings())


def test_a_table_gives_bayes_rule(write, own_cache):
    table = "disease,finding,frequency,prevalence\nflu,a,0.8,0.9\nflu,b,0.5,0.9\nmeasles,a,0.4,0.1\nmeasles,b,0.9,0.1\n"
    kb = load_kb(write("kb.csv", table))
    patient = Patient({kb.find("a"): 1}, {kb.find("b"): 1})
    flu, measles = 0.9 * 0.8 * (1 - 0.98 * 0.5), 0.1 * 0.4 * (1 - 0.98 * 0.9)
    assert clinical.score(kb, patient, Settings(prior_weight=1)).probabilities[0] == pytest.approx(
        flu / (flu + measles), abs=1e-6
    )


def test_it_asks_what_separates_the_leaders_not_what_they_share(write, own_cache):
    rows = [
        f"{d},{f},{p}"
        for d, last in (("a", 0.9), ("b", 0.1))
        for f, p in (("seen", 0.9), ("shared", 0.95), ("telling", last))
    ]
    kb = load_kb(write("kb.csv", "\n".join(["disease,finding,frequency", *rows])))
    patient = Patient({kb.find("seen"): 1})
    [gap] = information.ranked_gaps(kb, patient, clinical.score(kb, patient, Settings()))
    assert (kb.finding_ids[gap.finding], gap.favours, gap.against) == ("telling", (0,), (1,))
    assert gap.priority == pytest.approx(0.355, abs=0.005)  # H(0.49) - (H(0.882) + H(0.098)) / 2


@pytest.mark.parametrize("name", ["common", "all"])
def test_terms_add_up_to_the_energy_and_name_real_rows(name):
    kb, generator = built_in(name), random.Random(1)
    for _ in range(10):
        findings = generator.sample(kb.edge_finding.tolist(), 10)
        patient = Patient(
            dict.fromkeys(findings[:6], 0.8), dict.fromkeys(findings[6:], 1), complaint=findings[0], age=40, sex="male"
        )
        result = clinical.score(kb, patient, Settings())
        for disease in result.leaders(5):
            terms = result.terms(disease)
            assert sum(term["value"] for term in terms) == pytest.approx(result.energies[disease], abs=1e-9)
            for term in (t for t in terms if "frequency" in t and t["row"].startswith("diseases/")):
                file, line = term["row"].split(":")
                assert any(map(str.isdigit, (KB_DIR / file).read_text().splitlines()[int(line) - 1]))


def test_a_denial_counts_and_silence_does_not_count_as_one(common):
    flu = common.find_disease("influenza")
    silent, denied = (scores(common, ["cough"], absent).probabilities[flu] for absent in ([], ["fever"]))
    assert denied < 0.75 * silent


def test_a_parent_is_not_counted_again_with_its_child(common):
    disease = common.find_disease("aortic dissection")

    def finding_terms(present):
        return sum(term["value"] for term in scores(common, present).terms(disease) if term["kind"] == "present")

    assert finding_terms(["chest_pain", "chest_pain_to_back"]) < finding_terms(["chest_pain"]) + 0.8 * finding_terms(
        ["chest_pain_to_back"]
    )


def test_age_and_sex_move_the_ranking(common):
    croup, ectopic = common.find_disease("croup"), common.find_disease("ectopic pregnancy")
    assert (
        scores(common, ["cough"], age=2).probabilities[croup]
        > 20 * scores(common, ["cough"], age=60).probabilities[croup]
    )
    assert scores(common, ["abdominal_pain_lower"], sex="male").probabilities[ectopic] < 1e-4


def test_rare_diseases_surface_only_when_findings_are_specific():
    kb = built_in("all")
    assert not kb.rare[scores(kb, ["fever", "cough", "headache", "fatigue"]).leaders(10)].any()
    # Progressive ossification of muscle, with short, bent great toes.
    leader = scores(kb, ["HP:0011987", "HP:0001822", "HP:0010109"]).leaders(1)[0]
    assert "fibrodysplasia ossificans" in kb.disease(leader).name.lower()


def test_it_never_asks_what_is_known_implied_impossible_or_unanswerable(common):
    patient = Patient({common.find("abdominal_pain_lower"): 1}, {common.find("vomiting"): 1}, age=30, sex="male")
    asked = [
        gap.finding for gap in information.ranked_gaps(common, patient, clinical.score(common, patient, Settings()))
    ]
    assert len(asked) > 5
    assert np.all(common.askable[asked])
    assert common.find("abdominal_pain") not in asked
    for finding in asked:
        assert common.find("vomiting") not in common.lineage(finding)
        assert common.finding(finding).only != "female"


def test_the_rare_layer_changes_no_written_diseases_chance_of_a_history():
    """HPO files COPD under respiratory abnormalities, which any lung disease has."""
    columns = []
    for kb in map(built_in, ("common", "all")):
        written = int((~kb.rare).sum())
        columns.append(clinical.model(kb).likelihoods.ratio_column(kb.find("history_copd"))[:written].tolist())
    assert columns[0] == pytest.approx(columns[1])
