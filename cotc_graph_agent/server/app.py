"""Putting the routes together, on a user's app or on our own."""

import socket
from collections.abc import Awaitable, Callable

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request

from cotc_graph_agent import __version__
from cotc_graph_agent.server import page, runnables
from cotc_graph_agent.server.chat import Chat
from cotc_graph_agent.server.consultations import Consultations
from cotc_graph_agent.server.guards import guarded_route
from cotc_graph_agent.server.lanes import Lanes
from cotc_graph_agent.server.sweeper import Sweeper
from cotc_graph_agent.storage.store import Store
from cotc_graph_agent.storage.turns import Turns


def include(app: FastAPI, turns: Turns, store: Store, expire_hours: float, path: str, api_key: str | None) -> None:
    agent, seconds = turns.agent, 3600 * expire_hours
    lanes, sweeper = Lanes(with_model=agent.model is not None), Sweeper(store, seconds)
    router = APIRouter(prefix=path, route_class=guarded_route(api_key), dependencies=[Depends(sweeper)])
    runnables.add_to(router, agent, Chat(agent, store, seconds), lanes)
    page.add_to(router, Consultations(turns, store, seconds), lanes)
    app.include_router(router)
    runnables.warm_up(agent)
    sweeper.start()

    @app.get(f"{path}/health")
    async def health() -> dict[str, str]:
        return {"status": "ok", "software": __version__, "kb": agent.kb.name, "sha256": agent.kb.sha256}


def _own_site_only(hosts: set[str] | None) -> Callable[[Request], Awaitable[None]]:
    """A browser lets any site post to loopback, and lets one read from it by pointing its own name there."""

    async def check(request: Request) -> None:
        if hosts and request.url.hostname not in hosts:
            raise HTTPException(400, "this server answers only as localhost; set COTC_API_KEY to use another name")
        if request.method != "GET" and request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            raise HTTPException(403, "this request came from another site's page; use the server's own")

    return check


def run(
    turns: Turns,
    store: Store,
    expire_hours: float,
    listener: socket.socket,
    api_key: str | None,
    ready: Callable[[], None],
) -> None:
    hosts = None if api_key else {"localhost", "127.0.0.1", "::1", listener.getsockname()[0]}
    # FastAPI's own documentation pages load their scripts from other hosts.
    app = FastAPI(openapi_url=None, dependencies=[Depends(_own_site_only(hosts))])
    include(app, turns, store, expire_hours, "", api_key)
    ready()
    # Idle connections outlast clients' and proxies' own limits, or an answer sent just as one closes is dropped.
    config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_keep_alive=125)
    uvicorn.Server(config).run([listener])
