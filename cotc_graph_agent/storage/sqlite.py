"""The default store: one SQLite file that only its owner can read."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver

from cotc_graph_agent.storage import FILE_NAME
from cotc_graph_agent.storage.sql import SCHEMA, SERIALIZER, SqlStore, Transaction
from cotc_graph_agent.storage.store import StorageError

_WAIT_SECONDS = 10


class _Connection(sqlite3.Connection):
    def commit(self) -> None:
        """The checkpointer commits after each statement, and a turn must be stored whole or not at all."""


def _create_privately(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A folder that holds anything else is not ours to close.
    with suppress(OSError):
        if path.name == FILE_NAME and all(file.name.startswith(FILE_NAME) for file in path.parent.iterdir()):
            path.parent.chmod(0o700)
    with suppress(FileExistsError):
        os.close(os.open(path.resolve(), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


class SqliteStore(SqlStore):
    def __init__(self, path: Path | None) -> None:
        self._path, self._lock = path, threading.Lock()
        self._savers: dict[int, SqliteSaver] = {}  # by process: a connection must not be used across a fork
        with self._guarded():
            pass

    def _open(self) -> SqliteSaver:
        if self._path:
            _create_privately(self._path)
        place = self._path.resolve() if self._path else ":memory:"
        connection = sqlite3.connect(
            place, _WAIT_SECONDS, isolation_level=None, check_same_thread=False, factory=_Connection
        )
        connection.execute("PRAGMA schema_version")  # fails on any other kind of file, before it is touched
        for ending in ("", "-wal", "-shm") if self._path else ():  # SQLite gives new ones the first one's mode
            with suppress(FileNotFoundError):
                Path(f"{place}{ending}").chmod(0o600)
        connection.executescript("PRAGMA secure_delete = ON; PRAGMA synchronous = FULL")
        saver = SqliteSaver(connection, serde=SERIALIZER)
        _set_up(saver)
        connection.executescript(";".join(SCHEMA))
        return saver

    @contextmanager
    def _guarded(self) -> Iterator[SqliteSaver]:
        try:
            with self._lock:
                if os.getpid() not in self._savers:
                    self._savers[os.getpid()] = self._open()
                yield self._savers[os.getpid()]
        except (sqlite3.Error, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise StorageError(
                f"cannot use the database {self._path}: {cause}; put that right, or give --database another path, "
                "or memory to save nothing"
            ) from None

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[Transaction]:
        with self._guarded() as saver:
            connection = saver.conn
            try:
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield Transaction(lambda statement, *values: connection.execute(statement, values), saver)
                connection.execute("COMMIT")
            finally:
                connection.rollback()

    def _scrub(self, *, insist: bool = False) -> None:
        """secure_delete zeroes the file's pages, but their earlier versions stay in the log until it is emptied."""
        deadline = time.monotonic() + _WAIT_SECONDS * insist
        while True:
            with self._guarded() as saver:  # briefly, so that another program's reading holds up no turn
                saver.conn.execute("PRAGMA busy_timeout = 50")
                try:
                    self._scrubbed = not saver.conn.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
                finally:
                    saver.conn.execute(f"PRAGMA busy_timeout = {1000 * _WAIT_SECONDS}")
            if self._scrubbed or not insist:
                return
            if time.monotonic() > deadline:
                raise StorageError(f"deleted, but a copy stays in {self._path}-wal until another program stops reading")
            time.sleep(0.05)

    def close(self) -> None:
        with self._lock:
            if saver := self._savers.pop(os.getpid(), None):
                saver.conn.close()


def _set_up(saver: SqliteSaver) -> None:
    """SQLite does not wait for a lock while it turns its log on, so two first runs at once must retry."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            return saver.setup()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
