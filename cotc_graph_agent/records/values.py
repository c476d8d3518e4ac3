"""A result as it is printed: `1.4 H`, `<0,01`, `120/80`, `88 µmol/L`, and a range such as `0.7 - 1.3 mg/dL`."""

import math
import re
from functools import cache
from typing import Literal, NamedTuple

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records.units import is_unit
from cotc_graph_agent.records.vocabulary import phrases

Censoring = Literal["<", ">"] | None
MARKS = {"point": ".", "comma": ","}
_NUMBER = r"[+-]?(?:\d{1,3}(?:[ ']\d{3})+(?![\d/^*])(?:[.,]\d+)?|\d+(?:[.,]\d+)*|[.,]\d+)(?:[eE][+-]?\d{1,3}(?![\d/]))?"
_RESULT = re.compile(rf"(?:([<>])=? ?|= ?)?({_NUMBER})(?: ?/ ?(\d{{2,3}})(?![\d.,]))?\.?(.*)")
_RANGE = re.compile(rf"(?:({_NUMBER}) ?(?:-+|to|_|~|\.\.) ?|([<>])=? ?)({_NUMBER})(.*)")
_TRAILING_RANGE = re.compile(r"[(\[](?:ref\w*:? ?)?([<>]?=? ?\d[^()\[\]]*)[)\]]", re.IGNORECASE)
_FEET_AND_INCHES = re.compile(r"(\d) ?(?:'|ft\.?|feet) ?(\d\d?(?:\.\d)?) ?(?:\"|''|in\.?|inches)?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:([.,])\d{2,3})?(?:([.,])\d{3})+")
_PLAIN = re.compile(r"[0-9]+(?:\.[0-9][0-9]?)?")  # most results; three decimals could be thousands
_LONGEST = 100  # characters; anything longer is prose


class Value(NamedTuple):
    number: float
    censored: Censoring = None
    unit: str = ""
    second: float | None = None  # the 80 of 120/80
    lab_range: str = ""


class LabRange(NamedTuple):
    low: float | None = None
    high: float | None = None
    unit: str = ""


@cache
def _flags() -> re.Pattern[str]:
    flag = "|".join(phrases("values", "flags"))
    return re.compile(rf"(?:(?:^| )(?:{flag})|[(\[](?:{flag})[)\]]|[*!↑↓▲▼†]| )+$|^ ?(?:{flag}) ", re.IGNORECASE)


@cache
def _comparison(side: str) -> re.Pattern[str]:
    return re.compile(rf"^(?:{'|'.join(phrases('values', side))}) ", re.IGNORECASE)


def _with_signs(text: str) -> str:
    text = text.replace("≤", "<").replace("≥", ">").replace("=<", "<").replace("=>", ">")
    return _comparison("above").sub(">", _comparison("below").sub("<", text))


def censoring(text: str) -> Censoring:
    sign = _with_signs(f"{text} ")[:1]
    return "<" if sign == "<" else ">" if sign == ">" else None


def is_missing(text: str) -> bool:
    return not text.strip("-_.?/ ") or text.casefold() in phrases("values", "missing")


def is_result(text: str) -> bool:
    return NumberReader("point").value(text) is not None


def _decimal_mark(digits: str) -> str:
    """The mark that a number's own form shows; "" if it has none, and "?" if it could be either."""
    marks = [character for character in digits if character in ".,"]
    if _THOUSANDS_OR_DECIMALS.fullmatch(digits):
        return "?"
    if len(marks) > 1 and len(set(marks)) == 1:
        return "," if marks[0] == "." else "."
    return marks[-1] if marks else ""


class NumberReader:
    """Shown a file's numbers with `see`, it knows whether `1,250` is a thousand and more or one and a quarter."""

    def __init__(self, decimal: str | None, *, point_is_usual: bool = True) -> None:
        self._chosen = MARKS.get(decimal or "")
        self._point_is_usual = point_is_usual
        self._marks: set[str] = set()
        self._range_marks: set[str] = set()  # weaker evidence: a spreadsheet rewrites numbers, but not ranges

    def see(self, text: str, *, is_range: bool = False) -> None:
        if "." in text and len(text) <= _LONGEST and _PLAIN.fullmatch(text):
            (self._range_marks if is_range else self._marks).add(".")
        elif ("." in text or "," in text) and (found := _RESULT.match(text[:_LONGEST])):
            digits = found[2]
            if "e" not in digits.casefold() and self._read(digits, ".") is not None:
                (self._range_marks if is_range else self._marks).update({_decimal_mark(digits)} - {"", "?"})

    def _mark_for(self, digits: str) -> str:
        if self._chosen:
            return self._chosen
        marks = self._marks or self._range_marks
        if len(marks) == 1:
            return next(iter(marks))
        if not marks and "." in digits and self._point_is_usual:
            return "."
        raise RecordError(
            f"the number {digits} could be {digits.replace(',', '.')} with decimals, or {re.sub('[.,]', '', digits)}; "
            "pass --decimal point or --decimal comma to name the decimal mark"
        )

    def _read(self, digits: str, mark_in_doubt: str = "") -> float | None:
        mark = _decimal_mark(digits)
        if mark == "?":
            mark = mark_in_doubt or self._mark_for(digits)
        whole, _, fraction = re.sub("[ ']", "", digits).partition(mark or ".")
        if re.search("[.,]", whole) and not _GROUPED.fullmatch(whole):
            return None
        try:
            number = float(re.sub("[.,]", "", whole) + (f".{fraction}" if fraction else ""))
        except ValueError:
            return None
        return number if math.isfinite(number) else None

    def value(self, text: str) -> Value | None:
        """None unless the whole text is understood: `2+`, `1:40`, `0-2` and `5.9 haemolysed` are not numbers."""
        if len(text) > _LONGEST:
            return None
        if _PLAIN.fullmatch(text):
            return Value(float(text))
        if height := _FEET_AND_INCHES.fullmatch(text):
            return Value(int(height[1]) * 12 + float(height[2]), unit="in")
        text = text.removeprefix('="').strip("\"'").lstrip("*↑↓▲▼ ")
        found = _RESULT.fullmatch(_with_signs(text))
        if not found:
            return None
        lab_range = _TRAILING_RANGE.search(found[4])
        unit = _flags().sub("", _TRAILING_RANGE.sub("", found[4])).strip()
        if unit and not is_unit(unit):
            return None
        number = self._read(found[2])
        if number is None:
            return None
        second = float(found[3]) if found[3] else None
        return Value(number, censoring(found[1] or ""), unit, second, lab_range[1] if lab_range else "")

    def number(self, text: str) -> float | None:
        value = self.value(text)
        return value.number if value and value.second is None else None

    def lab_range(self, text: str) -> LabRange | None:
        found = _RANGE.fullmatch(_with_signs(text.strip("()[] "))) if len(text) <= _LONGEST else None
        unit = found[4].strip(" ()[]") if found else ""
        if not found or (unit and not is_unit(unit)):
            return None
        own = {_decimal_mark(digits) for digits in (found[1] or "", found[3])} - {"", "?"}
        marks = own or self._range_marks
        mark = self._chosen or (next(iter(marks)) if len(marks) == 1 else "")
        limit = self._read(found[3], mark)
        if found[2] == ">":
            return LabRange(limit, None, unit)
        return LabRange(self._read(found[1], mark) if found[1] else None, limit, unit)


POINT_NUMBERS = NumberReader("point")  # for formats whose standard fixes the decimal mark
