"""What reading a text gives."""

from dataclasses import dataclass, field
from typing import Literal

Status = Literal["present", "absent", "unknown"]


@dataclass(slots=True)
class Mention:
    finding: int
    status: Status
    start: int
    end: int
    via: str = "phrase"  # or: cue, number, similar, model
    weight: float = 1.0
    doubtful: bool = False  # worth confirming by a question
    places: tuple[int, ...] = ()  # its tokens


@dataclass
class Reading:
    mentions: list[Mention] = field(default_factory=list)
    age: float | None = None
    sex: str | None = None
    unread: list[str] = field(default_factory=list)
    critical: list[str] = field(default_factory=list)  # stated values beyond a critical limit
