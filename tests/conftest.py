import io
import json
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def _own_data_folder(tmp_path_factory):
    """No test, nor any process that one starts, may reach the user's own saved consultations."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COTC_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("COTC_DATABASE", raising=False)
        yield


@pytest.fixture(scope="session")
def shared_data():
    folder = os.environ.get("COTC_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public data: set COTC_DATA to its folder")
    return Path(folder)


@pytest.fixture(scope="session")
def common():
    from cotc_graph_agent.knowledge.load import built_in

    return built_in("common")


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """For tests that compile throwaway bases."""
    monkeypatch.setenv("COTC_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def cotc(monkeypatch, capsys):
    """Runs the command in this process, and gives its exit code, standard output and standard error."""
    from cotc_graph_agent.cli import main

    def run(*arguments, typed=""):
        monkeypatch.setattr("sys.argv", ["cotc", *map(str, arguments)])
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        monkeypatch.setenv("COLUMNS", "200")
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def scripted_model():
    """A chat model that gives these replies in turn, raises those that are errors, and keeps its prompts."""
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult

    class Scripted(BaseChatModel):
        replies: list
        prompts: list = []  # noqa: RUF012

        def _generate(self, messages, stop=None, run_manager=None, **kwargs):
            self.prompts.append(messages[-1].text)
            reply = self.replies[min(len(self.prompts), len(self.replies)) - 1]
            if isinstance(reply, Exception):
                raise reply
            return ChatResult(
                generations=[ChatGeneration(message=AIMessage(reply if isinstance(reply, str) else json.dumps(reply)))]
            )

        @property
        def _llm_type(self):
            return "scripted"

    return lambda *replies: Scripted(replies=list(replies))
