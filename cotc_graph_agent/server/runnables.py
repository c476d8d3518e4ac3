"""The adapter for LangServe: `/chat` and `/rank`. No other module imports it."""

import contextvars
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import langserve
from fastapi import APIRouter, Depends, Request
from fastapi.concurrency import run_in_threadpool
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.evaluation.cases import Case, as_case
from cotc_graph_agent.evaluation.simulated import Runner
from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.records import as_record
from cotc_graph_agent.server import limits
from cotc_graph_agent.server.chat import Chat, check_history
from cotc_graph_agent.server.consultations import check_record, check_words
from cotc_graph_agent.server.guards import FAILED, log_failure

_ENDPOINTS: Any = [
    *("invoke", "batch", "stream", "stream_log", "stream_events"),
    *("playground", "input_schema", "output_schema", "config_schema"),
    "config_hashes",  # the playground fetches its schemas through one
]


class ChatInput(BaseModel):
    """The chat playground wants exactly this shape."""

    messages: Annotated[list[HumanMessage | AIMessage | SystemMessage], Field(description="The whole conversation.")]


def _check_chat(value: Any) -> None:
    try:
        check_history(ChatInput.model_validate(value).messages)
    except ValidationError:
        raise InputError('the input must be {"messages": [{"type": "human", "content": "..."}, ...]}') from None


def _check_case(value: Any) -> None:
    case = as_case(value)
    check_words(len(case.text or "") + len(case.hidden.text if case.hidden else ""))
    if case.record is not None:
        check_record(as_record(case.record))


def _check_body(content: bytes, is_batch: bool, check: Callable[[Any], None]) -> None:
    try:
        body = from_json(content)  # unlike json.loads, it bounds nesting and refuses half of a character
    except ValueError:
        raise InputError("the body is not valid JSON; send one object in UTF-8") from None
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
            await run_in_threadpool(_check_body, await request.body(), request.url.path.endswith("/batch"), check)

    return Depends(dependency)


def _runnable(name: str, function: Callable[[Any], Any]) -> RunnableLambda:
    def call(value: Any) -> Any:
        try:
            # In a fresh context the graph inherits no config from the client, and streams none of its state back.
            return contextvars.Context().run(function, value)
        except Exception as error:
            log_failure(error)
            raise RuntimeError(FAILED) from None

    return RunnableLambda(call, name=name)


def add_to(router: APIRouter, agent: Agent) -> None:
    chat, runner = Chat(agent), Runner(agent)
    shared: dict[str, Any] = {"config_keys": (), "enabled_endpoints": _ENDPOINTS, "enable_feedback_endpoint": False}
    langserve.add_routes(
        router,
        _runnable("chat", lambda value: chat.reply(value["messages"])),
        path="/chat",
        input_type=ChatInput,
        output_type=str,
        playground_type="chat",
        dependencies=[_before(_check_chat)],
        **shared,
    )
    langserve.add_routes(
        router,
        _runnable("rank", lambda value: runner.run(as_case(value))),
        path="/rank",
        input_type=Case,
        output_type=dict[str, Any],
        dependencies=[_before(_check_case)],
        **shared,
    )


def warm_up(agent: Agent) -> None:
    """Builds the reader's indexes now, so that the first person does not wait for them."""
    Runner(replace(agent, model=None)).run(as_case({"text": "a cough, and words not yet understood"}))
