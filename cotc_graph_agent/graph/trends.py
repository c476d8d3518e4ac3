"""The record's way through the TSA, for the nodes and the tools alike."""

from datetime import datetime, timedelta
from typing import Any

from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.graph.assessment import advice, red_flag_alerts
from cotc_graph_agent.graph.candidates import known_diagnoses
from cotc_graph_agent.graph.evidence import record_evidence
from cotc_graph_agent.graph.intake import take_facts, take_person_from_chart
from cotc_graph_agent.graph.listening import model_failures
from cotc_graph_agent.graph.state import State
from cotc_graph_agent.records import Record
from cotc_graph_agent.tsa import plan_analysis, run_analysis

_LONG_PAST = timedelta(days=365)


def plan(agent: Agent, state: State, question: str) -> State:
    caller = agent.caller()
    planned = plan_analysis(question, Record.model_validate(state["chart"]), caller)
    return {"plan": dict(planned)} | model_failures(state, caller)


def person(state: State) -> dict[str, Any]:
    return {"age": state.get("age"), "sex": state.get("sex")}


def analyse(agent: Agent, state: State) -> dict[str, Any]:
    record, as_of = Record.model_validate(state["chart"]), state.get("as_of")
    analysis: dict[str, Any] = dict(
        run_analysis(
            (state.get("plan") or {})["script"],
            record,
            age=state.get("age"),
            sex=state.get("sex"),
            as_of=datetime.fromisoformat(as_of) if as_of else None,
            cohort=agent.cohort,
        )
    )
    evidence, unmatched = record_evidence(agent, analysis)
    known, history, unused = known_diagnoses(agent, record.conditions)
    del analysis["findings"]
    if analysis["as_of"] and datetime.now() - datetime.fromisoformat(analysis["as_of"]) > _LONG_PAST:
        analysis["flags"].append("as-of-long-past")
    return analysis | {
        "evidence": evidence + history,
        "known": known,
        "person": person(state),  # as known when it ran
        "skipped": analysis["skipped"] + unmatched + unused,
    }


def trend_report(agent: Agent, given: State, question: str) -> dict[str, Any]:
    """Trend analysis alone."""
    state = given | take_facts(agent, given)
    state |= take_person_from_chart(state)
    state |= plan(agent, state, question)
    analysis, planned = analyse(agent, state), state["plan"] or {}
    emergencies = [
        alert for alert in red_flag_alerts(agent, state | {"analysis": analysis}) if alert["urgency"] == "emergency"
    ]
    return {
        "trends": analysis["trends"],
        "skipped": (state["chart"] or {})["skipped"] + analysis["skipped"] + state["skipped"],
        "findings": analysis["evidence"],
        "critical": analysis["critical"],
        "advice": advice(emergencies) if emergencies else None,
        "as_of": analysis["as_of"],
        "flags": [*planned["flags"], *analysis["flags"], *state.get("flags", [])],
        "script": planned["script"],
    }
