"""The paper's scorer: Eq. 4 to 7, with the constants of its authors' code."""

from collections import defaultdict

import numpy as np

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.scoring.askable import possible, unsettled
from cotc_graph_agent.scoring.types import Gap, Patient, Scores, Term
from cotc_graph_agent.settings import Settings

_FLOOR = 1e-6


def _edge_terms(kb: KnowledgeBase, gamma: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each edge's term when matched and when missing, and each disease's energy with nothing matched."""
    counts = np.bincount(kb.edge_finding[~kb.edge_against], minlength=len(kb.finding_ids))
    idf = np.log((len(kb.disease_ids) + 1) / (counts + 1))[kb.edge_finding]  # Eq. 4
    matched = np.where(kb.edge_against, 0, np.log(np.maximum(idf, _FLOOR)) + np.log(kb.edge_phi))
    missing = np.where(kb.edge_against, 0, np.log(np.maximum(1 - gamma * idf, _FLOOR)))
    return matched, missing, np.bincount(kb.edge_disease, missing, len(kb.disease_ids))


def score(kb: KnowledgeBase, patient: Patient, settings: Settings) -> Scores:
    """Eq. 5, and then the energy gate. A weak finding is partly matched and partly missing."""
    matched, missing, unmatched = kb.derived(("paper", settings.gamma), lambda: _edge_terms(kb, settings.gamma))
    weights = patient.implied(kb)
    owner, places = kb.finding_edges.places(np.fromiter(weights, int))
    edges = kb.finding_edges.values[places]
    gains = np.fromiter(weights.values(), float)[owner] * (matched[edges] - missing[edges])
    energies = unmatched + np.bincount(kb.edge_disease[edges], gains, len(unmatched))
    energies[energies < settings.gate] = -np.inf

    def terms(disease: int) -> list[Term]:
        found: list[Term] = []
        for edge in kb.disease_edges[disease][~kb.edge_against[kb.disease_edges[disease]]].tolist():
            finding, weight = kb.finding(int(kb.edge_finding[edge])), weights.get(kb.edge_finding[edge], 0)
            found.append(
                Term(
                    kind="present" if weight else "missing",
                    finding=finding.id,
                    label=finding.label,
                    value=float(weight * matched[edge] + (1 - weight) * missing[edge]),
                    row=kb.edge_row(edge),
                )
            )
        return found

    return Scores(patient.keep_candidates(energies), terms)


def gaps(kb: KnowledgeBase, patient: Patient, scores: Scores, settings: Settings, count: int) -> list[Gap]:
    """Eq. 7: each missing finding, weighted by the mass of the leaders that have it."""
    leaders = scores.leaders(settings.top_k).tolist()
    priority: dict[int, float] = defaultdict(float)
    wanted_by = defaultdict(list)
    for disease in leaders:
        for edge in kb.disease_edges[disease][~kb.edge_against[kb.disease_edges[disease]]]:
            finding = int(kb.edge_finding[edge])
            psi = 2 if kb.edge_cardinal[edge] or kb.finding(finding).analyte else 1
            priority[finding] += float(scores.probabilities[disease]) * psi
            wanted_by[finding].append(disease)
    open_findings = [f for f in unsettled(kb, patient, np.fromiter(priority, int)).tolist() if possible(kb, patient, f)]
    return [
        Gap(f, priority[f], tuple(wanted_by[f]), tuple(d for d in leaders if d not in wanted_by[f]))
        for f in sorted(open_findings, key=lambda f: -priority[f])[:count]
    ]


def settled(kb: KnowledgeBase, patient: Patient, scores: Scores, settings: Settings) -> str | None:
    if scores.probabilities.max() >= settings.theta:
        return "confident"
    return "low-entropy" if scores.entropy < settings.entropy_band * np.log(scores.survivors) else None
