"""`cotc rank` and `cotc trends`: an answer with no questions."""

from typing import Annotated

from typer import Option

from cotc_graph_agent.cli import display
from cotc_graph_agent.cli.exports import Exports
from cotc_graph_agent.cli.options import AsJson, Chart, Engine, Records, with_groups
from cotc_graph_agent.errors import InputError


@with_groups
def rank(
    engine: Engine,
    chart: Chart,
    exports: Exports,
    records: Records = None,
    text: Annotated[str | None, Option(help="What is wrong, in plain words.")] = None,
    trail: Annotated[bool, Option("--trail", help="Show each step, and the leader's terms.")] = False,
    as_json: AsJson = False,
) -> None:
    """Rank diseases without asking."""
    if not records and not (text and text.strip()):
        raise InputError('there is nothing to rank; give a record, or --text "what is wrong"')
    exports.check(records)
    request = chart.request(records, text)
    from cotc_graph_agent.graph import summary
    from cotc_graph_agent.graph.build import wire

    state = wire(engine.agent()).invoke(request)
    exports.write(state["result"])
    if as_json:
        return display.print_json(state["result"])
    return display.print_markdown(state["messages"][-1].text + f"\n\n{summary.trail(state['result'])}" * trail)


@with_groups
def trends(
    engine: Engine,
    chart: Chart,
    records: Records = None,
    ask: Annotated[str, Option(metavar="TEXT", help="Such as: did my creatinine jump suddenly?")] = "",
    script: Annotated[bool, Option("--script", help="Show the script that ran.")] = False,
    as_json: AsJson = False,
) -> None:
    """Analyse a record's trends."""
    if not records:
        raise InputError("there is no record to analyse; give its path")
    request = chart.request(records)
    from cotc_graph_agent.graph.trends import trend_report

    report = trend_report(engine.agent(), request, ask)  # type: ignore[arg-type]
    if as_json:
        return display.print_json(report)
    if report["advice"]:
        display.print_text(report["advice"], "bold red")
    display.print_text(" ".join([f"As of {(report['as_of'] or 'no date')[:10]}.", *report["flags"]]))
    display.print_trends(report["trends"])
    display.print_skipped(report["skipped"])
    return display.print_text(report["script"]) if script else None
