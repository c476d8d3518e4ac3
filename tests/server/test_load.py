"""Other people's requests, however slow or large, leave the server usable. No test here reads a clock."""

import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from cotc_graph_agent import load_record
from cotc_graph_agent.graph import trends
from cotc_graph_agent.server import lanes, limits

ROOT = Path(__file__).parents[2]
LABS = b"date,test,value,unit\n2024-01-02,Creatinine,1.1,mg/dL\n"


@pytest.fixture
def stuck(monkeypatch):
    """Analyses of a 99-year-old do not end until `release` is set."""
    analyse, begun, release = trends.analyse, [], threading.Event()

    def slowly(agent, state):
        if state.get("age") == 99:
            begun.append(1)
            assert release.wait(120)
        return analyse(agent, state)

    monkeypatch.setattr(trends, "analyse", slowly)
    yield begun, release
    release.set()


@pytest.fixture
def slow_case(write):
    return {"age": 99, "record": load_record(write("labs.csv", LABS)).model_dump(mode="json")}


def test_more_slow_analyses_than_threads_stall_nobody_else(client, visit, stuck, slow_case, until):
    (begun, release), person = stuck, visit(client, files={"labs.csv": LABS})
    with ThreadPoolExecutor(90) as pool:
        try:
            slow = [pool.submit(client.post, "/rank/invoke", json={"input": slow_case}) for _ in range(10)]
            slow += [pool.submit(visit, client, "I'm 99 years old", {"labs.csv": LABS}) for _ in range(41)]
            until(lambda: len(begun) >= lanes._THREADS)
            person.post("reply", text="no").raise_for_status()
            visit(client).post("reply", text="no").raise_for_status()
            client.post("/rank/invoke", json={"input": {"text": "a cough"}}).raise_for_status()
            client.post(
                "/chat/invoke", json={"input": {"messages": [{"type": "human", "content": "a cough"}]}}
            ).raise_for_status()
            client.get("/health").raise_for_status()
            assert not any(request.done() for request in slow)
        finally:
            release.set()
        assert all(request.result() for request in slow)


def test_replies_about_a_large_record_stall_nobody_else(client, visit, stuck, until, monkeypatch):
    monkeypatch.setattr("cotc_graph_agent.server.consultations.LARGE_RECORD", 0)
    (begun, release), people = stuck, [visit(client, "tired", {"labs.csv": LABS}) for _ in range(lanes._THREADS)]
    with ThreadPoolExecutor(len(people)) as pool:
        try:
            slow = [pool.submit(person.post, "reply", text="I'm a man of 99") for person in people]  # so trends rerun
            until(lambda: len(begun) == len(people))
            visit(client).post("reply", text="no").raise_for_status()
        finally:
            release.set()
        assert all(request.result().is_success for request in slow)


def test_one_slow_batch_leaves_room_for_other_analyses(client, visit, stuck, slow_case, until):
    begun, release = stuck
    with ThreadPoolExecutor(1) as pool:
        try:
            batch = pool.submit(client.post, "/rank/batch", json={"inputs": [slow_case] * 10})
            until(lambda: len(begun) >= 2)
            assert visit(client, files={"labs.csv": LABS}).result["inputs"]["record"]
            assert not batch.done()
        finally:
            release.set()
        assert len(batch.result().json()["output"]) == 10


def test_a_request_that_states_a_large_size_is_refused_unread(client):
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30) as connection:
        head = f"POST /page/consultation HTTP/1.1\r\nHost: localhost\r\nContent-Length: {limits.REQUEST_BYTES + 1}"
        connection.sendall(f"{head}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize("route", ["/page/consultation", "/page/reply", "/chat/invoke", "/rank/invoke"])
@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"[" + b"[]," * 600_000 + b"1]", 413, "JSON values"),
        (b"[" * 5000 + b"]" * 5000, 422, "nested"),
        (b'{"text": "\\ud800"}', 422, "UTF-8"),
    ],
    ids=["wide", "deep", "half a character"],
)
def test_json_that_would_be_costly_or_unstorable_is_refused(route, body, status, cause, client):
    response = client.post(route, content=body, headers={"Content-Type": "application/json", "X-Consultation": "x"})
    assert (response.status_code, cause in response.json()["detail"]) == (status, True)


def test_the_largest_record_fits_in_a_request(client, slow_case):
    (series,) = slow_case["record"]["series"]
    start = datetime(2020, 1, 1)
    series["points"] = [
        series["points"][0] | {"time": (start + timedelta(hours=n)).isoformat()} for n in range(limits.RESULTS + 1)
    ]
    assert "over 50,000 results" in client.post("/rank/invoke", json={"input": slow_case}).json()["detail"]


def test_the_load_benchmark_finds_no_errors_and_no_crossed_state():
    command = [sys.executable, ROOT / "tools/bench_load.py", "--kb", "common", "--users", "10", "--seconds", "1"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert "Errors: 0. Results that differ from the same held alone: 0" in run.stdout, run.stderr
