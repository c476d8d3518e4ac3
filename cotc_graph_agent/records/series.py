"""From one test's readings to a series: one unit, possible values, one point a timestamp."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from enum import IntEnum
from statistics import median
from typing import NamedTuple

from cotc_graph_agent.knowledge.analytes import Analyte
from cotc_graph_agent.records.model import GREATEST_COUNT, Point, Series, Skipped
from cotc_graph_agent.records.units import (
    UNITLESS,
    Conversion,
    conversion,
    infer_unit,
    is_plausible,
    likelier_unit,
    ratio,
    spelling,
)
from cotc_graph_agent.records.values import Censoring

HIGHEST_GRADE = 4
UNKNOWN_TEST = "unknown to the knowledge base; its trend is still shown"


class Standing(IntEnum):
    """Of two results for one time, the higher standing replaces the lower."""

    PRELIMINARY = 0
    FINAL = 1
    CORRECTED = 2
    WITHDRAWN = 3


class Reading(NamedTuple):
    time: datetime
    value: float
    unit: str = ""
    censored: Censoring = None
    low: float | None = None
    high: float | None = None
    standing: Standing = Standing.FINAL

    def converted(self, convert: Conversion) -> "Reading":
        if convert == (1, 0):
            return self
        low, high = (None if limit is None else convert(limit) for limit in (self.low, self.high))
        return self._replace(value=convert(self.value), low=low, high=high)


class SkipList:
    """What was left out, and why. A count of 0 marks a remark on results that were kept."""

    def __init__(self) -> None:
        self.counts: Counter[tuple[str, str]] = Counter()

    def add(self, item: str, reason: str, count: int = 1) -> None:
        self.counts[item, reason] += count

    def remark(self, item: str, reason: str) -> None:
        self.add(item, reason, 0)

    def entries(self) -> list[Skipped]:
        return [
            Skipped(item=item, reason=why, count=min(n, GREATEST_COUNT))
            for (item, why), n in sorted(self.counts.items())
        ]


def _point(reading: Reading) -> Point:
    low, high = (limit if limit is not None and math.isfinite(limit) else None for limit in (reading.low, reading.high))
    if low is not None and high is not None and low >= high:
        low = high = None
    return Point(time=reading.time, value=reading.value, censored=reading.censored, low=low, high=high)


def _one_of(label: str, readings: list[Reading], analyte: Analyte | None, skipped: SkipList) -> Reading | None:
    standing = max(reading.standing for reading in readings)
    current = [reading for reading in readings if reading.standing == standing]
    if len(current) < len(readings):
        skipped.add(label, "replaced or withdrawn by a later report", len(readings) - len(current))
    if standing == Standing.WITHDRAWN:
        skipped.add(label, "withdrawn by the lab", len(current))
        return None
    exact = sorted([reading for reading in current if not reading.censored] or current, key=lambda r: r.value)
    low, high = analyte.critical if analyte else (-math.inf, math.inf)
    chosen = exact[len(exact) // 2]
    if len({(reading.value, reading.censored) for reading in current}) == 1:
        reason = "repeats another row"
    elif exact[-1].value > high or exact[0].value < low:  # an average must never hide an emergency
        chosen = exact[-1] if exact[-1].value > high else exact[0]
        reason = "different values at one time; the critical one is used"
    else:
        if not chosen.censored:
            chosen = chosen._replace(value=float(f"{median(reading.value for reading in exact):.12g}"))
        reason = "different values at one time; their median is used"
    if len(current) > 1:
        skipped.add(label, reason, len(current) - 1)
    return chosen


def _points(label: str, readings: list[Reading], skipped: SkipList, analyte: Analyte | None = None) -> list[Point]:
    by_time = defaultdict(list)
    for reading in readings:
        if math.isfinite(reading.value):
            by_time[reading.time].append(reading)
        else:
            skipped.add(label, "not a finite number")
    chosen = (
        same[0] if len(same) == 1 and same[0].standing != Standing.WITHDRAWN else _one_of(label, same, analyte, skipped)
        for _, same in sorted(by_time.items())
    )
    return [_point(reading) for reading in chosen if reading]


def _by_unit(readings: list[Reading]) -> dict[str, list[Reading]]:
    """Grouped under each unit's first spelling, with "" for none."""
    spellings = {"": ""}
    groups = defaultdict(list)
    for reading in readings:
        groups[spellings.setdefault(spelling(reading.unit), reading.unit)].append(reading)
    return groups


def _unit_for_bare(analyte: Analyte, groups: dict[str, list[Reading]], skipped: SkipList) -> str | None:
    if len({*analyte.units.values()}) == 1:
        return analyte.unit
    bare = groups[""]
    highs = [reading.high for reading in bare if reading.high is not None]
    unit = infer_unit(analyte, [reading.value for reading in bare], highs, [unit for unit in groups if unit])
    if unit is not None and spelling(unit) != UNITLESS:
        skipped.remark(analyte.name, f"no unit given; read as {unit}, the one usual unit that fits")
    return unit


def _remedy(analyte: Analyte) -> str:
    choices = {conversion: unit for unit, conversion in reversed(analyte.units.items())}
    listed = [unit for unit in analyte.units if unit in choices.values()]
    return f"pass --unit {analyte.key}=UNIT ({', '.join(listed)})"


def _in_conventional_unit(
    analyte: Analyte, readings: list[Reading], unit: str, user_unit: str | None, skipped: SkipList
) -> list[Reading]:
    """`user_unit` stands in where the record's own unit is unknown, or makes the values impossible."""
    users = conversion(analyte, user_unit) if user_unit else None
    convert = conversion(analyte, unit) or users
    if convert is None:
        skipped.add(analyte.name, f"cannot convert the unit {unit}; {_remedy(analyte)}", len(readings))
        return []
    has_lab_range = any(reading.high is not None for reading in readings)  # which would vouch for the unit
    if not has_lab_range and (likelier := likelier_unit(analyte, [reading.value for reading in readings], convert)):
        if users is None:
            reason = f"barely possible in {unit}, but normal in {likelier}; to say which, {_remedy(analyte)}"
            skipped.add(analyte.name, reason, len(readings))
            return []
        convert = users
    kept, impossible = [], []
    for reading in readings:
        if is_plausible(analyte, convert(reading.value)):
            kept.append(reading.converted(convert))
        elif users and is_plausible(analyte, users(reading.value)):
            kept.append(reading.converted(users))
            skipped.remark(analyte.name, f"impossible in {unit}; read as {user_unit}, as --unit says")
        else:
            impossible.append(reading.value)
    if impossible:
        reason = f"impossible value, such as {impossible[0]:g} {unit}; if the unit is wrong, {_remedy(analyte)}"
        skipped.add(analyte.name, reason, len(impossible))
    return kept


def known_series(analyte: Analyte, readings: list[Reading], user_unit: str | None, skipped: SkipList) -> Series:
    kept = [reading for reading in readings if reading.standing == Standing.WITHDRAWN]
    groups = _by_unit([reading for reading in readings if reading.standing != Standing.WITHDRAWN])
    for written, group in groups.items():
        if unit := written or _unit_for_bare(analyte, groups, skipped):
            kept += _in_conventional_unit(analyte, group, unit, user_unit, skipped)
        else:
            skipped.add(analyte.name, f"no unit given, and the values do not show it; {_remedy(analyte)}", len(group))
    points = _points(analyte.name, kept, skipped, analyte)
    return Series(key=analyte.key, label=analyte.name, unit=analyte.unit, known=True, points=points)


def unknown_series(label: str, readings: list[Reading], skipped: SkipList) -> Iterator[Series]:
    """Units that differ only in scale are joined. Any others make separate series, so that no false trend appears."""
    joined: dict[str, list[Reading]] = {}
    for unit, group in sorted(_by_unit(readings).items(), key=lambda entry: (-len(entry[1]), entry[0])):
        target = next((other for other in joined if ratio(unit, other)), unit)
        convert = Conversion(ratio(unit, target) or 1)
        joined.setdefault(target, []).extend(reading.converted(convert) for reading in group)
    for position, (unit, group) in enumerate(joined.items()):
        name = f"{label} (unit: {unit or 'none'})" if position else label
        skipped.remark(name, UNKNOWN_TEST)
        yield Series(key=name, label=name, unit=unit, points=_points(name, group, skipped))


def graded_series(label: str, readings: list[Reading], skipped: SkipList) -> Series:
    kept = [reading for reading in readings if 0 <= reading.value <= HIGHEST_GRADE]
    if len(kept) < len(readings):
        skipped.add(label, "a grade must lie between 0 (none) and 4 (extreme)", len(readings) - len(kept))
    return Series(key=label, label=label, kind="graded", points=_points(label, kept, skipped))
