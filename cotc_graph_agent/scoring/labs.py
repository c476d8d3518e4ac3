"""What differs when the evidence is measured, and nobody has said what is wrong."""

from collections import defaultdict

import numpy as np

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.lab_states import COURSES
from cotc_graph_agent.scoring.types import Patient, Scores

SENSITIVITY = 0.95  # a test seldom misses a state that is there, where a person often fails to report one
INCIDENTAL = 2.0  # the cost, in log odds, of a disease that these results would not by themselves suggest
_FIRM = 0.8  # the weight of a result that is more than marginal
_OBSERVED = ("lab", "sign", "test")


def labs_alone(kb: KnowledgeBase, patient: Patient) -> bool:
    complaints = kb.of_kind("symptom", "phenotype")
    measured = any(kb.of_kind("lab")[finding] for finding in patient.present)
    return measured and patient.complaint is None and not any(complaints[finding] for finding in patient.present)


def _suggested(kb: KnowledgeBase) -> dict[int, list[int]]:
    """For each finding, the diseases of which it is cardinal. A lab's level stands in for any course of it."""
    diseases = defaultdict(list)
    cardinal = np.flatnonzero(kb.edge_cardinal & kb.of_kind(*_OBSERVED)[kb.edge_finding])
    for finding, disease in zip(kb.edge_finding[cardinal].tolist(), kb.edge_disease[cardinal].tolist(), strict=True):
        diseases[finding].append(disease)
        level, _, course = kb.finding(finding).key.rpartition(".")
        if course in COURSES and (parent := kb.find(level)) is not None:
            diseases[parent].append(disease)
    return dict(diseases)


def incidental(kb: KnowledgeBase, patient: Patient) -> np.ndarray:
    """-1 with no cardinal finding in sight: tonsillitis raises white cells, but is not found that way."""
    suggested, seen = kb.derived("suggested by labs", lambda: _suggested(kb)), np.zeros(len(kb.disease_ids))
    results = {finding: weight for finding, weight in patient.implied(kb).items() if kb.of_kind(*_OBSERVED)[finding]}
    firmest = max(results.values())
    for finding, weight in results.items():
        diseases = suggested.get(finding, [])
        seen[diseases] = np.maximum(seen[diseases], weight / firmest)
    return seen - 1


def with_rest(kb: KnowledgeBase, patient: Patient, scores: Scores) -> Scores:
    """Diseases that have none of the results are not named. Their share stands for "no disease behind this"."""
    unrelated = np.ones(len(kb.disease_ids), bool)
    for finding in patient.implied(kb):
        if kb.of_kind(*_OBSERVED)[finding]:
            unrelated[kb.edge_disease[kb.column_edges[finding]]] = False
    return scores.set_aside(unrelated)


def is_marginal(kb: KnowledgeBase, patient: Patient) -> bool:
    """Nothing but one test slightly out of range, as one in twenty is in health."""
    findings = {kb.finding(f).key: weight for f, weight in patient.present.items() if kb.of_kind(*_OBSERVED)[f]}
    mild = all(weight < _FIRM and "." in key and ".very_" not in key for key, weight in findings.items())
    return labs_alone(kb, patient) and mild and len({key.partition(".")[0] for key in findings}) == 1


def is_sudden(kb: KnowledgeBase, patient: Patient, findings: set[int]) -> bool:
    """Whether a result among these changed clearly and lately."""
    return any(kb.finding(f).key.endswith(".acute") and patient.present[f] >= _FIRM for f in findings)
