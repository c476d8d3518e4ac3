import socket
import threading
from base64 import b64encode
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import uvicorn
from fastapi import FastAPI

from cotc_graph_agent import Settings
from cotc_graph_agent.server import add_routes

KEEPS_ASKING = Settings(theta=1)  # so that no test depends on how soon the ranking is confident


@contextmanager
def serving(app=None, **options):
    """A real server on loopback. Gives a client of it."""
    app = app or FastAPI()
    add_routes(app, **{"kb": "common", "settings": KEEPS_ASKING, **options})
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join(10)


@pytest.fixture(scope="session")
def client():
    with serving() as client:
        yield client


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *app, **options: stack.enter_context(serving(*app, **options))


class Visit:
    """One person's use of the page's routes."""

    def __init__(self, client, text="I'm a 34-year-old woman with a cough and a fever.", files=None):
        uploads = [{"name": name, "content": b64encode(content).decode()} for name, content in (files or {}).items()]
        self.client = client
        self.view = client.post("/page/consultation", json={"text": text, "files": uploads}).raise_for_status().json()
        self.headers = {"X-Consultation": self.view["token"]}

    def get(self, path="consultation"):
        return self.client.get(f"/page/{path}", headers=self.headers)

    def post(self, path, **body):
        response = self.client.post(f"/page/{path}", json={"turn": self.view["turn"], **body}, headers=self.headers)
        self.view = response.json() if response.is_success else self.view
        return response

    @property
    def asked(self):
        return [finding["id"] for finding in self.view["question"]["findings"]]

    @property
    def result(self):
        return self.get("files/result.json").json()

    @property
    def statuses(self):
        return {finding["id"]: finding["status"] for finding in self.result["findings"]}


@pytest.fixture
def visit():
    return Visit
