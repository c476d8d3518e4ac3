"""Real people have several conditions: rank again whatever the leader leaves unexplained."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.scoring.scorers import is_problem, score
from cotc_graph_agent.scoring.types import Patient, Scores
from cotc_graph_agent.settings import Settings

_MOST_PROBLEMS = 5
_LEAST_FREQUENCY = 0.2  # a disease explains what it causes at least this often
_LEAST_WEIGHT = 0.5  # weaker findings do not make a problem of their own


def explained(kb: KnowledgeBase, patient: Patient, disease: int) -> set[int]:
    """The problems that the disease accounts for. Having a symptom or a lab state accounts for its details."""

    def causes(finding: int) -> bool:
        edge = kb.edge_between(disease, finding)
        return edge is not None and kb.edge_frequency[edge] >= _LEAST_FREQUENCY

    problems = (finding for finding in patient.present if is_problem(kb, finding))
    return {
        f
        for f in problems
        if causes(f)
        or (kb.qualifies[f] >= 0 and causes(kb.qualifies[f]))
        or (kb.finding(f).analyte and any(map(causes, kb.lineage(f))))
    }


def without(patient: Patient, findings: Iterable[int]) -> Patient:
    dropped = set(findings)
    return replace(patient, present={f: weight for f, weight in patient.present.items() if f not in dropped})


def other_problems(
    kb: KnowledgeBase, patient: Patient, leader: int, settings: Settings
) -> Iterator[tuple[Scores, set[int]]]:
    """Each further problem's scores, and the findings that its best explanation accounts for."""
    timing = [finding for finding in patient.present if kb.of_kind("course")[finding]]  # it told of the main problem
    patient = without(patient, timing)
    for _ in range(_MOST_PROBLEMS):
        patient = replace(without(patient, explained(kb, patient, leader)), excluded=(*patient.excluded, leader))
        if not any(is_problem(kb, f) and weight >= _LEAST_WEIGHT for f, weight in patient.present.items()):
            return
        scores = score(kb, patient, settings)
        if not scores.survivors:
            return
        leader = int(scores.leaders(1)[0])
        if not (findings := explained(kb, patient, leader)):
            return
        yield scores, findings
