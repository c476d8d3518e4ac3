"""Deterministic LangChain tools over the same code as the graph's nodes."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import Field, WithJsonSchema

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.graph import asking, nodes
from cotc_graph_agent.graph.agent import Agent, resolve_kb, resolve_settings
from cotc_graph_agent.graph.assessment import assess
from cotc_graph_agent.graph.intake import take_facts
from cotc_graph_agent.graph.listening import hear
from cotc_graph_agent.graph.result import build_result
from cotc_graph_agent.graph.state import State
from cotc_graph_agent.graph.trends import trend_report
from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.entries import disease_report
from cotc_graph_agent.knowledge.names import diseases_named
from cotc_graph_agent.scoring.scorers import SCORERS
from cotc_graph_agent.settings import Settings

_IDS = Field(description="Finding ids, as match_findings gives them.")
Ids = Annotated[list[str], _IDS]
MaybeIds = Annotated[list[str] | None, _IDS]
Age = Annotated[float | None, Field(description="Years.")]
Sex = Literal["female", "male"] | None
RecordContent = Annotated[
    Any,
    WithJsonSchema({"type": "object"}),
    Field(description='{"series": [{"key": "ALT", "unit": "U/L", "points": [{"time": "2024-01-31", "value": 35}]}]}'),
]
Json = dict[str, Any]


def _tool(function: Callable[..., Json]) -> BaseTool:
    @wraps(function)
    def refusing(*args: Any, **kwargs: Any) -> Json:
        try:
            return function(*args, **kwargs)
        except InputError as error:  # the calling model reads the message, and can try again
            raise ToolException(str(error)) from None

    return StructuredTool.from_function(refusing, handle_tool_error=True)


def create_tools(kb: KnowledgeBase | str | Path | None = None, settings: Settings | None = None) -> list[BaseTool]:
    """Five tools for any model to call. None of them calls a model or opens a file."""
    agent = Agent(resolve_kb(kb), resolve_settings(settings))

    def scored(present: list[str] | None, absent: list[str] | None, age: float | None = None, sex: Sex = None) -> State:
        state = take_facts(agent, {"present": present, "absent": absent, "age": age, "sex": sex})
        return state | nodes.score(agent, state)

    def match_findings(text: Annotated[str, Field(description="A patient's words, or a clinical note.")]) -> Json:
        """Read symptoms, signs, history and stated results from text, as finding ids that are present or absent."""
        state = hear(agent, {}, text)
        findings = [item for item in state["evidence"] if agent.kb.find(item["id"]) is not None]
        ids = {status: [f["id"] for f in findings if f["status"] == status] for status in ("present", "absent")}
        return {
            "findings": findings,
            **ids,
            "age": state["age"],
            "sex": state["sex"],
            "unread": state["unread"],
            "critical": state["critical"],
        }

    def analyze_trends(
        record: RecordContent, question: Annotated[str, Field(description="Such as: did it jump suddenly?")] = ""
    ) -> Json:
        """Compute the statistical trends of one person's labs and vitals, and the findings that they imply."""
        content: Any = "" if record is None else record  # so that None is refused too
        return trend_report(agent, {"record": content}, question)

    def score_diseases(present: Ids, absent: MaybeIds = None, age: Age = None, sex: Sex = None) -> Json:
        """Rank the diseases that could explain the findings, with the evidence for each and how urgent it is."""
        state = scored(present, absent, age, sex)
        result = build_result(assess(agent, state), state)
        return {
            key: result[key]
            for key in ("ranking", "also", "urgency", "advice", "tests", "flags", "skipped", "kb", "disclaimer")
        }

    def next_gaps(present: Ids, absent: MaybeIds = None, age: Age = None, sex: Sex = None) -> Json:
        """The findings most worth asking about next, each with its question and the reason to ask."""
        state = scored(present, absent, age, sex)
        assessment, count = assess(agent, state), agent.settings.findings_per_turn
        scorer, scores = SCORERS[agent.settings.scorer], assessment.scores
        gaps = scorer.gaps(agent.kb, assessment.patient, scores, agent.settings, count) if scores.survivors else []
        asked = [asking.render(agent, state, asking.gap_topic(assessment, [gap])) for gap in gaps]
        return {
            "gaps": [
                {**q["findings"][0], "question": q["question"], "why": q["why"], "priority": gap.priority}
                for gap, q in zip(gaps, asked, strict=True)
            ],
            "flags": [] if scores.survivors else ["low-coverage"],
            "skipped": state["skipped"],
        }

    def explain_disease(
        disease: Annotated[str, Field(description="Its id or name.")], present: MaybeIds = None, absent: MaybeIds = None
    ) -> Json:
        """A disease's entry in the knowledge base and, given findings, each term of its score."""
        numbers = diseases_named(agent.kb, disease)
        if not numbers:
            raise InputError(f"no disease is named {disease!r}; use a name or id from score_diseases")
        state = scored(present, absent)
        scores = assess(agent, state).scores
        terms = scores.terms(numbers[0]) if present or absent else []
        standing = {
            "energy": sum(term["value"] for term in terms),
            "probability": float(scores.probabilities[numbers[0]]),
        }
        return disease_report(agent.kb, numbers[0]) | standing | {"evidence": terms, "skipped": state["skipped"]}

    return [
        _tool(function) for function in (match_findings, analyze_trends, score_diseases, next_gaps, explain_disease)
    ]
