"""A LangGraph checkpointer and a table of our own, changed together in one transaction."""

import json
import time
from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.storage.store import FORMAT, ConflictError, Door, Entry, Saved, Store, put, thread

SCHEMA = (
    """CREATE TABLE IF NOT EXISTS cotc_consultations (
    id TEXT PRIMARY KEY,
    door TEXT NOT NULL,
    kb_sha256 TEXT NOT NULL,
    turn INTEGER NOT NULL,
    expires DOUBLE PRECISION,
    about TEXT NOT NULL,
    changed DOUBLE PRECISION NOT NULL,
    format INTEGER NOT NULL
)""",
    "CREATE INDEX IF NOT EXISTS cotc_consultations_by_expiry ON cotc_consultations (door, expires)",
)
SERIALIZER = JsonPlusSerializer(allowed_msgpack_modules=None)  # a stored row cannot name code to run
_COLUMNS = [column.name for column in fields(Entry)]
_SELECT = f"SELECT {', '.join(_COLUMNS)} FROM cotc_consultations"
_INSERT = f"INSERT INTO cotc_consultations ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"
_UPDATE = f"UPDATE cotc_consultations SET {', '.join(f'{name} = ?' for name in _COLUMNS)}"
_SWEPT_AT_ONCE = 100  # so that no turn waits long for a sweep


@dataclass(frozen=True)
class Transaction:
    execute: Callable[..., Any]  # a statement with ? for each value, then the values; gives a cursor
    saver: BaseCheckpointSaver


def _entry(row: tuple) -> Entry:
    values = dict(zip(_COLUMNS, row, strict=True))
    values["about"] = json.loads(values["about"]) if values["format"] <= FORMAT else {}
    return Entry(**values)


class SqlStore(Store):
    _scrubbed = False  # at first unknown: the last process may have died between deleting and scrubbing

    @abstractmethod
    def _transaction(self, *, write: bool) -> AbstractContextManager[Transaction]:
        """Turns the driver's errors into StorageError."""

    @abstractmethod
    def close(self) -> None: ...

    def _scrub(self, *, insist: bool = False) -> None:
        """Remove what a deletion leaves behind, where the database allows it."""

    def load(self, key: str, door: Door) -> Saved | None:
        with self._transaction(write=False) as transaction:
            row = transaction.execute(f"{_SELECT} WHERE id = ? AND door = ?", key, door).fetchone()
            try:
                if row is None or (entry := _entry(row)).expired:
                    return None
                entry.check_format()
                found = transaction.saver.get_tuple(thread(key))
            except InputError:
                raise
            except (ValueError, KeyError, TypeError, NotImplementedError):
                found = None
        if found is None:
            raise InputError("this consultation is damaged in the database; delete it, and start a new one")
        return Saved(entry, found.checkpoint)

    def save(self, saved: Saved) -> None:
        entry = saved.entry
        values = [json.dumps(entry.about) if name == "about" else getattr(entry, name) for name in _COLUMNS]
        with self._transaction(write=True) as transaction:
            if entry.turn:
                claim = transaction.execute(f"{_UPDATE} WHERE id = ? AND turn = ?", *values, entry.id, entry.turn - 1)
            else:
                claim = transaction.execute(f"{_INSERT} ON CONFLICT DO NOTHING", *values)
            if claim.rowcount != 1:
                raise ConflictError
            if entry.turn:
                transaction.saver.delete_thread(entry.id)
            put(transaction.saver, entry.id, saved.checkpoint)

    def _delete_where(self, condition: str, *values: Any) -> int:
        with self._transaction(write=True) as transaction:
            rows = transaction.execute(f"DELETE FROM cotc_consultations WHERE {condition} RETURNING id", *values)
            keys = [key for (key,) in rows.fetchall()]
            for key in keys:
                transaction.saver.delete_thread(key)
        return len(keys)

    def delete(self, key: str, door: Door) -> bool:
        if found := self._delete_where("id = ? AND door = ?", key, door):
            self._scrub(insist=True)
        return bool(found)

    def count(self, door: Door) -> int:
        query = "SELECT count(*) FROM cotc_consultations WHERE door = ? AND (expires IS NULL OR expires > ?)"
        with self._transaction(write=False) as transaction:
            return transaction.execute(query, door, time.time()).fetchone()[0]

    def sweep(self, chat_copies: int | None = None) -> None:
        some, now, deleted = "id IN (SELECT id FROM cotc_consultations WHERE", time.time(), 0
        # The outer test is for a row that another replica renews meanwhile.
        expired = f"expires <= ? AND {some} door IN ('page', 'chat') AND expires <= ? LIMIT ?)"
        while count := self._delete_where(expired, now, now, _SWEPT_AT_ONCE):
            deleted += count
        surplus = f"{some} door = 'chat' ORDER BY expires DESC LIMIT ? OFFSET ?)"
        while chat_copies is not None and (count := self._delete_where(surplus, _SWEPT_AT_ONCE, chat_copies)):
            deleted += count
        if deleted or not self._scrubbed:
            self._scrub()

    def entries(self) -> list[Entry]:
        """The terminal's and the page's, newest first. For the command line: no route may call this."""
        with self._transaction(write=False) as transaction:
            rows = transaction.execute(f"{_SELECT} WHERE door <> 'chat' ORDER BY changed DESC").fetchall()
        return [entry for entry in map(_entry, rows) if not entry.expired]
