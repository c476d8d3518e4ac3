"""How likely each finding is under each disease, relative to patients at large."""

from dataclasses import dataclass

import numpy as np

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.schema import RISK_KINDS


@dataclass(frozen=True)
class Weights:
    """The clinical scorer's constants. `tools/tune_scorer.py` shows what each is worth."""

    unlisted: float = 0.2  # likelihood ratio of a finding that the disease's entry lacks
    commonest: float = 50  # a rate above this counts as this: people seldom consult about the commonest ailments
    narrower: float = 0.3  # the same for a narrower form of a finding
    look_alike: float = 0.25  # the share of its look-alikes' frequency that a disease has at least
    narrower_lab: float = 0.4
    unlisted_lab: float = 0.6  # abnormal labs often have another cause
    unlisted_in_table: float = 0.01  # a table of edges is taken as complete
    unlisted_risk: float = 0.2  # low, since a history is mostly told where it is relevant
    denial: float = 0.7  # the chance that someone with a finding says so
    detail_denial: float = 0.75  # the same for a qualifier, a duration or a result
    sign_denial: float = 0.25
    course_denial: float = 0.2
    phenotype_denial: float = 0.02  # terms excluded in case reports proved to say almost nothing
    table_denial: float = 0.98
    cap: float = 8.0  # the most that one finding adds: one misread must not decide a case
    irrelevant: float = 2.0  # being common is no reason to lead
    against: float = 1.5
    refinement: float = 1.0  # weight of a finding that adds detail to another
    related_lab: float = 0.5  # weight of a further predicate on one analyte
    risk: float = 1.0  # weight of history, drugs and exposures
    course: float = 1.0
    complaint: float = 1.8  # weight of the problem that the person led with
    hallmark: float = 1.0  # for a disease of which that problem is a cardinal finding
    breadth: float = 0.18  # a disease with many findings is less likely to present with just these
    rare_unmentioned: float = 0.7  # the cost of usual terms that a case does not have
    rare_flattening: float = 0.6  # HPO's frequencies rest on few patients, so they are drawn towards a half
    rare_indirect: float = 0.5  # a factor for having only a narrower term
    rare_family: float = 0.15  # the share of a term that a rare disease borrows from its numbered siblings
    rare_breadth: float = 0.33
    rare_narrower: float = 0.4
    age: float = 1.0
    rare_penalty: float = 4.0
    redundancy: float = 0.4  # the more findings, the more they overlap: each counts as (usual / count) ** this
    denied: float = 1.0  # weight of a denial
    scale: float = 1.2  # findings are not independent, so their product overstates certainty


class Likelihoods:
    def __init__(self, kb: KnowledgeBase, weights: Weights) -> None:
        self.kb, self.weights = kb, weights
        risk, lab, listed = kb.of_kind(*RISK_KINDS), kb.of_kind("lab"), kb.of_kind("listed")
        self._course = kb.of_kind("course")
        neutral = risk | self._course
        self._narrower = np.select(
            [neutral, lab, kb.of_kind("phenotype")], [1, weights.narrower_lab, weights.rare_narrower], weights.narrower
        ).astype(np.float32)
        unlisted = np.select(
            [self._course, risk, lab, listed],
            [1, weights.unlisted_risk, weights.unlisted_lab, weights.unlisted_in_table],
            weights.unlisted,
        )
        self._unlisted = (
            unlisted * np.where((np.diff(kb.implied.starts) > 1) & ~kb.of_kind("phenotype"), self._narrower, 1)
        ).astype(np.float32)
        rare, flattening = kb.rare[kb.edge_disease], weights.rare_flattening
        self._frequency = np.where(rare, kb.edge_frequency**flattening / 2 ** (1 - flattening), kb.edge_frequency)
        self._indirect = np.where(rare, np.float32(weights.rare_indirect), np.float32(1)) * self._frequency
        self._borrowed = weights.rare_family / np.bincount(kb.family)[kb.family]
        self._base = kb.base.astype(np.float32)
        durations = np.array(["COTC:lasts_" in finding for finding in kb.finding_ids])
        affirmed = [
            (listed, weights.table_denial),
            (kb.of_kind("phenotype"), weights.phenotype_denial),
            (durations | lab | kb.of_kind("test") | (kb.qualifies >= 0), weights.detail_denial),
            (kb.of_kind("sign"), weights.sign_denial),
            (self._course, weights.course_denial),
        ]
        self.denial = np.select([m for m, _ in affirmed], [p for _, p in affirmed], weights.denial).astype(np.float32)

    def _frequencies(self, findings: np.ndarray, diseases: np.ndarray | None) -> np.ndarray:
        """`findings` must be sorted. Sparse columns serve all diseases; sparse rows serve a few."""
        kb = self.kb
        block = np.zeros((len(findings), len(kb.disease_ids if diseases is None else diseases)), np.float32)
        if diseases is None:
            rows, places = kb.column_edges.places(findings)
            edges = kb.column_edges.values[places]
            columns = kb.edge_disease[edges]
        else:
            columns, places = kb.row_findings.places(diseases)
            row_of = np.full(len(kb.finding_ids), -1)
            row_of[findings] = np.arange(len(findings))
            rows = row_of[kb.row_findings.values[places]]
            rows, columns, edges = (values[rows >= 0] for values in (rows, columns, kb.row_edges.values[places]))
        direct = kb.edge_finding[edges] == findings[rows]
        block[rows, columns] = np.where(direct, self._frequency[edges], self._indirect[edges])
        return block

    def ratios(self, findings: np.ndarray, diseases: np.ndarray | None = None) -> np.ndarray:
        """P(finding | disease) / P(finding), a row for each finding.

        A finding that the entry lacks takes a share of the ratio of its most telling ancestor.
        """
        kb = self.kb
        owner, places = kb.related.places(findings)
        needed, slot = np.unique(kb.related.values[places], return_inverse=True)
        stated = self._frequencies(needed, diseases) / self._base[needed, None]
        depth = places - kb.related.starts[findings][owner]
        own = stated[slot[depth == 0]]
        inherited = np.zeros_like(own)
        for level in range(1, depth.max(initial=0) + 1):
            rows = owner[depth == level]
            inherited[rows] = np.maximum(inherited[rows], stated[slot[depth == level]])
        # A stated time course can count against a disease, so it has no floor.
        floor = self._unlisted[findings, None] * ~(self._course[findings, None] & (own > 0))
        ratios = np.maximum(np.maximum(own, inherited * self._narrower[findings, None]), floor)
        if diseases is None:  # too slight to matter in choosing a question
            for finding, row, stated_row in zip(findings, ratios, own, strict=True):
                self._borrow(finding, row, stated_row)
        return ratios

    def _borrow(self, finding: int, ratios: np.ndarray, stated: np.ndarray) -> None:
        """No entry is complete, so each takes a little of what its siblings and look-alikes have."""
        kb = self.kb
        if kb.rare.any():
            ratios += self._borrowed * (np.bincount(kb.family, stated)[kb.family] - stated)
        if len(kb.neighbours) and not self._course[finding]:
            written = ratios[: len(kb.neighbours)]
            shared = self.weights.look_alike * stated[kb.neighbours].mean(axis=1)
            np.maximum(written, shared, out=written)

    def chances(self, findings: np.ndarray, given: np.ndarray, diseases: np.ndarray | None = None) -> np.ndarray:
        """The chance of a yes. `given` holds each finding's nearest present ancestor, or -1."""
        chance = self.ratios(findings, diseases) * self._base[findings, None]
        if (narrowed := given >= 0).any():
            ancestors, slot = np.unique(given[narrowed], return_inverse=True)
            chance[narrowed] /= (self.ratios(ancestors, diseases) * self._base[ancestors, None])[slot]
        return np.minimum(chance, 1) * self.denial[findings, None]
