"""What differs when the evidence is measured, and nobody has said what is wrong."""

from collections import defaultdict

import numpy as np

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.lab_states import COURSES
from cotc_graph_agent.scoring.types import Patient

SENSITIVITY = 0.95  # a test seldom misses a state that is there, where a person often fails to report one
INCIDENTAL = 2.0  # the cost, in log odds, of a disease that these results would not by themselves suggest


def labs_alone(kb: KnowledgeBase, patient: Patient) -> bool:
    complaints = kb.of_kind("symptom", "phenotype")
    measured = any(kb.of_kind("lab")[finding] for finding in patient.present)
    return measured and patient.complaint is None and not any(complaints[finding] for finding in patient.present)


def _suggested(kb: KnowledgeBase) -> dict[int, list[int]]:
    """For each finding, the diseases of which it is cardinal. A lab's level stands in for any course of it."""
    diseases = defaultdict(list)
    cardinal = np.flatnonzero(kb.edge_cardinal & kb.of_kind("lab", "sign", "test")[kb.edge_finding])
    for finding, disease in zip(kb.edge_finding[cardinal].tolist(), kb.edge_disease[cardinal].tolist(), strict=True):
        diseases[finding].append(disease)
        level, _, course = kb.finding(finding).key.rpartition(".")
        if course in COURSES and (parent := kb.find(level)) is not None:
            diseases[parent].append(disease)
    return dict(diseases)


def incidental(kb: KnowledgeBase, patient: Patient) -> np.ndarray:
    """-1 for a disease with no cardinal finding in sight: a cold raises white cells, but is not found that way."""
    suggested, seen = kb.derived("suggested by labs", lambda: _suggested(kb)), np.zeros(len(kb.disease_ids))
    for finding, weight in patient.implied(kb).items():
        diseases = suggested.get(finding, [])
        seen[diseases] = np.maximum(seen[diseases], weight)
    return seen - 1
