"""The review sheet: a CSV of edges, with a column for each rater's verdict."""

import csv
import re
from pathlib import Path

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.knowledge.files import read_table

Row = dict[str, str]
VERSION = "1"
ROWS = 100_000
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
        _, table = read_table(path, ("disease", "finding", "percent"))
    except InputError as error:
        raise InputError(f"{error}. `cotc kb propose` and `cotc kb review sample` each make a review sheet") from None
    rows: list[Row] = []
    for line, row in table:
        if not row["disease"] or not row["finding"]:
            raise InputError(f"{path.name}:{line}: a row needs a disease and a finding; mend it")
        if not re.fullmatch(rf"(?:'?{VERSION}(?:[.,]0+)?)?", row.get("sheet_version", "")):
            raise InputError(f"{path.name}:{line}: the row is shifted, or from a newer release; mend it, or upgrade")
        if len(rows) == ROWS:
            raise InputError(f"{path.name} has over {ROWS:,} rows; split it")
        rows.append({name: cell.removeprefix("'") for name, cell in row.items() if name})
        rows[-1]["percent"] = (
            rows[-1]["percent"].replace(",", ".").removesuffix("%").strip()
        )  # as a spreadsheet saves it
    return rows
