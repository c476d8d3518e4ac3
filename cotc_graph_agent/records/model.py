"""One person's measurements over time: what every reader gives, and the project's own JSON."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

GREATEST_COUNT = 10**12  # a checkpoint holds no integer over 64 bits


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Point(_Strict):
    time: datetime  # naive
    value: float
    censored: Literal["<", ">"] | None = None  # the true value lies on this side of `value`
    low: float | None = None  # the lab's own range, in the series' unit
    high: float | None = None


class Series(_Strict):
    """Points are in time order, one a timestamp. A known analyte is in its conventional unit."""

    key: str  # the analyte's key, or the name as written for a symptom or an unknown test
    label: str
    kind: Literal["numeric", "graded"] = "numeric"  # graded: 0 none, 1 mild, 2 moderate, 3 severe, 4 extreme
    unit: str = ""
    known: bool = False  # whether `key` is in the analyte table
    points: list[Point]


class Condition(_Strict):
    """A diagnosis that the record already holds."""

    name: str
    icd10: str | None = None
    time: datetime | None = None


class Skipped(_Strict):
    item: str
    reason: str
    count: int = Field(1, ge=0, le=GREATEST_COUNT)


class Record(_Strict):
    version: Literal[1] = 1
    age: float | None = Field(None, ge=0, le=130)  # at the last observation
    sex: Literal["female", "male"] | None = None
    series: list[Series] = []
    conditions: list[Condition] = []
    skipped: list[Skipped] = []
