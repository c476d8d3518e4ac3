"""What a consultation takes, keeps and gives. Apart from the messages it is all plain JSON."""

from typing import Annotated, Any, Literal, NotRequired

from langchain_core.messages import AnyMessage
from langgraph.graph.message import add_messages
from pydantic import Field, WithJsonSchema
from typing_extensions import TypedDict

from cotc_graph_agent.language.mentions import Status
from cotc_graph_agent.records import Record
from cotc_graph_agent.scoring.urgency import Alert


class Evidence(TypedDict):
    id: str
    label: str
    status: Status
    source: Literal["given", "text", "answer", "record"]
    weight: float
    quote: NotRequired[str]  # the words, or the numbers, that it rests on
    span: NotRequired[list[int]]  # where the words are in their message
    via: NotRequired[str]
    doubtful: NotRequired[bool]
    series: NotRequired[str]


class Skip(TypedDict):
    item: str
    reason: str
    count: int


class Asked(TypedDict):
    id: str
    label: str


class Question(TypedDict):
    """The interrupt's payload."""

    question: str
    findings: list[Asked]
    why: str
    urgency: str | None
    advice: str | None
    kind: Literal["findings", "anything-else", "person"]


class Leader(TypedDict):
    id: str
    name: str
    probability: float


class Turn(TypedDict):
    kind: str
    question: str
    why: str
    findings: list[Asked]
    reply: str
    answers: dict[str, Status]
    leaders: list[Leader]  # before the reply


class Input(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    # Naming Record here puts it on the strict serializer's allowlist. Studio's form shows a plain object.
    record: Annotated[
        Record | dict[str, Any] | None,
        WithJsonSchema({"anyOf": [{"type": "object"}, {"type": "null"}]}),
        Field(description="Labs and vitals: a Record or its JSON form, never a path."),
    ]
    age: Annotated[float | None, Field(description="Years.")]
    sex: Annotated[str | None, Field(description="female or male.")]
    present: Annotated[list[str] | None, Field(description="Ids of findings that the person has.")]
    absent: Annotated[list[str] | None, Field(description="Ids of findings that the person lacks.")]
    options: Annotated[list[str] | None, Field(description="Rank only the diagnoses of these names.")]
    as_of: Annotated[str | None, Field(description="The date that counts as now, as YYYY-MM-DD.")]


class Output(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    result: dict[str, Any] | None


class State(Input, total=False):
    chart: dict[str, Any] | None  # every record given so far, merged
    heard: list[str]  # ids of the messages already read
    evidence: list[Evidence]  # all but the record's, which is in `analysis`
    critical: list[str]  # critical values stated in words
    unread: list[str]
    skipped: list[Skip]
    flags: list[str]
    declined: list[str]  # requests to turn down in the next message
    plan: dict[str, Any] | None
    analysis: dict[str, Any] | None
    leaders: list[Leader]
    alerts: list[Alert]  # most urgent first
    topic: dict[str, Any] | None  # what to ask next
    pending: Question | None
    reply: Any
    dialogue: list[Turn]
    stop: str | None
    result: dict[str, Any] | None
