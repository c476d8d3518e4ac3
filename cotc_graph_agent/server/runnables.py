"""The adapter for LangServe: `/chat` and `/rank`. No other module imports it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import langserve
from fastapi import APIRouter, Depends, Request
from fastapi.concurrency import run_in_threadpool
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel, Field, ValidationError

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.evaluation.cases import Case, as_case
from cotc_graph_agent.evaluation.simulated import Runner
from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.records import as_record
from cotc_graph_agent.server import limits
from cotc_graph_agent.server.chat import Chat, check_history
from cotc_graph_agent.server.guards import FAILED, log_failure
from cotc_graph_agent.server.lanes import LONG_TEXT, Lanes
from cotc_graph_agent.server.limits import check_listed, check_record, check_words

_ENDPOINTS: Any = [
    *("invoke", "batch", "stream", "stream_log", "stream_events"),
    *("playground", "input_schema", "output_schema", "config_schema"),
    "config_hashes",  # the playground fetches its schemas through one
]


class ChatInput(BaseModel):
    """The chat playground wants exactly this shape."""

    messages: Annotated[list[HumanMessage | AIMessage | SystemMessage], Field(description="The whole conversation.")]


def _check_chat(value: Any) -> None:
    messages = value.get("messages") if isinstance(value, dict) else None
    if isinstance(messages, list) and len(messages) > limits.MESSAGES:
        raise InputError(f"the history is over {limits.MESSAGES} messages long; start a new chat")
    try:
        check_history(ChatInput.model_validate(value).messages)
    except ValidationError:
        raise InputError('the input must be {"messages": [{"type": "human", "content": "..."}, ...]}') from None


def _check_lists(case: Any) -> None:
    for name in ("present", "absent", "options") if isinstance(case, dict) else ():
        check_listed(name, case.get(name))


def _check_case(value: Any) -> None:
    _check_lists(value)
    _check_lists(isinstance(value, dict) and value.get("hidden"))
    case = as_case(value)
    check_words(len(case.text or "") + len(case.hidden.text if case.hidden else ""))
    if case.record is not None:
        check_record(as_record(case.record))


def _check_body(body: Any, is_batch: bool, check: Callable[[Any], None]) -> None:
    key = "inputs" if is_batch else "input"
    if not isinstance(body, dict) or key not in body:
        raise InputError(f'the body has no "{key}"; send {{"{key}": ...}}')
    inputs = body[key] if is_batch else [body[key]]
    if not isinstance(inputs, list) or len(inputs) > limits.BATCH_INPUTS:
        raise InputError(f'"inputs" must be a list of at most {limits.BATCH_INPUTS}; split it, or use `cotc batch`')
    for number, value in enumerate(inputs, 1):
        try:
            check(value)
        except InputError as error:
            raise InputError(f"input {number}: " * is_batch + str(error)) from None


def _before(check: Callable[[Any], None]) -> Any:
    """Input is refused before LangServe starts: once a stream is open, any error is a bare 500."""

    async def dependency(request: Request) -> None:
        if request.method == "POST":
            await run_in_threadpool(_check_body, await request.json(), request.url.path.endswith("/batch"), check)

    return Depends(dependency)


def _is_slow_case(value: Any) -> bool:
    return bool(value.get("record") or value.get("hidden")) or len(value.get("text") or "") > LONG_TEXT


def _is_slow_chat(value: Any) -> bool:
    return sum(len(message.text) for message in value["messages"] if message.type == "human") > LONG_TEXT


def _runnable(name: str, function: Callable[[Any], Any], lanes: Lanes, is_slow: Callable[[Any], bool]) -> Any:
    async def call(value: Any) -> Any:
        try:
            return await lanes.run(lambda: function(value), slow=is_slow(value))
        except Exception as error:
            log_failure(error)
            raise RuntimeError(FAILED) from None

    # A batch's inputs queue two at a time, so that other people's requests get in between.
    return RunnableLambda(call, name=name).with_config(max_concurrency=2)


def add_to(router: APIRouter, agent: Agent, chat: Chat, lanes: Lanes) -> None:
    runner = Runner(agent)
    shared: dict[str, Any] = {"config_keys": (), "enabled_endpoints": _ENDPOINTS, "enable_feedback_endpoint": False}
    langserve.add_routes(
        router,
        _runnable("chat", lambda value: chat.reply(value["messages"]), lanes, _is_slow_chat),
        path="/chat",
        input_type=ChatInput,
        output_type=str,
        playground_type="chat",
        dependencies=[_before(_check_chat)],
        **shared,
    )
    langserve.add_routes(
        router,
        _runnable("rank", lambda value: runner.run(as_case(value)), lanes, _is_slow_case),
        path="/rank",
        input_type=Case,
        output_type=dict[str, Any],
        dependencies=[_before(_check_case)],
        **shared,
    )


def warm_up(agent: Agent) -> None:
    """Builds the reader's indexes now, so that the first person does not wait for them."""
    Runner(replace(agent, model=None)).run(as_case({"text": "a cough, and words not yet understood"}))
