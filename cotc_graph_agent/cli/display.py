"""Printing for a terminal. Users' text is never read as markup, nor as control codes."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def printable(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_text(text: str, style: str = "") -> None:
    console().print(printable(text), style=style)


def print_markdown(text: str) -> None:
    from rich.markdown import Markdown

    console().print(Markdown(printable(text), hyperlinks=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in header), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    console().print(table)


def print_trends(trends: Sequence[dict[str, Any]]) -> None:
    print_table(
        ("Series", "Estimand", "Finding"),
        ((t["series"], t["estimand"], " ".join([t["sentence"], *t["qual"]])) for t in trends),
    )


def print_skipped(skipped: Sequence[dict[str, Any]]) -> None:
    if skipped:
        print_table(("Left out or noted", "Count", "Why"), ((s["item"], s["count"], s["reason"]) for s in skipped))
