"""The one place where results, from any format, become a `Record`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import pairwise

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.knowledge.analytes import load_analytes
from cotc_graph_agent.records import limits
from cotc_graph_agent.records.dates import ORDERS
from cotc_graph_agent.records.model import Condition, Record, Series
from cotc_graph_agent.records.names import (
    Test,
    find_analyte,
    is_blood_pressure,
    is_identifier,
    needs_unit,
    split_unit,
    telling_words,
    unknown_label,
)
from cotc_graph_agent.records.people import OLDEST, Person
from cotc_graph_agent.records.series import Reading, SkipList, Standing, graded_series, known_series, unknown_series
from cotc_graph_agent.records.units import conversion, qualified, ratio, spelling
from cotc_graph_agent.records.values import MARKS, POINT_NUMBERS, LabRange, NumberReader, Value, is_missing
from cotc_graph_agent.records.vocabulary import clean, english, grade, phrases, words

NO_DATE = "no readable date"
NO_VALUE = "no value"
QUALITATIVE = "a qualitative result or text, not a number"
_STRAY_DATE_GAP = timedelta(days=20 * 365)


@dataclass(frozen=True)
class Options:
    """What the user says to settle what a record leaves open."""

    patient: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    units: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.date_order not in (None, *ORDERS):
            raise RecordError(f"the date order is {self.date_order!r}; use dmy or mdy")
        if self.decimal not in (None, *MARKS):
            raise RecordError(f"the decimal mark is {self.decimal!r}; use point or comma")
        if not isinstance(self.units, Mapping) or not all(isinstance(x, str) for p in self.units.items() for x in p):
            raise RecordError('units must map each test\'s name to its unit, as in {"creatinine": "umol/L"}')
        for name, unit in self.units.items():
            analyte = find_analyte(Test(clean(name)), unit)
            if analyte and not conversion(analyte, unit):
                raise RecordError(f"{unit!r} is not a unit of {analyte.name}; use one of: {', '.join(analyte.units)}")


def check_results(count: int) -> None:
    if count > limits.RESULTS:
        raise RecordError(f"it has over {limits.RESULTS:,} results for one person; give a shorter period")


def check_tests(count: int) -> None:
    if count > limits.TESTS:
        raise RecordError(f"it has over {limits.TESTS:,} different tests; check which column names the test")


@lru_cache(maxsize=8192)
def tidy_name(name: str) -> str:
    return english(clean(name[: limits.NAME_CHARACTERS]).strip(" .:*"))


def fold(name: str) -> str:
    """Equal for two spellings of one unknown name. Signs stay, since CD4+ is not CD4-."""
    return " ".join(words(name)) + "".join(sign for sign in name[-1:] if sign in "+-")


@lru_cache(maxsize=8192)
def _identify(test: Test, unit: str) -> tuple[str, str, str]:
    """The analyte's key (or ""), the label and the unit, which may have been part of the name."""
    name = tidy_name(test.name)
    bare, unit_in_name = (name, "") if test.mimic else split_unit(name)
    if unit_in_name and (not spelling(unit) or ratio(unit, unit_in_name) == 1):
        name, unit = english(bare), unit_in_name
    test = test._replace(name=name)
    unit = clean(unit[: limits.NAME_CHARACTERS])
    if analyte := find_analyte(test, unit):
        return analyte.key, analyte.name, qualified(analyte, unit, telling_words(name))
    return "", unknown_label(test, unit), unit


def _unit_key(name: str) -> str:
    key, label, _ = _identify(Test(name), "")
    return key or fold(label)


class Builder:
    """Readers add what they find; `build` settles names, units, repeats and age."""

    def __init__(self, options: Options | None = None) -> None:
        self.options = options or Options()
        self.person = Person()
        self.skipped = SkipList()
        self._known: dict[str, list[Reading]] = defaultdict(list)
        self._unknown: dict[str, list[Reading]] = defaultdict(list)
        self._graded: dict[str, list[Reading]] = defaultdict(list)
        self._labels: dict[str, str] = {}
        self._conditions: dict[tuple[str, str | None], Condition] = {}
        self.count = 0
        self._units = {_unit_key(name): unit for name, unit in self.options.units.items()}
        self._units_used: set[str] = set()

    def _tally(self) -> None:
        self.count += 1
        check_results(self.count)
        check_tests(len(self._labels))

    def _key(self, label: str) -> str:
        self._labels.setdefault(fold(label), label)
        return fold(label)

    def skip_item(self, item: str, reason: str) -> None:
        self._tally()
        self.skipped.add(item, reason)

    def skip(self, test: Test, reason: str) -> None:
        self.skip_item(_identify(test, "")[1] or "unnamed results", reason)

    def add(self, test: Test, reading: Reading) -> None:
        key, label, unit = _identify(test, reading.unit)
        if not spelling(unit) and (given := self._units.get(key or fold(label))):
            self._units_used.add(key or fold(label))
            key, label, unit = _identify(test, given)
        if key and not spelling(unit) and needs_unit(test._replace(name=tidy_name(test.name))):
            return self.skip_item(tidy_name(test.name), "a count or a percentage? Give its unit, or --unit TEST=UNIT")
        if not key and not words(label):
            return self.skip(Test(""), "no test name")
        if not key and is_identifier(label):
            return self.skip(test, "identifies a person or a sample, so it is not kept")
        if not key and spelling(unit) == "grade":
            return self.add_grade(label, reading.time, reading.value)
        self._tally()
        readings = self._known[key] if key else self._unknown[self._key(label)]
        return readings.append(reading if unit == reading.unit else reading._replace(unit=unit))

    def add_grade(self, name: str, time: datetime, value: float) -> None:
        self._tally()
        self._graded[self._key(tidy_name(name) or "Unnamed")].append(Reading(time, value))

    def add_printed(
        self,
        test: Test,
        time: datetime | None,
        text: str,
        unit: str = "",
        lab_range: str | LabRange = "",
        *,
        numbers: NumberReader = POINT_NUMBERS,
        standing: Standing = Standing.FINAL,
    ) -> None:
        """Add a result from its text, or list why it cannot be used."""
        if is_missing(text):
            return self.skip(test, NO_VALUE)
        if time is None:
            return self.skip(test, NO_DATE)
        value = numbers.value(text)
        if value is None:
            return self._add_words(test, time, text, unit)
        if value.unit and spelling(unit) and ratio(value.unit, unit) != 1:
            return self.skip(test, "two different units on one row; remove the wrong one")
        unit = value.unit or (unit if spelling(unit) else "")
        if value.second is not None:
            return self._add_pressures(test, Reading(time, value.number, unit, standing=standing), value)
        printed = self._lab_range(test, lab_range or value.lab_range, unit, numbers)
        unit = unit or (printed.unit if not split_unit(tidy_name(test.name))[1] else "")
        return self.add(test, Reading(time, value.number, unit, value.censored, printed.low, printed.high, standing))

    def _lab_range(self, test: Test, printed: str | LabRange, unit: str, numbers: NumberReader) -> LabRange:
        found = numbers.lab_range(printed) if isinstance(printed, str) else printed
        unit = _identify(test, unit)[2]
        if found and not (found.unit and unit and ratio(found.unit, unit) != 1):
            return found
        if any(character.isdigit() for character in str(printed)):
            self.skipped.remark(_identify(test, unit)[1], "the lab's own range could not be read, and is not used")
        return LabRange()

    def _add_words(self, test: Test, time: datetime, text: str, unit: str) -> None:
        severity = grade(text[: limits.NAME_CHARACTERS])
        key, label, unit = _identify(test, unit)
        is_lab = test.specimen or test.mimic or spelling(unit) not in ("", "grade") or key
        if severity is None or is_lab or not words(label):  # "moderate" is also a dipstick's answer
            self.skip(test, QUALITATIVE)
        else:
            self.add_grade(label, time, severity)

    def _add_pressures(self, test: Test, reading: Reading, value: Value) -> None:
        name, unit = split_unit(tidy_name(test.name))
        if not is_blood_pressure(name) or value.second is None or value.censored:
            return self.skip(test, QUALITATIVE)
        if value.second >= value.number:
            return self.skip(test, "impossible value: the first pressure must be the higher")
        for part, number in zip(phrases("blood_pressure", "parts"), (value.number, value.second), strict=True):
            plain = find_analyte(Test(f"{part} {name}")) or len(words(name)) == 1
            label = f"{part} {phrases('blood_pressure', 'names')[0] if plain else name}".capitalize()
            self.add(Test(label), reading._replace(value=number, unit=reading.unit or unit))
        return None

    def add_condition(self, condition: Condition) -> None:
        self._tally()
        time = condition.time and condition.time.replace(tzinfo=None)
        code = clean(condition.icd10 or "").upper() or None
        name = clean(condition.name[: limits.NAME_CHARACTERS]).strip("*") or code
        if not name:
            self.skipped.add("conditions", "has neither a name nor a code")
            return
        earlier = self._conditions.get((name.casefold(), code))
        if not earlier or (time or datetime.max) < (earlier.time or datetime.max):
            self._conditions[name.casefold(), code] = Condition(name=name, icd10=code, time=time)

    def _settle_mixed_scales(self) -> None:
        """A name with both grades and numbers: "none" among numbers is a blank, and a number's scale is unknown."""
        for key in self._graded.keys() & self._unknown.keys():
            if not any(reading.value for reading in self._graded[key]):
                self.skipped.add(self._labels[key], QUALITATIVE, len(self._graded.pop(key)))
            else:
                reason = "a number among grades; write a grade, or give its unit as 0-4"
                self.skipped.add(self._labels[key], reason, len(self._unknown.pop(key)))

    def _series(self) -> Iterator[Series]:
        for name in self.options.units:
            if _unit_key(name) not in {*self._units_used, *self._known, *self._unknown}:
                self.skipped.remark(tidy_name(name), "--unit names it, but the record has no such test")
        self._settle_mixed_scales()
        for key, readings in self._known.items():
            yield known_series(load_analytes()[key], readings, self._units.get(key), self.skipped)
        for key, readings in self._unknown.items():
            yield from unknown_series(self._labels[key], readings, self.skipped)
        for key, readings in self._graded.items():
            label = self._labels[key]
            yield graded_series(f"{label} (graded)" if label in load_analytes() else label, readings, self.skipped)

    def _drop_stray_dates(self, all_series: list[Series]) -> None:
        """2204 typed for 2024 would become "now", and make every true result look ancient."""
        times = sorted({point.time for series in all_series for point in series.points})
        now = datetime.now()
        for before, after in pairwise(times):
            if before <= now < after and after - before > _STRAY_DATE_GAP:
                for series in all_series:
                    if stray := sum(point.time >= after for point in series.points):
                        self.skipped.add(series.label, "dated decades into the future; correct the year", stray)
                        del series.points[-stray:]

    def _refusal(self) -> RecordError:
        reasons: Counter[str] = Counter()
        items: dict[str, str] = {}
        for (item, reason), count in sorted(self.skipped.counts.items()):
            reasons[reason] += count
            items.setdefault(reason, item)
        causes = ". ".join(f"{items[reason]}: {reason}" for reason, count in reasons.most_common(3) if count)
        advice = "Give results that each have a date, a test and a number or grade"
        return RecordError(f"no usable result. {causes}. {advice}" if causes else f"it holds no results. {advice}")

    def build(self, *, may_be_empty: bool = False) -> Record:
        all_series = list(self._series())
        self._drop_stray_dates(all_series)
        all_series = sorted((series for series in all_series if series.points), key=lambda s: (not s.known, s.key))
        if not all_series and not self._conditions and (self.count or not may_be_empty):
            raise self._refusal()
        last = max((series.points[-1].time for series in all_series), default=None)
        diagnosed = max((condition.time for condition in self._conditions.values() if condition.time), default=None)
        age = self.person.age_at(last or diagnosed)
        if age is not None and not 0 <= age <= OLDEST:
            self.skipped.add("age", "impossible at the last result; check the date of birth, or pass --age")
            age = None
        conditions = list(self._conditions.values())
        return Record(
            age=age, sex=self.person.sex, series=all_series, conditions=conditions, skipped=self.skipped.entries()
        )
