"""A chat in which the client sends the whole history each time, and no thread id."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import Checkpoint

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.server import limits
from cotc_graph_agent.server.guards import log_failure
from cotc_graph_agent.storage.store import FORMAT, ConflictError, StorageError, Store
from cotc_graph_agent.storage.turns import Turns

Said = tuple[str, str]  # "human" or "ai", and the words
_LOST = "*I could not match some earlier replies to their questions, so I may ask those again.*"


def check_history(messages: Sequence[BaseMessage]) -> None:
    typed = [message.text for message in messages if message.type == "human"]
    limits.check_turns(len(typed))
    limits.check_words(sum(map(len, typed)))
    if sum(len(message.text) for message in messages) > limits.HISTORY_CHARACTERS:
        raise InputError(f"the history is over {limits.HISTORY_CHARACTERS:,} characters; start a new chat")
    spoken = [message for message in messages if message.type != "system"]
    if not spoken or spoken[-1].type != "human" or not spoken[-1].text.strip():
        raise InputError("there is nothing to reply to; end the messages with a human one that has text")


def _letters(text: str) -> str:
    return "".join(text.removesuffix(_LOST).split())


def _last_words(checkpoint: Checkpoint) -> str:
    return checkpoint["channel_values"]["messages"][-1].text


class Chat:
    """Each reply leaves a frozen copy of its state in the store, under a hash of the whole conversation so far.

    The next request, on any replica, runs on a private copy of that. So a model reads each turn once, earlier
    questions never change, and two people who type the same words cannot affect each other.
    """

    def __init__(self, agent: Agent, store: Store, expiry_seconds: float) -> None:
        self._turns, self._by_rules = Turns(agent), Turns(replace(agent, model=None))
        self._store, self._seconds = store, expiry_seconds
        self._setup = [FORMAT, agent.kb.sha256, agent.settings.model_dump()]

    def _key(self, history: Sequence[Said]) -> str:
        letters = [(who, _letters(text) if who == "ai" else text) for who, text in history]
        return hashlib.sha256(json.dumps([self._setup, letters]).encode()).hexdigest()

    def _restore(self, history: Sequence[Said]) -> tuple[Checkpoint | None, bool]:
        """The state so far, and whether every earlier reply still has its question."""
        try:
            if history and (frozen := self._store.load(self._key(history), "chat")):
                return frozen.checkpoint, True
        except InputError as error:  # the client holds the conversation, so the chat can do without the database
            log_failure(error)
        # With no copy, as after an edit of the history, the rules alone read it again.
        intact, ours, state = True, "", None
        for who, text in history:
            if who == "human":
                state = self._by_rules.tell(state, {"messages": [("user", text)]})
                ours = _last_words(state)
            elif state and _letters(text) != _letters(ours) and state["channel_values"].get("pending"):
                # The person saw another question, so a bare "yes" must not answer ours.
                state, intact = self._by_rules.withdraw_question(state), False
        return state, intact

    def reply(self, messages: Sequence[BaseMessage]) -> str:
        history = [(message.type, message.text) for message in messages if message.type != "system"]
        before, intact = self._restore(history[:-1])
        state = self._turns.tell(before, {"messages": [("user", history[-1][1])]})
        answer = _last_words(state)
        try:
            self._store.save(self._turns.first(self._key([*history, ("ai", answer)]), "chat", state, self._seconds))
        except ConflictError:
            pass  # the same conversation has left its copy already
        except StorageError as error:
            log_failure(error)
        return answer if intact else f"{answer}\n\n{_LOST}"
