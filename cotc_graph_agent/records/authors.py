"""The patient JSON of the COTCAgent paper's authors: sections of named series, graded or measured, in Chinese."""

from collections.abc import Iterable

from cotc_graph_agent.records.builder import NO_DATE, Builder
from cotc_graph_agent.records.dates import DateReader
from cotc_graph_agent.records.documents import Json, as_text, object_at, objects_at, text_at
from cotc_graph_agent.records.names import Test
from cotc_graph_agent.records.people import Roster, Sorter
from cotc_graph_agent.records.vocabulary import grade

_TIMES, _GRADES, _MEASUREMENTS = "时间序列", "严重程度", "测量值"
_ABOUT = "patient_info"
DISEASE_LIBRARY = "疾病库"  # the top key of their knowledge-base files


def is_authors_patient(document: Json) -> bool:
    return _ABOUT in document or any(
        _TIMES in object_at(series) for section in document.values() for series in object_at(section).values()
    )


def _add_series(name: str, series: Json, dates: DateReader, builder: Builder) -> None:
    times, values = series.get(_TIMES), series.get(_GRADES, series.get(_MEASUREMENTS))
    if not isinstance(times, list) or not isinstance(values, list) or len(times) != len(values):
        return builder.skip(Test(name), "its times and values do not pair up")
    for written in times:
        dates.see(as_text(written))
    for written, value in zip(times, values, strict=True):
        time, text = dates.read(as_text(written)), as_text(value)
        if _GRADES not in series:
            builder.add_printed(Test(name), time, text)
        elif time and (severity := grade(text)) is not None:
            builder.add_grade(name, time, severity)
        else:
            builder.skip(Test(name), "not a known grade of severity" if time else NO_DATE)
    return None


def read_authors(documents: Iterable[Json], builder: Builder, roster: Roster) -> None:
    for document in documents:
        patient = text_at(document, _ABOUT, "id")
        is_admitted = not patient or roster.admits(patient)
        if isinstance(roster, Sorter):
            roster.shelf.put(patient, document)
        elif is_admitted:
            _add_patient(document, builder)
    if isinstance(roster, Sorter):
        shelf = roster.shelf
        roster.read_one = lambda patient, *into: read_authors(shelf.rows(patient), *into)


def _add_patient(document: Json, builder: Builder) -> None:
    dates = DateReader(builder.options.date_order)
    for title, section in document.items():
        if title == _ABOUT:
            continue
        if not isinstance(section, dict):
            builder.skipped.add("fields", "not a section of series")
        for name, series in object_at(section).items():
            _add_series(name, object_at(series), dates, builder)
    about = object_at(document, _ABOUT)
    for key in about:
        if labels := objects_at(about, key):
            builder.skipped.add(f"{_ABOUT}.{key[:40]}", "the data set's undated labels, not observations", len(labels))
