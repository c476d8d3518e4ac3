"""The clinical scorer's choice of questions: by expected information, with dangerous diseases weighted up."""

import numpy as np

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.schema import URGENCIES
from cotc_graph_agent.scoring import clinical
from cotc_graph_agent.scoring.askable import possible, unsettled
from cotc_graph_agent.scoring.types import Gap, Patient, Scores
from cotc_graph_agent.settings import Settings

_CONTENDERS = 120
_DANGER = np.array([1.0, 1.0, 1.3, 2.0, 1.0])  # by urgency; the last is for none stated
_LEAST_GAIN = 0.03  # nats; below this an answer would hardly move the ranking
_COMPANION_SHARE = 0.4  # of the best gain, for a finding to join its question
_LEAST_LEFT = 0.2  # of a finding's chance, once a narrower form of it is denied
_MENTIONED = 0.6  # of the strongest pull, for a disease to be named in the reason
_UNEXCLUDED = 0.03  # an emergency this probable is still worth a question
_LEAST_EVIDENCE = 4  # findings; with fewer, a leader's margin says more about the base than about the person


def _entropy(chance: np.ndarray) -> np.ndarray:
    chance = chance.clip(1e-6, 1 - 1e-6)
    return -chance * np.log(chance) - (1 - chance) * np.log1p(-chance)


def _go_together(kb: KnowledgeBase, one: int, other: int) -> bool:
    first, second = kb.finding(one), kb.finding(other)
    if one in kb.lineage(other) or other in kb.lineage(one) or second.id in first.excludes:
        return False
    return first.kind == "listed" or bool(kb.finding_systems[one] & kb.finding_systems[other])


def _nearest_present(kb: KnowledgeBase, patient: Patient, findings: np.ndarray) -> np.ndarray:
    owner, places = kb.implied.places(findings)
    members, nearest = kb.implied.values[places], np.full(len(findings), -1)
    for present in sorted(patient.implied(kb), key=lambda finding: -kb.base[finding]):  # the most specific last
        nearest[owner[members == present]] = present
    return nearest


def _discount_denied(
    kb: KnowledgeBase, patient: Patient, findings: np.ndarray, leaders: np.ndarray, chances: np.ndarray
) -> None:
    """After "no" to a recent cold, a yes to "any recent infection?" can only mean some other one."""
    rows = {finding: row for row, finding in enumerate(findings.tolist())}
    denied = np.array([f for f in patient.absent if not rows.keys().isdisjoint(kb.lineage(f))], int)
    if len(denied):
        shares = clinical.model(kb).likelihoods.chances(denied, _nearest_present(kb, patient, denied), leaders)
        for finding, share in zip(denied.tolist(), shares, strict=True):
            wider = [rows[member] for member in kb.lineage(finding) if member in rows]
            chances[wider] = np.maximum(chances[wider] - share, _LEAST_LEFT * chances[wider]) / (1 - share)


def ranked_gaps(kb: KnowledgeBase, patient: Patient, scores: Scores) -> list[Gap]:
    leaders = scores.leaders(_CONTENDERS)
    belief = scores.probabilities[leaders] * _DANGER[kb.urgency[leaders]]
    belief /= belief.sum()
    findings = unsettled(
        kb, patient, np.flatnonzero(np.bincount(kb.row_findings.values[kb.row_findings.places(leaders)[1]]))
    )
    if not len(findings):
        return []
    chances = clinical.model(kb).likelihoods.chances(findings, _nearest_present(kb, patient, findings), leaders)
    _discount_denied(kb, patient, findings, leaders, chances)
    expected = chances @ belief
    gains = _entropy(expected) - _entropy(chances) @ belief
    gaps = []
    for place in np.argsort(-gains, kind="stable")[:24]:
        if gains[place] >= _LEAST_GAIN and possible(kb, patient, int(findings[place])):
            pull = belief * (chances[place] - expected[place])
            order = np.argsort(-pull, kind="stable")
            favours = [int(leaders[i]) for i in order[:2] if pull[i] > _MENTIONED * pull.max()]
            against = [int(leaders[i]) for i in order[::-1][:2] if pull[i] < _MENTIONED * pull.min()]
            gaps.append(Gap(int(findings[place]), float(gains[place]), tuple(favours), tuple(against)))
    return gaps


def gaps(kb: KnowledgeBase, patient: Patient, scores: Scores, settings: Settings, count: int) -> list[Gap]:
    """The best finding, and related ones to ask in the same breath."""
    chosen: list[Gap] = []
    for gap in ranked_gaps(kb, patient, scores):
        if len(chosen) == count or (chosen and gap.priority < _COMPANION_SHARE * chosen[0].priority):
            break
        if all(_go_together(kb, other.finding, gap.finding) for other in chosen):
            chosen.append(gap)
    return chosen


def settled(kb: KnowledgeBase, patient: Patient, scores: Scores, settings: Settings) -> str | None:
    leader, *others = scores.leaders(5)
    dangerous = any(
        kb.urgency[d] == URGENCIES.index("emergency") and scores.probabilities[d] > _UNEXCLUDED for d in others
    )
    informed = len(patient.present) + len(patient.absent) >= _LEAST_EVIDENCE
    return "confident" if informed and not dangerous and scores.probabilities[leader] >= settings.theta else None
