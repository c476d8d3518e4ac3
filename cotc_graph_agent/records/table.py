"""Tables of results: long, wide or with dates across the top, amid titles, sections and details of the patient."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from copy import copy
from datetime import datetime
from itertools import islice, pairwise

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records import limits
from cotc_graph_agent.records.builder import NO_DATE, Builder, check_results, check_tests
from cotc_graph_agent.records.dates import DateReader, clock, is_date
from cotc_graph_agent.records.grid import Grid, Row
from cotc_graph_agent.records.layout import (
    Cells,
    Layout,
    find_layout,
    headless_layout,
    is_test_name,
    is_value,
    is_written_date,
    role_of,
)
from cotc_graph_agent.records.names import LOINC, Test, split_unit
from cotc_graph_agent.records.people import Roster, Sorter
from cotc_graph_agent.records.series import Standing
from cotc_graph_agent.records.shelf import EVERYONE
from cotc_graph_agent.records.units import is_unit, spelling
from cotc_graph_agent.records.values import LabRange, NumberReader, censoring, is_missing
from cotc_graph_agent.records.vocabulary import meaning, specimen_in, specimen_of_group

_LOOKAHEAD = 60  # rows that show what a column holds
_LONGEST_PREAMBLE = 100
_ROWS_NAMED = 20
_NO_PATIENT = "no patient id, in a table of several patients"
_NUMERIC_DATE = re.compile(r"\d+[-/.]\w+[-/.]\d")
_DETAILS = ("patient", "name", "sex", "age", "birth", "date", "specimen")
_STANDINGS = {"corrected": Standing.CORRECTED, "preliminary": Standing.PRELIMINARY}
Entry = dict[str, str]  # one result's cells, by role


def _with_lookahead(rows: Iterator[Row]) -> Iterator[tuple[Row, deque[Row]]]:
    ahead = deque(islice(rows, _LOOKAHEAD))
    while ahead:
        row = ahead.popleft()
        ahead.extend(islice(rows, 1))
        yield row, ahead


def _details(cells: Cells) -> Entry:
    """What a row such as `Patient: A. Jones, Sex: F` or `Collected, 2024-01-02` states."""
    parts = [part.strip() for cell in cells for part in re.split(r"(?<=[^\d\s]) ?:", cell, maxsplit=1) if part.strip()]
    if len(parts) == 1 and is_written_date(parts[0]):
        return {"date": parts[0]}
    found = {}
    for label, value in zip(parts[::2], parts[1::2], strict=False):
        role = role_of(label)
        if role in _DETAILS and not role_of(value) and (role != "date" or is_date(value)):
            found["patient" if role == "name" else role] = specimen_in(value) if role == "specimen" else value
            found.setdefault("label", label.casefold() if role in ("patient", "name") else "")
    return found


def _is_data(cells: Cells) -> bool:
    return any(map(is_value, cells)) and (any(map(is_written_date, cells)) or any(map(is_test_name, cells)))


def _pick(cells: Cells, roles: dict[str, int]) -> Entry:
    return {role: cells[column] for role, column in roles.items() if column < len(cells) and cells[column]}


class _Scan:
    """The first pass over one grid: it keeps the chosen patient's results, and learns the file's conventions."""

    def __init__(self, table: "_Table", grid: Grid) -> None:
        self.table, self.grid = table, grid
        self.layout: Layout | None = None
        self.above: Entry = {}  # details stated outside the table's own columns
        self.patient_label = ""
        self.section = specimen_of_group(grid.title)
        self.column_details: dict[int, Entry] = {}
        self.previous: Cells = []
        self.number = 0
        self.heading_rows = 0
        self.width = 0
        self.is_ragged = False
        self.has_counted = False

    def run(self) -> bool:
        for row, ahead in _with_lookahead(self.grid.rows):
            self.number += 1
            if any(cell.strip("-:= ") for cell in row.cells):
                self._take(row, ahead)
                self.previous = row.cells
            if self.layout is None and self.number > _LONGEST_PREAMBLE:
                break
            if self.layout and not self.has_counted and len(self.table.kept) > limits.RESULTS // 50:
                self.has_counted = True
                self._refuse_if_too_long(self.layout)
        return self.layout is not None

    def _refuse_if_too_long(self, layout: Layout) -> None:
        """Counts the person's results down to the table's end, which is many times quicker than reading them."""
        patient, count = self.table.kept[-1].get("patient"), len(self.table.kept)
        date, width = layout.roles.get("date"), len(layout.headings)
        if not layout.patient_columns and self.above.get("patient") != patient:
            return
        for cells in islice(self.grid.skim(), self.number, None):
            if not any(cells):
                continue
            cells += [""] * (width - len(cells))
            results = [cells[column] for column in layout.results if cells[column].strip()]
            if date is None:
                is_result_row = any(cell[0].isdigit() or is_value(cell) for cell in results) and not role_of(cells[0])
            else:
                is_result_row = bool(_NUMERIC_DATE.match(cells[date])) or is_date(cells[date])
            if not is_result_row or cells[0].endswith(":"):
                if cells != layout.headings:
                    return  # perhaps another table, or another patient's details
            elif not layout.patient_columns or " ".join([cells[c] for c in layout.patient_columns]) == patient:
                count += len(results)
                check_results(count)

    def _take(self, row: Row, ahead: Iterable[Row]) -> None:
        cells, layout = row.cells, self.layout
        if layout and (cells == layout.headings or self._take_column_details(layout, cells)):
            return
        has_results = layout is not None and any(is_value(cells[c]) for c in layout.results if c < len(cells))
        if not has_results and (found := self._layout_from(cells, ahead)):
            self._begin(found, [later.cells for later in ahead])
            if found.has_header:
                return
            layout, has_results = found, True
        is_dated = layout is not None and is_date(_pick(cells, layout.roles).get("date", ""))
        is_labelled = cells[0].endswith(":") or role_of(cells[0]) == "patient"  # as in "MRN,12345"
        is_result_row = has_results and (is_dated or not is_labelled)
        if (is_result_row or not self._take_aside(cells, is_dated)) and layout:
            self._take_results(layout, row)

    def _layout_from(self, cells: Cells, ahead: Iterable[Row]) -> Layout | None:
        """The table that starts at this row, if one does."""
        if any(":" in cell for cell in cells) and _details(cells):
            return None
        if self.layout:  # a further table must announce itself
            has_headings = role_of(cells[0]) or sum(bool(role_of(cell)) for cell in cells) > 1
            has_dates = self.layout.shape == "across" and any(map(is_written_date, cells[1:]))
            if not has_headings and not has_dates:
                return None
        self.heading_rows += 1
        if self.heading_rows > limits.TABLES:
            raise RecordError(f"it has over {limits.TABLES:,} heading rows; give one table")
        below = [later.cells for later in ahead]
        found = find_layout(cells, below)
        return headless_layout([cells, *below]) if not (found or self.layout) and _is_data(cells) else found

    def _begin(self, layout: Layout, below: list[Cells]) -> None:
        self.layout, self.column_details = layout, {}
        widths = [len(cells) for cells in below if any(cells)]
        self.width = max(len(layout.headings), min(widths, default=0))  # every row may end with a separator
        if "date" in layout.roles:
            self.above.pop("date", None)  # the report's date is not that of a row that lacks one
            self.table.dates.see_heading(layout.headings[layout.roles["date"]])
        for column in layout.unread:
            reason = "not read; if it tells patients apart, head it `patient`, and if it holds results, rename it"
            self.table.builder.skipped.remark(f"column {column + 1} {layout.headings[column][:40]}".strip(), reason)
        if layout.shape == "wide" and len(self.previous) > 1 and any(self.previous[1:]):
            group = self.section = ""  # a row of group names, each over the columns up to the next
            for column, title in enumerate(self.previous + [""] * len(layout.headings)):
                group = specimen_of_group(title) if title else group
                self.column_details[column] = {"panel": group}

    def _take_column_details(self, layout: Layout, cells: Cells) -> bool:
        """A wide table's row of units or ranges."""
        stated = {column: cells[column] for column in layout.results if column < len(cells) and cells[column]}
        if layout.shape != "wide" or not stated or is_date(label := _pick(cells, layout.roles).get("date", "")):
            return False
        role = "unit" if all(is_unit(cell) or not spelling(cell) for cell in stated.values()) else role_of(label)
        if role not in ("unit", "range"):
            return False
        for column, cell in stated.items():
            self.column_details.setdefault(column, {})[role] = cell
        return True

    def _take_aside(self, cells: Cells, is_dated: bool) -> bool:
        """A row outside the results: the patient's details, a title or a section's name."""
        filled = [cell for cell in cells if cell]
        details = _details(cells) if not is_dated or len(filled) == 1 else {}
        label = details.pop("label", "")
        if "patient" in details:  # a name and a number, on two rows, are still one patient
            self.patient_label = self.patient_label or label
            if label != self.patient_label:
                del details["patient"]
            elif details["patient"] != self.above.get("patient", details["patient"]):
                self.above = {}
        if details or label:
            self.above |= details
            return True
        if self.layout and len(filled) > 1:
            return False
        self.section = specimen_of_group(filled[0]) if len(filled) == 1 else self.section
        if self.layout:
            self.table.builder.skipped.add("rows", "a title or a note, with no result")
        elif _is_data(cells):
            self.table.builder.skipped.add("rows", "results above the first heading row; put a heading row over them")
        return True

    def _damage(self, layout: Layout, row: Row) -> str:
        cells = row.cells
        split_number = self.grid.separator == "," and any(
            a[-1:].isdigit() and b[:1].isdigit() for a, b in pairwise(cells)
        )
        if any(cells[len(layout.headings) :]) or (len(cells) > self.width and split_number):
            return "more cells than headings; put quotes around any value that holds the separator"
        if len(cells) < self.width:
            if self.grid.separator == " " or (row.unended and not self.is_ragged):
                return "fewer cells than headings; the row may be cut short"
            self.is_ragged = True
        return ""

    def _take_results(self, layout: Layout, row: Row) -> None:
        cells = row.cells
        shared = {"section": self.section, "row": str(self.number), **self.above, **_pick(cells, layout.roles)}
        if patient := " ".join(cells[column] for column in layout.patient_columns if column < len(cells)).strip():
            shared["patient"] = patient
        if damage := self._damage(layout, row):
            self.table.keep(shared | {"damage": damage})
            return
        for column in layout.results:
            heading = layout.headings[column]
            own = layout.companions.get(column, {})
            entry = shared | ({"date": ""} if "date" in own else {}) | self.column_details.get(column, {})
            entry |= _pick(cells, own)
            entry["value"] = (cells[column] if column < len(cells) else "") or entry.get("spare", "")
            if layout.shape == "long":
                entry.setdefault("unit", split_unit(heading)[1])
            elif not entry["value"]:
                continue
            else:
                entry["test" if layout.shape == "wide" else "date"] = heading
            self.table.keep(entry)


class _Table:
    def __init__(self, builder: Builder, roster: Roster, separator: str) -> None:
        self.builder, self.roster = builder, roster
        self.dates = DateReader(builder.options.date_order)
        # Semicolons are what spreadsheets write where the comma is the decimal mark.
        self.numbers = NumberReader(builder.options.decimal, point_is_usual=separator != ";")
        self.kept: list[Entry] = []
        self._names: set[str] = set()
        self._damaged_without_patient = 0
        self._rows_skipped = 0
        self._ages: list[tuple[float, datetime | None]] = []

    def keep(self, entry: Entry) -> None:
        for role in ("date", "birth"):
            self.dates.see(entry.get(role, ""))
        for role in ("value", "range", "low", "high"):
            self.numbers.see(entry.get(role, ""), is_range=role == "range")
        if meaning("values", entry.get("patient", "")) == "summary" and not is_date(entry.get("date", "")):
            self.builder.skip_item("rows", "a summary of other rows")
        elif isinstance(self.roster, Sorter):
            self._shelve(entry, self.roster)
        elif "patient" not in entry or self.roster.admits(entry["patient"]):
            self._hold(entry)
            self.dates.remember(entry.get("date", ""))

    def _hold(self, entry: Entry) -> None:
        self.kept.append(entry)
        if "patient" in entry or not self.roster.ids:
            self._names.add(entry.get("test", ""))
        check_results(len(self.kept))
        check_tests(len(self._names))

    def _shelve(self, entry: Entry, sorter: Sorter) -> None:
        """Rows of nobody are only counted, or each patient would have to read them all."""
        if "patient" in entry:
            sorter.admits(entry["patient"])
            sorter.shelf.put(entry["patient"], entry)
        elif "damage" not in entry:
            self.builder.skipped.add("rows", _NO_PATIENT)
        elif self._damaged_without_patient < _ROWS_NAMED:
            self._damaged_without_patient += 1
            sorter.shelf.put(EVERYONE, entry)
        else:
            self.builder.skipped.add("later rows", entry["damage"])

    def read_shelved(self, entries: Iterable[Entry], builder: Builder, roster: Roster) -> None:
        """One patient's rows, under the conventions of the whole file."""
        table = _Table(builder, roster, "")
        table.dates, table.numbers = copy(self.dates), self.numbers  # the time zone is each patient's own
        for entry in entries:
            table._hold(entry)
        table.add_all()

    def add_all(self) -> None:
        self.roster.check()
        self.kept.reverse()
        while self.kept and not self.roster.only_listing:
            self._add(self.kept.pop())  # so that its memory serves the record
        if self._ages:  # an age column may give the age at each row or at export; either way the last is nearest
            self.builder.person.ages.append(max(self._ages, key=lambda age: age[1] or datetime.min))

    def _add_person(self, entry: Entry, time: datetime | None) -> None:
        person = self.builder.person
        person.set_sex(entry.get("sex", ""))
        person.set_birth(self.dates.read(entry.get("birth", "")))
        if not is_missing(entry.get("age", "")):
            age = self.numbers.number(re.sub(r"(?i) ?(?:y|yo|yrs?|years?(?: old)?|岁)$", "", entry["age"]))
            if age is None:
                self.builder.skipped.remark("age", "not a number of years; pass --age")
            else:
                self._ages.append((age, time))

    def _skip_row(self, entry: Entry, reason: str) -> None:
        """Named by its number: the cells of a footer or a shifted row may hold a person's name."""
        self._rows_skipped += 1
        test = f" ({entry['test']})" if is_test_name(entry.get("test", "")) else ""
        item = f"row {entry['row']}{test}" if self._rows_skipped <= _ROWS_NAMED else "later rows"
        self.builder.skip_item(item, reason)

    def _add(self, entry: Entry) -> None:
        name, text = entry.get("test", ""), entry.get("value", "")
        stated = entry.get("specimen", "")
        specimen = specimen_in(stated) or (
            "other specimen" if any(map(str.isalpha, stated)) and not is_missing(stated) else ""
        )
        specimen = specimen or specimen_of_group(entry.get("panel", ""))
        codes = (entry["loinc"],) if LOINC.fullmatch(entry.get("loinc", "")) else ()
        test = Test(name, specimen or entry["section"], codes)
        if "damage" in entry:
            return self._skip_row(entry, entry["damage"])
        if "patient" not in entry and len(self.roster.ids) > 1:
            return self.builder.skip_item("rows", _NO_PATIENT)
        time = self.dates.read(entry.get("date", ""))
        if time and "time" in entry and time.time() == datetime.min.time() and (hour := clock(entry["time"])):
            time += hour
        if role_of(name) in ("sex", "age", "birth"):
            return self._add_person({role_of(name): text}, time)
        if time is None:
            return self._skip_row(entry, NO_DATE)
        self._add_person(entry, time)
        status = meaning("values", entry.get("status", ""))
        if status == "void":
            return self.builder.skip(test, "its status says that it is cancelled, pending or wrong")
        unit = entry.get("unit", "")
        if unit.isdecimal() and unit != "1":
            return self.builder.skip(test, "a number in the unit column; put quotes around a decimal comma")
        low, high = (self.numbers.number(entry.get(role, "")) for role in ("low", "high"))
        lab_range = entry.get("range", "") if low is None and high is None else LabRange(low, high)
        if not censoring(text):
            text = (censoring(entry.get("comparator", "")) or "") + text
        standing = _STANDINGS.get(status, Standing.FINAL)
        return self.builder.add_printed(test, time, text, unit, lab_range, numbers=self.numbers, standing=standing)


def read_table(grids: list[Grid], builder: Builder, roster: Roster) -> None:
    table = _Table(builder, roster, grids[0].separator if grids else "")
    found = [_Scan(table, grid).run() for grid in grids]
    if not any(found):
        raise RecordError(
            "no table of results found; give columns headed date, test, value and unit, "
            "or a date column and a column for each test, or tests down the side and dates across the top"
        )
    for number, is_table in enumerate(found, 1):
        if not is_table:
            builder.skipped.add(f"sheet {number}", "no table of results found")
    if isinstance(roster, Sorter):
        shelf = roster.shelf
        roster.read_one = lambda patient, *into: table.read_shelved(shelf.rows(patient), *into)
    table.add_all()
