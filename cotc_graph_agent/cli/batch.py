"""`cotc batch`: a file of cases in, a file of results out."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cotc_graph_agent.cli import display
from cotc_graph_agent.cli.options import Engine, Person, with_groups
from cotc_graph_agent.errors import InputError

Cases = Annotated[Path, Argument(metavar="CASES.jsonl", help="One JSON object a line.")]
Workers = Annotated[int, Option(metavar="N", min=1, help="Processes to use.")]


def results_of(cases: Path, engine: Engine, person: Person, workers: int) -> Iterator[dict[str, Any]]:
    """Refuses bad flags and an unreadable file at once; runs the cases as it is iterated."""
    from rich.progress import track

    from cotc_graph_agent.evaluation.batch import run_batch
    from cotc_graph_agent.evaluation.cases import as_case, case_lines

    as_case(person.stated())
    total = sum(1 for _ in case_lines(cases))
    results = run_batch(case_lines(cases), engine.agent, cases.parent, person.stated(), workers)
    return iter(track(results, "Cases", total, console=display.console(stderr=True), transient=True))


def written(results: Iterator[dict[str, Any]], path: Path, source: Path) -> Iterator[dict[str, Any]]:
    """Each result, once it is in the file."""
    if path.resolve() == source.resolve():
        raise InputError(f"{path} is also the input; name another file")
    try:
        with path.open("w", encoding="utf-8") as file:
            for result in results:
                print(json.dumps(result), file=file, flush=True)
                yield result
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; name another file") from None


@with_groups
def batch(
    engine: Engine,
    person: Person,
    cases: Cases,
    out: Annotated[Path, Option(metavar="RESULTS.jsonl", help="One result a case, in order.")],
    workers: Workers = 1,
) -> None:
    """Run a file of cases. A case with `hidden` is questioned through a simulated patient."""
    failed = Counter("error" in result for result in written(results_of(cases, engine, person, workers), out, cases))
    print(f"Wrote {failed.total()} results to {out}; {failed[True]} are errors.", file=sys.stderr)
