"""The review sheet: a CSV of edges, with a column for each rater's verdict."""

import csv
import io
from pathlib import Path

from cotc_graph_agent.errors import InputError

Row = dict[str, str]
VERSION = "1"
COLUMNS = ("disease", "finding", "percent", "label", "basis", "rules", "sheet_version")
RATER, ADJUDICATION = "rater:", "adjudication"
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")


def write_sheet(path: Path, rows: list[Row], raters: list[str]) -> None:
    columns = list(
        dict.fromkeys(
            [*COLUMNS, *(RATER + name for name in raters), ADJUDICATION, *(name for row in rows for name in row)]
        )
    )
    try:
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            for row in rows:  # the apostrophe keeps a spreadsheet from running quoted text
                writer.writerow(
                    {
                        name: "'" * cell.startswith(_FORMULA) + cell
                        for name, cell in (row | {"sheet_version": VERSION}).items()
                    }
                )
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; name another file") from None


def read_sheet(path: Path) -> list[Row]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        separator = max(",;\t", key=text.partition("\n")[0].count)
        table = [row for row in csv.reader(io.StringIO(text), delimiter=separator, strict=True) if any(row)]
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(
            f"cannot read {path} ({getattr(error, 'strerror', None) or 'not UTF-8 CSV'}); check the file"
        ) from None
    header = [name.strip().lower() for name in table[0]] if table else []
    if not {"disease", "finding", "percent"} <= set(header):
        raise InputError(f"{path} is not a review sheet; make one with `cotc kb propose` or `cotc kb review sample`")
    rows = [
        dict.fromkeys(header, "")
        | {name: cell.strip().removeprefix("'") for name, cell in zip(header, row, strict=False)}
        for row in table[1:]
    ]
    if any(row.get("sheet_version", "") not in ("", VERSION) for row in rows):
        raise InputError(f"{path} is from a newer release; upgrade to read it")
    return rows
