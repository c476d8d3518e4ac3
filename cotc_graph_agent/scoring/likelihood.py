"""How likely each finding is under each disease, relative to patients at large."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cotc_graph_agent.knowledge.base import KnowledgeBase, Ragged
from cotc_graph_agent.knowledge.schema import RISK_KINDS


@dataclass(frozen=True)
class Weights:
    """The clinical scorer's constants. `tools/tune_scorer.py` shows what each is worth."""

    unlisted: float = 0.25  # likelihood ratio of a finding that the disease's entry lacks
    commonest: float = 50  # a rate above this counts as this: people seldom consult about the commonest ailments
    commonest_rare: float = 125  # the same for a rare disease, whose rate is its papers cubed
    narrower: float = 0.3  # the same for a narrower form of a finding
    look_alike: float = 0.3  # the share of its look-alikes' frequency that a disease has at least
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
    defining: float = 0.7  # the cost of a disease whose defining feature has not come up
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
    denied: float = 0.85  # weight of a denial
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
        self._borrowed = (weights.rare_family / np.bincount(kb.family)[kb.family]).astype(np.float32)
        self._borrowers = _inverted(kb.neighbours)
        self.stated = lru_cache(None)(self._stated)
        self.ratio_column = lru_cache(64)(self._ratio_column)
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

    def _stated(self, finding: int) -> tuple[np.ndarray, np.ndarray]:
        """The diseases whose entries have the finding, and its ratio in each."""
        kb, edges = self.kb, self.kb.column_edges[finding].astype(np.intp)
        frequencies = np.where(kb.edge_finding[edges] == finding, self._frequency[edges], self._indirect[edges])
        return kb.edge_disease[edges].astype(np.intp), frequencies / self._base[finding]

    def ancestors(self, finding: int, *, rare: bool) -> list[int]:
        """Between a written finding and a written disease, HPO's hierarchy has no say."""
        by_hpo = rare or self.kb.of_kind("phenotype")[finding]
        return (self.kb.related[finding].tolist() if by_hpo else self.kb.lineage(finding))[1:]

    def _ratio_column(self, finding: int) -> np.ndarray:
        """P(finding | disease) / P(finding), over all diseases.

        A finding that the entry lacks takes a share of the ratio of its most telling ancestor.
        """
        kb, (diseases, own) = self.kb, self.stated(finding)
        ratios = np.full(len(kb.disease_ids), self._unlisted[finding])
        # A stated time course can count against a disease, so it has no floor.
        ratios[diseases] = own if self._course[finding] else np.maximum(own, self._unlisted[finding])
        for_every_disease = self.ancestors(finding, rare=False)
        for ancestor in self.ancestors(finding, rare=True):
            having, inherited = self.stated(ancestor)
            if ancestor not in for_every_disease:
                inherited = inherited * kb.rare[having]
            np.maximum.at(ratios, having, inherited * self._narrower[finding])
        if len(diseases):
            self._borrow(finding, ratios, diseases, own)
        return ratios

    def _borrow(self, finding: int, ratios: np.ndarray, diseases: np.ndarray, own: np.ndarray) -> None:
        """No entry is complete, so each takes a little of what its siblings and look-alikes have."""
        kb = self.kb
        if kb.rare[diseases].any():
            shares = own * self._borrowed[diseases]
            ratios += np.bincount(kb.family[diseases], shares, len(ratios)).astype(np.float32).take(kb.family)
            ratios[diseases] -= shares
        if len(kb.neighbours) and not self._course[finding]:
            written, lending = ratios[: len(kb.neighbours)], diseases < len(kb.neighbours)
            lender, places = self._borrowers.places(diseases[lending])
            total = np.bincount(self._borrowers.values[places], own[lending][lender], len(written))
            np.maximum(written, total * (self.weights.look_alike / kb.neighbours.shape[1]), out=written)

    def chance_column(self, finding: int, given: int) -> np.ndarray:
        """The chance of a yes, over all diseases. `given` is the finding's nearest present ancestor, or -1."""
        chance = self.ratio_column(finding) * self._base[finding]
        if given >= 0:
            chance /= self.ratio_column(given) * self._base[given]
        return np.minimum(chance, 1) * self.denial[finding]

    def _frequencies(self, findings: np.ndarray, diseases: np.ndarray) -> np.ndarray:
        kb = self.kb
        block = np.zeros((len(findings), len(diseases)), np.float32)
        columns, places = kb.row_findings.places(diseases)
        row_of = np.full(len(kb.finding_ids), -1)
        row_of[findings] = np.arange(len(findings))
        rows = row_of[kb.row_findings.values[places]]
        rows, columns, edges = (values[rows >= 0] for values in (rows, columns, kb.row_edges.values[places]))
        direct = kb.edge_finding[edges] == findings[rows]
        block[rows, columns] = np.where(direct, self._frequency[edges], self._indirect[edges])
        return block

    def _ratios(self, findings: np.ndarray, diseases: np.ndarray) -> np.ndarray:
        """As `ratio_column`, for many findings and a few diseases.

        Borrowing, and HPO's parents of written findings, are too slight to choose a question.
        """
        kb = self.kb
        owner, places = kb.implied.places(findings)
        needed, slot = np.unique(kb.implied.values[places], return_inverse=True)
        stated = self._frequencies(needed, diseases) / self._base[needed, None]
        depth = places - kb.implied.starts[findings][owner]
        own = stated[slot[depth == 0]]
        inherited = np.zeros_like(own)
        for level in range(1, depth.max(initial=0) + 1):
            rows = owner[depth == level]
            inherited[rows] = np.maximum(inherited[rows], stated[slot[depth == level]])
        floor = self._unlisted[findings, None] * ~(self._course[findings, None] & (own > 0))
        return np.maximum(np.maximum(own, inherited * self._narrower[findings, None]), floor)

    def chances(self, findings: np.ndarray, given: np.ndarray, diseases: np.ndarray) -> np.ndarray:
        """As `chance_column`, with a row for each finding."""
        chance = self._ratios(findings, diseases) * self._base[findings, None]
        if (narrowed := given >= 0).any():
            ancestors, slot = np.unique(given[narrowed], return_inverse=True)
            chance[narrowed] /= (self._ratios(ancestors, diseases) * self._base[ancestors, None])[slot]
        return np.minimum(chance, 1) * self.denial[findings, None]


def _inverted(neighbours: np.ndarray) -> Ragged:
    """For each disease, those that count it among their look-alikes."""
    starts = np.concatenate([[0], np.bincount(neighbours.ravel(), minlength=len(neighbours)).cumsum()])
    return Ragged(starts, np.argsort(neighbours, axis=None, kind="stable") // neighbours.shape[1])
