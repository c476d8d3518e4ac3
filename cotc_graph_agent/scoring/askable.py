"""Which findings it makes sense to ask about."""

import numpy as np

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.scoring.types import Patient


def unsettled(kb: KnowledgeBase, patient: Patient, findings: np.ndarray) -> np.ndarray:
    """Those that a patient can answer, and that are not known, implied, ruled out or asked before."""
    findings = findings[kb.askable[findings]]
    has = np.zeros(len(kb.finding_ids), bool)
    has[list(patient.implied(kb))] = True
    shut = np.zeros_like(has)
    shut[[*patient.absent, *patient.closed]] = True
    for finding in np.flatnonzero(has).tolist():
        shut[[number for other in kb.finding(finding).excludes if (number := kb.find(other)) is not None]] = True
    owner, places = kb.implied.places(findings)
    under_shut = np.bincount(owner, (shut & ~has)[kb.implied.values[places]], len(findings)) > 0
    described = kb.qualifies[findings]  # "is the pain sharp?" must wait for a pain
    premature = (described >= 0) & ~has[described] & kb.askable[described]
    return findings[~(has[findings] | under_shut | premature)]


def possible(kb: KnowledgeBase, patient: Patient, finding: int) -> bool:
    """Whether someone of this age and sex can have it."""
    for member in map(kb.finding, kb.lineage(finding)):
        if member.only and patient.sex and member.only != patient.sex:
            return False
        if member.ages and patient.age is not None and not member.ages[0] <= patient.age <= member.ages[1]:
            return False
    return True
