"""Saved consultations: one checkpoint each, replaced whole at every turn. Only the stored format is public."""

import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from cotc_graph_agent.errors import InputError

if TYPE_CHECKING:
    from cotc_graph_agent.storage.sql import SqlStore

MEMORY = "memory"
FILE_NAME = "consultations.db"


def chosen(database: str | Path | None) -> str | Path:
    home = Path(os.environ.get("COTC_HOME") or user_data_path("cotc-graph-agent", appauthor=False))
    return database or os.environ.get("COTC_DATABASE") or home / FILE_NAME


def open_store(database: str | Path | None = None, *, create: bool = True) -> "SqlStore":
    """No error quotes a URL, which may hold a password."""
    if database is not None and not isinstance(database, str | Path):
        raise InputError(f"database cannot be a {type(database).__name__}; give a path, a PostgreSQL URL or 'memory'")
    place = chosen(database)
    if isinstance(place, str) and place.startswith(("postgresql://", "postgres://")):
        if find_spec("psycopg") is None or find_spec("langgraph.checkpoint.postgres") is None:
            raise InputError('PostgreSQL needs an extra; in a clone of the project, run: pip install ".[postgres]"')
        from cotc_graph_agent.storage.postgres import PostgresStore

        return PostgresStore(place)
    if re.search(r"^\s*\w[\w+]+:|:[^/\\]*@|\b(password|host|dbname)\s*=", str(place)):
        raise InputError("the database is of no known kind; give a file's path, postgresql://USER@HOST/NAME or memory")
    from cotc_graph_agent.storage.sqlite import SqliteStore

    if place == MEMORY:
        return SqliteStore(None)
    path = Path(place).expanduser()
    if not create and not os.path.lexists(path) and (database or isinstance(place, str)):
        raise InputError(f"there is no database at {path}; check the path")
    return SqliteStore(path)
