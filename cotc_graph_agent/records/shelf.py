"""A many-patient source's rows, set aside on disk by patient, so that one pass serves everyone."""

import heapq
import pickle
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cotc_graph_agent.errors import InputError

EVERYONE = ""  # the owner of a row that names no patient
_RUN = 200  # neighbouring rows of one patient are stored together


@contextmanager
def _needing_space() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise InputError(f"cannot sort the rows by patient ({error}); free some temporary space") from None


class Shelf:
    def __init__(self) -> None:
        # An empty name makes a private database that spills to an unlinked temporary file: even kill -9 leaves nothing.
        self._database = sqlite3.connect("")
        self._database.execute("create table runs (patient, rows)")
        self._patient = EVERYONE
        self._run: list[Any] = []

    def put(self, patient: str, row: Any) -> None:
        if patient != self._patient or len(self._run) == _RUN:
            self._store()
            self._patient = patient
        self._run.append(row)

    def _store(self) -> None:
        if self._run:
            with _needing_space():
                self._database.execute("insert into runs values (?, ?)", (self._patient, pickle.dumps(self._run)))
            self._run = []

    def finish(self) -> None:
        self._store()
        with _needing_space():
            self._database.execute("create index by_patient on runs (patient)")

    def rows(self, patient: str) -> Iterator[Any]:
        """The patient's own and everyone's, in the source's order."""
        query = "select rowid, rows from runs where patient = ? order by rowid"
        for _, run in heapq.merge(*(self._database.execute(query, (owner,)) for owner in (patient, EVERYONE))):
            yield from pickle.loads(run)

    def close(self) -> None:
        self._database.close()
