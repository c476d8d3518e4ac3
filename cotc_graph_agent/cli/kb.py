"""`cotc kb`: looking into a knowledge base."""

import typer

from cotc_graph_agent.cli import display
from cotc_graph_agent.cli.options import AsJson, Knowledge, with_groups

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
