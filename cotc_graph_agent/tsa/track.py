"""A series made ready for analysis: cut at `as_of`, timed in days, with its ranges and its natural variation."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from datetime import UTC, datetime
from operator import lt
from typing import Any

from cotc_graph_agent.knowledge.analytes import UNBOUNDED, Analyte, Range, load_analytes
from cotc_graph_agent.records.model import Point, Record, Series
from cotc_graph_agent.tsa.results import Side
from cotc_graph_agent.tsa.rules import load_rules

YEAR = 365.25
# The reference change value, in within-person SDs: two results differ by more only 5% of the time.
RCV = 1.96 * math.sqrt(2)
GRADE_NOISE = 0.7  # the same state is often graded one step apart
SIGNS: dict[Side, int] = {"high": 1, "low": -1}


@dataclass(slots=True)
class Track:
    key: str
    label: str
    unit: str
    times: list[datetime]
    days: list[float]  # from `as_of`, so never positive
    values: list[float]
    censored: list[str | None]
    ranges: list[Range]
    graded: bool = False
    analyte: Analyte | None = None
    floor: float = 1e-9  # below this a proportional variation means nothing
    memo: dict[str, Any] = field(default_factory=dict)  # fits that several routines share
    window: float = field(init=False)  # the days for which a result describes the present
    _dates: dict[int, str] = field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.window = self.analyte.window_days if self.analyte else load_rules().course.symptom_window
        self._dates = {}

    def date(self, index: int = -1) -> str:
        if index not in self._dates:
            self._dates[index] = self.times[index].date().isoformat()
        return self._dates[index]

    def freshness(self, index: int = -1, window: float | None = None) -> float:
        return load_rules().fading.weight(-self.days[index], window or self.window)

    def since(self, day: float) -> int:
        """The index of the first point on or after that day."""
        return bisect_left(self.days, day - 1e-9)

    def noise(self, level: float) -> float | None:
        """The within-person SD at that level, where it is known."""
        if self.analyte:
            return self.analyte.variation * max(abs(level), self.floor)
        return GRADE_NOISE if self.graded else None

    def distance(self, start: float, end: float) -> float:
        """A change in within-person SDs. For a test of unknown variation any change is infinite."""
        if self.analyte and self.analyte.log_scale:
            spread = math.sqrt(math.log1p(self.analyte.variation**2))
            return math.log(max(end, self.floor) / max(start, self.floor)) / spread
        if noise := self.noise((abs(start) + abs(end)) / 2):
            return (end - start) / noise
        return math.copysign(math.inf, end - start) if end != start else 0.0

    def matters(self, start: float, end: float) -> bool:
        """Whether a change exceeds the reference change value, or one grade."""
        return abs(end - start) >= 1 if self.graded else abs(self.distance(start, end)) >= RCV

    def limit(self, index: int, side: Side) -> float:
        return self.ranges[index][side == "high"]

    def beyond(self, index: int, side: Side, limits: Range | None = None) -> bool | None:
        """Whether a point lies outside that limit; None when censoring hides it."""
        low, high = limits or self.ranges[index]
        excess = self.values[index] - high if side == "high" else low - self.values[index]
        mark = self.censored[index]
        if mark is None or math.isinf(excess):
            return excess > 0
        if (mark == ">") == (side == "high"):
            return True if excess >= 0 else None
        return None if excess > 0 else False


def naive(time: datetime) -> datetime:
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


def analyte_of(series: Series) -> Analyte | None:
    """Ranges apply only in the conventional unit, whatever a hand-written record claims."""
    analyte = load_analytes().get(series.key) if series.kind == "numeric" else None
    if analyte and (series.unit == analyte.unit or (series.known and not series.unit)):
        return analyte
    return None


def handles(record: Record) -> dict[str, Series]:
    """The names that scripts and models use: an analyte's key, else a number, so never the record's own text."""
    named: dict[str, Series] = {}
    for number, series in enumerate(record.series, 1):
        analyte = analyte_of(series)
        named[analyte.key if analyte and analyte.key not in named else f"series_{number}"] = series
    return named


def _floor(analyte: Analyte) -> float:
    low, high = analyte.reference_range()
    if low > 0:
        return low / 100
    return (high - (low if math.isfinite(low) else 0)) / 10 if 0 < high < math.inf else 1e-9


def _ranges(points: list[Point], usual: list[Range]) -> list[Range]:
    """The laboratory's own limits replace the usual ones."""
    for index, point in enumerate(points):
        if point.low is not None or point.high is not None:
            low, high = usual[index]
            usual[index] = (low if point.low is None else point.low, high if point.high is None else point.high)
    return usual


def _usual_ranges(analyte: Analyte | None, days: list[float], age: float | None, sex: str | None) -> list[Range]:
    if analyte is None or not days:
        return [UNBOUNDED] * len(days)
    if age is not None and analyte.age_ranges and age + days[0] / YEAR < analyte.age_ranges[-1][0]:
        return [analyte.reference_range(age + day / YEAR, sex) for day in days]
    return [analyte.reference_range(age, sex)] * len(days)


def times_of(series: Series) -> list[datetime]:
    return [time if (time := point.time).tzinfo is None else naive(time) for point in series.points]


def make_track(
    series: Series, as_of: datetime, age: float | None, sex: str | None, times: list[datetime] | None = None
) -> Track:
    """`age` is the age at `as_of`. Later points are left out. `times` is `times_of(series)`, if already known."""
    points, times = series.points, times or times_of(series)
    if not all(map(lt, times, times[1:])):
        by_time = dict(zip(times, points, strict=True))
        times = sorted(by_time)
        points = [by_time[time] for time in times]
    kept = bisect_right(times, as_of)
    points, times = points[:kept], times[:kept]
    days = [(time - as_of).total_seconds() / 86400 for time in times]
    analyte = analyte_of(series)
    return Track(
        key=series.key,
        label=series.label,
        unit=analyte.unit if analyte else series.unit or ("grade" if series.kind == "graded" else ""),
        times=times,
        days=days,
        values=[point.value for point in points],
        censored=[point.censored for point in points],
        ranges=_ranges(points, _usual_ranges(analyte, days, age, sex)),
        graded=series.kind == "graded",
        analyte=analyte,
        floor=_floor(analyte) if analyte else 1e-9,
    )
