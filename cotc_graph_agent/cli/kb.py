"""`cotc kb`: looking into a knowledge base."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from cotc_graph_agent.cli import display, review
from cotc_graph_agent.cli.options import AsJson, Knowledge, with_groups
from cotc_graph_agent.errors import InputError

if TYPE_CHECKING:
    from cotc_graph_agent.knowledge.base import KnowledgeBase

app = typer.Typer(help="Inspect, check and extend the knowledge base.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
@with_groups
def stats(knowledge: Knowledge, as_json: AsJson = False) -> None:
    """Its size and hash."""
    kb = knowledge.load()
    if as_json:
        return display.print_json(kb.stats() | kb.versions)
    return display.print_table(("Knowledge base", kb.name), (kb.stats() | kb.versions).items())


@app.command("list")
@with_groups
def list_diseases(knowledge: Knowledge, as_json: AsJson = False) -> None:
    """Every disease."""
    from cotc_graph_agent.knowledge.entries import describe

    kb = knowledge.load()
    entries = [describe(kb, disease) for disease in range(len(kb.disease_ids))]
    if as_json:
        return display.print_json(entries)
    return print("\n".join(display.printable(f"{e['id']}\t{e['icd10'] or ''}\t{e['name']}") for e in entries))


def _show_finding(kb: "KnowledgeBase", number: int) -> dict[str, Any]:
    finding, edges = kb.finding(number), kb.finding_edges[number].tolist()
    edges.sort(key=lambda edge: (kb.rare[kb.edge_disease[edge]], -kb.edge_frequency[edge]))
    diseases = [
        f"{kb.disease(int(kb.edge_disease[e])).name} ({kb.edge_frequency[e]:.0%})"
        for e in edges
        if not kb.edge_against[e]
    ]
    return {name: value for name, value in vars(finding).items() if value} | {
        "base": float(kb.base[number]),
        "diseases": diseases,
    }


@app.command()
@with_groups
def show(
    knowledge: Knowledge,
    name: Annotated[str, typer.Argument(help="An id, a key or a disease's name.")],
    as_json: AsJson = False,
) -> None:
    """One disease or finding, with its rows."""
    from cotc_graph_agent.knowledge.entries import disease_report

    kb = knowledge.load()
    disease, finding = kb.find_disease(name), kb.find(name)
    finding = kb.find(name.lower().replace(" ", "_")) if finding is None else finding
    if disease is not None and (finding is None or not kb.rare[disease]):
        entry = disease_report(kb, disease)
    elif finding is not None:
        entry = _show_finding(kb, finding)
    else:
        raise InputError(f"no disease or finding is called {name!r}; try `cotc kb search`")
    if as_json:
        return display.print_json(entry)
    edges = entry.pop("findings", [])
    display.print_table(
        ("", ""),
        (
            (key, "; ".join(map(str, value[:30])) if isinstance(value, list) else value)
            for key, value in entry.items()
            if value
        ),
    )
    rows = [
        (e["label"], "against" if e["against"] else f"{e['frequency']:.0%}" + " cardinal" * e["cardinal"], e["row"])
        for e in edges
    ]
    return display.print_table(("Finding", "Frequency", "Row"), rows) if rows else None


@app.command()
@with_groups
def search(
    knowledge: Knowledge, words: str, top: Annotated[int, typer.Option(min=1)] = 15, as_json: AsJson = False
) -> None:
    """Diseases and findings with these words in a name or phrase, misspelt or not."""
    from cotc_graph_agent.knowledge.entries import search_entries

    hits = search_entries(knowledge.load(), words, top)
    if as_json:
        return display.print_json(hits)
    if not hits:
        return display.print_text("Nothing matches. Try fewer or other words.")
    return display.print_table(("Type", "Id", "Key", "Name"), ((h["type"], h["id"], h["key"], h["name"]) for h in hits))


@app.command()
@with_groups
def check(knowledge: Knowledge) -> None:
    """Look for faults. Exits 1 if there are any."""
    from cotc_graph_agent.governance.check import check

    problems = check(knowledge.kb, knowledge.overlay)
    print(display.printable("\n".join([*problems, f"{len(problems)} problems."])))
    raise typer.Exit(1 if problems else 0)


app.command()(review.propose)
app.add_typer(review.app, name="review")
