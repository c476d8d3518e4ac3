"""The table of labs and vitals: names, units and ranges."""

import math
from dataclasses import dataclass
from functools import cache

from cotc_graph_agent.knowledge.stanzas import Stanza, read_stanzas
from cotc_graph_agent.resources import KB_DIR

Range = tuple[float, float]
UNBOUNDED: Range = (-math.inf, math.inf)
_REQUIRED = ("name", "unit", "specimen", "system", "plausible", "variation", "window")
_OPTIONAL = (
    *("synonyms", "loinc", "mimic", "units", "scale", "marked", "critical", "implies", "panel"),
    *("range", "range_female", "range_male", "range_ages"),
)


@dataclass(frozen=True)
class Analyte:
    key: str
    name: str
    synonyms: tuple[str, ...]
    loinc: tuple[str, ...]
    mimic: tuple[str, ...]
    specimen: str
    system: str
    unit: str
    units: dict[str, tuple[float, float]]  # other unit -> (factor, offset) into `unit`
    ranges: dict[str, Range]  # by sex, with "" for either
    age_ranges: tuple[tuple[float, Range], ...]  # (below this age, range)
    marked: Range
    critical: Range
    plausible: Range
    variation: float  # within-person and analytical CV together, as a fraction
    log_scale: bool
    window_days: float  # how long a result still describes the present
    panel: str  # tests that make one problem together
    implies: str  # an analyte, or one side of it, that this one is another measure of
    row: str

    def reference_range(self, age: float | None = None, sex: str | None = None) -> Range:
        if age is not None:
            for below, limits in self.age_ranges:
                if age < below:
                    return limits
        return self.ranges.get(sex or "", self.ranges[""])

    def convert(self, value: float, unit: str) -> float:
        factor, offset = self.units[unit]
        return value * factor + offset


def _range(stanza: Stanza, name: str) -> Range:
    if name not in stanza.fields:
        return UNBOUNDED
    low, high = stanza.numbers(name, 2)
    if low >= high:
        raise stanza.error(f"`{name}` must give the lower limit first", name)
    return low, high


def _analyte(stanza: Stanza) -> Analyte:
    stanza.expect(_OPTIONAL, _REQUIRED)
    units = {stanza.text("unit"): (1.0, 0.0)}
    for entry in stanza.phrases("units"):
        unit, _, conversion = entry.partition("=")
        factor, *offset = map(float, conversion.split())
        units[unit.strip()] = (factor, offset[0] if offset else 0.0)
    ranges = {sex: _range(stanza, f"range_{sex}") for sex in ("female", "male") if f"range_{sex}" in stanza.fields}
    ranges[""] = _range(stanza, "range")
    by_age = [[float(word) for word in entry.split()] for entry in stanza.phrases("range_ages")]
    return Analyte(
        key=stanza.key,
        name=stanza.text("name"),
        synonyms=tuple(stanza.phrases("synonyms")),
        loinc=tuple(stanza.keys("loinc")),
        mimic=tuple(stanza.keys("mimic")),
        specimen=stanza.choice("specimen", ("blood", "urine", "csf", "stool", "body")),
        system=stanza.text("system"),
        unit=stanza.text("unit"),
        units=units,
        ranges=ranges,
        age_ranges=tuple(sorted((below, (low, high)) for below, low, high in by_age)),
        marked=_range(stanza, "marked"),
        critical=_range(stanza, "critical"),
        plausible=_range(stanza, "plausible"),
        variation=stanza.number("variation", 0) / 100,
        log_scale=stanza.choice("scale", ("linear", "log")) == "log",
        window_days=stanza.number("window", 0),
        panel=stanza.text("panel"),
        implies=stanza.text("implies"),
        row=stanza.where(),
    )


@cache
def load_analytes() -> dict[str, Analyte]:
    return {stanza.key: _analyte(stanza) for stanza in read_stanzas(KB_DIR / "analytes.kb")}
