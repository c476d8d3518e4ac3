"""`cotc batch`: a file of cases or of many patients' labs in, a file of results out."""

import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cotc_graph_agent.cli import display
from cotc_graph_agent.cli.options import Chart, Engine, with_groups
from cotc_graph_agent.cli.progress import stopping_cleanly, watched
from cotc_graph_agent.errors import InputError

if TYPE_CHECKING:
    from cotc_graph_agent.evaluation.inputs import Work
    from cotc_graph_agent.evaluation.job import Job

Workers = Annotated[
    int | None, Option(metavar="N", min=1, help="Processes to use. Default: every core that the work repays.")
]


def check_output(out: Path, source: Path) -> None:
    from cotc_graph_agent.records.mimic import is_mimic

    if out.exists() and source.exists() and out.samefile(source):
        raise InputError(f"{out} is also the input; name another file")
    if source.is_dir() and out.resolve().parent == source.resolve() and not is_mimic(source):
        raise InputError(f"{out} is inside the input, and would be read as part of it; name another folder")


def _job(engine: Engine, chart: Chart, source: Path) -> "Job":
    from cotc_graph_agent.evaluation.cases import as_case
    from cotc_graph_agent.evaluation.job import Job, Plan
    from cotc_graph_agent.knowledge.load import BUILT_IN
    from cotc_graph_agent.tsa import load_cohort

    as_case(chart.stated())
    portable = replace(  # a cluster's workers run in folders of their own
        engine,
        kb=engine.kb if engine.kb in BUILT_IN or not Path(engine.kb).exists() else str(Path(engine.kb).absolute()),
        overlay=engine.overlay and engine.overlay.absolute(),
        hpo=engine.hpo and engine.hpo.absolute(),
        cohort=None,
    )
    cohort = load_cohort(engine.cohort) if engine.cohort else None
    return Job(Plan(portable.agent, source.parent, chart.stated(), cohort))


def _work(source: Path, chart: Chart, resources: ExitStack) -> "Work":
    from cotc_graph_agent.evaluation.inputs import cases_in, holds_cases, patients_in

    if not holds_cases(source):
        with display.console(stderr=True).status("Sorting the rows by patient"):
            return resources.enter_context(patients_in(source, chart.stated(), chart.units(), chart.decimal))
    work = cases_in(source)
    if chart.unit or chart.decimal:
        raise InputError(f"--unit and --decimal are for a lab file, and {source} holds cases; drop them")
    return work


@with_groups
def batch(
    engine: Engine,
    chart: Chart,
    source: Annotated[
        Path, Argument(metavar="CASES.jsonl|LABS", help="One JSON object a line, or many patients' results.")
    ],
    out: Annotated[Path, Option(metavar="RESULTS.jsonl", help="One result a case or patient, in order.")],
    workers: Workers = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster, which then receives patient data.")
    ] = None,
) -> None:
    """Run a file of cases, or screen a lab file's patients. If it is cut short, run it again to resume."""
    from cotc_graph_agent.evaluation.results_file import ResultsFile

    if workers and scheduler:
        raise InputError("--workers is for this machine and --scheduler for a cluster; give one of them")
    check_output(out, source)
    file = ResultsFile(out)

    def advice() -> str:
        again = "; run the same command to resume" * file.can_resume
        return f"{file.count} results are in {out}{again}." if file.count else "No result was written."

    with stopping_cleanly(advice), ExitStack() as resources:
        from cotc_graph_agent.evaluation.batch import run_batch
        from cotc_graph_agent.evaluation.inputs import fingerprint, stamp

        job = _job(engine, chart, source)
        work = _work(source, chart, resources)
        conditions = (job.identity, engine, chart, engine.cohort and stamp(engine.cohort))
        file = resources.enter_context(ResultsFile(out, fingerprint(source, *conditions)))
        if file.held_another_run:
            print(f"{out} was begun with other input, flags or knowledge, so it starts again.", file=sys.stderr)
        elif file.count:
            print(f"Resuming after {file.count} of {work.size} results.", file=sys.stderr)
        results = run_batch(job, work.tasks_after(file.count), work.size - file.count, workers, scheduler)
        for result in resources.enter_context(closing(watched(results, work.size, file.count))):
            file.write(result)
    print(f"Wrote {file.count} results to {out}; {file.errors} are errors.", file=sys.stderr)
