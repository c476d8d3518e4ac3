"""A store on an app's own checkpointer. That has no transactions, so the guarantees hold within one process only."""

import json
import threading
from dataclasses import asdict, replace

from langgraph.checkpoint.base import BaseCheckpointSaver

from cotc_graph_agent.storage.store import ConflictError, Door, Entry, Saved, Store, put, thread


class CheckpointerStore(Store):
    def __init__(self, saver: BaseCheckpointSaver) -> None:
        self._saver, self._lock = saver, threading.RLock()
        self._seen: dict[str, Entry] = {}  # the saver may hold other graphs' threads, so it is never listed

    def _read(self, key: str, door: Door) -> Saved | None:
        found = self._saver.get_tuple(thread(key))
        if found is None:
            self._forget(key)  # InMemorySaver keeps an entry for each look-up
            return None
        note = dict(found.metadata).get("cotc")
        entry = Entry(**json.loads(note)) if isinstance(note, str) else None
        if entry is None or entry.door != door:
            return None
        self._seen[key] = replace(entry, about={})
        return Saved(entry, found.checkpoint)

    def _forget(self, key: str) -> None:
        self._saver.delete_thread(key)
        self._seen.pop(key, None)

    def load(self, key: str, door: Door) -> Saved | None:
        with self._lock:
            saved = self._read(key, door)
        if saved is None or saved.entry.expired:
            return None
        saved.entry.check_format()
        return saved

    def save(self, saved: Saved) -> None:
        entry = saved.entry
        with self._lock:
            before = self._read(entry.id, entry.door)
            if entry.turn != (before.entry.turn + 1 if before else 0):
                raise ConflictError
            put(self._saver, entry.id, saved.checkpoint, cotc=json.dumps(asdict(entry)))
            self._seen[entry.id] = replace(entry, about={})

    def delete(self, key: str, door: Door) -> bool:
        with self._lock:
            if found := self._read(key, door) is not None:
                self._forget(key)
            return found

    def count(self, door: Door) -> int:
        with self._lock:
            return sum(entry.door == door and not entry.expired for entry in self._seen.values())

    def sweep(self, chat_copies: int | None = None) -> None:
        with self._lock:
            chats = [entry for entry in reversed(self._seen.values()) if entry.door == "chat"]
            surplus = [] if chat_copies is None else chats[chat_copies:]
            for entry in [*surplus, *(entry for entry in self._seen.values() if entry.expired)]:
                saved = self._read(entry.id, entry.door)
                if saved and saved.entry.turn == entry.turn:  # not renewed by another process
                    self._forget(entry.id)
