"""`cotc serve`: the page and the LangServe routes."""

import ipaddress
import os
import socket
import sys
from contextlib import closing
from functools import partial
from typing import Annotated

from typer import Option

from cotc_graph_agent.cli.options import Engine, with_groups
from cotc_graph_agent.cli.saved import Database, sources
from cotc_graph_agent.errors import InputError
from cotc_graph_agent.server import _EXPIRE_HOURS, _check_expiry, _require_extra

KEY_VARIABLE = "COTC_API_KEY"  # not a flag, which other users could read in the list of processes


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown address"
        raise InputError(f"cannot listen on {host} port {port}: {cause}; choose another --port or --host") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply may wait 40 ms for an ACK
    return listener


@with_groups
def serve(
    engine: Engine,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8000,
    host: Annotated[str, Option(help=f"Any address but loopback needs a key in {KEY_VARIABLE}.")] = "127.0.0.1",
    database: Database = None,
    expire_hours: Annotated[
        float, Option(metavar="HOURS", help="Delete a consultation this long after its last change.")
    ] = _EXPIRE_HOURS,
) -> None:
    """Serve the page at /, and LangServe at /chat and /rank."""
    api_key = os.environ.get(KEY_VARIABLE, "").strip() or None
    if not api_key and not _is_loopback(host):
        raise InputError(f"--host {host} can be reached from other machines; set {KEY_VARIABLE} to a long random key")
    _check_expiry(expire_hours, "--expire-hours")
    _require_extra()
    from cotc_graph_agent.server.app import run
    from cotc_graph_agent.storage import open_store
    from cotc_graph_agent.storage.turns import Turns

    with _listen(host, port) as listener, closing(open_store(database)) as store:
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        announce = partial(print, f"Serving at {address}/", file=sys.stderr, flush=True)
        run(Turns(engine.agent(), sources(engine)), store, expire_hours, listener, api_key, announce)
