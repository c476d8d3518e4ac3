"""`cotc consult --resume` and `cotc saved`, on the default store."""

import json
import os
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from cotc_graph_agent.storage import chosen, open_store

EXAMPLES = Path(__file__).parents[2] / "examples"
STORY = "I'm a 34-year-old woman with a cough and a fever."
TABLE = """disease,finding,frequency
Alpha,cough,0.9
Beta,cough,0.9
Alpha,itch,0.9
Beta,itch,0.2
Alpha,thirst,0.3
Beta,thirst,0.7
Alpha,hiccups,0.4
Beta,hiccups,0.6
Alpha,sneezing,0.2
Beta,sneezing,0.8
Alpha,nausea,0.8
Beta,nausea,0.2
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("COTC_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def leave(cotc, monkeypatch):
    """Holds a consultation, presses Ctrl-C after these replies, and gives its id."""

    def leave(*arguments, replies=("no",), text=STORY):
        left = list(replies)

        def typed():
            if not left:
                raise KeyboardInterrupt
            return left.pop(0)

        with monkeypatch.context() as patch:
            patch.setattr("builtins.input", typed)
            code, _, error = cotc("consult", "--kb", "common", "--set", "theta=1", "--text", text, *arguments)
        assert code == 130, error
        return error.split("--resume ")[-1].split()[0]

    return leave


def sql(home, statement):
    with closing(sqlite3.connect(home / "consultations.db")) as connection, connection:
        return connection.execute(statement).fetchall()


def replies(result):
    return [turn["reply"] for turn in result["dialogue"]]


def test_list_show_resume_and_delete(cotc, leave):
    assert "No consultation" in cotc("saved", "list")[1]
    other, key = leave(text="a [bold]headache[/bold] \x1b[2J"), leave()
    assert [(row["id"], row["status"]) for row in json.loads(cotc("saved", "list", "--json")[1])] == [
        (key, "waiting"),
        (other, "waiting"),
    ]
    assert "a [bold]headache[/bold] \ufffd[2J" in cotc("saved", "list")[1]
    assert f"> {STORY}" in cotc("saved", "show", key)[1]
    assert "no result yet" in cotc("saved", "show", key, "--json")[2]

    result = json.loads(cotc("consult", "--resume", key, "--json", typed="not sure\n")[1])
    assert (replies(result), result["stop"]) == (["no", "not sure"], "stopped")
    assert json.loads(cotc("saved", "show", key[:8], "--json")[1]) == result
    result = json.loads(cotc("consult", "--resume", key, "--json", "--text", "I have a rash too", typed="no\n")[1])
    assert replies(result) == ["no", "not sure", "no"]
    assert "rash" in [finding.get("quote") for finding in result["findings"]]

    assert cotc("saved", "delete", key, "nonsense")[0] == 2
    assert cotc("saved", "delete", key)[1] == "Deleted 1.\n"
    assert "see `cotc saved list`" in cotc("consult", "--resume", key)[2]
    assert cotc("saved", "delete")[0] == 2
    assert cotc("saved", "delete", "--all")[1] == "Deleted 1.\n"


def test_resuming_keeps_the_base_and_settings_unless_overridden(cotc, leave, write, tmp_path, monkeypatch, request):
    usual_cache = os.environ.get("COTC_CACHE", "")
    request.getfixturevalue("own_cache")
    monkeypatch.chdir(write("kb.csv", TABLE).parent)
    key = leave("--kb", "kb.csv", "--top", 1, "--arity", 1)
    monkeypatch.chdir(tmp_path / "home")

    def resumed(*flags):
        result = json.loads(cotc("consult", "--resume", key, "--json", *flags)[1])
        return result["kb"]["name"], result["settings"]["top"], result["settings"]["arity"], replies(result)

    assert resumed() == ("kb.csv", 1, 1, ["no"])
    assert resumed("--top", 10) == ("kb.csv", 10, 1, ["no"])
    (tmp_path / "kb.csv").unlink()
    assert "give --kb again" in cotc("consult", "--resume", key)[2]
    monkeypatch.setenv("COTC_CACHE", usual_cache)
    assert resumed("--kb", "all") == ("all", 10, 1, ["no"])
    assert "leave those out" in cotc("consult", "--resume", key, "--age", 50)[2]


def test_a_changed_base_is_announced_and_what_it_lacks_is_listed(cotc, leave, write, own_cache):
    key = leave("--kb", write("kb.csv", TABLE), "--arity", 1, EXAMPLES / "labs.csv", replies=["no", "yes"])
    write("kb.csv", "disease,finding,frequency\nGamma,cough,0.9\nDelta,cough,0.5\nGamma,chills,0.9\nDelta,chills,0.1")
    _, out, error = cotc("consult", "--resume", key, "--json", typed="yes\n")
    result = json.loads(out)
    assert "knowledge base has changed" in error
    assert ("kb-changed" in result["flags"], replies(result)) == (True, ["no", "yes", "yes"])
    assert result["ranking"][0]["name"] == "Gamma"
    answered = {finding["label"] for turn in result["dialogue"][:2] for finding in turn["findings"]}
    assert len(answered) == 2
    assert answered <= {note["item"] for note in result["skipped"]}
    assert "knowledge base has changed" not in cotc("consult", "--resume", key)[2]


def test_a_model_is_never_chosen_by_what_is_stored(cotc, leave, monkeypatch, scripted_model):
    model = scripted_model({"picks": []})
    monkeypatch.setattr("cotc_graph_agent.language.model.chat_model", lambda name, url: name and model)
    key = leave("--model", "scripted")
    model.prompts.clear()
    code, _, error = cotc("consult", "--resume", key, typed="snorkish wheezlesque gurglings\n")
    assert (code, "give --model again" in error, model.prompts) == (0, True, [])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("UPDATE cotc_consultations SET format = 2, about = 'unheard of'", "format 2, and this release reads up to 1"),
        ("UPDATE checkpoints SET checkpoint = substr(checkpoint, 1, 100)", "damaged"),
    ],
)
def test_what_cannot_be_read_is_refused_and_can_be_deleted(damage, cause, cotc, leave, home):
    key = leave()
    sql(home, damage)
    for command in (("consult", "--resume", key), ("saved", "show", key)):
        code, _, error = cotc(*command)
        assert (code, cause in error) == (2, True)
    assert cotc("saved", "delete", key)[1] == "Deleted 1.\n"


@pytest.mark.parametrize("loose", [False, True])
def test_only_the_owner_can_read_it_and_deleting_leaves_no_trace(loose, cotc, leave, home):
    if loose:
        home.mkdir(0o755)
        (home / "consultations.db").touch(0o644)
    mask = os.umask(0)
    try:
        with closing(open_store()):  # as a running server would, it keeps the log's files in being
            key = leave(text=f"{STORY} Quizzical xylophones.", replies=["no", "no"])
            modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in [home, *home.iterdir()]}
            assert modes == {"home": 0o700} | {f"consultations.db{end}": 0o600 for end in ("", "-wal", "-shm")}
            assert any(b"xylophones" in path.read_bytes() for path in home.iterdir())
            leave()
            cotc("saved", "delete", key)
            assert not any(b"xylophones" in path.read_bytes() for path in home.iterdir())
    finally:
        os.umask(mask)


def test_a_consultation_is_one_checkpoint_however_long(leave, home):
    leave("--arity", 1, replies=["not sure"] * 10)
    ((checkpoints, size),) = sql(home, "SELECT count(*), sum(length(checkpoint)) FROM checkpoints")
    assert (checkpoints, sql(home, "SELECT * FROM writes")) == (1, [])
    assert size < 60_000


def test_what_is_not_saved(cotc, home, monkeypatch):
    common = ("consult", "--kb", "common", "--text", STORY)
    runs = [cotc(*common, "--simulate", EXAMPLES / "story.txt"), cotc(*common, "--database", "memory")]
    monkeypatch.setenv("COTC_DATABASE", "memory")
    runs.append(cotc(*common))
    assert [(code, "Saved" in error) for code, _, error in runs] == [(0, False)] * 3
    assert not home.exists()


def test_the_default_place_is_the_users_data_folder(monkeypatch, tmp_path):
    monkeypatch.delenv("COTC_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert chosen(None).is_relative_to(tmp_path)
    assert chosen(None).parts[-2:] == ("cotc-graph-agent", "consultations.db")


def test_a_wrong_path_is_refused_and_left_as_it_was(cotc, write, tmp_path):
    labs = write("labs.csv", (EXAMPLES / "labs.csv").read_bytes())
    before = labs.stat(), tmp_path.stat().st_mode
    for path in (labs, tmp_path, labs / "cotc.db"):
        code, _, error = cotc("consult", "--text", STORY, "--database", path)
        assert (code, "give --database another path" in error) == (2, True)
    assert "no database at" in cotc("saved", "list", "--database", tmp_path / "mistyped.db")[2]
    assert (labs.stat().st_mode, labs.stat().st_mtime, tmp_path.stat().st_mode) == (
        before[0].st_mode,
        before[0].st_mtime,
        before[1],
    )
    assert list(tmp_path.iterdir()) == [labs]
