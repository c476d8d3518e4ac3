"""What each column of a table holds, by its heading and, where that says nothing, by its cells."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from itertools import takewhile
from typing import Literal

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records.builder import tidy_name
from cotc_graph_agent.records.dates import clock, is_date, plain_date
from cotc_graph_agent.records.names import LOINC, Test, find_analyte, is_blood_pressure, is_identifier, split_unit
from cotc_graph_agent.records.units import is_unit
from cotc_graph_agent.records.values import POINT_NUMBERS, is_missing, is_result
from cotc_graph_agent.records.vocabulary import fields, grade, meaning, phrases, specimen_in, squash, word_set, words

Cells = list[str]
_BRACKETS = re.compile(r"\s*[(\[].*[)\]]")
_PER_TEST = ("unit", "range", "low", "high")  # in a wide table these may follow each test's column


@dataclass
class Layout:
    """`long`: a result a row. `wide`: a column a test. `across`: a column a date."""

    shape: Literal["long", "wide", "across"]
    headings: Cells
    roles: dict[str, int]
    results: list[int]  # the columns that hold results
    companions: dict[int, dict[str, int]] = field(default_factory=dict)  # a result column's own unit or range
    unread: list[int] = field(default_factory=list)  # columns with no role that might matter
    has_header: bool = True

    @cached_property
    def patient_columns(self) -> list[int]:
        """An id alone tells patients apart, but a name may be split over several columns."""
        if "patient" not in self.roles:
            return []
        named = [column for column, heading in enumerate(self.headings) if role_of(heading) == "patient"]
        parts = [column for column in named if "name" in squash(self.headings[column])]
        return parts if self.roles["patient"] in parts else [self.roles["patient"]]


@cache
def _preference(role: str) -> dict[str, int]:
    return {squash(phrase): rank for rank, phrase in enumerate(phrases("columns", role))}


def _heading_words(heading: str) -> set[str]:
    return set(words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)))


def is_test_name(text: str) -> bool:
    name = split_unit(tidy_name(text))[0]
    return bool(find_analyte(Test(tidy_name(name)))) or is_blood_pressure(name)


def is_written_date(text: str) -> bool:
    """Bare numbers count as dates only under a date heading."""
    return is_date(text) and not is_result(text)


@lru_cache(maxsize=8192)
def role_of(heading: str) -> str:
    if len(heading) > 60:
        return ""
    if role := meaning("columns", heading) or meaning("columns", _BRACKETS.sub("", heading)):
        return role
    present = _heading_words(heading)
    if present & word_set("headings", "not_this_result") and not is_test_name(heading):
        return "unused"
    if present & word_set("headings", "date") and not any(character.isdigit() for character in heading):
        return "unused" if present & word_set("headings", "not_collection") else "date"
    if present & word_set("headings", "person") and present & {*word_set("headings", "identifier"), "code", "key", "#"}:
        return "patient"
    return "unused" if is_identifier(heading) else ""


def _roles(headings: Cells) -> dict[str, int]:
    named = [role_of(heading) for heading in headings]
    roles: dict[str, int] = {}
    for role in fields("columns"):
        columns = [column for column, name in enumerate(named) if name == role]
        if columns:
            roles[role] = min(columns, key=lambda column: _preference(role).get(squash(headings[column]), 999))
    return roles


class _Body:
    """The first rows under a heading row."""

    def __init__(self, rows: list[Cells]) -> None:
        self._rows = [row for row in rows if sum(map(bool, row)) > 1]

    def cells(self, column: int) -> Cells:
        return [row[column] for row in self._rows if column < len(row) and not is_missing(row[column])]

    def share(self, column: int, test: Callable[[str], object]) -> float:
        cells = self.cells(column)
        return sum(bool(test(cell)) for cell in cells) / len(cells) if cells else 0.0

    def holding(self, columns: list[int], test: Callable[[str], object], share: float = 0.6) -> list[int]:
        return [column for column in columns if self.share(column, test) >= share]


def is_value(text: str) -> bool:
    return is_result(text) or grade(text) is not None


def _free(headings: Cells, roles: dict[str, int]) -> list[int]:
    return [column for column, heading in enumerate(headings) if column not in roles.values() and not role_of(heading)]


def _settle_dates(headings: Cells, roles: dict[str, int], body: _Body) -> None:
    dated = [column for column, heading in enumerate(headings) if role_of(heading) in ("date", "time")]
    if clocks := body.holding(dated, lambda cell: ":" in cell and clock(cell) is not None):
        roles["time"] = clocks[0]
        others = [column for column in dated if column not in clocks]
        if roles.get("date") in clocks:
            roles.pop("date")
            roles.update({"date": others[0]} if others else {})
    if "date" not in roles:
        found = body.holding(dated, is_date) or body.holding(_free(headings, roles), is_written_date)
        roles.update({"date": found[0]} if len(found) == 1 else {})
    if "time" in roles and roles["time"] == roles.get("date"):
        del roles["time"]


def _settle_tests(headings: Cells, roles: dict[str, int], body: _Body) -> None:
    """A "Name" or "Lab" column may hold tests, people or laboratories."""
    headed = [column for column, heading in enumerate(headings) if role_of(heading) in ("test", "name")]
    if "test" in roles:
        headed.insert(0, roles["test"])
    known = body.holding(headed, is_test_name, 0.01) or body.holding(_free(headings, roles), is_test_name, 0.3)
    if known:
        roles["test"] = known[0]
    elif any(is_test_name(headings[column]) for column in _free(headings, roles)) and "value" not in roles:
        roles.pop("test", None)
    elif "test" not in roles and "value" in roles and (column := roles.get("name", roles.get("loinc"))) is not None:
        roles["test"] = column
    if "name" in roles and roles["name"] != roles.get("test") and roles["name"] not in known:
        roles.setdefault("patient", roles["name"])


def _settle_id(roles: dict[str, int], body: _Body) -> None:
    """A bare "id" numbers the rows if it never repeats and the rows can be one person's history."""
    ids = body.cells(roles["id"])
    numbers_rows = len(set(ids)) == len(ids)
    if numbers_rows and "test" not in roles and "date" in roles:
        days = [plain_date(cell) or cell for cell in body.cells(roles["date"])]
        numbers_rows = len(set(days)) == len(days) and ids in ([str(n + s) for n in range(len(ids))] for s in (0, 1))
    if not numbers_rows:
        roles.setdefault("patient", roles["id"])


def _long(headings: Cells, roles: dict[str, int], body: _Body) -> Layout | None:
    by_content: dict[str, Callable[[str], object]] = {
        "unit": is_unit,
        "loinc": LOINC.fullmatch,
        "range": lambda cell: "-" in cell and not is_date(cell) and POINT_NUMBERS.lab_range(cell),
        "specimen": lambda cell: meaning("specimens", cell),
    }
    for role, test in by_content.items():
        if role not in roles and (found := body.holding(_free(headings, roles), test)):
            roles[role] = found[0]
    numeric = body.holding(_free(headings, roles), is_value, 0.5)
    if "value" not in roles:
        if len(numeric) != 1:
            return None
        roles["value"] = numeric.pop()
    values = [column for column, heading in enumerate(headings) if role_of(heading) == "value"]
    twins = [column for column in values if squash(headings[column]) == squash(headings[roles["value"]])]
    if len({tuple(body.cells(column)) for column in twins}) > 1:
        raise RecordError(f"two columns are headed {headings[twins[0]]!r}; rename or remove the one not to be read")
    identifiers = [c for c, heading in enumerate(headings) if is_identifier(heading) and c not in roles.values()]
    unplaced = [] if "patient" in roles else [*_free(headings, roles), *identifiers]
    varying = [column for column in unplaced if len(set(body.cells(column))) > 1]  # these might tell patients apart
    spare = [column for column in values if column != roles["value"]]
    companions = {roles["value"]: {"spare": spare[0]}} if spare else {}
    return Layout("long", headings, roles, [roles["value"]], companions, unread=sorted({*numeric, *varying}))


def _wide(headings: Cells, roles: dict[str, int], body: _Body) -> Layout | None:
    shared = {role: column for role, column in roles.items() if role not in _PER_TEST}
    layout = Layout("wide", headings, shared, [])
    free = {column for column in _free(headings, roles) if headings[column]}
    by_name = {squash(split_unit(headings[column])[0]): column for column in sorted(free, reverse=True)}
    nearest_date = None  # tables may stand side by side, each with its own dates
    for column, heading in enumerate(headings):
        owner, _, suffix = heading.replace("_", " ").rpartition(" ")
        role = role_of(heading)
        if role in _PER_TEST and layout.results:
            layout.companions[layout.results[-1]][role] = column
        elif by_name.get(squash(owner), column) != column and role_of(suffix) in (*_PER_TEST, "date", "unused"):
            layout.companions.setdefault(by_name[squash(owner)], {})[role_of(suffix)] = column  # "Glucose unit"
        elif role == "date" and layout.results:
            nearest_date = column
        elif column in free:
            layout.results.append(column)
            own = layout.companions.setdefault(column, {})
            own.update({} if nearest_date is None or "date" in own else {"date": nearest_date})
        elif column not in roles.values() and (body.share(column, is_result) or is_identifier(heading)):
            layout.unread.append(column)
    return layout if layout.results else None


def _across(headings: Cells, roles: dict[str, int], body: _Body) -> Layout | None:
    dated = [column for column, heading in enumerate(headings) if is_date(heading)]
    others = [column for column, heading in enumerate(headings) if column not in dated]
    if not dated or any(is_test_name(headings[column]) or is_value(headings[column]) for column in others):
        return None
    if body.holding(dated, is_written_date) or not body.holding(dated, is_value, 0.3):
        return None
    if roles.get("date") == 0:  # the corner cell labels the row of dates
        del roles["date"]
        roles.setdefault("test", 0)
    _settle_tests(headings, roles, body)
    if "test" not in roles and not ((free := _free(headings, roles)) and roles.setdefault("test", free[0]) in others):
        return None
    if len(dated) == 1 and role_of(headings[0]) != "test" and headings[0]:
        return None  # "Collected:, 2024-01-02" above a table
    rest = [column for column in _free(headings, roles) if column not in dated]
    if "unit" not in roles and (found := body.holding(rest, is_unit)):
        roles["unit"] = found[0]
    return Layout("across", headings, roles, dated, unread=body.holding(rest, is_result, 0.5))


def _is_heading_row(row: Cells) -> bool:
    roles = {role_of(cell) for cell in row}
    names_columns = {"test", "value"} <= roles or ("date" in roles and sum(map(bool, row)) > 1)
    return names_columns and not any(is_result(cell) or is_date(cell) for cell in row)


def find_layout(headings: Cells, rows_below: list[Cells]) -> Layout | None:
    """The table that this row heads, if it is a heading row."""
    if sum(map(bool, headings)) < 2 and not any(map(is_date, headings[1:])):
        return None
    same_table = takewhile(lambda row: not (row and _is_heading_row(row)), rows_below)
    body, roles = _Body(list(same_table)), _roles(headings)
    if any(is_date(cell) for cell in headings):
        return _across(headings, roles, body)
    if any(map(is_result, headings)):
        return None
    _settle_dates(headings, roles, body)
    _settle_tests(headings, roles, body)
    if "id" in roles:
        _settle_id(roles, body)
    if "specimen" in roles and not body.share(roles["specimen"], specimen_in):
        del roles["specimen"]
    if "test" not in roles:
        is_dated = "date" in roles and (body.share(roles["date"], is_date) or any(map(is_test_name, headings)))
        return _wide(headings, roles, body) if is_dated else None
    return _long(headings, roles, body) if "date" in roles or "value" in roles else None


def headless_layout(rows: list[Cells]) -> Layout | None:
    """A long table without a heading row, if its cells leave no doubt."""
    layout = find_layout(["?"] * max(map(len, rows), default=0), rows)
    if layout is None or layout.shape != "long" or "date" not in layout.roles:
        return None
    layout.has_header = False
    unexplained = [column for column in _free(layout.headings, layout.roles) if _Body(rows).cells(column)]
    return None if unexplained else layout  # one might tell patients apart
