"""Findings that a number or a time decides: weeks of pregnancy, a late period, pack-years, a preceding illness."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from cotc_graph_agent.language.lexicon import lexicon
from cotc_graph_agent.language.person import COUNT, count, days_in

_LATE_PREGNANCY, _LATE_PERIOD, _NO_PERIODS, _AFTER_BIRTH = 20 * 7, 6 * 7, 90, 6 * 7  # days
_HEAVY_PACK_YEARS, _HEAVY_CIGARETTES, _HEAVY_DRINKS_A_WEEK = 20, 20, 21
_MARKED_KILOGRAMS = 7  # a tenth of a typical adult
_WEIGHT_CHANGE = re.compile(
    r"\bfrom (?P<before>\d{2,3}(?:\.\d)?) ?(?:kgs?|kilos?|lbs?|pounds|stone)? (?:down |up )?to "
    r"(?P<after>\d{2,3}(?:\.\d)?) ?(?:kgs?|kilos?|lbs?|pounds|stone)\b",
    re.I,
)
_SPAN = rf"(?P<count>{COUNT}|an?|a few|a couple of|several)[ -]?(?P<unit>days?|weeks?|wks?|months?)"
_GESTATION = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"\b{_SPAN}['’]?(?: and \d days?)?[ -](?:of |into (?:my|her|the) )?"
        r"(?:pregnan(?:t|cy)|gestation(?:al)?|gone|along)\b",
        rf"\b(?:pregnant|pregnancy|gestation|gestational age|primigravida|multigravida|gravida \d|g\d ?p\d)"
        rf"(?:,? (?:para \d|woman|lady|female|now|currently))*,? (?:at|of|is|in week) {_SPAN}\b(?! ago)",
        r"\b(?:i['’]?m|i am) (?P<count>[1-3]\d|4[0-2]) (?P<unit>weeks)(?=\s*(?:[.,]|(?:and|today|with|now|but)\b))",
        r"\b(?P<count>\d\d?)(?:st|nd|rd|th) (?P<unit>week|month) of (?:my |her )?(?:pregnancy|gestation)\b",
    )
]
_GAVE_BIRTH = re.compile(rf"\bhad (?:my|our|her|a|the) (?:baby|twins) {_SPAN} ago\b", re.I)
_LAST_PERIOD = re.compile(
    rf"\b(?:last (?:normal )?(?:menstrual )?(?:period|menses)|lmp)\b[a-z :]{{0,24}}?\b{_SPAN} (?:ago|back)", re.I
)
_PER = r"(?: ?/ ?| (?:a|per|each|every) )"
_PACK_YEARS = re.compile(r"\b(\d{1,3})[ -]?(?:pack[ -]?(?:years?|yrs?)|years?[ -]packs?)\b", re.I)
_CIGARETTES = re.compile(
    rf"\b(?!six.pack|12.pack)(?P<count>{COUNT}|half a|a)[ -]"
    rf"(?:(?P<packs>packs?(?: of cigarettes)?|packets?)|cigarettes|cigs)(?:{_PER}day| daily)",
    re.I,
)
_DRINKS = re.compile(
    rf"\b(?P<count>{COUNT}) (?:beers|pints|units(?: of alcohol)?(?={_PER}week)|alcoholic drinks|"
    r"shots|(?:glasses|cans|bottles) of (?:wine|beer))"
    rf"(?:{_PER}(?:day|night|evening|(?P<week>week))| daily)",
    re.I,
)
_WEIGHT_LOST = re.compile(
    rf"\b(?:lost|dropped|loss of|shed|down(?= \d)) (?:about |around |over |nearly |almost )?"
    rf"(?P<count>{COUNT}|a|half a)[ -]?"
    r"(?P<unit>kgs?|kilo(?:gram)?s?|lbs?|pounds|stone)\b",
    re.I,
)
_KILOGRAMS = {"k": 1, "l": 0.454, "p": 0.454, "s": 6.35}
_DIPSTICK_KEYS = {"protein": "urine_protein.high", "blood": "hematuria_microscopic"}
_DIPSTICK = re.compile(r"\b[1-4]\+ (protein|blood)\b|\b(protein|blood):? (?:[1-4]\+|\+\+)", re.I)
_A_COLD = re.compile(  # but not "a cold foot"
    r"\b(?:have|has|got|having) an? (?:\w+ )?(?P<cold>cold)(?=\s*(?:[.,;!]|$|(?:and|for|since|but|that|with)\b))", re.I
)
_AGO = rf"{_SPAN} (?:ago|earlier|before|previously|prior|back)|last (?:week|month)"
_HAD = r"(?<!has )(?<!have )(?<!['’]ve )\b(?:had|was treated for|suffered from|experienced)"
_AFTER = r"\b(?:preceded by|(?:recovered|recovering) from|(?:got|getting) over|recently had|following|after having)"


class Quantity(NamedTuple):
    key: str
    start: int
    end: int
    present: bool = True


def _days(match: re.Match[str]) -> float:
    return count(match["count"].lower().removeprefix("a ")) * days_in(match["unit"])


def _pregnancy(text: str) -> Iterator[Quantity]:
    for match in (match for pattern in _GESTATION for match in pattern.finditer(text)):
        if not re.search(r"\b(?:born|delivered|delivery|birth)\b", text[max(match.start() - 40, 0) : match.end()]):
            yield Quantity("pregnant_late" if _days(match) >= _LATE_PREGNANCY else "pregnant_early", *match.span())
    for match in _GAVE_BIRTH.finditer(text):
        if _days(match) <= _AFTER_BIRTH:
            yield Quantity("postpartum", match.start(), match.start("count"))
    for match in _LAST_PERIOD.finditer(text):
        key = "periods_absent_months" if _days(match) >= _NO_PERIODS else "periods_absent"
        if not 4 * 7 < _days(match) < _LATE_PERIOD:  # five weeks may be a long cycle
            yield Quantity(key, *match.span(), _days(match) >= _LATE_PERIOD)


def _habits(text: str) -> Iterator[Quantity]:
    for match in _PACK_YEARS.finditer(text):
        yield Quantity("smoking_heavy" if int(match[1]) >= _HEAVY_PACK_YEARS else "smoking", *match.span())
    for match in _CIGARETTES.finditer(text):
        daily = count(match["count"]) * (20 if match["packs"] else 1)
        yield Quantity("smoking_heavy" if daily >= _HEAVY_CIGARETTES else "smoking", *match.span())
    for match in _DRINKS.finditer(text):
        weekly = count(match["count"]) * (1 if match["week"] else 7)
        yield Quantity("alcohol_heavy" if weekly > _HEAVY_DRINKS_A_WEEK else "alcohol", *match.span())


@cache
def _preceding_patterns() -> list[tuple[str, re.Pattern[str]]]:
    stanza = lexicon().lists["preceding"]
    some = r"(?: (?!no\b|not\b)[a-z-]+){0,4}? "
    patterns = []
    for key in stanza.fields:
        names = (re.escape(name).replace("a\\ ", r"a (?:\w+ )?") for name in stanza.phrases(key))
        illness = rf"(?P<illness>{'|'.join(names)})\b"
        forms = (
            rf"{_HAD}{some}{illness}{some}(?:{_AGO})",
            rf"(?:{_AGO}),? \w+ had{some}{illness}",
            _AFTER + some + illness,
        )
        patterns += [(key, re.compile(form, re.I)) for form in forms]
    return patterns


def preceding_illnesses(text: str) -> Iterator[Quantity]:
    """The span is the illness's own words, which are then no present symptom."""
    if re.search(rf"{_HAD}|{_AFTER}", text, re.I):
        for key, pattern in _preceding_patterns():
            yield from (Quantity(key, *match.span("illness")) for match in pattern.finditer(text))


def _weight_lost(text: str) -> Iterator[Quantity]:
    for match in _WEIGHT_LOST.finditer(text):
        marked = count(match["count"]) * _KILOGRAMS[match["unit"][0].lower()] >= _MARKED_KILOGRAMS
        yield Quantity("weight_loss_marked" if marked else "weight_loss", *match.span())


def _weight_changed(text: str) -> Iterator[Quantity]:
    for match in _WEIGHT_CHANGE.finditer(text):
        before, after = float(match["before"]), float(match["after"])
        if abs(after - before) > 0.03 * before:
            lost = "weight_loss_marked" if after <= 0.9 * before else "weight_loss"
            yield Quantity("weight_gain" if after > before else lost, *match.span())


def _dipstick(text: str) -> Iterator[Quantity]:
    for match in _DIPSTICK.finditer(text):
        yield Quantity(_DIPSTICK_KEYS[(match[1] or match[2]).lower()], *match.span())


def quantities(text: str) -> list[Quantity]:
    colds = (Quantity("nasal_discharge", *match.span("cold")) for match in _A_COLD.finditer(text))
    return [*_pregnancy(text), *_habits(text), *_weight_lost(text), *_weight_changed(text), *_dipstick(text), *colds]
