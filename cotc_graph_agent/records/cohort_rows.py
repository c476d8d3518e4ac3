"""The rows of a `--cohort` file, with their dates and numbers read as a record's are."""

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records import limits
from cotc_graph_agent.records.dates import DateReader
from cotc_graph_agent.records.grid import text_grid
from cotc_graph_agent.records.source import Source
from cotc_graph_agent.records.values import NumberReader

_TITLE_ROWS = 20
_DAY_ZERO = datetime(2000, 1, 1)


class CohortRow(NamedTuple):
    patient: str
    test: str
    unit: str = ""
    day: float = math.nan
    value: float = math.nan
    fault: str = ""  # why the row cannot be used


def _named_cells(source: Source) -> Iterator[dict[str, str]]:
    rows = (row.cells for row in text_grid(source).rows if any(row.cells))
    for headings in islice(rows, _TITLE_ROWS):
        header = [cell.casefold() for cell in headings]
        if {"patient", "test", "value"} <= set(header) and {"date", "day"} & set(header):
            break
    else:
        raise RecordError("it has no header; give it the columns patient, date (or day), test, value")
    for cells in rows:
        row = dict(zip(header, cells, strict=False))
        if any(header[len(cells) :]) or any(cells[len(header) :]):
            yield {"test": row.get("test", "")}
        elif cells != headings:
            yield row


def _number(text: str, numbers: NumberReader) -> float | None:
    try:
        value = numbers.value(text)
    except RecordError:
        return None
    return value.number if value and not any(value[1:]) else None


def _row(cells: dict[str, str], dates: DateReader, numbers: NumberReader) -> CohortRow:
    row = CohortRow(cells.get("patient", ""), cells["test"], cells.get("unit", ""))
    if "value" not in cells:
        return row._replace(fault="the row has more or fewer cells than the header")
    if not row.patient or not row.test:
        return row._replace(fault="the patient or the test is blank")
    try:
        time = None if "day" in cells else dates.read(cells["date"])
    except RecordError:
        return row._replace(fault="the date's day and month cannot be told apart; write it as YYYY-MM-DD")
    day = (time - _DAY_ZERO).total_seconds() / 86400 if time else _number(cells.get("day", ""), numbers)
    if day is None:
        return row._replace(fault="the day is not a number" if "day" in cells else "no readable date; write YYYY-MM-DD")
    if (value := _number(cells["value"], numbers)) is None:
        return row._replace(fault="the value is not a plain number, such as 1250.5")
    return row._replace(day=day, value=value)


def cohort_rows(path: Path) -> Iterator[CohortRow]:
    try:
        source = Source.from_path(path) if path.is_file() else Source.from_pipe(path)
        source = replace(source, most_lines=limits.COHORT_LINES)
        dates, numbers = DateReader(None), NumberReader(None, point_is_usual=text_grid(source).separator != ";")
        for cells in _named_cells(source):
            dates.see(cells.get("date", ""))
            numbers.see(cells.get("value", ""))
        yield from (_row(cells, dates, numbers) for cells in _named_cells(source))
    except OSError as error:
        raise RecordError(f"cannot read the cohort {path}: {error.strerror}; check the path") from None
    except RecordError as error:
        raise RecordError(f"the cohort {path}: {error}") from None
