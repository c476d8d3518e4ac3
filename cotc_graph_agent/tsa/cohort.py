"""A cohort of other patients, for the routines that one record cannot feed. docs/trends.md gives the format."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.knowledge.analytes import Analyte, load_analytes
from cotc_graph_agent.tsa.results import Skip

if TYPE_CHECKING:
    from cotc_graph_agent.records.cohort_rows import CohortRow

Course = list[tuple[float, float]]  # day and value, in time order
OUTCOME = "outcome"


@dataclass
class Cohort:
    series: dict[str, dict[str, Course]] = field(default_factory=dict)  # by test, then by patient
    outcomes: dict[str, tuple[float, bool]] = field(default_factory=dict)  # last day, and whether it ended in the event
    skipped: list[Skip] = field(default_factory=list)

    def courses(self, key: str) -> dict[str, Course]:
        return self.series.get(key) or self.series.get(_folded(key), {})


def _folded(text: str) -> str:
    return re.sub(r"[\s_]+", " ", text.strip().casefold().replace("μ", "u"))


@cache
def _analytes_by_name() -> dict[str, Analyte]:
    analytes = load_analytes().values()
    synonyms = {_folded(name): one for one in analytes for name in (*one.synonyms, *one.loinc)}
    return synonyms | {_folded(name): one for one in analytes for name in (one.name, one.key)}


def _conventional(analyte: Analyte, value: float, unit: str) -> float:
    units = {_folded(name): name for name in analyte.units}
    if unit and _folded(unit) not in units:
        raise ValueError(f"unknown unit; use {analyte.unit}")
    value = analyte.convert(value, units[_folded(unit)]) if unit else value
    if not analyte.plausible[0] <= value <= analyte.plausible[1]:
        raise ValueError(f"impossible value in {analyte.unit}")
    return value


def _add(cohort: Cohort, row: "CohortRow") -> None:
    patient, test, day, value = row.patient, _folded(row.test.strip(" .:*")), row.day, row.value
    if row.fault:
        raise ValueError(row.fault)
    if test == OUTCOME:
        if value not in (0, 1) or patient in cohort.outcomes:
            raise ValueError("a patient has one outcome: 1 for the event, or 0 for none by that date")
        cohort.outcomes[patient] = (day, bool(value))
        return
    if analyte := _analytes_by_name().get(test):
        test, value = analyte.key, _conventional(analyte, value, row.unit)
    cohort.series.setdefault(test, {}).setdefault(patient, []).append((day, value))


def load_cohort(path: str | Path) -> Cohort:
    """Reads a long CSV with the columns patient, date (or day), test, value and optionally unit."""
    from cotc_graph_agent.records.cohort_rows import cohort_rows

    cohort, faults = Cohort(), Counter[tuple[str, str]]()
    for row in cohort_rows(Path(path)):
        try:
            _add(cohort, row)
        except ValueError as error:
            faults[row.test[:60], str(error)] += 1
    if not cohort.series:
        cause = faults.most_common(1)[0][0][1] if faults else "add a row for each result"
        raise RecordError(f"the cohort {path} has no usable result: {cause}")
    for courses in cohort.series.values():
        for course in courses.values():
            course.sort()
    cohort.skipped = [
        {"item": f"cohort rows: {test}", "reason": reason, "count": count} for (test, reason), count in faults.items()
    ]
    return cohort
