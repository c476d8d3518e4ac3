"""Units: one spelling for each, conversion, and working out a unit that a record leaves out."""

import math
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from statistics import median
from typing import NamedTuple

from cotc_graph_agent.knowledge.analytes import Analyte
from cotc_graph_agent.records.vocabulary import clean, phrases

UNITLESS = "1"
_BARELY = 0.75  # the extremeness past which a value is more often a wrong unit than a true result
_PREFIXES = {"": 1.0, "k": 1e3, "d": 1e-1, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
_AMOUNT = re.compile(r"([kdmunpf]?)(g|mol|eq|iu|u|kat|osm|l)")
_POWER = re.compile(r"[x*]?(?:10(?:\^|\*\*?|e)|e|10(?=(?:3|6|9|12)$))(\d\d?)")  # also 10⁹ pasted as 109
_RESPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\bper\b", "/"),
        (r"\{(?!1\.73)[^{}]*\}", ""),  # UCUM's comments
        (r"[\s\[\]{}()°]|degrees?|cells|#|(?<=m)\^|\.$", ""),
        (r"[./]([a-z]+)-1$", r"/\1"),
        (r"μ|micro|mc(?=g|l|mol|iu)", "u"),
        (r"milli(?!on)", "m"),
        (r"lit(?:er|re)s?", "l"),
        (r"mm3|cu\.?mm|cmm", "ul"),
        (r"(?:units?|i\.u\.|ui|ie)(?=/)", "u"),
        (r"osmol", "osm"),
        (r"(?<=.)/$|(?<=g)creat(?:inine)?$|(?<=mol)creat(?:inine)?$|(?<=kg)h2o$", ""),
    )
]


class Conversion(NamedTuple):
    factor: float = 1.0
    offset: float = 0.0

    def __call__(self, value: float) -> float:
        if self == (1, 0):
            return value
        return float(f"{value * self.factor + self.offset:.6g}")  # so that 14 g/dL is never 13.999999999999998


@cache
def _aliases() -> dict[str, str]:
    lines = [line.split(" = ") for line in phrases("units", "same")]
    blanks = dict.fromkeys([*phrases("values", "missing"), "none", "-", "--"], "")
    return (
        blanks
        | dict.fromkeys(phrases("units", "unitless"), UNITLESS)
        | {alias: line[0] for line in lines for alias in line}
    )


@cache
def _counts() -> dict[str, float]:
    pairs = (entry.split(" = ") for entry in phrases("units", "counts"))
    return {"": 1.0, "1": 1.0} | {word: float(size) for word, size in pairs}


@lru_cache(maxsize=4096)
def spelling(unit: str) -> str:
    """One spelling for each unit, and "" where none is given."""
    unit = clean(unit).casefold()
    for pattern, replacement in _RESPELLINGS:
        unit = pattern.sub(replacement, unit)
    return _aliases().get(unit, unit)


@lru_cache(maxsize=4096)
def _measures(unit: str) -> dict[str, float]:
    """The unit's size in each dimension that it could have: G/L is grams or billions of cells a litre."""
    top, slash, bottom = unit.partition("/")
    per = _AMOUNT.fullmatch(bottom)
    sizes: dict[str, float] = {}
    if slash and per:
        if amount := _AMOUNT.fullmatch(top):
            sizes[amount[2].replace("iu", "u")] = _PREFIXES[amount[1]]
        if power := _POWER.fullmatch(top):
            sizes["count"] = 10.0 ** int(power[1])
        elif top.removeprefix("x") in _counts():
            sizes["count"] = _counts()[top.removeprefix("x")]
        sizes = {f"{kind} per {per[2]}": size / _PREFIXES[per[1]] for kind, size in sizes.items()}
    return sizes or {unit: 1.0}


def is_unit(text: str) -> bool:
    unit = spelling(text)
    return bool(unit) and (unit in _aliases() or unit not in _measures(unit))


def ratio(unit: str, target: str) -> float | None:
    """How many of `target` make one `unit`, if they differ only in scale."""
    targets = _measures(spelling(target))
    for dimension, size in _measures(spelling(unit)).items():
        if dimension in targets:
            return float(f"{size / targets[dimension]:.12g}")
    return None


def conversion(analyte: Analyte, unit: str) -> Conversion | None:
    """From `unit` to the analyte's conventional unit."""
    exact = [listed for listed in analyte.units if spelling(listed) == spelling(unit)]
    for listed in exact or analyte.units:
        if scale := ratio(unit, listed):
            factor, offset = analyte.units[listed]
            return Conversion(scale * factor, offset)
    return None


def qualified(analyte: Analyte, unit: str, name_words: Sequence[str]) -> str:
    """The unit as the test's name narrows it: mg/dL of "urea" is not mg/dL of urea nitrogen."""
    for listed in analyte.units:
        base, _, substance = listed.partition(" ")
        if [substance] == list(name_words) and spelling(unit) == spelling(base):
            return listed
    return unit


def is_plausible(analyte: Analyte, value: float) -> bool:
    return analyte.plausible[0] <= value <= analyte.plausible[1]


def _extremeness(analyte: Analyte, value: float) -> float:
    """0 inside the reference range, 1 at the edge of what is possible, and infinite beyond it."""
    low, high = analyte.reference_range()
    if not is_plausible(analyte, value):
        return math.inf
    if low <= value <= high:
        return 0.0
    limit, edge = (low, analyte.plausible[0]) if value < low else (high, analyte.plausible[1])
    if limit <= 0:
        return (value - limit) / (edge - limit)
    edge = edge if edge > 0 else limit / 1000  # zero is infinitely many halvings away
    return min(1.0, math.log(max(value, min(edge, limit)) / limit) / math.log(edge / limit))


def likelier_unit(analyte: Analyte, values: Sequence[float], stated: Conversion) -> str | None:
    """A unit in which the values are all normal, when in their stated unit they are all barely possible."""
    if analyte.plausible[0] <= 0 or not all(_BARELY < _extremeness(analyte, stated(x)) < math.inf for x in values):
        return None
    fits = (u for u in analyte.units if all(_extremeness(analyte, analyte.convert(x, u)) == 0 for x in values))
    return next(fits, None)


def _within(value: float, target: float, times: float) -> bool:
    return target / times <= value <= target * times


def infer_unit(
    analyte: Analyte, values: Sequence[float], lab_highs: Sequence[float], stated: Sequence[str]
) -> str | None:
    """The one unit that bare values can be in, or None if two would do.

    `lab_highs` are the upper limits printed beside the values, and `stated` the units on the test's other rows.
    """
    distinct: dict[Conversion | None, str] = {}
    for unit in [*analyte.units, *stated]:
        distinct.setdefault(conversion(analyte, unit), unit)
    options = {unit: convert for convert, unit in distinct.items() if convert}
    if len(options) == 1:
        return analyte.unit
    extremeness = {unit: _extremeness(analyte, convert(median(values))) for unit, convert in options.items()}
    possible = [unit for unit in options if extremeness[unit] < math.inf]

    if lab_highs:
        usual_high = analyte.reference_range()[1]
        fitting = [unit for unit in possible if _within(options[unit](median(lab_highs)), usual_high, 1.3)]
        if len(fitting) == 1:
            return fitting[0]
    neighbours = {distinct[conversion(analyte, unit)] for unit in stated}
    if len(neighbours) == 1 and extremeness.get(neighbour := neighbours.pop(), math.inf) < _BARELY:
        return neighbour

    # Beside the conventional and the SI unit, a rarer one is a rival only where it would make the result normal.
    listed_first = list(options)[:2]
    usual = [unit for unit in listed_first if spelling(unit) not in phrases("units", "rare")]
    rivals = [unit for unit in possible if unit in usual or extremeness[unit] <= (0.3 if unit in listed_first else 0)]
    if any(extremeness[unit] < 0.5 for unit in rivals):
        rivals = [unit for unit in rivals if extremeness[unit] < _BARELY]
    return rivals[0] if len(rivals) == 1 and (rivals[0] in usual or len(possible) == 1) else None
