"""`cotc replay`: does a saved result still follow from its inputs?"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from cotc_graph_agent import __version__
from cotc_graph_agent.cli import display
from cotc_graph_agent.cli.options import AsJson, Knowledge
from cotc_graph_agent.errors import InputError

_SHOWN = 10


def replay(
    result: Annotated[Path, Argument(metavar="RESULT.json", help="What --json printed, or the page's download.")],
    kb: Annotated[str | None, Option(metavar="all|common|rare|PATH", help="Default: the result's own.")] = None,
    overlay: Annotated[Path | None, Option(help="The overlay that it was made with.")] = None,
    hpo: Annotated[Path | None, Option(help="The HPO folder that it was made with.")] = None,
    cohort: Annotated[Path | None, Option(help="The cohort that it was made with.")] = None,
    as_json: AsJson = False,
) -> None:
    """Recompute a saved result without a model. Exits 1 if it no longer matches."""
    from cotc_graph_agent.graph.agent import Agent, resolve_settings
    from cotc_graph_agent.knowledge.load import BUILT_IN
    from cotc_graph_agent.report.replay import differences, read_result, recomputed
    from cotc_graph_agent.tsa import load_cohort

    saved = read_result(result)
    if kb is None and saved["kb"]["name"] not in BUILT_IN:  # a file never chooses which other files are opened
        raise InputError(f"the result was made with the knowledge base {saved['kb']['name']!r}; give it with --kb PATH")
    base = Knowledge(kb or saved["kb"]["name"], overlay, hpo).load()
    agent = Agent(base, resolve_settings(saved["settings"]), cohort=load_cohort(cohort) if cohort else None)
    found = differences(saved, recomputed(agent, saved))
    changes = ["The knowledge base is not the one that made it."] * (base.sha256 != saved["kb"]["sha256"])
    changes += [f"It was made by release {saved['software']}; this is {__version__}."] * (
        saved["software"] != __version__
    )
    if as_json:
        display.print_json({"matches": not found, "differences": found, "changes": changes})
    else:
        verdict = "The result does not match." if found else "The result matches: trends, ranking and urgency."
        more = [f"  and {len(found) - _SHOWN} more; --json lists all"] * (len(found) > _SHOWN)
        display.print_text("\n".join([verdict, *changes, *(f"  {line}" for line in found[:_SHOWN]), *more]))
    raise Exit(1 if found else 0)
