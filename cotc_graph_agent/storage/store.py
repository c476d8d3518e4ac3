"""What is kept about a consultation, and what any store must do with it."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Literal

from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint

from cotc_graph_agent.errors import InputError

FORMAT = 1  # raise it when this release could misread what the next one stores, and add a fixture
Door = Literal["terminal", "page", "chat"]


class StorageError(InputError):
    """The database failed. The message holds no password and no patient data."""


class ConflictError(InputError):
    """Someone else changed or deleted the consultation first."""

    def __init__(self) -> None:
        super().__init__("the consultation was changed or deleted elsewhere, so this reply was not used; open it again")


@dataclass(frozen=True)
class Entry:
    id: str
    door: Door
    kb_sha256: str
    turn: int = 0  # how often it has changed
    expires: float | None = None
    about: dict[str, Any] = field(default_factory=dict)  # for listing it, and for rebuilding its agent
    changed: float = field(default_factory=time.time)
    format: int = FORMAT

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires <= time.time()

    def check_format(self) -> None:
        if self.format > FORMAT:
            raise InputError(
                f"this consultation is stored in format {self.format}, and this release reads up to {FORMAT}; "
                "upgrade cotc-graph-agent"
            )


@dataclass(frozen=True)
class Saved:
    entry: Entry
    checkpoint: Checkpoint

    @property
    def state(self) -> Any:
        return self.checkpoint["channel_values"]


def thread(key: str) -> Any:
    return {"configurable": {"thread_id": key, "checkpoint_ns": ""}}


def put(saver: BaseCheckpointSaver, key: str, checkpoint: Checkpoint, **notes: Any) -> None:
    """As a thread's first checkpoint, which needs no earlier one to be read."""
    metadata: Any = {"source": "update", "step": 0, "parents": {}, **notes}
    saver.put(thread(key), checkpoint, metadata, checkpoint["channel_versions"])


class Store(ABC):
    @abstractmethod
    def load(self, key: str, door: Door) -> Saved | None:
        """None if it has expired, or came in by another door."""

    @abstractmethod
    def save(self, saved: Saved) -> None:
        """All or nothing. Raises ConflictError unless the turn before is the one stored, or this is a new turn 0."""

    @abstractmethod
    def delete(self, key: str, door: Door) -> bool:
        """Whether it was there."""

    @abstractmethod
    def count(self, door: Door) -> int:
        """How many have not expired."""

    @abstractmethod
    def sweep(self, chat_copies: int | None = None) -> None:
        """Delete what has expired, and all but so many of the chat's newest copies."""
