"""Which diseases compete: the options that a caller names, less the diagnoses that the record already holds."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.graph.evidence import all_evidence, entry, in_own_terms, patient_of, skip
from cotc_graph_agent.graph.state import Evidence, Skip, State
from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.names import diseases_named, is_named
from cotc_graph_agent.language.reader import Reader
from cotc_graph_agent.records import Condition
from cotc_graph_agent.scoring.other_problems import explained
from cotc_graph_agent.scoring.types import Patient

_EXPLAINED_SYMPTOM_WEIGHT = 0.5  # a known disease may account for it, but the person raised it as a problem


def unknown_options(kb: KnowledgeBase, state: State) -> list[Skip]:
    missing = (name for name in state.get("options") or [] if not diseases_named(kb, name))
    return [skip(name, "no disease of this name in the knowledge base; see `cotc kb search`") for name in missing]


def mark_options(kb: KnowledgeBase, ranking: list[dict[str, Any]], options: list[str]) -> None:
    """Say which option each disease stands for. Where that is another name of it, it joins the synonyms."""
    for ranked in ranking:
        disease = kb.disease_ids.index(ranked["id"])
        meant = [name for name in options if disease in diseases_named(kb, name)]
        own = [name for name in meant if is_named(kb, disease, name)]
        ranked["option"] = (own or meant)[0]
        ranked["synonyms"] += [name for name in own if name not in (ranked["id"], ranked["name"], *ranked["synonyms"])]


def _is_lasting(kb: KnowledgeBase, disease: int) -> bool:
    """Only a lasting disease stays known. An old heart attack must not hide a new one."""
    edges = (kb.edge_between(disease, f) for key in ("lasts_months", "lasts_years") if (f := kb.find(key)) is not None)
    lasting = sum(kb.edge_frequency[edge] for edge in edges if edge is not None) >= 0.5
    return (lasting or bool(kb.rare[disease])) and kb.disease(disease).urgency not in ("urgent", "emergency")


def _coded(kb: KnowledgeBase, code: str) -> int | None:
    """The disease with this code, or else the one that stands for its whole category."""
    codes = kb.derived(
        "codes",
        lambda: {(kb.disease(n).icd10 or "").replace(".", ""): n for n in np.flatnonzero(~kb.rare)[::-1].tolist()},
    )
    return codes.get(code, codes.get(f"{code[:3]}9")) if code else None


def known_diagnoses(agent: Agent, conditions: list[Condition]) -> tuple[list[str], list[Evidence], list[Skip]]:
    """Their disease ids, and the history findings through which they raise the odds of their complications."""
    kb, vocabulary = agent.kb, agent.vocabulary
    diseases, history, skipped = [], [], []
    for condition in conditions:
        code, name = (condition.icd10 or "").replace(".", "").upper(), re.sub(r"\s*\(.*\)$", "", condition.name)
        findings = [number for prefix, number in vocabulary.history_codes if code.startswith(prefix.replace(".", ""))]
        mentions = [] if findings else Reader(vocabulary).read(name).mentions
        findings += [m.finding for m in mentions if m.status == "present" and vocabulary.of_kind("history")[m.finding]]
        history += [entry(vocabulary, number, "present", "record", quote=condition.name) for number in findings]
        disease = kb.find_disease(name)
        disease = _coded(kb, code) if disease is None else disease
        if disease is not None and _is_lasting(kb, disease):
            diseases.append(kb.disease_ids[disease])
        elif not findings:
            skipped.append(skip(condition.name, "a recorded diagnosis that is not a lasting one of the knowledge base"))
    return list(dict.fromkeys(diseases)), list(in_own_terms(agent, history)), skipped


def _accounted_for(kb: KnowledgeBase, patient: Patient, state: State) -> dict[int, set[int]]:
    known = [
        kb.disease_ids.index(disease)
        for disease in (state.get("analysis") or {}).get("known", [])
        if disease in kb.disease_ids
    ]
    return {
        # A sudden or marked change is news even in a known disease, unless it is part of that disease.
        disease: {
            f
            for f in explained(kb, patient, disease)
            if kb.edge_between(disease, f) is not None or not re.search(r"acute|very_|kdigo", kb.finding(f).key)
        }
        for disease in known
    }


def competing(kb: KnowledgeBase, state: State) -> Patient:
    """The patient as the scorers see them."""
    patient = patient_of(kb, state)
    if options := state.get("options"):
        return replace(patient, candidates=tuple(n for name in options for n in diseases_named(kb, name)))
    accounted = _accounted_for(kb, patient, state)
    if not accounted:
        return patient
    old = set().union(*accounted.values())
    measured = {kb.find(item["id"]) for item in all_evidence(state) if item["source"] == "record"}
    present = {
        f: weight * (_EXPLAINED_SYMPTOM_WEIGHT if f in old else 1)
        for f, weight in patient.present.items()
        if f not in old & measured
    }
    return replace(patient, present=present, closed=patient.closed | (old - set(present)), excluded=tuple(accounted))


def known_summary(kb: KnowledgeBase, state: State) -> list[dict[str, Any]]:
    return [
        {
            "id": kb.disease_ids[disease],
            "name": kb.disease(disease).name,
            "explains": sorted(kb.finding(f).label for f in findings),
        }
        for disease, findings in _accounted_for(kb, patient_of(kb, state), state).items()
    ]
