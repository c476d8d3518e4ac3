"""HL7 v2 result messages (ORU), one or many to a file."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records import limits
from cotc_graph_agent.records.builder import QUALITATIVE, Builder, check_results
from cotc_graph_agent.records.dates import DateReader, plain_date
from cotc_graph_agent.records.names import LOINC, Test, find_analyte
from cotc_graph_agent.records.people import Roster, Sorter
from cotc_graph_agent.records.series import Reading, Standing
from cotc_graph_agent.records.shelf import EVERYONE
from cotc_graph_agent.records.source import Source
from cotc_graph_agent.records.units import is_unit
from cotc_graph_agent.records.values import NumberReader
from cotc_graph_agent.records.vocabulary import clean, specimen_in, specimen_of_group

_STANDINGS = {"P": Standing.PRELIMINARY, "R": Standing.PRELIMINARY, "S": Standing.PRELIMINARY, "C": Standing.CORRECTED}
_WITHDRAWN = ("D", "W")
_NO_RESULT = ("I", "N", "O", "X")
_SEGMENT_NAME = re.compile(r"[A-Z][A-Z0-9]{2}")
_READ = ("PID", "OBR", "SPM", "OBX", "DG1")
_STATUS_FIELD = 11  # the last that an OBX must have


@dataclass
class _Segment:
    fields: list[str]
    marks: str  # the field, component, repetition, escape and subcomponent characters
    unended: bool = False

    def repeats(self, number: int) -> list[list[str]]:
        text = self.fields[number][: 4 * limits.CELL_CHARACTERS] if number < len(self.fields) else ""
        return [[self._plain(part) for part in repeat.split(self.marks[1])] for repeat in text.split(self.marks[2])]

    def parts(self, number: int) -> list[str]:
        return self.repeats(number)[0]

    def text(self, number: int) -> str:
        return self.parts(number)[0]

    def _plain(self, text: str) -> str:
        for code, mark in zip("FSRTE", (*self.marks[:3], self.marks[4], self.marks[3]), strict=True):
            text = text.replace(f"{self.marks[3]}{code}{self.marks[3]}", mark)
        return "" if text == '""' else clean(text)


@dataclass
class _Order:
    """An OBR with its results. Its specimen comes after them."""

    patient: str
    time: str = ""
    specimen: str = ""
    results: list[_Segment] = field(default_factory=list)


def _segments(source: Source) -> Iterator[_Segment]:
    marks = "|^~\\&"
    for line in source.lines():
        text = line.strip("\x0b\x1c\ufeff \t\n")
        if text.startswith(("MSH", "FHS", "BHS")):
            marks = text[3:8] if len(set(text[3:8])) == 5 else text[3:4] + marks[1:]
            if len(marks) < 5:
                raise RecordError("an MSH segment is cut short; export the message again")
        if text:
            yield _Segment(text.split(marks[0]), marks, not line.endswith("\n"))


def _ids(segment: _Segment) -> list[str]:
    """What a PID calls its patient: ids, or failing those a name, or "" alone."""
    ids = [repeat[0] for number in (3, 2, 4) for repeat in segment.repeats(number) if repeat[0]]
    return list(dict.fromkeys(ids)) or [" ".join(segment.parts(5)).strip()]


def _patient(segment: _Segment, builder: Builder, roster: Roster) -> str:
    ids = _ids(segment)
    patient = roster.chosen if roster.chosen in ids else ids[0]
    if not patient or roster.admits(patient):
        builder.person.set_sex(segment.text(8))
        builder.person.set_birth(plain_date(segment.text(7)[:8]))
    return patient or ""


def _orders(segments: Iterable[_Segment], builder: Builder, roster: Roster) -> Iterator[_Order]:
    order, results = _Order(""), 0
    for segment in segments:
        kind = segment.fields[0]
        if kind in ("MSH", "PID", "OBR"):
            yield order
            order = _Order("" if kind == "MSH" else order.patient)
        if kind == "PID":
            order.patient = _patient(segment, builder, roster)
        elif order.patient and not roster.admits(order.patient):
            continue
        elif kind == "OBR":
            order.time = segment.text(7)
            order.specimen = specimen_in(segment.text(15)) or specimen_of_group(" ".join(segment.parts(4)))
        elif kind == "SPM":
            order.time = order.time or segment.text(17)
            order.specimen = specimen_in(" ".join(segment.parts(4))) or order.specimen
        elif kind == "OBX":
            order.results.append(segment)
            results += 1
            check_results(results)
        elif kind == "DG1":
            builder.skipped.add("DG1", "an order's diagnoses may be only suspected, so they are not read")
        elif not _SEGMENT_NAME.fullmatch(kind):
            builder.skipped.add("lines", "not an HL7 segment; a long line may have been wrapped")
    yield order


def _test(result: _Segment, specimen: str, unit: str) -> Test:
    parts = result.parts(3) + [""] * 6
    codes = tuple(parts[n] for n in (0, 3) if LOINC.fullmatch(parts[n]) and parts[n + 2].upper() in ("", "LN", "LOINC"))
    described = specimen_in(" ".join(parts[1:3] + parts[4:5]))
    specimen = described if described not in ("", "blood") else specimen or described
    tests = [Test(name, specimen, codes) for name in (parts[1], parts[4]) if name] or [Test(parts[0], specimen, codes)]
    return next((test for test in tests if find_analyte(test, unit)), tests[0])


def _unit(result: _Segment) -> str:
    parts = result.parts(6)
    with_power = "^".join(parts[:2])  # senders seldom escape the caret of 10^9/L
    return next(
        (unit for unit in (with_power if parts[0].endswith("10") else "", *parts[:2]) if is_unit(unit)), parts[0]
    )


def _add_result(result: _Segment, order: _Order, builder: Builder, dates: DateReader, numbers: NumberReader) -> None:
    unit, status, kind = _unit(result), result.text(_STATUS_FIELD).upper(), result.text(2).upper()
    test = _test(result, order.specimen, unit)
    time = dates.read(result.text(14)) or dates.read(order.time)
    if result.unended and len(result.fields) < 8:
        builder.skip(test, "the message is cut short in this result")
    elif status in _WITHDRAWN and time:
        builder.add(test, Reading(time, 0, unit, standing=Standing.WITHDRAWN))
    elif status in (*_NO_RESULT, *_WITHDRAWN):
        builder.skip(test, "its status says that it is pending, cancelled or wrong")
    elif kind not in ("NM", "SN", "ST", "TX", "FT", "") or len(result.repeats(5)) > 1:
        builder.skip(test, QUALITATIVE)
    else:
        text = ("" if kind == "SN" else "^").join(result.parts(5))
        standing = _STANDINGS.get(status, Standing.FINAL)
        builder.add_printed(test, time, text, unit, result.text(7), numbers=numbers, standing=standing)


def _read(segments: Iterable[_Segment], builder: Builder, roster: Roster) -> None:
    dates, numbers = DateReader(builder.options.date_order), NumberReader(builder.options.decimal)
    orders = [order for order in _orders(segments, builder, roster) if order.results]
    for order in orders:
        for result in order.results:
            numbers.see(result.text(5))
    for order in orders:
        if not order.patient and len(roster.ids) > 1:
            builder.skipped.add("OBX", "names no patient, in a file of several", len(order.results))
            continue
        for result in order.results:
            _add_result(result, order, builder, dates, numbers)


def _shelve(segments: Iterable[_Segment], sorter: Sorter) -> None:
    owners, header = [EVERYONE], None
    for segment in segments:
        kind = segment.fields[0]
        if kind == "MSH":
            owners, header = [EVERYONE], segment
        elif kind == "PID":
            owners, header = _ids(segment), None
            if owners[0]:
                sorter.admits(owners[0])
        if kind in _READ or not _SEGMENT_NAME.fullmatch(kind):
            if header:  # it ends the last patient's message, and matters only where no PID follows
                sorter.shelf.put(EVERYONE, header)
                header = None
            for owner in owners:
                sorter.shelf.put(owner, segment)
    sorter.read_one = lambda patient, *into: _read(sorter.shelf.rows(patient), *into)


def read_hl7(source: Source, builder: Builder, roster: Roster) -> None:
    if isinstance(roster, Sorter):
        return _shelve(_segments(source), roster)
    return _read(_segments(source), builder, roster)
