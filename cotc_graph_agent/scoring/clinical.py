"""The default scorer: a prior and one log-likelihood ratio for each finding, added up."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.schema import RISK_KINDS
from cotc_graph_agent.scoring import labs, priors
from cotc_graph_agent.scoring.likelihood import Likelihoods, Weights
from cotc_graph_agent.scoring.types import Patient, Scores, Term
from cotc_graph_agent.settings import Settings

WEIGHTS = Weights()
_CACHED_COLUMN_BYTES = 32e6
_USUAL_FINDINGS = 4
_AT_ONCE = 8  # columns, so that they stay in the processor's cache


@dataclass(slots=True)
class _Addend:
    kind: str
    column: np.ndarray  # over all diseases
    weight: float
    finding: int | None = None
    label: str = ""


def nearest(kb: KnowledgeBase, finding: int, among: Iterable[int]) -> int:
    """The most specific of the finding's ancestors that is in `among`, or -1."""
    return min((a for a in kb.lineage(finding)[1:] if a in among), key=kb.base.__getitem__, default=-1)


class Model:
    """One knowledge base under one set of weights, with its recently used columns."""

    def __init__(self, kb: KnowledgeBase, weights: Weights) -> None:
        self.kb, self.weights = kb, weights
        self.likelihoods = Likelihoods(kb, weights)
        # The frequencies of a table of edges are all that is known of it, so they are taken at their word.
        self.scale = 1.0 if kb.tabular else weights.scale
        self._prevalence = priors.prevalence(kb, np.inf, 1)
        self._consulting = priors.prevalence(kb, np.inf if kb.tabular else weights.commonest, weights.commonest_rare)
        self._rarity = -1.0 * kb.rare if kb.rare.any() and not kb.rare.all() else None
        self._complaints = priors.complaint_frequencies(kb)
        self._expected = np.bincount(kb.edge_disease, self._complaints, len(kb.disease_ids))
        self._complained_of = lru_cache(None)(self._complaint_edges)
        self._defining = priors.defining_edges(kb)
        self._age = lru_cache(32)(partial(priors.age_term, kb))
        self._breadth = -np.log((self._expected + 1) / 8) * np.where(kb.rare, weights.rare_breadth, weights.breadth)
        self._silence, self._has_rare = np.float32(-weights.rare_unmentioned) * kb.rare, kb.rare.any()
        self._opposed = set(kb.edge_finding[kb.edge_against].tolist())
        self._column = lru_cache(int(_CACHED_COLUMN_BYTES / 4 / len(kb.disease_ids)) + 32)(self._build_column)

    def _build_column(self, kind: str, subject: int, given: int = -1) -> np.ndarray:
        kb, likelihoods = self.kb, self.likelihoods
        if kind == "present":
            ratios = likelihoods.ratio_column(subject)
            return np.minimum(
                np.log(ratios if given < 0 else ratios / likelihoods.ratio_column(given)), self.weights.cap
            )
        if kind == "absent":
            usual = min(kb.base[subject] / (kb.base[given] if given >= 0 else 1), 1) * likelihoods.denial[subject]
            chance = likelihoods.chance_column(subject, given)
            if kb.of_kind("lab")[subject] and not kb.tabular:
                surer = labs.SENSITIVITY / float(likelihoods.denial[subject])
                chance, usual = chance * surer, usual * surer
            return np.log1p(-chance) - np.float32(np.log1p(-usual))
        column = np.zeros(len(kb.disease_ids), np.float32)
        if kind == "hallmark":
            edges = np.concatenate([kb.column_edges[subject], *map(kb.finding_edges.__getitem__, kb.lineage(subject))])
            column[kb.edge_disease[edges[kb.edge_cardinal[edges]]]] = 1
            return column
        edges = kb.finding_edges[subject]
        column[kb.edge_disease[edges[kb.edge_against[edges]]]] = -1
        return column

    def _weight(self, finding: int, given: int, patient: Patient) -> float:
        weights, kind = self.weights, self.kb.finding(finding).kind
        if given >= 0 and self.kb.finding(finding).analyte:
            return weights.related_lab
        if kind in RISK_KINDS or kind == "course":
            return weights.course if kind == "course" else weights.risk
        if finding == patient.complaint:
            return weights.complaint
        return weights.refinement if given >= 0 else 1

    def _finding_addends(self, patient: Patient, implied: dict[int, float]) -> list[_Addend]:
        kb, addends = self.kb, []
        counted: set[int] = set()
        # General findings first: each later one adds only what the earlier ones did not already say.
        for finding in sorted(patient.present, key=lambda f: (len(kb.lineage(f)), -patient.present[f], f)):
            given = nearest(kb, finding, counted)
            weight = patient.present[finding] * self._weight(finding, given, patient)
            addends.append(_Addend("present", self._column("present", finding, given), weight, finding))
            counted.update(kb.lineage(finding))
        for finding, weight in implied.items():
            if finding in self._opposed:
                addends.append(
                    _Addend("against", self._column("against", finding), weight * self.weights.against, finding)
                )
        denied = patient.absent.keys() - counted
        for finding, weight in patient.absent.items():
            if finding in denied and denied.isdisjoint(kb.lineage(finding)[1:]):
                column = self._column("absent", finding, nearest(kb, finding, counted))
                addends.append(_Addend("absent", column, weight * (1 if kb.tabular else self.weights.denied), finding))
        return addends

    def _overlap(self, patient: Patient) -> float:
        count = sum(patient.present.values())
        return 1 if self.kb.tabular else (_USUAL_FINDINGS / max(count, _USUAL_FINDINGS)) ** self.weights.redundancy

    def _prior_addends(self, patient: Patient, implied: dict[int, float], prior_weight: float) -> list[_Addend]:
        kb, weights = self.kb, self.weights
        prevalence = self._consulting
        unselected = patient.complaint is None and not patient.came_unwell
        if unselected and any(kb.of_kind("lab")[finding] for finding in patient.present):
            # No complaint selected this person, so prevalence counts in full.
            prevalence, prior_weight = self._prevalence, max(prior_weight, min(2 * prior_weight, 1))
        addends = [_Addend("prior", prevalence, prior_weight, label="How common it is")]
        if self._rarity is not None:
            addends.append(_Addend("prior", self._rarity, weights.rare_penalty, label="A rare disease"))
        if patient.age is not None:
            addends.append(_Addend("age", self._age(patient.age), weights.age, label=f"Age {patient.age:.3g}"))
        if sex := patient.sex:
            addends.append(_Addend("sex", kb.derived(sex, lambda: priors.sex_term(kb, sex)), 1, label=sex.capitalize()))
        if patient.complaint is not None:
            column = self._column("hallmark", patient.complaint)
            addends.append(_Addend("hallmark", column, weights.hallmark, label="It typically presents this way"))
            label = "Its defining feature has not come up"
            addends.append(_Addend("unmentioned", self._undefined(implied), weights.defining, label=label))
        if not kb.tabular:
            addends.append(
                _Addend("irrelevant", self._irrelevant(implied), weights.irrelevant, label="Explains none of it")
            )
        if not kb.tabular and labs.labs_alone(kb, patient):
            column = labs.incidental(kb, patient)
            addends.append(_Addend("prior", column, labs.INCIDENTAL, label="Seldom found by these results alone"))
        complaints = kb.of_kind("symptom", "sign", "phenotype")
        if seen := sum(weight for finding, weight in patient.present.items() if complaints[finding]):
            addends.append(_Addend("breadth", self._breadth, seen, label="How much else it would cause"))
        if seen and self._has_rare:
            addends.append(
                _Addend("unmentioned", self._unmentioned(patient, implied), 1, label="Usual, but not mentioned")
            )
        return addends

    def _irrelevant(self, implied: Iterable[int]) -> np.ndarray:
        kb = self.kb
        context = kb.of_kind(*RISK_KINDS, "course", "phenotype")
        problems = [finding for finding in implied if not context[finding]]
        column = np.full(len(kb.disease_ids), -1 if problems else 0, np.float32)
        for finding in problems:
            column[self.likelihoods.stated(finding)[0]] = 0
        return column

    def _undefined(self, implied: Iterable[int]) -> np.ndarray:
        """Someone whose child has had a seizure does not just say "fever"."""
        kb, edges = self.kb, self._defining
        raised, column = np.zeros(len(kb.finding_ids), bool), np.zeros(len(kb.disease_ids), np.float32)
        raised[[*implied]] = True
        column[kb.edge_disease[edges]] = -1
        column[kb.edge_disease[edges[raised[kb.edge_finding[edges]]]]] = 0
        return column

    def _complaint_edges(self, finding: int) -> tuple[np.ndarray, np.ndarray]:
        edges = self.kb.finding_edges[finding]
        edges = edges[self.kb.rare[self.kb.edge_disease[edges]]]
        return self.kb.edge_disease[edges].astype(np.intp), self._complaints[edges]

    def _unmentioned(self, patient: Patient, implied: Iterable[int]) -> np.ndarray:
        findings = {*implied, *(f for f in patient.absent if self.kb.askable[f])}
        diseases, frequencies = map(np.concatenate, zip(*map(self._complained_of, sorted(findings)), strict=True))
        left = self._expected - np.bincount(diseases, frequencies, len(self._expected))
        return self._silence * np.sqrt(np.abs(left, dtype=np.float32))  # rounding can leave it just below 0

    def _term(self, addend: _Addend, disease: int, edges: dict[int, int]) -> Term:
        kb = self.kb
        value = addend.column.item(disease) * addend.weight * self.scale
        term = Term(kind=addend.kind, label=addend.label, value=value, row=kb.disease(disease).row)
        if addend.finding is None:
            return term
        finding = kb.finding(addend.finding)
        term.update({"finding": finding.id, "label": finding.label, "row": finding.row})  # its base rate, if no edge
        if addend.kind == "against":
            own = kb.disease_edges[disease]
            term["row"] = kb.edge_row(own[kb.edge_finding[own] == addend.finding][0]) if value else ""
        elif (edge := edges.get(addend.finding)) is not None:
            term.update({"row": kb.edge_row(edge), "frequency": round(kb.edge_frequency.item(edge), 4)})
        elif addend.kind == "present":
            ancestors = self.likelihoods.ancestors(addend.finding, rare=kb.rare[disease])
            if shared := [(a, edges[a]) for a in ancestors if a in edges]:
                _, edge = max(shared, key=lambda pair: kb.edge_frequency[pair[1]] / kb.base[pair[0]])
                term.update({"kind": "related", "row": kb.edge_row(edge)})
            else:
                term["kind"] = "unexplained"
        return term

    def score(self, patient: Patient, prior_weight: float) -> Scores:
        implied = patient.implied(self.kb)
        addends = self._prior_addends(patient, implied, prior_weight) + self._finding_addends(patient, implied)
        overlap = self._overlap(patient)
        for addend in addends:
            addend.weight *= overlap if addend.finding is not None or addend.kind == "breadth" else 1
        energies = np.zeros(len(self.kb.disease_ids))
        for start in range(0, len(addends), _AT_ONCE):
            block = addends[start : start + _AT_ONCE]
            energies += np.array([a.weight * self.scale for a in block]) @ np.array([a.column for a in block], float)

        def terms(disease: int) -> list[Term]:
            edges = dict(zip(self.kb.row_findings[disease].tolist(), self.kb.row_edges[disease].tolist(), strict=True))
            return [self._term(a, disease, edges) for a in addends if a.kind == "present" or a.column.item(disease)]

        scores = Scores(patient.keep_candidates(energies), terms)
        unprompted = patient.candidates is None and not self.kb.tabular and labs.labs_alone(self.kb, patient)
        return labs.with_rest(self.kb, patient, scores) if unprompted else scores


def model(kb: KnowledgeBase) -> Model:
    return kb.derived("clinical", lambda: Model(kb, WEIGHTS))


def score(kb: KnowledgeBase, patient: Patient, settings: Settings) -> Scores:
    return model(kb).score(patient, settings.prior_weight)
