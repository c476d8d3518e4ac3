"""Vitals and labs with their numbers, as a text states them: "BP 170/95", "potassium was 6.8 mmol/L"."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from cotc_graph_agent.knowledge.analytes import Analyte, load_analytes
from cotc_graph_agent.language.lexicon import Token, lexicon, split_words

_NUMBER = re.compile(r"\d{1,7}(?:\.\d+)?|\d{1,3}(?:,\d{3})+|\d+,\d{1,2}")
_PRESSURE = re.compile(
    r"(?:(\bBP\b|(?:blood )?pressure)[^\d.\n]{0,22})?\b(\d{2,3}) ?(?:/|over) ?(\d{2,3})\b( ?mm ?Hg)?", re.I
)
_DEGREES = re.compile(r" ?(?:°|º|degrees?) ?[CF]\b")
_TAKEN_TEMPERATURE = re.compile(  # "I did his temperature under the arm and it's 38.2"
    r"\b(?:temp(?:erature)?|thermometer)\b[^\d.\n]{0,40}\bit(?:['’]s| is| was| says| said| reads?) (?:now |only )?$"
    r"|\b(?:is|['’]s|feels) (?:very |really )?(?:hot|boiling|burning up)(?:,| at) $",
    re.I,
)
_OTHER_QUANTITY = re.compile(
    r"[ -]?(?:(?:minute|hour|day|week|month|year|time|tablet|pill)s?\b|(?:mg|mcg|g|units)\b(?! ?/)"
    r"|(?:daily|nightly|once|twice|od|bd|bid|tid|tds|qid|qds|prn)\b)",
    re.I,
)
_SOME_UNIT = re.compile(r" ?[^\s\d,.;()]{0,6}/[^\s,;()]{1,8}")


@dataclass(frozen=True)
class Measurement:
    analyte: Analyte
    values: tuple[float, ...]  # in the conventional unit: one for each unit that it could be in
    start: int
    end: int


def _plain(unit: str) -> str:
    return re.sub(r"[\s^*]", "", unit.lower().translate(str.maketrans("µμ³×⁹", "uu3x9"))).replace("x10", "10")


@cache
def _names() -> dict[tuple[str, ...], Analyte]:
    analytes = load_analytes()
    stanza = lexicon().lists["measured"]
    in_prose = [(word, key) for key in stanza.fields for word in stanza.phrases(key)]
    names: dict[tuple[str, ...], Analyte] = {}
    for analyte in sorted(analytes.values(), key=lambda a: a.specimen in ("blood", "body")):  # a bare name means blood
        names |= {tuple(t.word for t in split_words(name)): analyte for name in (analyte.name, *analyte.synonyms)}
    return names | {(word,): analytes[key] for word, key in in_prose}  # "saturation" is oxygen's, not iron's


@cache
def _fillers() -> frozenset[str]:
    return frozenset([*lexicon().lists["grammar"].phrases("before_values"), ":", "(", ")", "\n"])


def _under_bilirubin(words: list[Token], place: int) -> bool:
    """Reports list "Total" and "Direct" below one heading."""
    return any(token.word == "bilirubin" for token in words[max(place - 12, 0) : place])


def _named_before(words: list[Token], place: int) -> tuple[Analyte, int] | None:
    for end in range(place, max(place - 5, 0), -1):
        for start in range(max(end - 6, 0), end):
            name = tuple(token.word for token in words[start:end])
            if name in _names() and (len("".join(name)) > 1 or words[start].term.isupper()):
                return _names()[name], words[start].start
        if (part := words[end - 1].word) in ("total", "direct") and _under_bilirubin(words, end):
            return _names()[part, "bilirubin"], words[end - 1].start
        if words[end - 1].word not in _fillers():
            break
    return None


def _share_after(words: list[Token], place: int) -> tuple[Analyte, int] | None:
    """A cell count's share, when the name follows the number and has no number of its own."""
    for end in range(min(place + 3, len(words)), place + 1, -1):
        analyte = _names().get(tuple(token.word for token in words[place + 1 : end]))
        numbered = any(token.word[0].isdigit() or token.word == ":" for token in words[end : end + 1])
        if analyte and not numbered and words[place].word.count(",") < 2:
            share = analyte if analyte.unit == "%" else load_analytes().get(f"{analyte.key}_percent")
            return (share, words[end - 1].end) if share and share.key.endswith("_percent") else None
    return None


def _values(analyte: Analyte, number: float, after: str) -> tuple[tuple[float, ...], int]:
    """What the number can mean, and how much of `after` is its unit."""
    units = {_plain(unit): unit for unit in analyte.units}
    stated = next(
        (
            n
            for n in range(len(after), 0, -1)
            if after[n - 1] != " " and _plain(after[:n]) in units and not after[n : n + 1].isalpha()
        ),
        0,
    )
    if stated:
        candidates = [units[_plain(after[:stated])]]
    elif _SOME_UNIT.match(after):
        return (), 0
    else:
        candidates = list(analyte.units) if analyte.specimen == "body" else [analyte.unit, *_usual_other(analyte)]
    low, high = analyte.plausible
    return tuple({v for unit in candidates if low <= (v := analyte.convert(number, unit)) <= high}), stated


def _usual_other(analyte: Analyte) -> list[str]:
    return [unit for unit, conversion in analyte.units.items() if conversion != (1, 0)][:1]


def _is_pressure(match: re.Match[str], text: str) -> bool:
    nearby = text[max(match.start() - 200, 0) : match.start()].lower()
    return bool(match[1] or match[4] or (" over " in match[0] and "blood pressure" in nearby))


def measurements(text: str) -> Iterator[Measurement]:
    analytes, words = load_analytes(), split_words(text)
    pressures = [m for m in _PRESSURE.finditer(text) if _is_pressure(m, text) and 300 > int(m[2]) > int(m[3]) >= 20]
    for match in pressures:
        for key, group in (("systolic_bp", 2), ("diastolic_bp", 3)):
            yield Measurement(analytes[key], (float(match[group]),), match.start(1 if match[1] else 2), match.end())
    taken = {match.start(2) for match in pressures}
    for place, token in enumerate(words):
        if not _NUMBER.fullmatch(token.word) or token.start in taken:
            continue
        after = text[token.end : token.end + 20]
        named = _named_before(words, place)
        if after.startswith("%") and (share := _share_after(words, place)):  # "80% neutrophils"
            yield Measurement(share[0], (float(token.word.replace(",", ".")),), token.start, share[1])
            continue
        before = text[max(token.start - 70, 0) : token.start]
        if not named and (_DEGREES.match(after) or _TAKEN_TEMPERATURE.search(before)):
            named = analytes["temperature"], token.start
        if named and not _OTHER_QUANTITY.match(after):
            number = float(re.sub(r",(?=\d{3})", "", token.word).replace(",", "."))
            values, unit_length = _values(named[0], number, after)
            yield Measurement(named[0], values, named[1], token.end + unit_length)


def states(analyte: Analyte, value: float, age: float | None, sex: str | None) -> dict[str, str]:
    """The lab states that one value settles, by key."""
    low, high = analyte.reference_range(age, sex)
    if value > high:
        return {f"{analyte.key}.{'very_high' if value > analyte.marked[1] else 'high'}": "present"}
    if value < low:
        return {f"{analyte.key}.{'very_low' if value < analyte.marked[0] else 'low'}": "present"}
    return {f"{analyte.key}.{side}": "absent" for side, limit in (("low", low), ("high", high)) if math.isfinite(limit)}
