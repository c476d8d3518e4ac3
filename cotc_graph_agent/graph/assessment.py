"""Scores and urgency for the evidence so far."""

import math
import threading
from dataclasses import dataclass

from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.graph.candidates import competing
from cotc_graph_agent.graph.evidence import for_red_flags
from cotc_graph_agent.graph.state import Leader, State
from cotc_graph_agent.knowledge.schema import URGENCIES
from cotc_graph_agent.language.questions import wording
from cotc_graph_agent.scoring import labs, scorers
from cotc_graph_agent.scoring.types import Patient, Scores
from cotc_graph_agent.scoring.urgency import Alert, raised_flags, ranking_alert


@dataclass(frozen=True)
class Assessment:
    agent: Agent
    patient: Patient
    scores: Scores

    def leaders(self, count: int = 5) -> list[Leader]:
        kb, probabilities = self.agent.kb, self.scores.probabilities
        return [
            Leader(id=kb.disease_ids[d], name=kb.disease(d).name, probability=float(probabilities[d]))
            for d in self.scores.leaders(count).tolist()
        ]


_latest = threading.local()  # several nodes of one turn need the same scores, which are too big for the state


def assess(agent: Agent, state: State) -> Assessment:
    patient = competing(agent.kb, state)
    held: Assessment | None = getattr(_latest, "assessment", None)
    if not (held and held.agent.kb is agent.kb and held.agent.settings == agent.settings and held.patient == patient):
        held = _latest.assessment = Assessment(agent, patient, scorers.score(agent.kb, patient, agent.settings))
    return held


def most_urgent_first(alerts: list[Alert]) -> list[Alert]:
    return sorted(alerts, key=lambda alert: -URGENCIES.index(alert["urgency"]))


def red_flag_alerts(agent: Agent, state: State) -> list[Alert]:
    critical = [*state.get("critical", []), *(c["sentence"] for c in (state.get("analysis") or {}).get("critical", []))]
    found = [Alert(urgency="emergency", reason=sentence, advice="", row="analytes.kb") for sentence in critical]
    return found + raised_flags(agent.vocabulary, for_red_flags(agent, state))


def alerts(assessment: Assessment, state: State) -> list[Alert]:
    agent, patient, scores = assessment.agent, assessment.patient, assessment.scores
    ranking = ranking_alert(agent.kb, scores, patient)
    if labs.is_marginal(agent.kb, patient):  # red flags and critical values still stand
        reason = "One test is only slightly out of range, which is common in health and usually just needs repeating."
        ranking = Alert(urgency="routine", reason=reason, advice="", row="analytes.kb")
    elif ranking is None and scores.rest > -math.inf:
        reason = "Some results are abnormal, but point to no one disease."
        ranking = Alert(urgency="routine", reason=reason, advice="", row="analytes.kb")
    return most_urgent_first([*red_flag_alerts(agent, state), *filter(None, [ranking])])


def advice(alerts: list[Alert]) -> str:
    """What to do, and then why."""
    if not alerts:
        return wording("advice", "unassessed")
    top = [alert for alert in alerts if alert["urgency"] == alerts[0]["urgency"]]
    sentences = [
        wording("advice", top[0]["urgency"]),
        *(alert["advice"] for alert in top),
        *(alert["reason"] for alert in top[:2]),
    ]
    return " ".join(filter(None, dict.fromkeys(sentences)))
