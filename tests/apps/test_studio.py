"""The real `langgraph dev`, driven as Studio drives it."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil
import pytest
from langgraph_sdk import get_sync_client

from cotc_graph_agent import Settings, load_record

ROOT = Path(__file__).parents[2]
OFFLINE = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true", "LANGGRAPH_STRICT_MSGPACK": "true"}


def is_up(url):
    try:
        return httpx.get(f"{url}/ok").is_success
    except httpx.TransportError:
        return False


@pytest.fixture
def url(tmp_path):
    shutil.copy(ROOT / "langgraph.json", tmp_path)  # the server keeps its threads beside this file
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, log = f"http://127.0.0.1:{port}", tmp_path / "server.log"
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload", "--port", str(port)]
    with log.open("w") as output:
        server = psutil.Popen(command, cwd=tmp_path, env=os.environ | OFFLINE, stdout=output, stderr=subprocess.STDOUT)
    try:
        deadline = time.monotonic() + 180
        while not is_up(url):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
            time.sleep(0.3)
        yield url
        assert "Blocked deserialization" not in log.read_text()
        assert "ankles" not in log.read_text()
    finally:
        for process in [*server.children(recursive=True), server] if server.poll() is None else []:
            process.kill()
        server.wait()


def check_what_studio_shows(client):
    [assistant] = client.assistants.search(graph_id="cotc")
    schemas = client.assistants.get_schemas(assistant["assistant_id"])
    form, settings = schemas["input_schema"]["properties"], schemas["context_schema"]["properties"]
    assert set(form) == {"messages", "record", "age", "sex", "present", "absent", "options", "as_of"}
    assert set(settings) == set(Settings.model_fields)
    assert [name for name, field in (form | settings).items() if "description" not in field] == ["messages"]
    assert {"leaders", "evidence", "pending"} <= set(schemas["state_schema"]["properties"])
    assert {"score", "ask"} <= {node["id"] for node in client.assistants.get_graph(assistant["assistant_id"])["nodes"]}


def check_the_manuals_example(url):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/studio.md").read_text(), re.S)
    exec(code.replace("http://127.0.0.1:2024", url), names := {})
    assert [message["content"] for message in names["state"]["messages"] if message["type"] == "human"][1:] == ["no"]


def test_interrupt_resume_and_fork(url):  # one test, since each would start a server of its own
    client = get_sync_client(url=url, api_key=None)
    check_the_manuals_example(url)
    check_what_studio_shows(client)
    edited = client.assistants.create("cotc", context={"top": 2, "arity": 1, "theta": 1})["assistant_id"]
    thread = client.threads.create()["thread_id"]
    record = load_record(ROOT / "examples/labs.csv").model_dump(mode="json")
    request = {"messages": [{"type": "human", "content": "I'm 58, tired, ankles swelling"}], "record": record}
    [finding] = client.runs.wait(thread, edited, input=request)["__interrupt__"][0]["value"]["findings"]
    paused = client.threads.get_state(thread)
    assert paused["next"] == ["ask"]

    def finish(reply):
        client.runs.wait(thread, edited, command={"resume": reply})
        result = client.runs.wait(thread, edited, command={"resume": "stop"})["result"]
        return result, {item["id"]: item["status"] for item in result["findings"]}[finding["id"]]

    first, first_answer = finish("yes")
    asked_again = client.runs.wait(thread, edited, checkpoint=paused["checkpoint"])
    assert asked_again["__interrupt__"][0]["value"]["findings"] == [finding]
    second, second_answer = finish("no")
    assert (first_answer, second_answer) == ("present", "absent")
    assert first["ranking"] != second["ranking"]
    assert (len(second["ranking"]), len(second["dialogue"]), bool(second["trends"])) == (2, 1, True)
