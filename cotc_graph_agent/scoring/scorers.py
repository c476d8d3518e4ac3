"""Both scorers behind one interface, and Algorithm 1's decision to go on or stop."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.schema import RISK_KINDS
from cotc_graph_agent.scoring import clinical, information, paper
from cotc_graph_agent.scoring.types import Gap, Patient, Scores
from cotc_graph_agent.settings import Settings


class Scorer(NamedTuple):
    score: Callable[[KnowledgeBase, Patient, Settings], Scores]
    gaps: Callable[[KnowledgeBase, Patient, Scores, Settings, int], list[Gap]]
    settled: Callable[[KnowledgeBase, Patient, Scores, Settings], str | None]


SCORERS = {
    "paper": Scorer(paper.score, paper.gaps, paper.settled),
    "clinical": Scorer(clinical.score, information.gaps, information.settled),
}


def is_problem(kb: KnowledgeBase, finding: int) -> bool:
    """Something to be explained, unlike a risk factor or a duration."""
    return not kb.of_kind(*RISK_KINDS, "course")[finding]


def _covered(kb: KnowledgeBase, patient: Patient) -> bool:
    problems = (finding for finding in patient.present if is_problem(kb, finding))
    return any(len(kb.column_edges[member]) for finding in problems for member in kb.lineage(finding))


def score(kb: KnowledgeBase, patient: Patient, settings: Settings) -> Scores:
    """With no problem that any disease explains, nothing is ranked."""
    scores = SCORERS[settings.scorer].score(kb, patient, settings)
    return scores if _covered(kb, patient) else Scores(np.full_like(scores.energies, -np.inf), scores.terms)


def decide(
    kb: KnowledgeBase, patient: Patient, scores: Scores, settings: Settings, *, asked: int, rounds: int
) -> tuple[str | None, list[Gap]]:
    """Why to stop, or else what to ask."""
    scorer = SCORERS[settings.scorer]
    if not scores.survivors:
        return "low-coverage", []
    if reason := scorer.settled(kb, patient, scores, settings):
        return reason, []
    if asked >= settings.questions:
        return "question-limit", []
    if rounds >= settings.most_rounds:
        return "round-limit", []
    gaps = scorer.gaps(kb, patient, scores, settings, min(settings.findings_per_turn, settings.questions - asked))
    return (None if gaps else "no-gaps"), gaps
