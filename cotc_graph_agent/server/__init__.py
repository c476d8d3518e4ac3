"""The consultation over HTTP. FastAPI and LangServe are in the `server` extra, and are imported only when used."""

import math
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from cotc_graph_agent.errors import InputError

if TYPE_CHECKING:
    from fastapi import FastAPI
    from langchain_core.embeddings import Embeddings
    from langchain_core.language_models import BaseChatModel
    from langgraph.checkpoint.base import BaseCheckpointSaver

    from cotc_graph_agent.knowledge.base import KnowledgeBase
    from cotc_graph_agent.settings import Settings

__all__ = ["add_routes"]
_EXPIRE_HOURS = 4.0


def _require_extra() -> None:
    for module in ("fastapi", "langserve", "sse_starlette", "uvicorn"):
        if find_spec(module) is None:
            raise InputError(f'serving needs {module}; in a clone of the project, run: pip install ".[server]"')


def _check_expiry(hours: float, name: str) -> None:
    if not (isinstance(hours, int | float) and 0 < hours < math.inf):
        raise InputError(f"{name} cannot be {hours!r}; give a number of hours above 0")


def add_routes(
    app: "FastAPI",
    *,
    path: str = "",
    model: "BaseChatModel | None" = None,
    kb: "KnowledgeBase | str | Path | None" = None,
    settings: "Settings | None" = None,
    database: str | Path | None = None,
    expire_hours: float = _EXPIRE_HOURS,
    checkpointer: "BaseCheckpointSaver | None" = None,
    embeddings: "Embeddings | str | Path | None" = None,
    api_key: str | None = None,
) -> None:
    """Add the page, `/chat`, `/rank` and `/health` to an app, under `path`.

    `database` keeps the consultations, until `expire_hours` after their last change: a SQLite file, a
    `postgresql://` URL or `"memory"`, with the default of `cotc serve`. A `checkpointer` of your own may stand in for
    it. With `api_key`, all but `/health` need it. The other arguments are those of `create_graph`.
    """
    if path and (not path.startswith("/") or path.endswith("/")):
        raise InputError(f"path cannot be {path!r}; start it with a slash and end it without, as in '/cotc'")
    if api_key is not None and not api_key.strip():
        raise InputError("api_key is empty; give a long random key, or None")
    if database is not None and checkpointer is not None:
        raise InputError("database and checkpointer both say where consultations are kept; give one")
    _check_expiry(expire_hours, "expire_hours")
    _require_extra()
    from cotc_graph_agent.graph.agent import new_agent
    from cotc_graph_agent.server.app import include
    from cotc_graph_agent.storage import open_store
    from cotc_graph_agent.storage.checkpointer import CheckpointerStore
    from cotc_graph_agent.storage.turns import Turns

    turns = Turns(new_agent(model, kb, settings, embeddings))
    store = open_store(database) if checkpointer is None else CheckpointerStore(checkpointer)
    include(app, turns, store, expire_hours, path, api_key)
