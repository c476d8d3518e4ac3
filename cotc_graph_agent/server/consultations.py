"""The page's consultations. Each is reached only by its token, and nothing of it stays in this process."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException
from langgraph.checkpoint.base import Checkpoint

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.graph.assessment import assess
from cotc_graph_agent.graph.evidence import given, merged
from cotc_graph_agent.graph.result import build_result
from cotc_graph_agent.graph.state import Question
from cotc_graph_agent.graph.summary import Result
from cotc_graph_agent.language.mentions import Status
from cotc_graph_agent.language.questions import wording
from cotc_graph_agent.server import limits
from cotc_graph_agent.server.lanes import LARGE_RECORD
from cotc_graph_agent.storage.store import ConflictError, Saved, Store
from cotc_graph_agent.storage.turns import KB_CHANGED, KB_CHANGED_NOTICE, Turns

_WORDS = {"present": "yes", "absent": "no", "unknown": "not sure"}
_LARGE = ".large"  # ends a token, and is hashed with it, so a request can be queued before anything is loaded
_GONE = "this consultation has expired or was deleted; start a new one"


@dataclass(frozen=True)
class Consultation:
    turn: int  # how often it has changed
    question: Question | None
    result: Result  # so far, while a question waits
    notices: list[str]  # a changed base; and, once no question is left, requests turned down in the last reply


def _key(token: str) -> str:
    """A hash, so that whoever reads the store does not learn the tokens."""
    return hashlib.sha256(token.encode()).hexdigest()


def is_large(token: str) -> bool:
    return token.endswith(_LARGE)


class Consultations:
    def __init__(self, turns: Turns, store: Store, expiry_seconds: float) -> None:
        self.agent, self._turns, self._store, self._seconds = turns.agent, turns, store, expiry_seconds

    def _view(self, saved: Saved) -> Consultation:
        state = saved.state
        question = state.get("pending")
        result = build_result(assess(self.agent, state), state) if question else state["result"]
        last = "" if question else state["messages"][-1].text
        declined = [wording("declined", name) for name in ("treatment", "prognosis", "unrelated")]
        notices = [KB_CHANGED_NOTICE] * (KB_CHANGED in result["flags"]) + [words for words in declined if words in last]
        return Consultation(saved.entry.turn, question, result, notices)

    def _advance(self, saved: Saved, checkpoint: Checkpoint) -> Saved:
        following = self._turns.next(saved, checkpoint)
        self._store.save(following)
        return following

    def _load(self, token: str) -> Saved:
        saved = self._store.load(_key(token), "page")
        if saved is None:
            raise HTTPException(404, _GONE)
        if not self._turns.base_changed(saved):
            return saved
        rebased = Saved(saved.entry, self._turns.rebase(saved, keep_question=True))
        # A question that stands can still be answered. Any other is a new turn, which an answer on its way misses.
        same = rebased.state.get("pending") == saved.state.get("pending")
        return rebased if same else self._advance(saved, rebased.checkpoint)

    def _at(self, token: str, turn: int) -> Saved:
        """A request names its turn, so an answer sent twice counts once. The store settles a race."""
        saved = self._load(token)
        if turn != saved.entry.turn:
            raise ConflictError
        limits.check_turns(turn + 1)
        return saved

    def start(self, request: dict[str, Any]) -> tuple[str, Consultation]:
        if self._store.count("page") >= limits.CONSULTATIONS:  # refused, since evicting would lose someone's answers
            raise HTTPException(503, "too many consultations are open; try again later")
        results = sum(len(series.points) for series in request["record"].series) if request["record"] else 0
        token = secrets.token_urlsafe(32) + _LARGE * (results > LARGE_RECORD)
        saved = self._turns.first(_key(token), "page", self._turns.tell(None, request), self._seconds)
        self._store.save(saved)
        return token, self._view(saved)

    def get(self, token: str) -> Consultation:
        try:
            return self._view(self._load(token))
        except ConflictError:  # another request moved it to the new base first
            return self._view(self._load(token))

    def delete(self, token: str) -> None:
        if not self._store.delete(_key(token), "page"):
            raise HTTPException(404, _GONE)

    def reply(self, token: str, turn: int, text: str, answers: dict[str, Status]) -> Consultation:
        saved = self._at(token, turn)
        limits.check_words(len(text) + sum(len(m.text) for m in saved.state["messages"] if m.type == "human"))
        asked = [finding["id"] for finding in (saved.state.get("pending") or {"findings": []})["findings"]]
        if answers.keys() - set(asked):
            raise InputError("an answer is about a finding that was not asked about; send it as a correction")
        if not answers and not text.strip():
            raise InputError("the reply is empty; choose an answer, or type one")
        if answers and text.strip():
            text = ", ".join(_WORDS[answers.get(finding, "unknown")] for finding in asked) + f". {text}"
        return self._view(self._advance(saved, self._turns.reply(saved.checkpoint, text.strip() or answers)))

    def correct(self, token: str, turn: int, finding: str, status: Status) -> Consultation:
        saved = self._at(token, turn)
        ledger = saved.state.get("evidence", [])
        items, _ = given(self.agent, [(finding, status)], "answer")
        if not items or finding not in {item["id"] for item in ledger}:
            raise InputError("that finding was not read from words or answers; mention it in a reply instead")
        items[0]["quote"] = "corrected by the person"
        update = {"evidence": merged(self.agent.kb, ledger, items)}
        return self._view(self._advance(saved, self._turns.reassess(saved.checkpoint, update)))
