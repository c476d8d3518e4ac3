"""The project's own JSON, whether a reader wrote it or a person did."""

import re
from datetime import datetime
from itertools import pairwise
from typing import Any

from pydantic import ValidationError

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.knowledge.analytes import load_analytes
from cotc_graph_agent.records import limits
from cotc_graph_agent.records.builder import Builder, check_results, fold, tidy_name
from cotc_graph_agent.records.dates import YEARS, DateReader
from cotc_graph_agent.records.documents import Json, as_text, objects_at, text_at
from cotc_graph_agent.records.model import Point, Record, Series
from cotc_graph_agent.records.names import Test, find_analyte
from cotc_graph_agent.records.series import HIGHEST_GRADE, UNKNOWN_TEST
from cotc_graph_agent.records.values import LabRange, NumberReader
from cotc_graph_agent.records.vocabulary import clean, grade, meaning

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_SHAPE = '{"series": [{"key": "creatinine", "unit": "mg/dL", "points": [{"time": "2024-01-31", "value": 1.1}]}]}'


def _validated(document: Json) -> Record:
    try:
        return Record.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part)[:40] for part in first["loc"])
        problem = "is not a field of a record" if first["type"] == "extra_forbidden" else f"is wrong: {first['msg']}"
        raise RecordError(f"`{where}` {problem}. A record looks like {_SHAPE}") from None


def _outline(document: Json) -> Record:
    """The record without its points and dates, which are read one by one so that a bad one costs only itself."""
    outline = {key: value for key, value in document.items() if value is not None}
    if isinstance(outline.get("sex"), str):
        outline["sex"] = meaning("sex", outline["sex"]) or outline["sex"] or None
    if isinstance(outline.get("age"), bool):
        outline["age"] = str(outline["age"])
    if isinstance(outline.get("series"), list):
        outline["series"] = [_series_outline(series) for series in outline["series"]]
    if isinstance(outline.get("conditions"), list):
        outline["conditions"] = [
            item | {"time": None} if isinstance(item, dict) else item for item in outline["conditions"]
        ]
    return _validated(outline)


def _series_outline(series: Any) -> Any:
    if not isinstance(series, dict):
        return series
    series = {key: value for key, value in series.items() if value is not None}
    name = series.get("key", series.get("label"))
    points = series.get("points")
    emptied: Json = {"points": []} if isinstance(points, list) and all(isinstance(p, dict) for p in points) else {}
    kind = {"kind": text_at(series, "kind").casefold()} if "kind" in series else {}
    return {"key": name, "label": name, **series, **kind, **emptied}


def _add_point(builder: Builder, series: Series, point: Json, time: datetime | None, numbers: NumberReader) -> None:
    if unexpected := [str(key)[:40] for key in point if key not in Point.model_fields]:
        raise RecordError(f"`{unexpected[0]}` is not a field of a point; use: {', '.join(Point.model_fields)}")
    text = text_at(point, "censored") + text_at(point, "value")
    if series.kind == "graded":
        severity = numbers.number(text) if grade(text) is None else grade(text)
        if time and severity is not None:
            return builder.add_grade(series.key, time, severity)
    name = series.key
    if not find_analyte(Test(name), series.unit) and find_analyte(Test(series.label), series.unit):
        builder.skipped.remark(
            tidy_name(name), f"read by its key; if it is {tidy_name(series.label)}, make that the key"
        )
    limits_given = LabRange(numbers.number(text_at(point, "low")), numbers.number(text_at(point, "high")))
    return builder.add_printed(Test(name), time, text, series.unit, limits_given, numbers=numbers)


def read_native(document: Json, builder: Builder) -> None:
    points = [objects_at(series, "points") for series in objects_at(document, "series")]
    check_results(sum(map(len, points)) + len(objects_at(document, "conditions")))
    check_results(len(points))
    outline = _outline(document)
    if any(not isinstance(document.get(key) or [], list) for key in ("series", "conditions")):
        raise RecordError(f"`series` and `conditions` must be lists. A record looks like {_SHAPE}")
    dates, numbers = DateReader(builder.options.date_order), NumberReader(builder.options.decimal)
    for point in (point for some in points for point in some):
        dates.see(text_at(point, "time"))
        numbers.see(text_at(point, "value"))
    times = []
    for series, some in zip(outline.series, points, strict=True):
        if not some:
            builder.skipped.remark(tidy_name(series.label), "has no points")
        for point in some:
            times.append(dates.read(as_text(point.get("time"))))
            _add_point(builder, series, point, times[-1], numbers)
    builder.person.set_sex(outline.sex or "")
    if outline.age is not None:
        builder.person.ages.append((outline.age, max(filter(None, times), default=None)))
    for condition, written in zip(outline.conditions, objects_at(document, "conditions"), strict=True):
        condition.time = dates.read(text_at(written, "time"))
        if text_at(written, "time") and not condition.time:
            builder.skipped.remark("conditions", "a date could not be read; the diagnosis is kept without it")
        builder.add_condition(condition)
    for entry in outline.skipped:
        builder.skipped.add(clean(entry.item), clean(entry.reason), entry.count)


def _is_clean_series(series: Series, listed_unknown: set[str]) -> bool:
    if series.known:
        analyte = load_analytes().get(series.key)
        if not analyte or (series.label, series.unit, series.kind) != (analyte.name, analyte.unit, "numeric"):
            return False
        low, high = analyte.plausible
    elif series.kind == "graded":
        low, high = 0, HIGHEST_GRADE
    elif series.key in listed_unknown and not find_analyte(Test(series.key), series.unit):
        low, high = float("-inf"), float("inf")
    else:
        return False
    return (
        bool(series.points)
        and (series.key + series.label + series.unit).isprintable()
        and series.known == (series.key in load_analytes())
        and all(low <= p.value <= high and p.time.tzinfo is None and p.time.year in YEARS for p in series.points)
        and all(p.low is None or p.high is None or p.low < p.high for p in series.points)
        and all(earlier.time < later.time for earlier, later in pairwise(series.points))
    )


def _is_clean(record: Record) -> bool:
    listed_unknown = {entry.item for entry in record.skipped if entry.reason == UNKNOWN_TEST}
    return (
        0 < len({(series.known, fold(series.key)) for series in record.series}) == len(record.series)
        and sum(len(series.points) for series in record.series) <= limits.RESULTS
        and all(_is_clean_series(series, listed_unknown) for series in record.series)
        and all(c.name and c.name.isprintable() and not (c.time and c.time.tzinfo) for c in record.conditions)
    )


def _is_plainly_typed(point: Json) -> bool:
    """Pydantic would take the time 20240131 for seconds since 1970, and the value true for 1."""
    time = point.get("time")
    is_time = isinstance(time, datetime) or (isinstance(time, str) and _ISO_DATE.match(time))
    return bool(is_time) and type(point.get("value")) in (int, float)


def _already_clean(value: Record | Json) -> Record | None:
    if isinstance(value, dict):
        if not all(
            _is_plainly_typed(p) for series in objects_at(value, "series") for p in objects_at(series, "points")
        ):
            return None
        try:
            value = Record.model_validate(value)
        except ValidationError:
            return None
    return value if _is_clean(value) else None


def _rebuilt(*records: Record | Json) -> Record:
    builder = Builder()
    for record in records:
        read_native(record.model_dump() if isinstance(record, Record) else record, builder)
    return builder.build(may_be_empty=bool(builder.person.sex or builder.person.ages))


def as_record(value: Record | dict[str, Any]) -> Record:
    """Check a record or its JSON form, and settle its names, units and order as the readers do. Opens no file."""
    if not isinstance(value, Record | dict):
        raise RecordError(
            f"a record must be a Record or its JSON object, not a {type(value).__name__}; "
            "a path is never opened here, so read the file with load_record first"
        )
    return _already_clean(value) or _rebuilt(value)


def merge_records(first: Record | dict[str, Any], second: Record | dict[str, Any]) -> Record:
    """Two records of one person as one. Refuses if they disagree on sex or age."""
    first, second = as_record(first), as_record(second)
    return first if first == second else _rebuilt(first, second)
