"""`cotc saved`: the consultations that `cotc consult` and the page keep, and finding one again."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from cotc_graph_agent.cli import display
from cotc_graph_agent.cli.options import AsJson, Engine
from cotc_graph_agent.errors import InputError

if TYPE_CHECKING:
    from cotc_graph_agent.graph.agent import Agent
    from cotc_graph_agent.storage.sql import SqlStore
    from cotc_graph_agent.storage.store import Entry, Saved

app = typer.Typer(help="List, show and delete saved consultations.", no_args_is_help=True, rich_markup_mode=None)
Database = Annotated[
    str | None,
    Option(
        metavar="PATH|URL|memory",
        help="Where consultations are kept: a SQLite file, or postgresql://... "
        "Default: COTC_DATABASE, or else a file in COTC_HOME or your data folder.",
    ),
]
ID_LENGTH = 10
_SOURCES = ("kb", "overlay", "hpo", "cohort", "embeddings")
_NAMED = {"kb": ("all", "common", "rare"), "embeddings": ("minilm",)}


def sources(engine: Engine) -> dict[str, str]:
    """The flags that name files, in a form that holds from any folder."""
    given = {name: value for name in _SOURCES if (value := getattr(engine, name))}
    return {name: v if v in _NAMED.get(name, ()) else str(Path(v).absolute()) for name, v in given.items()}


def resumed_agent(saved: "Saved", engine: Engine, context: typer.Context) -> tuple["Agent", dict[str, str]]:
    """As it was, but for the flags given now. A stored row never chooses a model, which would send data away."""
    source = context.get_parameter_source("kb")
    flags = sources(engine)
    if source is None or source.name == "DEFAULT":
        del flags["kb"]
    # An overlay belongs to its base.
    kept = {n: v for n, v in saved.entry.about["sources"].items() if not ("kb" in flags and n in ("overlay", "hpo"))}
    for name, value in kept.items():
        usable = value in _NAMED.get(name, ()) or (Path(value).is_absolute() and Path(value).exists())
        if name not in flags and not usable:
            raise InputError(f"the consultation used {value!r}, which cannot be found; give --{name} again")
    flags = kept | flags
    typed: dict[str, Any] = {name: value if name in _NAMED else Path(value) for name, value in flags.items()}
    agent = replace(engine, **typed).agent()
    known = {name: value for name, value in saved.entry.about["settings"].items() if hasattr(agent.settings, name)}
    settings = agent.settings.changed(**known | agent.settings.model_dump(exclude_unset=True))
    return replace(agent, settings=settings), flags


def _matching(entries: "list[Entry]", key: str) -> "Entry":
    found = [entry for entry in entries if key and entry.id.startswith(key.lower())]
    if not found:
        raise InputError(f"no saved consultation has the id {key!r}; see `cotc saved list`")
    if len(found) > 1:
        raise InputError(f"several saved consultations begin with {key!r}; give more of the id")
    return found[0]


def find(store: "SqlStore", key: str) -> "Saved":
    entry = _matching(store.entries(), key)
    if saved := store.load(entry.id, entry.door):
        return saved
    raise InputError("that consultation has just expired or been deleted; start a new one")


def print_outcome(state: Any, as_json: bool) -> None:
    from cotc_graph_agent.graph.summary import trail

    if as_json:
        display.print_json(state["result"])
    else:
        display.print_markdown(f"---\n\n{state['messages'][-1].text}\n\n**Step by step**\n\n{trail(state['result'])}")


@contextmanager
def _opened(database: str | None) -> "Iterator[SqlStore]":
    from cotc_graph_agent.storage import open_store

    with closing(open_store(database, create=False)) as store:
        store.sweep()
        yield store


def _row(entry: "Entry") -> dict[str, str]:
    status = "needs a newer release" if not entry.about else "waiting" if entry.about["waiting"] else "finished"
    return {
        "id": entry.id[:ID_LENGTH],
        "changed": datetime.fromtimestamp(entry.changed).astimezone().isoformat(timespec="seconds"),
        "from": entry.door,
        "status": status,
        "opening": entry.about.get("title", ""),
    }


@app.command("list")
def list_saved(database: Database = None, as_json: AsJson = False) -> None:
    """Newest first. Go on with one by `cotc consult --resume ID`."""
    with _opened(database) as store:
        rows = [_row(entry) for entry in store.entries()]
    if as_json:
        display.print_json(rows)
    elif rows:
        shown = [row | {"changed": row["changed"][:16].replace("T", " ")} for row in rows]
        display.print_table([name.capitalize() for name in rows[0]], (list(row.values()) for row in shown))
    else:
        display.print_text("No consultation is saved.")


@app.command()
def show(key: Annotated[str, Argument(metavar="ID")], database: Database = None, as_json: AsJson = False) -> None:
    """Its result, or the conversation so far. Nothing is recomputed."""
    with _opened(database) as store:
        state = find(store, key).state
    if not state.get("pending"):
        return print_outcome(state, as_json)
    if as_json:
        raise InputError(f"that consultation has no result yet; finish it with `cotc consult --resume {key}`")
    for message in state["messages"]:
        display.print_text(f"> {message.text}\n" if message.type == "human" else message.text)
    return None


@app.command()
def delete(
    keys: Annotated[list[str] | None, Argument(metavar="[ID]...")] = None,
    everything: Annotated[bool, Option("--all", help="Every consultation, and the chat's copies.")] = False,
    database: Database = None,
) -> None:
    """Erase consultations. This cannot be undone."""
    if bool(keys) == everything:
        raise InputError("say what to delete; give either ids from `cotc saved list`, or --all")
    with _opened(database) as store:
        entries = store.entries()
        doomed = entries if everything else [_matching(entries, key) for key in keys or []]
        count = sum(store.delete(entry.id, entry.door) for entry in doomed)
        if everything:
            store.sweep(chat_copies=0)
    display.print_text(f"Deleted {count}.")
