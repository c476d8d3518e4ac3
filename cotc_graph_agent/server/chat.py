"""A chat in which the client sends the whole history each time, and no thread id."""

import hashlib
import json
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from uuid import uuid4

from cachetools import TTLCache
from langchain_core.messages import BaseMessage
from langgraph.checkpoint.memory import InMemorySaver

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.graph.build import Graph, wire
from cotc_graph_agent.server import limits
from cotc_graph_agent.server.consultations import check_turns, check_words

Said = tuple[str, str]  # "human" or "ai", and the words
_LOST = "*I could not match some earlier replies to their questions, so I may ask those again.*"


def check_history(messages: Sequence[BaseMessage]) -> None:
    typed = [message.text for message in messages if message.type == "human"]
    check_turns(len(typed))
    check_words(sum(map(len, typed)))
    spoken = [message for message in messages if message.type != "system"]
    if not spoken or spoken[-1].type != "human" or not spoken[-1].text.strip():
        raise InputError("there is nothing to reply to; end the messages with a human one that has text")


def _letters(text: str) -> str:
    return "".join(text.removesuffix(_LOST).split())


def _key(history: Sequence[Said]) -> bytes:
    letters = [(who, _letters(text) if who == "ai" else text) for who, text in history]
    return hashlib.sha256(json.dumps(letters).encode()).digest()


class Chat:
    """Each reply leaves a frozen copy of its state, under a hash of the whole conversation so far.

    The next request runs on a private copy of that. So a model reads each turn once, earlier questions never
    change, and two people who type the same words cannot affect each other.
    """

    def __init__(self, agent: Agent) -> None:
        self._saver = InMemorySaver()
        self._graph, self._by_rules = wire(agent, self._saver), wire(replace(agent, model=None), self._saver)
        self._frozen: TTLCache = TTLCache(limits.CHAT_MEMORY_BYTES, limits.IDLE_SECONDS, getsizeof=lambda v: len(v[1]))
        self._lock = threading.Lock()

    def _say(self, graph: Graph, config: Any, text: str) -> str:
        return graph.invoke({"messages": [("user", text)]}, config, durability="exit")["messages"][-1].text

    def _restore(self, config: Any, history: Sequence[Said]) -> bool:
        """Whether every earlier reply still has its question."""
        with self._lock:
            frozen = self._frozen.get(_key(history))
        if frozen:
            self._graph.update_state(config, self._saver.serde.loads_typed(frozen), as_node="report")
            return True
        # After a restart, or an edit of the history, the rules alone read it again.
        intact, ours = True, ""
        for who, text in history:
            if who == "human":
                ours = self._say(self._by_rules, config, text)
            elif _letters(text) != _letters(ours) and self._graph.get_state(config).values.get("pending"):
                # The person saw another question, so a bare "yes" must not answer ours.
                self._graph.update_state(config, {"pending": None}, as_node="report")
                intact = False
        return intact

    def reply(self, messages: Sequence[BaseMessage]) -> str:
        history = [(message.type, message.text) for message in messages if message.type != "system"]
        thread = str(uuid4())
        config: Any = {"configurable": {"thread_id": thread}}
        try:
            intact = self._restore(config, history[:-1])
            answer = self._say(self._graph, config, history[-1][1])
            frozen = self._saver.serde.dumps_typed(self._graph.get_state(config).values)
        finally:
            self._saver.delete_thread(thread)
        with self._lock:
            self._frozen[_key([*history, ("ai", answer)])] = frozen
        return answer if intact else f"{answer}\n\n{_LOST}"
