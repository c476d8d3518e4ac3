"""The consultation over HTTP. FastAPI and LangServe are in the `server` extra, and are imported only when used."""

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


def _require_extra() -> None:
    for module in ("cachetools", "fastapi", "langserve", "sse_starlette", "uvicorn"):
        if find_spec(module) is None:
            raise InputError(f'serving needs {module}; in a clone of the project, run: pip install ".[server]"')


def add_routes(
    app: "FastAPI",
    *,
    path: str = "",
    model: "BaseChatModel | None" = None,
    kb: "KnowledgeBase | str | Path | None" = None,
    settings: "Settings | None" = None,
    checkpointer: "BaseCheckpointSaver | None" = None,
    embeddings: "Embeddings | str | Path | None" = None,
    api_key: str | None = None,
) -> None:
    """Add the page, `/chat`, `/rank` and `/health` to an app, under `path`.

    `checkpointer` keeps the page's consultations, in memory by default. With `api_key`, all but `/health` need it.
    The other arguments are those of `create_graph`.
    """
    if path and (not path.startswith("/") or path.endswith("/")):
        raise InputError(f"path cannot be {path!r}; start it with a slash and end it without, as in '/cotc'")
    if api_key is not None and not api_key.strip():
        raise InputError("api_key is empty; give a long random key, or None")
    _require_extra()
    from cotc_graph_agent.graph.agent import new_agent
    from cotc_graph_agent.server.app import include

    include(app, new_agent(model, kb, settings, embeddings), path, checkpointer, api_key)
