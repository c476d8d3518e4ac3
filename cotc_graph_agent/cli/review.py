"""`cotc kb propose` and `cotc kb review`: how edges get into a knowledge base."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from cotc_graph_agent.cli import display
from cotc_graph_agent.cli.options import Knowledge, Model, with_groups
from cotc_graph_agent.errors import InputError

if TYPE_CHECKING:
    from cotc_graph_agent.governance.review import Tally
    from cotc_graph_agent.knowledge.schema import Source

app = typer.Typer(help="Have edges rated, and merge those accepted.", no_args_is_help=True, rich_markup_mode=None)
Out = Annotated[Path, Option(metavar="SHEET.csv", help="The review sheet to write.")]
Raters = Annotated[str, Option(help="Raters' names, separated by commas.")]
Sheets = Annotated[list[Path], Argument(metavar="SHEET.csv...", help="One sheet, or each rater's copy.")]


def _written_layer(knowledge: Knowledge) -> "Source":
    from cotc_graph_agent.knowledge.load import read_source

    return read_source("common" if knowledge.kb == "all" else knowledge.kb, knowledge.overlay)


def _new(path: Path) -> Path:
    if path.exists():
        raise InputError(f"{path} exists and may hold verdicts; name another file")
    return path


@with_groups
def propose(
    knowledge: Knowledge,
    model: Model,
    text: Annotated[Path, Argument(help="A text about diseases.")],
    out: Out,
    raters: Raters = "a,b",
) -> None:
    """Let a model suggest edges from a text, into a review sheet."""
    from cotc_graph_agent.governance.propose import propose
    from cotc_graph_agent.governance.sheets import write_sheet
    from cotc_graph_agent.knowledge.load import load_kb
    from cotc_graph_agent.language.model import ModelCaller, chat_model

    chat = chat_model(model.model, model.base_url)
    if chat is None:
        raise InputError("proposing needs a model; add --model NAME")
    try:
        content = text.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError):
        raise InputError(f"cannot read {text}; give a UTF-8 text file") from None
    _new(out)
    kb = load_kb("common" if knowledge.kb == "all" else knowledge.kb, overlay=knowledge.overlay)
    passed, failed = propose(content, kb, _written_layer(knowledge), ModelCaller(chat))
    write_sheet(out, passed, raters.split(","))
    if failed:
        display.print_table(
            ("Disease", "Finding", "Filtered out"), ((row["disease"], row["finding"], row["rules"]) for row in failed)
        )
    print(f"Wrote {len(passed)} edges to {out}; the rules filtered out {len(failed)}.")


@app.command()
@with_groups
def sample(
    knowledge: Knowledge,
    out: Out,
    holdout: Annotated[
        bool, Option("--holdout", help="Draw 10% of the diseases with all their edges, not 5% of the edges.")
    ] = False,
    share: Annotated[float | None, Option(min=0, max=1, help="Another share.")] = None,
    seed: int = 0,
    raters: Raters = "a,b",
) -> None:
    """Draw edges for review."""
    from cotc_graph_agent.governance.review import draw
    from cotc_graph_agent.governance.sheets import write_sheet

    rows = draw(
        _written_layer(knowledge), (0.1 if holdout else 0.05) if share is None else share, seed, whole_diseases=holdout
    )
    write_sheet(_new(out), rows, raters.split(","))
    print(f"Wrote {len(rows)} edges to {out}. Each rater writes accept or reject in their column.")


def _tally(sheets: list[Path]) -> "Tally":
    from cotc_graph_agent.governance.review import LEAST_KAPPA, joined, tally
    from cotc_graph_agent.governance.sheets import read_sheet

    result = tally(joined([read_sheet(path) for path in sheets]))
    kappa = "undefined" if result.kappa is None else f"{result.kappa:.2f}"
    counts = ", ".join(
        f"{len(getattr(result, name))} {name}" for name in ("accepted", "rejected", "disputed", "unrated")
    )
    print(f"{len(result.raters)} raters, κ {kappa}: {counts}.")
    if result.kappa is not None and result.kappa < LEAST_KAPPA:
        print(f"κ is below {LEAST_KAPPA}: the raters should agree on their criteria first.")
    return result


@app.command()
def score(
    sheets: Sheets,
    disputes: Annotated[Path | None, Option(metavar="SHEET.csv", help="Write the disagreements here.")] = None,
) -> None:
    """Report the raters' agreement, and send disagreements to adjudication."""
    from cotc_graph_agent.governance.sheets import write_sheet

    result = _tally(sheets)
    if disputes:
        write_sheet(_new(disputes), result.disputed, result.raters)
        print(f"Fill in the adjudication column of {disputes}, and give it to `cotc kb review merge` with the others.")


@app.command()
@with_groups
def merge(
    knowledge: Knowledge,
    sheets: Sheets,
    into: Annotated[Path, Option(metavar="OVERLAY.kb", help="The overlay to create or extend.")],
) -> None:
    """Write what was accepted into an overlay. Disputed and unrated edges stay out."""
    from cotc_graph_agent.governance.review import overlay_text

    text = overlay_text(_tally(sheets), _written_layer(knowledge))
    if not text:
        return print("Nothing changes.")
    try:
        with into.open("a", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"cannot write {into}: {error.strerror}; name another file") from None
    return print(f"Use the result with --overlay {into}.")
