"""Delimited text and workbooks as rows of tidy cells."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records import limits
from cotc_graph_agent.records.documents import Json, as_text
from cotc_graph_agent.records.source import Source
from cotc_graph_agent.records.vocabulary import clean, meaning

_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 200
_DATED_LINE = re.compile(r"\n.*\d[-/.]\d\d?[-/.]\d")


class Row(NamedTuple):
    cells: list[str]
    unended: bool = False  # the file stops here without a line end, so the row may be cut


class Grid(NamedTuple):
    rows: Iterator[Row]
    separator: str = ""
    title: str = ""
    skim: Callable[[], Iterable[list[str]]] = tuple  # the rows again, quickly and untidied, where that is possible


def _separator(lines: list[str]) -> str:
    """The one that uncovers known headings, and failing that, splits the most lines alike."""

    def merit(separator: str) -> tuple[int, int]:
        rows = [next(csv.reader([line[:5000]], delimiter=separator), []) for line in lines]
        headings = max((sum(bool(meaning("columns", cell)) for cell in row) for row in rows[:40] if row[1:]), default=0)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return headings, max(widths.values(), default=0)

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    best = max(merits, key=merits.__getitem__)
    return best if merits[best][1] > 1 or merits[best][0] else " "


def _check_width(width: int) -> None:
    if width > limits.COLUMNS:
        raise RecordError(f"it has over {limits.COLUMNS:,} columns; give one result a row")


def _text_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    last_line = ""

    def remembered() -> Iterator[str]:
        nonlocal last_line
        for last_line in lines:
            _check_width(last_line.count(separator))
            yield last_line.strip() if separator == " " else last_line

    reader = csv.reader(remembered(), delimiter=separator, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            if reader.line_num > start and any(separator in cell and _DATED_LINE.search(cell) for cell in cells):
                raise csv.Error
            start = reader.line_num + 1
            yield Row([clean(cell[: limits.CELL_CHARACTERS]) for cell in cells], not last_line.endswith("\n"))
    except csv.Error:
        raise RecordError(f'line {start} has a quote (") that is never closed, or a huge cell; correct it') from None


def _skimmed(source: Source, separator: str) -> Iterator[list[str]]:
    with suppress(csv.Error):  # the reading proper says where
        yield from csv.reader(source.lines(), delimiter=separator, skipinitialspace=True)


def text_grid(source: Source) -> Grid:
    lines = source.lines()
    sample = list(islice(lines, _SAMPLE_LINES))
    if declared := re.fullmatch(r'"?sep=([^"\r\n])"?\W*', sample[0] if sample else "", re.IGNORECASE):
        separator, sample[0] = declared[1], "\n"
    else:
        separator = _separator([line for line in sample if line.strip()])
    return Grid(_text_rows(chain(sample, lines), separator), separator, skim=lambda: _skimmed(source, separator))


def object_grid(objects: Callable[[], Iterable[Json]], headings: list[str]) -> Grid:
    """Flat JSON objects, one a row."""
    _check_width(len(headings))
    rows = (Row([as_text(item.get(heading)) for heading in headings]) for item in objects())

    def skim() -> Iterator[list[str]]:
        yield headings
        for item in objects():
            yield ["" if item.get(heading) is None else str(item[heading]) for heading in headings]

    return Grid(chain([Row([as_text(heading) for heading in headings])], rows), skim=skim)


def _cell_text(cell: Any, formula: Any) -> str:
    if cell.value is None and formula.data_type == "f":
        return "formula without a saved value"
    if type(cell.value) in (int, float) and re.search(r'(?<!["\\])%', cell.number_format):
        return f"{as_text(round(cell.value * 100.0, 10))} %"  # shown as 6.5%, stored as 0.065
    return as_text(cell.value)


def _sheet_rows(sheet: Any, formulas: Any) -> Iterator[Row]:
    _check_width(sheet.max_column)
    if sheet.max_row * sheet.max_column > limits.LINES // 5:
        raise RecordError("a sheet spans over a million cells; save it as CSV")
    pairs = zip(sheet.iter_rows(), formulas.iter_rows(), strict=True)
    rows = [[_cell_text(*pair) for pair in zip(cells, written, strict=True)] for cells, written in pairs]
    for merged in sheet.merged_cells.ranges:  # a date merged down several rows belongs to each
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return map(Row, rows)


def workbook_grids(source: Source) -> list[Grid]:
    import openpyxl

    content = source.content()
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise RecordError("it is a zip archive but not an xlsx workbook; unpack it, or save it as xlsx or CSV")
            if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
                raise RecordError(f"it is over {limits.WORKBOOK_BYTES // limits.MEGABYTE} MB unpacked; save it as CSV")
            sheets = [archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/")]
        if any(re.search(rb'mergeCell ref="[^"]*(?:\d{6}|[A-Z]{3})', sheet) for sheet in sheets):
            raise RecordError("a merged range is huge; save the sheet as CSV")  # openpyxl would make each of its cells
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            values = formulas = openpyxl.load_workbook(io.BytesIO(content), data_only=True)
            if any(re.search(rb"<f[ >]", sheet) for sheet in sheets):
                formulas = openpyxl.load_workbook(io.BytesIO(content))
        return [Grid(_sheet_rows(sheet, formulas[sheet.title]), title=sheet.title) for sheet in values.worksheets]
    except RecordError:
        raise
    except Exception:  # zipfile, the XML parser and openpyxl each have their own ways to fail
        raise RecordError("the workbook is cut short or damaged; save it again as xlsx or CSV") from None
