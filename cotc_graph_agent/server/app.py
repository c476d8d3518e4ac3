"""Putting the routes together, on a user's app or on our own."""

import socket
from collections.abc import Callable

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver

from cotc_graph_agent import __version__
from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.server import page, runnables
from cotc_graph_agent.server.consultations import Consultations
from cotc_graph_agent.server.guards import guarded_route


def include(
    app: FastAPI, agent: Agent, path: str, checkpointer: BaseCheckpointSaver | None, api_key: str | None
) -> None:
    router = APIRouter(prefix=path, route_class=guarded_route(api_key))
    runnables.add_to(router, agent)
    page.add_to(router, Consultations(agent, InMemorySaver() if checkpointer is None else checkpointer))
    app.include_router(router)
    runnables.warm_up(agent)

    @app.get(f"{path}/health")
    async def health() -> dict[str, str]:
        return {"status": "ok", "software": __version__, "kb": agent.kb.name, "sha256": agent.kb.sha256}


def _own_site_only(hosts: set[str] | None) -> Callable[[Request], None]:
    """A browser lets any site post to loopback, and lets one read from it by pointing its own name there."""

    def check(request: Request) -> None:
        if hosts and request.url.hostname not in hosts:
            raise HTTPException(400, "this server answers only as localhost; set COTC_API_KEY to use another name")
        if request.method != "GET" and request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            raise HTTPException(403, "this request came from another site's page; use the server's own")

    return check


def run(agent: Agent, listener: socket.socket, api_key: str | None, ready: Callable[[], None]) -> None:
    hosts = None if api_key else {"localhost", "127.0.0.1", "::1", listener.getsockname()[0]}
    # FastAPI's own documentation pages load their scripts from other hosts.
    app = FastAPI(openapi_url=None, dependencies=[Depends(_own_site_only(hosts))])
    include(app, agent, "", None, api_key)
    ready()
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])
