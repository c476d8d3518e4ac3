"""Why a case was missed: what was read, what was not, and which terms sank the right answer."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from cotc_graph_agent.evaluation.judging import Verdict
from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.graph.assessment import assess
from cotc_graph_agent.graph.state import State


def is_miss(verdict: Verdict) -> bool:
    gold = verdict.gold
    wrong_urgency = bool(gold.urgency) and verdict.urgency not in gold.urgency
    return (
        verdict.failed or (bool(gold.label) and verdict.rank != 1) or wrong_urgency or verdict.statuses != gold.findings
    )


def _sinking_terms(agent: Agent, verdict: Verdict, result: dict[str, Any]) -> dict[str, Any]:
    state: State = {
        "evidence": result["findings"],
        "age": result["age"],
        "sex": result["sex"],
        "options": result["options"],
    }
    ungated = replace(agent, settings=agent.settings.changed(gate=-1e9))
    scores, right = assess(ungated, state).scores, verdict.gold.diseases(agent.kb)
    best = max(right, key=lambda disease: scores.energies[disease])
    gaps: dict[str, float] = defaultdict(float)
    for sign, terms in ((1, scores.terms(best)), (-1, result["ranking"][0]["evidence"])):
        for term in terms:
            gaps[("no " if term["kind"] == "absent" else "") + term["label"]] += sign * term["value"]
    sunk = sorted((item for item in gaps.items() if item[1] < 0), key=lambda item: item[1])[:6]
    return {
        "right_disease": agent.kb.disease_ids[best],
        "its_rank": int(np.sum(scores.energies > scores.energies[best])) + 1,
        "sunk_by": [{"label": label, "behind_leader": round(gap, 2)} for label, gap in sunk],
    }


def explain_miss(agent: Agent, verdict: Verdict, result: dict[str, Any]) -> dict[str, Any]:
    miss = {"id": result["id"], "gold": verdict.gold.model_dump(exclude_defaults=True)}
    if verdict.failed:
        return miss | {"error": result["error"]}
    miss |= {
        "in_knowledge_base": verdict.covered,
        "leaders": [f"{entry['name']} {entry['probability']:.2f}" for entry in result["ranking"][:3]],
        "urgency": result["urgency"],
        "urgency_reasons": [alert["reason"] for alert in result["alerts"][:2]],
        **{
            status: [f["label"] for f in result["findings"] if f["status"] == status]
            for status in ("present", "absent")
        },
        "unread": result["unread"],
    }
    return (
        miss | _sinking_terms(agent, verdict, result)
        if verdict.covered and verdict.leader and verdict.rank != 1
        else miss
    )
