"""The shapes that TSA hands over. All are plain JSON, since they sit in graph state."""

from typing import Any, Literal

from typing_extensions import TypedDict  # pydantic refuses typing's own before Python 3.12

Direction = Literal["rising", "falling", "flat"]
Side = Literal["high", "low"]
SPARSE = "SPARSE"
UNSTABLE = "UNSTABLE"
CENSORED = "CENSORED"


class Step(TypedDict):
    routine: str
    series: list[str]  # handles


class Plan(TypedDict):
    intent: str
    steps: list[Step]
    planner: Literal["rules", "model"]
    flags: list[str]
    script: str


class Trend(TypedDict):
    series: str
    span: list[str]  # first and last date
    estimand: str
    value: float
    unit: str
    direction: Direction
    qual: list[str]
    sentence: str
    method: str
    detail: dict[str, Any]


class Finding(TypedDict):
    key: str
    status: Literal["present", "absent"]
    weight: float
    series: str  # the measured series that it rests on: findings that share one are not independent
    detail: str
    time: str


class Critical(TypedDict):
    series: str
    side: Side
    sentence: str


class Skip(TypedDict):
    item: str
    reason: str
    count: int


class Analysis(TypedDict):
    trends: list[Trend]
    findings: list[Finding]
    critical: list[Critical]
    as_of: str | None  # null only for an empty record with no date given
    skipped: list[Skip]
    flags: list[str]


class NotApplicable(Exception):
    """The data do not allow this routine. The message says what it needs."""
