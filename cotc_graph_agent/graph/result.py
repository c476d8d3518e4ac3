"""The result of a consultation, in the shape that the README gives."""

from typing import Any

from cotc_graph_agent import __version__
from cotc_graph_agent.graph.asking import questions_asked
from cotc_graph_agent.graph.assessment import Assessment, advice, most_urgent_first
from cotc_graph_agent.graph.candidates import known_summary, mark_options, unknown_options
from cotc_graph_agent.graph.evidence import all_evidence, skip
from cotc_graph_agent.graph.intake import QUESTION_KEY
from cotc_graph_agent.graph.state import Evidence, State
from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.entries import describe
from cotc_graph_agent.language.questions import wording
from cotc_graph_agent.scoring.labs import is_sudden
from cotc_graph_agent.scoring.other_problems import certainty, other_problems
from cotc_graph_agent.scoring.types import Scores
from cotc_graph_agent.scoring.urgency import Alert, ranking_alert

RESULT_VERSION = 1
_WORTH_TESTING = 0.1
_LIKELY = 0.6  # another problem sets the urgency only when its explanation is this probable


def ranked(kb: KnowledgeBase, scores: Scores, count: int) -> list[dict[str, Any]]:
    return [
        {
            **describe(kb, disease),
            "energy": float(scores.energies[disease]),
            "probability": float(scores.probabilities[disease]),
            "evidence": scores.terms(disease),
            "urgency": kb.disease(disease).urgency,
            "about": kb.disease(disease).about,
        }
        for disease in scores.leaders(count).tolist()
    ]


def _other_problems(assessment: Assessment) -> tuple[list[dict[str, Any]], list[Alert]]:
    kb, settings, scores = assessment.agent.kb, assessment.agent.settings, assessment.scores
    best: dict[str, dict[str, Any]] = {}
    alerts = []
    if not scores.survivors or assessment.patient.candidates is not None:
        return [], []
    for number, (others, findings) in enumerate(
        other_problems(kb, assessment.patient, int(scores.leaders(1)[0]), settings), 2
    ):
        explains = sorted(kb.finding(finding).label for finding in findings)
        real = certainty(kb, assessment.patient, findings)
        for entry in ranked(kb, others, max(settings.top // 3, 1)):
            entry["probability"] *= real
            if entry["probability"] > best.get(entry["id"], {"probability": -1})["probability"]:
                best[entry["id"]] = entry | {"problem": number, "explains": explains}
        pressing = real * others.probabilities.max() >= _LIKELY or is_sudden(kb, assessment.patient, findings)
        if pressing and (alert := ranking_alert(kb, others)):
            alerts.append(alert | {"reason": alert["reason"].replace("explanation", "explanation of another problem")})
    return sorted(best.values(), key=lambda entry: (entry["problem"], -entry["probability"])), alerts


def _tests(assessment: Assessment) -> list[dict[str, Any]]:
    kb, scores = assessment.agent.kb, assessment.scores
    leaders = [
        d for n, d in enumerate(scores.leaders(3).tolist()) if not n or scores.probabilities[d] >= _WORTH_TESTING
    ]
    return [{"for": kb.disease(d).name, "tests": list(kb.disease(d).tests)} for d in leaders if kb.disease(d).tests]


def _inputs(state: State, outside: list[Evidence]) -> dict[str, Any]:
    """What the report's plots and a replay need, beyond the rest of the result."""
    messages = state.get("messages", [])
    after_question = [False, *(QUESTION_KEY in message.response_metadata for message in messages)]
    return {
        "story": [
            m.text for m, reply in zip(messages, after_question, strict=False) if m.type == "human" and not reply
        ],
        "record": state.get("chart"),
        "person": (state.get("analysis") or {}).get("person"),
        "critical": state.get("critical", []),
        "outside": outside,
    }


def build_result(assessment: Assessment, state: State) -> dict[str, Any]:
    kb, settings = assessment.agent.kb, assessment.agent.settings
    analysis, chart = state.get("analysis") or {}, state.get("chart") or {}
    ranking = ranked(kb, assessment.scores, settings.top)
    if options := state.get("options"):
        mark_options(kb, ranking, options)
    also, other_alerts = _other_problems(assessment)
    alerts = most_urgent_first(state.get("alerts", []) + other_alerts)
    evidence = all_evidence(state)
    outside = [item for item in evidence if kb.find(item["id"]) is None]
    flags = [*state.get("flags", []), *(state.get("plan") or {}).get("flags", []), *analysis.get("flags", [])]
    flags += ["low-coverage"] if not ranking else ["uncertain"] if ranking[0]["probability"] < settings.theta else []
    return {
        "version": RESULT_VERSION,
        "ranking": ranking,
        "also": also,
        "known": known_summary(kb, state),
        "urgency": alerts[0]["urgency"] if alerts else None,
        "advice": advice(alerts),
        "alerts": alerts,
        "tests": _tests(assessment),
        "findings": [item for item in evidence if item not in outside],
        "unread": state.get("unread", []),
        "trends": analysis.get("trends", []),
        "as_of": analysis.get("as_of") or state.get("as_of"),
        "age": state.get("age"),
        "sex": state.get("sex"),
        "options": state.get("options"),
        "questions": questions_asked(state),
        "dialogue": state.get("dialogue", []),
        "stop": state.get("stop"),
        "flags": list(dict.fromkeys(flags)),
        "skipped": [
            *chart.get("skipped", []),
            *analysis.get("skipped", []),
            *state.get("skipped", []),
            *unknown_options(kb, state),
            *(skip(item["label"], "not in this knowledge base") for item in outside if item["status"] == "present"),
            *(skip(kb.name, note) for note in kb.notes),
        ],
        "script": (state.get("plan") or {}).get("script"),
        "inputs": _inputs(state, outside),
        "kb": {"name": kb.name, "sha256": kb.sha256, **kb.versions},
        "settings": settings.model_dump(),
        "software": __version__,
        "disclaimer": wording("notice", "disclaimer"),
    }
