"""Wiring the nodes into a graph."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Checkpointer
from langsmith.utils import tracing_is_enabled

from cotc_graph_agent.graph import nodes
from cotc_graph_agent.graph.agent import Agent, new_agent
from cotc_graph_agent.graph.state import Input, Output, State
from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.settings import Settings

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings
    from langchain_core.language_models import BaseChatModel

Graph = CompiledStateGraph[Any, Any, Any, Any]
_STEPS = (
    *(nodes.intake, nodes.plan_tsa, nodes.run_sandbox, nodes.score, nodes.check_stop),
    *(nodes.render_question, nodes.ask, nodes.parse_answer, nodes.report),
)


def _node(step: Callable[[Agent, State], State], agent: Agent) -> Any:
    def node(state: State, runtime: Runtime[Settings]) -> State:
        # A run's context, which Studio edits, overrides the graph's settings. A parent's own context is not ours.
        changes = runtime.context.model_dump(exclude_unset=True) if isinstance(runtime.context, Settings) else {}
        return step(replace(agent, settings=agent.settings.changed(**changes)) if changes else agent, state)

    return node


def wire(agent: Agent, checkpointer: Checkpointer = None) -> Graph:
    if tracing_is_enabled():
        warnings.warn(
            "LangSmith tracing is on, so patient data will leave this machine; unset LANGSMITH_TRACING to keep it here",
            stacklevel=3,
        )
    graph = StateGraph(State, Settings, input_schema=Input, output_schema=Output)
    for step in _STEPS:
        graph.add_node(step.__name__, _node(step, agent))
    graph.add_edge(START, "intake")
    graph.add_conditional_edges("intake", nodes.after_intake)
    graph.add_edge("plan_tsa", "run_sandbox")
    graph.add_conditional_edges("run_sandbox", nodes.after_analysis)
    graph.add_edge("score", "check_stop")
    graph.add_conditional_edges("check_stop", nodes.after_check)
    graph.add_edge("render_question", "ask")
    graph.add_edge("ask", "parse_answer")
    graph.add_conditional_edges("parse_answer", nodes.after_answer)
    graph.add_edge("report", END)
    return graph.compile(checkpointer=checkpointer, name="cotc")


def create_graph(
    *,
    model: "BaseChatModel | None" = None,
    kb: KnowledgeBase | str | Path | None = None,
    settings: Settings | None = None,
    checkpointer: Checkpointer = None,
    embeddings: "Embeddings | str | Path | None" = None,
) -> Graph:
    """The consultation as a compiled graph.

    With no `model`, rules do all the language work. With no `checkpointer`, its own or a parent's, the graph
    cannot pause, so it ranks without asking. `embeddings` replace the character n-grams that find near matches:
    `"minilm"`, a folder that holds that model, or any LangChain `Embeddings`.
    """
    return wire(new_agent(model, kb, settings, embeddings), checkpointer)
