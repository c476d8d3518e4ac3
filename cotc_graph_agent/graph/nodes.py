"""The steps of Algorithm 1. Each returns only what it changes."""

from dataclasses import replace
from typing import Literal
from uuid import uuid4

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langgraph.config import get_config
from langgraph.types import interrupt

from cotc_graph_agent.graph import asking, trends
from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.graph.assessment import alerts, assess
from cotc_graph_agent.graph.intake import QUESTION_KEY, take_facts, take_messages, take_person_from_chart
from cotc_graph_agent.graph.listening import hear_reply, model_failures, reply_text
from cotc_graph_agent.graph.result import build_result
from cotc_graph_agent.graph.state import State
from cotc_graph_agent.graph.summary import summary
from cotc_graph_agent.language.questions import wording


def _say(state: State, message: AnyMessage) -> State:
    message.id = str(uuid4())
    return {"messages": [message], "heard": [*state.get("heard", []), message.id]}


def intake(agent: Agent, state: State) -> State:
    update = take_facts(agent, state)
    update |= take_messages(agent, state | update)
    update |= take_person_from_chart(state | update)
    return update | {"result": None}


def plan_tsa(agent: Agent, state: State) -> State:
    if state.get("plan") and state.get("reply") is not None:  # a "no" to our question asks for no new analysis
        return {}
    questions = [message.text for message in state.get("messages", []) if isinstance(message, HumanMessage)]
    return trends.plan(agent, state, questions[-1] if questions else "")


def run_sandbox(agent: Agent, state: State) -> State:
    return {"analysis": trends.analyse(agent, state)}


def score(agent: Agent, state: State) -> State:
    assessment = assess(agent, state)
    return {"leaders": assessment.leaders(), "alerts": alerts(assessment, state)}


def check_stop(agent: Agent, state: State) -> State:
    if state.get("stop") == "stopped":
        return {}
    if state.get("pending") and state.get("declined"):  # the question still stands
        return {"stop": None}
    assessment = assess(agent, state)
    if not get_config()["configurable"].get("__pregel_checkpointer"):  # no way to pause, so no question is allowed
        assessment = replace(
            assessment, agent=replace(agent, settings=agent.settings.model_copy(update={"questions": 0}))
        )
    stop, topic = asking.next_topic(assessment, state)
    return {"stop": stop, "topic": topic}


def render_question(agent: Agent, state: State) -> State:
    caller = agent.caller()
    question = asking.render(agent, state, state["topic"] or {}, caller)
    message = AIMessage(question["question"], response_metadata={QUESTION_KEY: question})
    return _say(state, message) | {"pending": question, "declined": []} | model_failures(state, caller)


def ask(agent: Agent, state: State) -> State:
    # A node reruns from its start on resume, so this one does nothing else.
    reply = interrupt(state["pending"])
    return {"reply": reply if isinstance(reply, dict) else reply_text(agent, reply)}


def parse_answer(agent: Agent, state: State) -> State:
    reply, question = state["reply"], state["pending"]
    assert question is not None
    update = hear_reply(agent, state, question, reply) | {"reply": None}
    if isinstance(state["messages"][-1], HumanMessage):  # it came as an ordinary message
        return update
    answers = {"cotc_answers": reply} if isinstance(reply, dict) else {}
    return update | _say(state, HumanMessage(reply_text(agent, reply), response_metadata=answers))


def report(agent: Agent, state: State) -> State:
    result = build_result(assess(agent, state), state)
    declined = [wording("declined", name) for name in state.get("declined", []) if name != "why"]
    return _say(state, AIMessage(summary(result, declined))) | {"result": result, "pending": None, "declined": []}


def after_intake(state: State) -> Literal["plan_tsa", "parse_answer", "score"]:
    return "plan_tsa" if state.get("chart") else after_analysis(state)


def after_analysis(state: State) -> Literal["parse_answer", "score"]:
    return "score" if state.get("reply") is None else "parse_answer"


def after_answer(state: State) -> Literal["run_sandbox", "score"]:
    """Ranges and eGFR depend on age and sex, so the trends are run again when a reply gives either."""
    analysis = state.get("analysis")
    return "run_sandbox" if analysis and analysis["person"] != trends.person(state) else "score"


def after_check(state: State) -> Literal["render_question", "report"]:
    return "report" if state.get("stop") else "render_question"
