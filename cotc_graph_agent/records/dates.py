"""Dates as people write them. Day and month are told apart by the whole file or by the user, never by a guess."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records.vocabulary import clean, meaning

ORDERS = ("dmy", "mdy", "ymd")
YEARS = range(1901, 2301)  # 1900 and 9999 are placeholders; de-identified records are shifted into the 2100s
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_ZONE = r"(?: ?(?:z|utc|gmt|[a-z]{1,2}[sd]t|ce?t))?(?: ?[+-]\d\d(?::?\d\d)?)?"
_CLOCK = re.compile(
    rf"(?:^|[t ,_@]+|,? at )(\d\d?)(?:[:h](\d\d)(?::(\d\d)(?:[.,]\d+)?)?|(?= ?[ap]\.?m))(?: ?([ap])\.?m\.?)?{_ZONE}$"
)
_COMPACT = re.compile(rf"(\d{{4}})(\d\d)(\d\d)t?(?:(\d\d)(?:(\d\d)(?:(\d\d)(?:\.\d+)?)?)?)?{_ZONE}")
_OFFSET = re.compile(r"(?::\d\d|\d{10})(?:[.,]\d+)? ?(?:z|utc|gmt|(?:utc|gmt)? ?([+-])(\d\d)(?::?(\d\d))?)$")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_SMALL_WORDS = re.compile(r"(?<=\d)(?:st|nd|rd|th|er)\b|\b(?:of|de)\b|[年月日]")
_PLAIN_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2})?)?")
_DATE_CHARACTERS = re.compile(r"[\w ./,'-]+")


def _year(digits: str) -> int:
    if len(digits) != 2:
        return int(digits)
    year = 2000 + int(digits)
    return year if year <= datetime.now().year + 1 else year - 100


def _date(year: str, month: str, day: str) -> datetime | None:
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return None
    try:
        return datetime(_year(year), int(month), int(day)) if _year(year) in YEARS else None
    except ValueError:
        return None


def _days(text: str) -> dict[str, datetime | None]:
    """The day under each order; "" stands for any order."""
    parts = re.findall(r"[0-9]+|[^\W\d_]+", text)
    names = [part for part in parts if not part.isdecimal()]
    numbers = [part for part in parts if part.isdecimal()]
    if names:
        month = meaning("months", names[0]).removeprefix("m")
        if len(names) > 1 or not month or not numbers or len(numbers) > 2:
            return {}
        if len(numbers[0]) == 4:
            return {"": _date(numbers[0], month, numbers[1] if numbers[1:] else "1")}
        return {"": _date(numbers[1], month, numbers[0])} if numbers[1:] else {}
    if len(numbers) == 2 and sorted(map(len, numbers))[1] == 4 and not set(text) & set(".,"):
        return {"": _date(max(numbers, key=len), min(numbers, key=len), "1")}
    if len(numbers) != 3:
        return {}
    first, second, third = numbers
    if len(first) == 4:
        return {"": _date(first, second, third)}
    year_first = _date(first, second, third) if len(second) == len(third) == 2 else None
    return {
        "dmy": _date(third, second, first),
        "mdy": _date(third, first, second),
        "ymd": year_first if year_first and year_first.year >= 2000 else None,
    }


def _time_of_day(hour: str | None, minute: str | None, second: str | None, half: str | None = None) -> timedelta | None:
    hours, minutes, seconds = int(hour or 0), int(minute or 0), int(second or 0)
    if half and hours <= 12:
        hours = hours % 12 + (12 if half == "p" else 0)
    if hours > 24 or minutes > 59 or seconds > 60:
        return None
    return timedelta(hours=hours, minutes=minutes, seconds=seconds)


def clock(text: str) -> timedelta | None:
    """A time of day that stands alone."""
    found = _CLOCK.fullmatch(text.casefold()) or re.fullmatch(r"(\d\d)(\d\d)(\d\d)?", text)
    return _time_of_day(*found.groups()) if found else None


def _from_number(text: str) -> datetime | None:
    if re.fullmatch(r"[2-6]\d{4}(?:[.,]\d+(?:e0)?)?", text):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    if re.fullmatch(r"1[0-8]\d{8}(?:\d{3}|\.\d+)?", text):
        return datetime(1970, 1, 1) + timedelta(seconds=int(text[:10]))
    return _date(text, "1", "1") if re.fullmatch(r"\d{4}", text) else None


@lru_cache(maxsize=16384)
def _readings(text: str) -> dict[str, datetime]:
    """The clock time as written, without its zone, under each order that gives a real date."""
    if _PLAIN_ISO.fullmatch(text) and int(text[:4]) in YEARS:
        with suppress(ValueError):
            return {"": datetime.fromisoformat(text)}
    text = _WEEKDAY.sub("", clean(text).casefold().strip("=\"'"))
    if len(text) > 60:
        return {}
    if moment := _from_number(text):
        return {"": moment}
    time: timedelta | None = timedelta()
    if compact := _COMPACT.fullmatch(text):
        days, time = {"": _date(*compact.groups()[:3])}, _time_of_day(*compact.groups()[3:])
    else:
        if found := _CLOCK.search(text):
            text, time = text[: found.start()], _time_of_day(*found.groups())
        days = _days(_SMALL_WORDS.sub(" ", text)) if _DATE_CHARACTERS.fullmatch(text) else {}
    return {order: day + time for order, day in days.items() if day and time is not None}


def _offset(text: str) -> timedelta | None:
    found = _OFFSET.search(text.casefold())
    if not found:
        return None
    return timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0)) * (-1 if found[1] == "-" else 1)


def is_date(text: str) -> bool:
    return bool(_readings(text))


def plain_date(text: str) -> datetime | None:
    """A date that has only one reading."""
    moments = set(_readings(text).values())
    return moments.pop() if len(moments) == 1 else None


class DateReader:
    """Shown every date of a file with `see`, it then reads each in the one order that fits them all."""

    def __init__(self, order: str | None) -> None:
        self._chosen = order
        self._zone: timedelta | None = None
        self._examples: dict[frozenset[str], str] = {}  # a date for each set of orders that some date allows
        self._remembered: dict[str, dict[str, datetime]] = {}

    def see_heading(self, heading: str) -> None:
        if pattern := re.search(r"\b(d|m|y)\1*\W(d|m)\2*\W(d|y)\3*\b", heading.casefold()):
            order = "".join(pattern.groups())
            self._chosen = self._chosen or (order if order in ORDERS[:2] else None)

    def see(self, text: str) -> None:
        readings = _readings(text)
        if readings and "" not in readings:
            self._examples.setdefault(frozenset(readings), text)

    def remember(self, text: str) -> None:
        """For a date that will be read later: a long record outruns the shared cache, and would be parsed twice."""
        if not _PLAIN_ISO.fullmatch(text):
            self._remembered[text] = _readings(text)

    def read(self, text: str) -> datetime | None:
        """The clock time as written, unless the file mixes time zones: then all are put in its first."""
        moment = self._as_written(text)
        if moment and (zone := _offset(text)) is not None:
            self._zone = zone if self._zone is None else self._zone
            if abs(zone - self._zone) > timedelta(hours=1):  # an hour is only summer time
                moment += self._zone - zone
        return moment

    def _as_written(self, text: str) -> datetime | None:
        readings = self._remembered.get(text) or _readings(text)
        if not readings or "" in readings:
            return readings.get("")
        if self._chosen:
            return self._in_chosen_order(self._chosen, readings)
        orders = frozenset(readings).intersection(*self._examples)
        if not orders:
            examples = " and ".join(sorted(self._examples.values())[:3])
            raise RecordError(
                f"the dates {examples} do not share one order of day and month; "
                "correct them, or pass --date-order dmy or mdy to skip those that do not fit"
            )
        moments = sorted({readings[order] for order in orders})
        if len(moments) > 1:
            raise RecordError(
                f"the date {text} could be {moments[0]:%d %B %Y} or {moments[1]:%d %B %Y}; "
                "pass --date-order dmy (day first) or mdy (month first), or write dates as YYYY-MM-DD"
            )
        return moments[0]

    def _in_chosen_order(self, chosen: str, readings: dict[str, datetime]) -> datetime | None:
        against = [text for orders, text in self._examples.items() if chosen not in orders]
        if against and frozenset(ORDERS).intersection(*self._examples):
            raise RecordError(f"the date {against[0]} is not in the order {chosen}; check --date-order")
        return readings.get(chosen)
