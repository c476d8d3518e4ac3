import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from base64 import b64encode
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import httpx
import psutil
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
    kept = {} if "checkpointer" in options else {"database": "memory"}
    add_routes(app, **{"kb": "common", "settings": KEEPS_ASKING, **kept, **options})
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


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


@pytest.fixture
def until():
    return wait_for


class Launched:
    """A real `cotc` process."""

    def __init__(self, pid, out, log):
        self.pid, self._out, self._log = pid, out, log
        try:
            self._process = psutil.Process(pid)
        except psutil.NoSuchProcess:
            self._process = None

    @property
    def log(self):
        return self._log.read_text()

    @property
    def running(self):
        return bool(self._process and self._process.is_running())

    def wait(self):
        wait_for(lambda: not self.running)
        return self._out.read_text()

    def kill(self, how=signal.SIGKILL):
        with suppress(psutil.NoSuchProcess):
            if self.running:
                self._process.send_signal(how)
        self.wait()

    def client(self):
        wait_for(lambda: "Serving at" in self.log or not self.running)
        found = wait_for(lambda: re.search(r"Serving at (\S+)/\n", self.log) or pytest.fail(self.log))
        return httpx.Client(
            base_url=found[1], timeout=60, trust_env=False, verify=False, headers={"Connection": "close"}
        )


@pytest.fixture(scope="session")
def launcher():
    if not hasattr(os, "fork"):
        pytest.skip("needs fork and SIGKILL")
    command = [sys.executable, Path(__file__).with_name("launcher.py")]
    environment = os.environ | {"COTC_API_KEY": "", "COLUMNS": "200"}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        yield process


@pytest.fixture
def launch(launcher, tmp_path):
    started = []

    def launch(*arguments, typed="", kill_at=None, **environment):
        files = [tmp_path / f"{len(started)}.{name}" for name in ("in", "out", "log")]
        for file in files:
            file.write_text("")
        if isinstance(typed, Path):
            files[0] = typed
        else:
            files[0].write_text(typed)
        arguments = [*arguments, "--kb", "common", "--set", "theta=1"]
        job = {"arguments": arguments, "files": files, "kill_at": kill_at, "environment": environment}
        print(json.dumps(job, default=str), file=launcher.stdin, flush=True)
        started.append(Launched(int(launcher.stdout.readline()), *files[1:]))
        return started[-1]

    yield launch
    for process in started:
        process.kill()


class Cluster:
    """A PostgreSQL of the tests' own, on loopback."""

    password = "s3same-0pen"

    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        (folder / "password").write_text(self.password)
        for path in (folder, folder / "password") if self._user else ():
            shutil.chown(path, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._run("initdb", "-U", "cotc", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-locale", "-N")

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories=''"
        self._run("pg_ctl", "-l", "log", "-w", "-o", options, "start")

    def crash(self):
        self._run("pg_ctl", "-m", "immediate", "-w", "stop")

    def url(self, name="postgres"):
        return f"postgresql://cotc:{self.password}@127.0.0.1:{self.port}/{name}"


@pytest.fixture(scope="session")
def cluster():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or list(filter(None, [shutil.which("initdb")]))
    if not found:
        pytest.skip("needs PostgreSQL's programs: apt-get install postgresql")
    with TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        cluster = Cluster(Path(found[-1]).parent, Path(folder))
        cluster.start()
        try:
            yield cluster
        finally:
            cluster.crash()


@pytest.fixture
def postgres(cluster):
    """The URL of an empty database."""
    import psycopg

    name = f"test_{uuid4().hex}"
    with psycopg.connect(cluster.url(), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return cluster.url(name)


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    return request.getfixturevalue("postgres") if request.param == "postgres" else str(tmp_path / "kept" / "cotc.db")
