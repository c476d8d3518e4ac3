"""MIMIC-IV's tables: labs, outpatient vitals, age and sex. Billing diagnoses are left alone: they are labels."""

import csv
import os
import re
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property, lru_cache
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records.builder import QUALITATIVE, Builder
from cotc_graph_agent.records.dates import plain_date
from cotc_graph_agent.records.model import Record
from cotc_graph_agent.records.names import Test, is_blood_pressure
from cotc_graph_agent.records.people import Roster, Sorter
from cotc_graph_agent.records.series import Reading
from cotc_graph_agent.records.source import Source
from cotc_graph_agent.records.values import POINT_NUMBERS, LabRange, NumberReader, censoring, is_missing
from cotc_graph_agent.records.vocabulary import clean, specimen_in

_COLUMNS = {  # each table's key first
    "labevents": (
        *("subject_id", "hadm_id", "itemid", "charttime", "value", "valuenum", "valueuom"),
        *("ref_range_lower", "ref_range_upper", "comments"),
    ),
    "omr": ("subject_id", "chartdate", "result_name", "result_value"),
    "patients": ("subject_id", "gender", "anchor_age", "anchor_year"),
    "d_labitems": ("itemid", "label", "fluid"),
}
_FIRST_SENTENCE = re.compile(r"\.(?:\s|$)")
Row = tuple[str, ...]


class Admission(NamedTuple):
    subject_id: str
    hadm_id: str
    record: Record


class _Table:
    """One table, never held in memory. The first lookup scans it; the second indexes it, since a batch has begun."""

    def __init__(self, path: Path, columns: tuple[str, ...]) -> None:
        self._source = Source.from_path(path, limit=None)
        self._columns = columns
        self._scanned = False
        self._lock = threading.Lock()

    def rows(self) -> Iterator[Row]:
        lines = self._source.lines()
        try:
            first = next(lines, "")
            separator = max(",;\t", key=first.count)
            reader = csv.reader(chain([first], lines), delimiter=separator, skipinitialspace=True)
            header = [name.strip().casefold() for name in next(reader, [])]
            if missing := [name for name in self._columns if name not in header]:
                raise RecordError(f"it lacks the column {missing[0]}; give MIMIC-IV's tables as published")
            pick = itemgetter(*map(header.index, self._columns))
            ids = [header.index(name) for name in self._columns if name.endswith("id")]
            for row in reader:
                if not any(map(str.strip, row)):
                    continue
                if len(row) != len(header):
                    raise RecordError(f"line {reader.line_num} is cut short or damaged; download it again")
                for column in ids:  # pandas writes 50912.0 once a column has a blank
                    if not row[column].isdecimal():
                        row[column] = re.sub(r"[.,]0$|[.,'\s]", "", row[column])
                yield pick(row)
        except csv.Error:
            raise RecordError(f"{self._source.name}: line {reader.line_num} is damaged; download it again") from None
        except RecordError as error:
            raise RecordError(f"{self._source.name}: {error}") from None

    @cached_property
    def _index(self) -> sqlite3.Connection:
        # An empty name makes a private database that spills to an unlinked temporary file.
        database = sqlite3.connect("", check_same_thread=False)
        try:
            database.execute(f"create table rows ({', '.join(self._columns)})")
            database.executemany(f"insert into rows values ({', '.join('?' * len(self._columns))})", self.rows())
            database.execute(f"create index by_key on rows ({self._columns[0]})")
            database.commit()
        except sqlite3.OperationalError as error:
            raise RecordError(f"cannot index {self._source.name} ({error}); free some temporary space") from None
        return database

    def rows_of(self, key: str) -> list[Row]:
        with self._lock:
            if not self._scanned:
                self._scanned = True
                return [row for row in self.rows() if row[0] == key]
            query = f"select * from rows where {self._columns[0]} = ? order by rowid"
            return self._index.execute(query, (key,)).fetchall()

    def indexed_keys(self) -> set[str]:
        with self._lock:
            self._scanned = True
            return {key for (key,) in self._index.execute(f"select distinct {self._columns[0]} from rows") if key}

    @cached_property
    def by_key(self) -> dict[str, Row]:
        """For the two small tables."""
        return {row[0]: row for row in self.rows()}


@lru_cache(maxsize=2 * len(_COLUMNS))
def _cached_table(path: Path, name: str, version: tuple[int, ...]) -> _Table:
    return _Table(path, _COLUMNS[name])


def _find(folder: Path, name: str) -> Path | None:
    paths = (folder / inner / f"{name}{suffix}" for inner in ("", "hosp") for suffix in (".csv.gz", ".csv"))
    return next((path for path in paths if path.is_file()), None)


def _table(folder: Path, name: str) -> _Table:
    path = _find(folder, name)
    if path is None:
        raise RecordError(f"MIMIC-IV's {name}.csv.gz is missing; put it beside labevents")
    status = path.stat()  # a changed file is read again, and a forked worker does not share a connection
    return _cached_table(path.resolve(), name, (status.st_mtime_ns, status.st_size, os.getpid()))


def is_mimic(folder: Path) -> bool:
    return _find(folder, "labevents") is not None


def _number(text: str) -> float | None:
    try:
        return float(text) if text else None
    except ValueError:  # saved again by a spreadsheet
        return NumberReader(None).number(clean(text))


def _add_labs(folder: Path, rows: Iterable[Row], builder: Builder) -> None:
    items = _table(folder, "d_labitems").by_key
    for _, _, item, charted, text, number, unit, low, high, comment in rows:
        _, label, fluid = items.get(item, ("", "", ""))
        test = Test(label.strip() or f"Item {item}", specimen_in(fluid), mimic=item)
        time, value = plain_date(charted), _number(number)
        lab_range = LabRange(_number(low), _number(high))
        if time and value is not None:
            censored = None if text[:1].isdigit() else censoring(text)
            builder.add(test, Reading(time, value, unit, censored, lab_range.low, lab_range.high))
        elif is_missing(text) and comment:
            # A result beyond the assay's limits is given only in words, as in "<0.01.  Above 0.10 suggests ...".
            opening = clean(_FIRST_SENTENCE.split(comment, 1)[0])
            if censoring(opening):
                builder.add_printed(test, time, opening, unit, lab_range)
            else:
                builder.skip(test, QUALITATIVE)
        else:
            builder.add_printed(test, time, clean(number or text), unit, lab_range)


def _add_person(folder: Path, patient: str, builder: Builder) -> None:
    row = _table(folder, "patients").by_key.get(patient) if _find(folder, "patients") else None
    if row is None:
        return builder.skipped.remark("age and sex", "not in a patients table; pass --age and --sex")
    builder.person.set_sex(row[1])
    age, year = POINT_NUMBERS.number(row[2]), plain_date(row[3])
    if age is not None and year:
        builder.person.ages.append((age, datetime(year.year, 7, 1)))
    return None


def mimic_patients(folder: Path) -> list[str]:
    if _find(folder, "patients"):
        return sorted(_table(folder, "patients").by_key)
    return sorted({row[0] for row in _table(folder, "labevents").rows() if row[0]})


def _sort(folder: Path, sorter: Sorter) -> None:
    """The tables have indexes of their own. A damaged one is refused here, and not once for each patient."""
    _table(folder, "d_labitems").by_key  # noqa: B018
    if _find(folder, "omr"):
        _table(folder, "omr").indexed_keys()
    listed = _table(folder, "patients").by_key if _find(folder, "patients") else {}
    sorter.ids = dict.fromkeys(sorted({*filter(None, listed), *_table(folder, "labevents").indexed_keys()}))
    sorter.read_one = lambda _, *into: read_mimic(folder, *into)


def read_mimic(folder: Path, builder: Builder, roster: Roster) -> None:
    if isinstance(roster, Sorter):
        _sort(folder, roster)
        return
    patient = roster.chosen
    labs = _table(folder, "labevents").rows_of(patient) if patient else []
    is_known = labs or (patient and _find(folder, "patients") and patient in _table(folder, "patients").by_key)
    roster.ids = dict.fromkeys([patient] if patient and is_known else mimic_patients(folder))
    roster.check()
    if not patient:
        patient = next(iter(roster.ids), "")
        labs = _table(folder, "labevents").rows_of(patient)
    _add_labs(folder, labs, builder)
    _add_person(folder, patient, builder)
    for _, day, name, text in _table(folder, "omr").rows_of(patient) if _find(folder, "omr") else []:
        builder.add_printed(Test(name), plain_date(day), clean(text), "mmHg" if is_blood_pressure(name) else "")


def mimic_admissions(folder: str | os.PathLike[str]) -> Iterator[Admission]:
    """The labs that carry each admission's id, as a record. Admissions without a usable lab yield nothing."""
    folder = Path(folder)
    for patient in mimic_patients(folder):
        by_admission = defaultdict(list)
        for row in _table(folder, "labevents").rows_of(patient):
            if row[1]:
                by_admission[row[1]].append(row)
        for admission, rows in sorted(by_admission.items()):
            builder = Builder()
            _add_labs(folder, rows, builder)
            _add_person(folder, patient, builder)
            try:
                record = builder.build()
            except RecordError:
                continue
            yield Admission(patient, admission, record)
