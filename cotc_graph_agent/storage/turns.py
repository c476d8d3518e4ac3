"""One turn: a checkpoint in, a checkpoint out. It runs on a private copy, so a turn that fails changes nothing."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from uuid import uuid4

from langgraph.checkpoint.base import Checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from cotc_graph_agent import __version__
from cotc_graph_agent.graph import nodes
from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.graph.build import wire
from cotc_graph_agent.graph.evidence import skip
from cotc_graph_agent.storage.store import FORMAT, Door, Entry, Saved, put, thread

KB_CHANGED = "kb-changed"
KB_CHANGED_NOTICE = "The knowledge base has changed since this consultation began, so it was assessed again."
Watcher = Callable[[str, dict[str, Any]], None]  # a step's name, and what it changed


class Turns:
    def __init__(self, agent: Agent, sources: dict[str, str] | None = None, watch: Watcher | None = None) -> None:
        """`sources` are the flags that would load this agent's files again."""
        self.agent, self._sources, self._watch = agent, sources or {"kb": agent.kb.name}, watch
        self.settings = agent.settings.model_dump()
        self._saver = InMemorySaver()
        self._graph = wire(agent, self._saver)

    def _run(self, before: Checkpoint | None, request: Any, update: Any = None, after: str = "") -> Checkpoint:
        key = str(uuid4())
        config: Any = {"configurable": {"thread_id": key}}
        try:
            if before:
                put(self._saver, key, before)
            if after:
                self._graph.update_state(config, update, as_node=after)
            for steps in self._graph.stream(request, config, stream_mode="updates", durability="exit"):
                for step, change in steps.items():
                    if self._watch and isinstance(change, dict):
                        self._watch(step, change)
            checkpoint = self._saver.get(thread(key))
            assert checkpoint is not None
            return checkpoint
        finally:
            self._saver.delete_thread(key)

    def tell(self, before: Checkpoint | None, request: dict[str, Any]) -> Checkpoint:
        return self._run(before, request)

    def reply(self, before: Checkpoint | None, reply: Any) -> Checkpoint:
        """To the waiting question. With none, the words are more of the story."""
        if before and before["channel_values"].get("pending"):
            return self._run(before, Command(resume=reply))
        return self._run(before, {"messages": [("user", reply)]})

    def reassess(self, before: Checkpoint, update: Any) -> Checkpoint:
        """The waiting question is withdrawn, uncounted, and the next is chosen afresh."""
        return self._run(before, None, update | {"pending": None}, "parse_answer")

    def withdraw_question(self, before: Checkpoint) -> Checkpoint:
        return self._run(before, None, {"pending": None}, "report")

    def base_changed(self, saved: Saved) -> bool:
        return saved.entry.kb_sha256 != self.agent.kb.sha256

    def rebase(self, saved: Saved, *, keep_question: bool) -> Checkpoint:
        """Under this agent's knowledge base. A question that names a finding which is gone cannot be kept."""
        agent, state = self.agent, saved.state
        notes = [skip("knowledge base", f"changed from {saved.entry.kb_sha256[:12]} to {agent.kb.sha256[:12]}")]
        notes += [  # the result itself lists those that are present
            skip(item["label"], "denied, but not in this knowledge base")
            for item in state.get("evidence", [])
            if item["status"] == "absent" and agent.kb.find(item["id"]) is None
        ]
        skipped = state.get("skipped", [])
        update: Any = {
            "flags": list(dict.fromkeys([*state.get("flags", []), KB_CHANGED])),
            "skipped": skipped + [note for note in notes if note not in skipped],
        }
        if state.get("analysis"):
            update |= nodes.run_sandbox(agent, state)
        question = state.get("pending")
        if not (keep_question and question and all(f["id"] in agent.kb.finding_ids for f in question["findings"])):
            return self.reassess(saved.checkpoint, update)
        about = [disease for disease in state["topic"].get("about", []) if disease in agent.kb.disease_ids]
        update |= nodes.score(agent, state | update) | {"topic": state["topic"] | {"about": about}}
        return self._run(saved.checkpoint, None, update, "render_question")

    def _about(self, checkpoint: Checkpoint) -> dict[str, Any]:
        state = checkpoint["channel_values"]
        story = next((message.text for message in state["messages"][:1] if message.type == "human"), "")
        return {
            "title": " ".join(story[:200].split())[:60],
            "waiting": bool(state.get("pending")),
            "sources": self._sources,
            "settings": self.settings,
            "model": self.agent.model is not None,
            "software": __version__,
        }

    def first(self, key: str, door: Door, checkpoint: Checkpoint, seconds: float | None = None) -> Saved:
        expires = None if seconds is None else time.time() + seconds
        return Saved(Entry(key, door, self.agent.kb.sha256, 0, expires, self._about(checkpoint)), checkpoint)

    def next(self, saved: Saved, checkpoint: Checkpoint) -> Saved:
        """It is kept as long after this change as it would have been after the last."""
        old, now = saved.entry, time.time()
        expires = None if old.expires is None else now + old.expires - old.changed
        entry = replace(old, turn=old.turn + 1, changed=now, expires=expires, format=FORMAT)
        return Saved(replace(entry, kb_sha256=self.agent.kb.sha256, about=self._about(checkpoint)), checkpoint)
