"""How soon to get help: from red flags, and from the dangerous diseases still in the running."""

import numpy as np
from typing_extensions import TypedDict

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.red_flags import red_flags
from cotc_graph_agent.knowledge.schema import URGENCIES
from cotc_graph_agent.scoring.types import Patient, Scores

# The share of probability, at a level or above it, that calls for that level.
_ENOUGH = {"emergency": 0.25, "urgent": 0.45, "routine": 0.55, "self-care": 0.0}
_LEAST_STATED = 0.1
_PREVALENCE_WEIGHT = 0.4
_REAL_LEAD = 0.3  # a leader this probable sets the urgency by itself
_LEAST_WEIGHT = 0.5  # a past or faded finding raises no flag
_ADULT_AGE = 40  # stands in for an unknown age, so that children's flags need a stated one


class Alert(TypedDict):
    urgency: str
    reason: str
    advice: str
    row: str


def raised_flags(vocabulary: KnowledgeBase, patient: Patient) -> list[Alert]:
    has = {finding for finding, weight in patient.implied(vocabulary).items() if weight >= _LEAST_WEIGHT}
    age = _ADULT_AGE if patient.age is None else patient.age
    return [
        Alert(urgency=flag.urgency, reason=flag.reason, advice=flag.advice, row=flag.row)
        for flag in red_flags(vocabulary)
        if all(group & has for group in flag.when)
        and not flag.unless & has
        and (not flag.ages or flag.ages[0] <= age < flag.ages[1])
    ]


def ranking_alert(kb: KnowledgeBase, scores: Scores, patient: Patient | None = None) -> Alert | None:
    """None where the leading diseases state no urgency, as in a table of edges."""
    stated = kb.urgency >= 0
    if scores.probabilities[stated].sum() < _LEAST_STATED:
        return None
    # The ranking's weak prior lets many uncommon emergencies add up behind any vague complaint.
    belief = scores.probabilities[stated] * kb.rate[stated] ** _PREVALENCE_WEIGHT
    mass = np.bincount(kb.urgency[stated], belief / belief.sum(), len(URGENCIES))
    leader = int(scores.leaders(1)[0])
    level = max(n for n, name in enumerate(URGENCIES) if mass[n:].sum() >= _ENOUGH[name])
    if patient and sum(weight > _LEAST_WEIGHT for weight in patient.present.values()) == 1:
        level = min(level, URGENCIES.index("urgent"))  # "I feel weak" calls for questions, not for an ambulance
    if scores.probabilities[leader] >= _REAL_LEAD:
        level = max(level, int(kb.urgency[leader]))
    cause = int(np.where(kb.urgency >= level, scores.energies, -np.inf).argmax())
    standing = "is the likeliest explanation" if cause == leader else "has not been ruled out"
    disease = kb.disease(cause)
    return Alert(urgency=URGENCIES[level], reason=f"{disease.name} {standing}.", advice="", row=disease.row)
