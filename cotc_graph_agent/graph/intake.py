"""Checking a run's input, and folding it into the consultation so far."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

from langchain_core.messages import AIMessage, HumanMessage
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.graph.evidence import given, merged
from cotc_graph_agent.graph.listening import hear, hear_reply
from cotc_graph_agent.graph.state import Question, State
from cotc_graph_agent.language.mentions import Status

QUESTION_KEY = "cotc_question"  # marks our questions in a chat history, so that replies to them can be read again


def _sex(value: Any) -> Any:
    return (
        {"f": "female", "m": "male"}.get(value.strip().lower(), value.strip().lower())
        if isinstance(value, str)
        else value
    )


def _day(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    try:
        return value and datetime.fromisoformat(value) and value
    except (TypeError, ValueError):
        raise ValueError("write it as YYYY-MM-DD") from None


class Facts(BaseModel):
    """What a caller states outright, beside the words and the record."""

    model_config = ConfigDict(allow_inf_nan=False, strict=True)

    age: float | None = Field(None, ge=0, le=130, description="Years.")
    sex: Annotated[Literal["female", "male"] | None, BeforeValidator(_sex)] = None
    present: list[str] | None = Field(None, description="Finding ids.")
    absent: list[str] | None = Field(None, description="Finding ids.")
    options: list[str] | None = Field(None, description="Rank only the diagnoses of these names.")
    as_of: Annotated[str | None, BeforeValidator(_day)] = Field(None, description="The date that counts as now.")


def refusal(error: ValidationError) -> InputError:
    fault = error.errors()[0]
    name = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        return InputError(f"`{name}` is not a known key; correct or remove it")
    return InputError(f"`{name}` cannot be {repr(fault['input'])[:60]}: {fault['msg'].removeprefix('Value error, ')}")


def take_facts(agent: Agent, state: State) -> State:
    try:
        facts = Facts.model_validate({name: state.get(name) for name in Facts.model_fields})
    except ValidationError as error:
        raise refusal(error) from None
    update: State = {
        "age": facts.age,
        "sex": facts.sex,
        "as_of": facts.as_of,
        "present": None,
        "absent": None,
        "record": None,
    }
    if (new := state.get("record")) is not None:
        from cotc_graph_agent.records import as_record, merge_records

        chart = state.get("chart")
        record = merge_records(chart, new) if chart else as_record(new)
        update["chart"] = record.model_dump(mode="json", exclude_none=True)
    stated: list[tuple[str, Status]] = [(finding, "present") for finding in facts.present or []]
    stated += [(finding, "absent") for finding in facts.absent or []]
    items, skipped = given(agent, stated, "given")
    return update | {
        "evidence": merged(agent.kb, state.get("evidence", []), items),
        "skipped": state.get("skipped", []) + skipped,
    }


def take_messages(agent: Agent, state: State) -> State:
    """A message sent while a question waits is its reply. A whole history is read turn by turn."""
    heard = set(state.get("heard", []))
    news = [message for message in state.get("messages", []) if message.id not in heard]
    update: State = {"heard": [*state.get("heard", []), *(str(message.id) for message in news)], "reply": None}
    if state.get("pending"):
        return update | {"reply": "\n".join(m.text for m in news if isinstance(m, HumanMessage)) or None}
    question: Question | None = None
    for message in news:
        if isinstance(message, AIMessage):
            question = message.response_metadata.get(QUESTION_KEY)
            update["declined"] = []
        elif isinstance(message, HumanMessage):
            so_far = state | update
            reply = message.response_metadata.get("cotc_answers", message.text)
            update |= hear_reply(agent, so_far, question, reply) if question else hear(agent, so_far, message.text)
            question = None
    return update | {"pending": None, "stop": None}


def take_person_from_chart(state: State) -> State:
    chart = state.get("chart") or {}
    return {
        "age": chart.get("age") if state.get("age") is None else state["age"],
        "sex": state.get("sex") or chart.get("sex"),
    }
