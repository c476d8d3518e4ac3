"""The store that replicas share. The driver's messages can quote parts of the URL, so none is passed on."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from psycopg.conninfo import conninfo_to_dict

from cotc_graph_agent.storage.sql import SCHEMA, SERIALIZER, SqlStore, Transaction
from cotc_graph_agent.storage.store import StorageError

_CONNECTIONS = 8  # a process
_SETUP_LOCK = int.from_bytes(b"cotc")
_DEFAULTS = {"connect_timeout": 5, "tcp_user_timeout": 15_000, "keepalives_idle": 10, "keepalives_interval": 5}
_CAUSES = {
    "password": "it refused the user or the password; correct the URL",
    "permission denied": "this user may not create or change the tables; grant that",
    "does not exist": "the database, the user or a table does not exist; create it, or correct the URL",
    "pg_hba.conf": "it does not admit this client; see its pg_hba.conf",
    "read-only": "it is read-only; give the primary's URL",
}


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        cause = next((words for sign, words in _CAUSES.items() if sign in str(error)), None)
        if cause is None and error.sqlstate:
            cause = f"it reported {type(error).__name__} ({error.sqlstate}); see its log"
        cause = cause or "it cannot be reached; check that it is running, and the URL's host, port and sslmode"
        raise StorageError(f"cannot use the PostgreSQL database: {cause}") from None


class PostgresStore(SqlStore):
    def __init__(self, url: str) -> None:
        try:
            self._options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):
            raise StorageError(
                "the database's URL is malformed; write postgresql://USER:PASSWORD@HOST:PORT/NAME, percent-encoded"
            ) from None
        # Not psycopg's pool, which backs off for each dead connection and so refuses requests after a restart.
        self._idle: dict[int, list[psycopg.Connection]] = defaultdict(list)  # by process, in case of a fork
        self._slots = threading.Semaphore(_CONNECTIONS)
        with _translated(), self._connect() as connection:
            # Polled, since a waiting lock would deadlock with the checkpointer's CREATE INDEX CONCURRENTLY.
            while not connection.execute("SELECT pg_try_advisory_lock(%s)", [_SETUP_LOCK]).fetchone()[0]:
                time.sleep(0.05)
            PostgresSaver(connection).setup()
            for statement in SCHEMA:
                connection.execute(statement)

    def _connect(self) -> Any:
        try:
            return psycopg.connect(autocommit=True, prepare_threshold=None, **self._options)
        except UnicodeError:  # a host's name that cannot be one
            raise psycopg.OperationalError from None

    def _begin(self, write: bool) -> Any:
        # A reader sees our row and its checkpoint as of one moment. A writer waits for a rival, then sees its turn.
        begin = f"BEGIN ISOLATION LEVEL {'READ COMMITTED' if write else 'REPEATABLE READ'}"
        begin += "; SET LOCAL statement_timeout = '15s'; SET LOCAL idle_in_transaction_session_timeout = '60s'"
        with suppress(IndexError):
            while True:
                connection = self._idle[os.getpid()].pop()
                try:
                    connection.execute(begin)
                    return connection
                except psycopg.Error:  # the database has restarted since
                    connection.close()
        connection = self._connect()
        connection.execute(begin)
        return connection

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[Transaction]:
        with self._slots, _translated():
            connection = self._begin(write)
            try:
                yield Transaction(
                    lambda statement, *values: connection.execute(statement.replace("?", "%s"), values),
                    PostgresSaver(connection, serde=SERIALIZER),
                )
                connection.commit()
            except BaseException:
                connection.close()  # which rolls back
                raise
            self._idle[os.getpid()].append(connection)

    def close(self) -> None:
        for connection in self._idle.pop(os.getpid(), []):
            connection.close()
