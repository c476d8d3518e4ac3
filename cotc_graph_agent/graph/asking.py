"""Choosing what to ask next, and putting it into words."""

from datetime import date
from typing import Any

import numpy as np

from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.graph.assessment import Assessment, advice
from cotc_graph_agent.graph.evidence import all_evidence
from cotc_graph_agent.graph.state import Question, State
from cotc_graph_agent.knowledge.red_flags import red_flags
from cotc_graph_agent.language.model import ModelCaller
from cotc_graph_agent.language.questions import grouped, reason, safely_reworded, wording
from cotc_graph_agent.language.reader import Reader
from cotc_graph_agent.scoring.askable import possible, unsettled
from cotc_graph_agent.scoring.scorers import decide
from cotc_graph_agent.scoring.types import Gap

Topic = dict[str, Any]


def questions_asked(state: State) -> int:
    return sum(len(turn["findings"]) for turn in state.get("dialogue", []))


def gap_topic(assessment: Assessment, gaps: list[Gap]) -> Topic:
    kb, first = assessment.agent.kb, gaps[0]
    favours, against = (
        [kb.disease(disease).name for disease in diseases] for diseases in (first.favours, first.against)
    )
    findings = [kb.finding_ids[gap.finding] for gap in gaps]
    return {
        "kind": "findings",
        "findings": findings,
        "why": reason(favours, against),
        "about": [kb.disease_ids[d] for d in first.favours[:1]],
    }


def _doubt(assessment: Assessment, state: State) -> Topic | None:
    kb, patient = assessment.agent.kb, assessment.patient
    for item in state.get("evidence", []):
        number = kb.find(item["id"]) if item.get("doubtful") else None
        if number is not None and len(unsettled(kb, patient, np.array([number]))) and possible(kb, patient, number):
            return {
                "kind": "findings",
                "findings": [item["id"]],
                "why": wording("questions", "confirm_why"),
                "words": item["quote"],
            }
    return None


def _screening(assessment: Assessment) -> Topic | None:
    """People seldom volunteer thoughts of suicide, and often put them in words that no rule reads."""
    kb, patient = assessment.agent.kb, assessment.patient
    has = patient.implied(kb).keys()
    for flag in red_flags(kb) if kb is assessment.agent.vocabulary else []:
        if not has.isdisjoint(flag.ask_if) and len(unsettled(kb, patient, np.array([flag.screened]))):
            why = wording("questions", "screening_why")
            return {"kind": "findings", "findings": [kb.finding_ids[flag.screened]], "why": why}
    return None


def _person_matters(assessment: Assessment) -> bool:
    kb, patient, leaders = assessment.agent.kb, assessment.patient, assessment.scores.leaders(5)
    by_age = np.ptp(kb.ages[leaders] / kb.ages[leaders].max(axis=1, keepdims=True), axis=0).max() > 0.5
    return bool((patient.age is None and by_age) or (patient.sex is None and np.ptp(kb.female[leaders]) > 0.2))


def _open_topic(assessment: Assessment, state: State, gaps: list[Gap]) -> Topic | None:
    """Open questions come once each, right after the first closed one; sex comes first if that one depends on it."""
    kb, done = assessment.agent.kb, {turn["kind"] for turn in state.get("dialogue", [])}
    needs_sex = assessment.patient.sex is None and any(
        kb.finding(f).only for gap in gaps for f in kb.lineage(gap.finding)
    )
    if "person" not in done and (needs_sex or (done and gaps and _person_matters(assessment))):
        return {"kind": "person", "findings": [], "why": wording("questions", "person_why")}
    if done and "anything-else" not in done and not kb.tabular:
        return {"kind": "anything-else", "findings": [], "why": wording("questions", "anything_else_why")}
    return None


def next_topic(assessment: Assessment, state: State) -> tuple[str | None, Topic | None]:
    """Why to stop, or else what to ask."""
    kb, settings = assessment.agent.kb, assessment.agent.settings
    asked, rounds = questions_asked(state), sum(bool(turn["findings"]) for turn in state.get("dialogue", []))
    stop, gaps = decide(kb, assessment.patient, assessment.scores, settings, asked=asked, rounds=rounds)
    may_ask = asked < settings.questions and rounds < settings.most_rounds
    if settings.scorer == "clinical" and may_ask:
        topic = _screening(assessment) or _doubt(assessment, state)
        topic = topic or (None if stop == "low-coverage" else _open_topic(assessment, state, gaps))
        if topic:
            return None, topic
    return (stop, None) if stop else (None, gap_topic(assessment, gaps))


def _anchor(agent: Agent, state: State, topic: Topic) -> str:
    """A trend of the record that the disease in question would explain. Each is brought up once."""
    kb, said = agent.kb, " ".join(turn["question"] for turn in state.get("dialogue", []))
    diseases = [kb.disease_ids.index(disease) for disease in topic.get("about", [])]
    if (
        not state.get("analysis")
        or not diseases
        or kb.finding(kb.finding_ids.index(topic["findings"][0])).kind != "symptom"
    ):
        return ""
    explained = {
        item.get("series")
        for item in all_evidence(state)
        if item["status"] == "present"
        and (number := kb.find(item["id"])) is not None
        and kb.edge_between(diseases[0], number) is not None
    }
    labels = {series["key"]: series["label"] for series in (state.get("chart") or {})["series"]}
    for trend in (state.get("analysis") or {})["trends"]:
        if (
            trend["estimand"] == "slope"
            and trend["direction"] != "flat"
            and trend["series"] in explained & labels.keys()
        ):
            first, last = (date.fromisoformat(day[:10]).strftime("%B %Y") for day in trend["span"])
            label = labels[trend["series"]]
            anchor = wording(
                "questions",
                "anchor",
                series=label.lower() if label[1:].islower() else label,
                moved="rose" if trend["direction"] == "rising" else "fell",
                when=f"in {first}" if first == last else f"between {first} and {last}",
            )
            if anchor not in said:
                return anchor
    return ""


def _body(agent: Agent, state: State, topic: Topic, caller: ModelCaller | None) -> str:
    if topic["kind"] == "anything-else":
        timed = any(
            item["id"].startswith("COTC:lasts_") and item["status"] == "present" for item in all_evidence(state)
        )
        return " ".join(wording("questions", name) for name in ["how_long"] * (not timed) + ["anything_else"])
    if topic["kind"] == "person":
        missing = [name for name in ("age", "sex") if state.get(name) is None]
        return wording("questions", "_and_".join(missing))
    questions = [agent.kb.finding(agent.kb.finding_ids.index(finding)).ask for finding in topic["findings"]]
    if caller and agent.settings.reword:
        others = [safely_reworded(question, Reader(agent.vocabulary), caller) for question in questions]
        caller.failures += ["the model's rewording changed the question"] * (not all(others) and not caller.failures)
        questions = [other or question for other, question in zip(others, questions, strict=True)]
    if "words" in topic:
        return wording("questions", "confirm", words=topic["words"], question=questions[0])
    return ("\n\n" if len(questions) > 1 else " ").join(
        filter(None, [_anchor(agent, state, topic), grouped(questions)])
    )


def preface(state: State, why: str = "") -> list[str]:
    """What comes before anything else that the agent says: emergency advice first."""
    alerts = state.get("alerts", [])
    lines = [advice(alerts)] if alerts and alerts[0]["urgency"] == "emergency" else []
    return lines + [why if name == "why" else wording("declined", name) for name in state.get("declined", [])]


def render(agent: Agent, state: State, topic: Topic, caller: ModelCaller | None = None) -> Question:
    kb, alerts = agent.kb, state.get("alerts", [])
    urgency = alerts[0]["urgency"] if alerts else None
    return Question(
        question="\n\n".join([*preface(state, topic["why"]), _body(agent, state, topic, caller)]),
        findings=[
            {"id": finding, "label": kb.finding(kb.finding_ids.index(finding)).label} for finding in topic["findings"]
        ],
        why=topic["why"],
        urgency=urgency,
        advice=advice(alerts) if urgency in ("emergency", "urgent") else None,
        kind=topic["kind"],
    )
