"""`cotc eval` and `cotc generate`: measuring against known answers."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from cotc_graph_agent.cli import display
from cotc_graph_agent.cli.batch import Workers, check_output
from cotc_graph_agent.cli.options import AsJson, Engine, Knowledge, Person, with_groups
from cotc_graph_agent.cli.progress import stopping_cleanly, watched

if TYPE_CHECKING:
    from cotc_graph_agent.evaluation.job import Result
    from cotc_graph_agent.evaluation.judging import Gold
    from cotc_graph_agent.evaluation.results_file import ResultsFile

_NOT_SHARES = ("questions", "mean_reciprocal_rank", "calibration_error", "macro_f1")


def _cell(name: str, figure: dict[str, float] | None) -> str:
    if figure is None:
        return ""
    style = "{:.2f}" if name in _NOT_SHARES else "{:.1%}"
    value, low, high = (style.format(figure[key]) for key in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def _print_report(report: dict[str, Any], *, misses: bool) -> None:
    for miss in report["misses"] if misses else []:
        miss = miss | {"sunk_by": [f"{term['label']} {term['behind_leader']}" for term in miss.get("sunk_by", [])]}
        lines = (
            f"{key}: {'; '.join(value) if isinstance(value, list) else value}"
            for key, value in miss.items()
            if value != []
        )
        print(display.printable("\n  ".join(lines)))
    print(f"{report['cases']} cases, {report['errors']} errors, {len(report['misses'])} misses (--misses shows why).")
    if generated := report["drawn_from_our_knowledge_base"]:
        print(f"{generated} cases were drawn from our own knowledge base: they test the machinery, not the knowledge.")
    rows = ((name.replace("_", " "), _cell(name, figure), figure["n"]) for name, figure in report["figures"].items())
    display.print_table(("Figure", "Value (95% interval)", "Cases"), rows)
    if report["by_round"]:
        print("Top-1 after each round:", " ".join(f"{row['round']}: {row['value']:.0%}" for row in report["by_round"]))
    if "ablations" in report:
        columns = ("top_1", "top_3", "questions")
        table = ((name, *(_cell(c, figures.get(c)) for c in columns)) for name, figures in report["ablations"].items())
        display.print_table(("Ablation", "Top-1", "Top-3", "Questions"), table)


def _ablations(
    cases: Path, engine: Engine, person: Person, workers: int | None, golds: list["Gold"]
) -> Iterator[tuple[str, Any]]:
    from cotc_graph_agent.evaluation.ablations import Variant, model_alone, variants
    from cotc_graph_agent.evaluation.batch import run_batch
    from cotc_graph_agent.evaluation.cases import case_lines
    from cotc_graph_agent.evaluation.job import Job, Plan
    from cotc_graph_agent.evaluation.report import figures_of
    from cotc_graph_agent.knowledge.load import read_source

    agent = engine.agent()
    for name, variant in variants(
        Variant(engine.agent, partial(read_source, engine.kb, engine.overlay, engine.hpo))
    ).items():
        display.console(stderr=True).print(f"Ablation: {name}")
        job = Job(Plan(variant, cases.parent, person.stated()))
        run = run_batch(job, variant.lines(case_lines(cases)), len(golds), workers)
        with closing(watched(run, len(golds))) as ablated:
            figures = figures_of(agent, golds, ablated)
        yield name, figures
    for narratives in (False, True) if agent.model else ():
        results = model_alone(agent, case_lines(cases), cases.parent, narratives=narratives)
        yield f"model alone, {'with' if narratives else 'without'} trend narratives", figures_of(agent, golds, results)


def _kept(results: Iterator["Result"], file: "ResultsFile") -> Iterator["Result"]:
    for result in results:
        file.write(result)
        yield result


@with_groups
def evaluate(
    engine: Engine,
    person: Person,
    cases: Annotated[Path, Argument(metavar="CASES.jsonl", help="One JSON object a line.")],
    workers: Workers = None,
    misses: Annotated[bool, Option("--misses", help="Show what was read, and what sank the right answer.")] = False,
    ablations: Annotated[bool, Option("--ablations", help="Also run the paper's ablations.")] = False,
    plots: Annotated[Path | None, Option(metavar="FOLDER", help="Write plots here.")] = None,
    out: Annotated[Path | None, Option(metavar="RESULTS.jsonl", help="Also keep the results.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run a file of cases, and score the results against `gold`."""
    from cotc_graph_agent.evaluation import report as reporting
    from cotc_graph_agent.evaluation.batch import run_batch
    from cotc_graph_agent.evaluation.cases import as_case, case_lines
    from cotc_graph_agent.evaluation.job import Job, Plan
    from cotc_graph_agent.evaluation.plots import new_figure, save_plots
    from cotc_graph_agent.evaluation.results_file import ResultsFile

    as_case(person.stated())
    if out:
        check_output(out, cases)
    golds = reporting.read_golds(case_lines(cases))
    if plots:
        new_figure()  # refuse before the long run, not after it
    engine = engine if engine.top is None else replace(engine, top=max(engine.top, 10))  # top-10 needs ten
    with stopping_cleanly(), ExitStack() as resources:
        job = Job(Plan(engine.agent, cases.parent, person.stated()))
        run = run_batch(job, case_lines(cases), len(golds), workers)
        results: Iterator[Result] = resources.enter_context(closing(watched(run, len(golds))))
        if out:
            results = _kept(results, resources.enter_context(ResultsFile(out)))
        report = reporting.evaluate(job.agent, golds, results)
        if ablations:
            report["ablations"] = {
                "full, 100% of edges": report["figures"],
                **dict(_ablations(cases, engine, person, workers, golds)),
            }
    if plots:
        save_plots(report, plots)
    return display.print_json(report) if as_json else _print_report(report, misses=misses)


@with_groups
def generate(
    knowledge: Knowledge,
    count: Annotated[int, Option("--cases", min=1, help="How many.")] = 200,
    seed: int = 0,
) -> None:
    """Print longitudinal cases drawn from the knowledge base, for `batch` and `eval`."""
    from cotc_graph_agent.evaluation import generator

    for case in generator.generate(knowledge.load(), count, seed):
        print(json.dumps(case))
