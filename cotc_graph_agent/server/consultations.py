"""The page's consultations: each is a thread of the checkpointer, reached only by its token."""

import hashlib
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from weakref import WeakValueDictionary

from fastapi import HTTPException
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.types import Command, StateSnapshot

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.graph.assessment import assess
from cotc_graph_agent.graph.build import wire
from cotc_graph_agent.graph.evidence import given, merged
from cotc_graph_agent.graph.result import build_result
from cotc_graph_agent.graph.state import Question
from cotc_graph_agent.graph.summary import Result
from cotc_graph_agent.language.mentions import Status
from cotc_graph_agent.language.questions import wording
from cotc_graph_agent.records import Record
from cotc_graph_agent.server import limits

_WORDS = {"present": "yes", "absent": "no", "unknown": "not sure"}


def check_words(characters: int) -> None:
    if characters > limits.CHARACTERS:
        raise InputError(f"the text is over {limits.CHARACTERS:,} characters in all; shorten it, or start again")


def check_turns(turns: int) -> None:
    if turns > limits.TURNS:
        raise InputError(f"the consultation is over {limits.TURNS} turns long; start a new one")


def check_record(record: Record) -> None:
    if sum(len(series.points) for series in record.series) > limits.RESULTS:
        raise InputError(f"the record has over {limits.RESULTS:,} results; send a part, or use the command line")


@dataclass(frozen=True)
class Consultation:
    turn: int  # how often it has changed
    question: Question | None
    result: Result  # so far, while a question waits
    declined: list[str]  # requests that were turned down in the last reply, once no question is left


def _thread(token: str) -> str:
    """A hash, so that whoever reads the store does not learn the tokens."""
    return hashlib.sha256(token.encode()).hexdigest()


def _config(token: str, turn: int | None = None) -> Any:
    return {"configurable": {"thread_id": _thread(token)}, "metadata": {} if turn is None else {"turn": turn}}


def _turn(snapshot: StateSnapshot) -> int:
    metadata: Any = snapshot.metadata
    return metadata["turn"]


class Consultations:
    def __init__(self, agent: Agent, checkpointer: BaseCheckpointSaver) -> None:
        self.agent, self._saver, self._graph = agent, checkpointer, wire(agent, checkpointer)
        self._changed: dict[str, float] = {}  # by thread
        self._locks: WeakValueDictionary[str, Any] = WeakValueDictionary()
        self._guard = threading.Lock()

    def _forget(self, thread: str) -> None:
        self._saver.delete_thread(thread)
        with self._guard:
            self._changed.pop(thread, None)

    def _sweep(self) -> None:
        with self._guard:
            idle = [thread for thread, when in self._changed.items() if time.time() - when > limits.IDLE_SECONDS]
        for thread in idle:
            self._forget(thread)

    @contextmanager
    def _held(self, token: str, turn: int | None = None) -> Iterator[StateSnapshot]:
        """One request at a time. One that names an earlier turn is refused, so an answer sent twice counts once."""
        self._sweep()
        with self._guard:
            lock = self._locks.setdefault(_thread(token), threading.Lock())
        with lock:
            snapshot = self._graph.get_state(_config(token))
            changed = datetime.fromisoformat(snapshot.created_at).timestamp() if snapshot.created_at else 0
            if time.time() - changed > limits.IDLE_SECONDS:
                self._forget(_thread(token))  # even if unknown: InMemorySaver keeps an entry for each look-up
                raise HTTPException(404, "this consultation has expired or was deleted; start a new one")
            if turn is not None:
                if turn != _turn(snapshot):
                    raise HTTPException(409, "the consultation has moved on since; fetch it again")
                check_turns(turn + 1)
            try:
                yield snapshot
            except Exception:
                self._roll_back(token, snapshot)
                raise

    def _roll_back(self, token: str, before: StateSnapshot) -> None:
        """A turn that failed halfway must not cost the answers before it."""
        if self._graph.get_state(_config(token)).config != before.config:
            config = _config(token, _turn(before))
            last_step = "render_question" if before.values.get("pending") else "report"
            self._graph.update_state(config | {"configurable": before.config["configurable"]}, {}, as_node=last_step)
            if before.values.get("pending"):
                self._graph.invoke(None, config, durability="exit")

    def _view(self, snapshot: StateSnapshot) -> Consultation:
        state: Any = snapshot.values
        question = state.get("pending")
        result = build_result(assess(self.agent, state), state) if question else state["result"]
        last = "" if question else state["messages"][-1].text
        declined = [wording("declined", name) for name in ("treatment", "prognosis", "unrelated")]
        return Consultation(_turn(snapshot), question, result, [words for words in declined if words in last])

    def _run(self, token: str, turn: int, request: Any) -> Consultation:
        with self._guard:
            self._changed[_thread(token)] = time.time()
        self._graph.invoke(request, _config(token, turn), durability="exit")
        return self._view(self._graph.get_state(_config(token)))

    def start(self, request: dict[str, Any]) -> tuple[str, Consultation]:
        self._sweep()
        token = secrets.token_urlsafe(32)
        with self._guard:
            if len(self._changed) >= limits.CONSULTATIONS:  # refused, since evicting would lose someone's answers
                raise HTTPException(503, "too many consultations are open; try again later")
            self._changed[_thread(token)] = time.time()
        try:
            return token, self._run(token, 0, request)
        except Exception:
            self._forget(_thread(token))
            raise

    def get(self, token: str) -> Consultation:
        with self._held(token) as snapshot:
            return self._view(snapshot)

    def delete(self, token: str) -> None:
        with self._held(token):
            self._forget(_thread(token))

    def reply(self, token: str, turn: int, text: str, answers: dict[str, Status]) -> Consultation:
        with self._held(token, turn) as snapshot:
            state = snapshot.values
            check_words(len(text) + sum(len(m.text) for m in state["messages"] if m.type == "human"))
            asked = [finding["id"] for finding in (state.get("pending") or {"findings": []})["findings"]]
            if answers.keys() - set(asked):
                raise InputError("an answer is about a finding that was not asked about; send it as a correction")
            if not answers and not text.strip():
                raise InputError("the reply is empty; choose an answer, or type one")
            if not state.get("pending"):
                return self._run(token, turn + 1, {"messages": [("user", text)]})
            if answers and text.strip():
                text = ", ".join(_WORDS[answers.get(finding, "unknown")] for finding in asked) + f". {text}"
            return self._run(token, turn + 1, Command(resume=text.strip() or answers))

    def correct(self, token: str, turn: int, finding: str, status: Status) -> Consultation:
        """Not a reply: the waiting question is withdrawn, uncounted, and the next is chosen afresh."""
        with self._held(token, turn) as snapshot:
            ledger = snapshot.values.get("evidence", [])
            items, _ = given(self.agent, [(finding, status)], "answer")
            if not items or finding not in {item["id"] for item in ledger}:
                raise InputError("that finding was not read from words or answers; mention it in a reply instead")
            items[0]["quote"] = "corrected by the person"
            update = {"evidence": merged(self.agent.kb, ledger, items), "pending": None}
            self._graph.update_state(_config(token, turn), update, as_node="parse_answer")
            return self._run(token, turn + 1, None)
