"""The `cotc` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import gc
import sys

import typer

from cotc_graph_agent.cli import batch, consult, evaluate, kb, rank, replay, saved, serve
from cotc_graph_agent.errors import InputError

app = typer.Typer(
    help="Preventive consultation from labs, vitals and symptoms. Decision support, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print patient data
    rich_markup_mode=None,
)
for command in (consult.consult, rank.rank, rank.trends, batch.batch, evaluate.generate, replay.replay, serve.serve):
    app.command()(command)
app.command("eval")(evaluate.evaluate)
app.add_typer(kb.app, name="kb")
app.add_typer(saved.app, name="saved")


def main() -> None:
    gc.set_threshold(200_000)  # the default spends a fifth of start-up looking through imported modules
    try:
        app(prog_name="cotc")
    except InputError as error:
        print(f"cotc: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # and as long again on the way out
