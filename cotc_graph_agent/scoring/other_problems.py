"""Real people have several conditions: rank again whatever the leader leaves unexplained, a body system at a time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cotc_graph_agent.knowledge.analytes import load_analytes
from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.schema import RISK_KINDS
from cotc_graph_agent.scoring.labs import labs_alone
from cotc_graph_agent.scoring.scorers import is_problem, score
from cotc_graph_agent.scoring.types import Patient, Scores
from cotc_graph_agent.settings import Settings

_MOST_PROBLEMS = 12
_SOMETIMES, _USUALLY = 0.1, 0.5  # how often a disease must cause a symptom, or a lab state, to explain it
_OPPOSITE = {"acute": "persistent", "persistent": "acute"}
_LEAST_WEIGHT = 0.5  # weaker findings do not make a problem of their own


def _runs_another_course(kb: KnowledgeBase, finding: int, disease: int) -> bool:
    """A lasting disease does not account for a sudden change on top of it, nor a sudden one for a lasting state."""
    state, _, course = kb.finding(finding).key.rpartition(".")
    if not state and kb.of_kind("lab")[finding]:  # a rule's finding, such as KDIGO's, is a course in itself
        return kb.edge_between(disease, finding) is None
    opposite = kb.find(f"{state}.{_OPPOSITE[course]}") if course in _OPPOSITE else None
    return (
        opposite is not None
        and kb.edge_between(disease, finding) is None
        and kb.edge_between(disease, opposite) is not None
    )


def explained(kb: KnowledgeBase, patient: Patient, disease: int) -> set[int]:
    """The problems that the disease accounts for. Having a symptom or a lab state accounts for its details."""

    def causes(finding: int, how_often: float) -> bool:
        edge = kb.edge_between(disease, finding)
        return edge is not None and kb.edge_frequency[edge] >= how_often

    def explains(finding: int) -> bool:
        how_often = _USUALLY if kb.of_kind("lab")[finding] else _SOMETIMES
        if _runs_another_course(kb, finding, disease):
            return False
        broadly = kb.finding(finding).analyte or kb.qualifies[finding] >= 0
        return any(causes(member, how_often) for member in (kb.lineage(finding) if broadly else [finding]))

    return {finding for finding in patient.present if is_problem(kb, finding) and explains(finding)}


def _subject(kb: KnowledgeBase, number: int) -> str:
    """A lab's panel, or else the finding's body system."""
    finding = kb.finding(number)
    analyte = load_analytes().get(finding.analyte)
    return (analyte and analyte.panel) or next(iter(finding.systems), "")


def _settled(kb: KnowledgeBase, patient: Patient, leader: int) -> set[int]:
    """What the leader explains, except labs of another organ: damage there is a problem too, whatever its cause."""
    home = kb.disease(leader).systems[:1]

    def is_its_own(finding: int) -> bool:
        edges = (kb.edge_between(leader, member) for member in kb.lineage(finding))
        return kb.finding(finding).systems in ([], home, ["general"]) or any(
            e is not None and kb.edge_cardinal[e] for e in edges
        )

    alone = len({_subject(kb, f) for f in patient.present if is_problem(kb, f)}) == 1  # so it is ranked already
    return {f for f in explained(kb, patient, leader) if alone or not kb.of_kind("lab")[f] or is_its_own(f)}


def _by_subject(kb: KnowledgeBase, findings: dict[int, float]) -> list[dict[int, float]]:
    """The weightiest group first."""
    groups: dict[str, dict[int, float]] = defaultdict(dict)
    for finding, weight in findings.items():
        groups[_subject(kb, finding)][finding] = weight
    return sorted(groups.values(), key=lambda group: -sum(group.values()))


def certainty(kb: KnowledgeBase, patient: Patient, findings: set[int]) -> float:
    """The chance that there is a problem at all: marginal or passing results often have no disease behind them."""
    return max(patient.present[finding] if kb.of_kind("lab")[finding] else 1.0 for finding in findings)


def other_problems(
    kb: KnowledgeBase, patient: Patient, leader: int, settings: Settings
) -> Iterator[tuple[Scores, set[int]]]:
    """Each further problem's scores, and the findings that its best explanation accounts for."""
    risks = {f: weight for f, weight in patient.present.items() if kb.of_kind(*RISK_KINDS)[f]}
    settled, taken = _settled(kb, patient, leader), [*patient.excluded, leader]
    waiting = _by_subject(kb, {f: w for f, w in patient.present.items() if is_problem(kb, f) and f not in settled})
    while waiting and len(taken) <= len(patient.excluded) + _MOST_PROBLEMS:
        group = waiting.pop(0)
        if max(group.values(), default=0) < _LEAST_WEIGHT:
            continue
        problem = replace(patient, present=group | risks, complaint=None, came_unwell=False, excluded=tuple(taken))
        if labs_alone(kb, problem):  # a disease that is named already may be the cause of these results too
            scores = score(kb, replace(problem, excluded=patient.excluded), settings).set_aside(np.array(taken))
        else:
            scores = score(kb, problem, settings)
        best = int(scores.leaders(1)[0]) if scores.survivors else None
        if best is not None and (findings := explained(kb, problem, best)):
            yield scores, findings
            taken.append(best)
            waiting.append({finding: weight for finding, weight in group.items() if finding not in findings})
