"""Which analyte a test is, from its codes, name, specimen and unit. A name that only resembles one is unknown."""

import re
from collections import defaultdict
from functools import cache, lru_cache
from typing import NamedTuple

from cotc_graph_agent.knowledge.analytes import Analyte, load_analytes
from cotc_graph_agent.records.units import conversion, is_unit, spelling
from cotc_graph_agent.records.vocabulary import english, meaning, phrases, specimen_in, word_set, words

LOINC = re.compile(r"\d{1,7}-\d")
_LOINC_DETAIL = re.compile(r"\[[^\[\]]*/[^\[\]]*\]|\[(?:entitic \w+|ratio|volume fraction)\]|\bby .*", re.IGNORECASE)
_UNIT_WORDS = 5
_PARTS = re.compile(r"[()\[\]/,]| - ")
_BRACKETED = re.compile(r"(.+?)\s*[(\[](.+)[)\]]")


class Test(NamedTuple):
    """A test as a record describes it."""

    name: str
    specimen: str = ""
    loinc: tuple[str, ...] = ()
    mimic: str = ""


def telling_words(name: str) -> list[str]:
    return [word for word in words(name) if word not in word_set("names", "filler")]


def _spellings(name_words: list[str]) -> list[str]:
    """Keys that ignore word order, or spacing."""
    return [" ".join(sorted(name_words)), "".join(name_words)] if name_words else []


@cache
def _by_name() -> dict[str, list[Analyte]]:
    index: dict[str, list[Analyte]] = defaultdict(list)
    for analyte in load_analytes().values():
        for name in (analyte.key, analyte.name, *analyte.synonyms):
            for key in _spellings(list(words(name))):
                if analyte not in index[key]:
                    index[key].append(analyte)
    return dict(index)


@cache
def _by_code() -> dict[str, Analyte]:
    return {code: analyte for analyte in load_analytes().values() for code in (*analyte.loinc, *analyte.mimic)}


def _exactly(name: str) -> list[Analyte]:
    keys = [*_spellings(list(words(name))), *_spellings(telling_words(name))]
    return next((_by_name()[key] for key in keys if key in _by_name()), [])


@lru_cache(maxsize=8192)
def _named(name: str) -> list[Analyte]:
    if name in load_analytes():
        return [load_analytes()[name]]
    if name in _by_code() and LOINC.fullmatch(name):
        return [_by_code()[name]]
    if found := _exactly(name) or _exactly(_LOINC_DETAIL.sub(" ", name)):
        return found
    # "ALT (SGPT)" says one thing twice; "Calcium (ionised)" and "Cholesterol/HDL" do not.
    parts = [_exactly(english(part.strip())) for part in _PARTS.split(name) if telling_words(part)]
    return [analyte for analyte in parts[0] if all(analyte in part for part in parts)] if parts else []


def _candidates(name: str, specimen: str) -> list[Analyte]:
    if specimen in ("", "blood"):
        return [analyte for analyte in _named(name) if not specimen or analyte.specimen in ("blood", "body")]
    bare = " ".join(word for word in words(_LOINC_DETAIL.sub(" ", name)) if not meaning("specimens", word))
    found = [*_named(name), *_named(f"{specimen} {bare}")]
    vitals = [] if specimen_in(name) else [analyte for analyte in _named(name) if analyte.specimen == "body"]
    return [analyte for analyte in found if analyte.specimen == specimen] or vitals


def specimen_of(test: Test, unit: str) -> str:
    if spelling(unit) in phrases("units", "urine_only"):
        return test.specimen if test.specimen not in ("", "blood") else "urine"
    named = specimen_in(test.name)
    return named if named not in ("", "blood") else test.specimen or named


@lru_cache(maxsize=8192)
def find_analyte(test: Test, unit: str = "") -> Analyte | None:
    if test.mimic:  # the item decides: MIMIC's "Oxygen Saturation" may be venous, and its "Temperature" a blood gas's
        return _by_code().get(test.mimic)
    specimen = specimen_of(test, unit)
    candidates = [_by_code()[code] for code in test.loinc if code in _by_code()]
    if specimen not in ("", "blood"):
        candidates = [analyte for analyte in candidates if analyte.specimen in (specimen, "body")]
    if not candidates:
        if test.loinc and not specimen and any(a.specimen == "urine" for a in _named(f"urine {test.name}")):
            return None  # an unfamiliar code on a bare "Glucose" may well be the urine test
        candidates = _candidates(test.name, specimen)
    if not candidates or not spelling(unit):
        return candidates[0] if candidates else None
    candidates += _siblings(test.name, specimen)
    return next((analyte for analyte in candidates if conversion(analyte, unit)), candidates[0])


def _siblings(name: str, specimen: str) -> list[Analyte]:
    return [found for word in phrases("names", "by_unit") for found in _candidates(f"{name} {word}", specimen)]


@lru_cache(maxsize=8192)
def needs_unit(test: Test) -> bool:
    """Whether only a unit can say which test is meant: "Neutrophils" may be a count or a percentage."""
    if test.mimic or any(code in _by_code() for code in test.loinc):
        return False
    specimen = specimen_of(test, "")
    return len({analyte.key for analyte in [*_candidates(test.name, specimen), *_siblings(test.name, specimen)]}) > 1


def unknown_label(test: Test, unit: str) -> str:
    """A name for an unknown test that keeps its specimen, and that cannot later be taken for a known one."""
    specimen = specimen_of(test, unit)
    label = test.name if specimen in ("", "blood", specimen_in(test.name)) else f"{test.name} ({specimen})"
    if find_analyte(Test(label), unit):
        return f"{label} (code {test.mimic or test.loinc[0]})" if test.mimic or test.loinc else f"{label} (other)"
    return label


@lru_cache(maxsize=8192)
def split_unit(heading: str) -> tuple[str, str]:
    """The name and unit in "Creatinine (mg/dL)", "Weight, kg" or "glucose_mmol_l"."""
    if (bracketed := _BRACKETED.fullmatch(heading)) and is_unit(bracketed[2]) and bracketed[2] not in ("S", "F", "M"):
        return bracketed[1], bracketed[2]
    for gap in reversed(list(re.finditer(r"[ ,_]+(?:in )?|\s*[(\[]", heading))[-_UNIT_WORDS:]):
        name, unit = heading[: gap.start()], heading[gap.end() :].rstrip(")]")
        unit = unit if is_unit(unit) else re.sub(r"[ _](?:per[ _])?", "/", unit)
        analyte = find_analyte(Test(english(name)), unit) if is_unit(unit) else None
        if (analyte and conversion(analyte, unit)) or (is_unit(unit) and is_blood_pressure(name)):
            return name, unit
    return heading, ""


def is_blood_pressure(name: str) -> bool:
    spaced = f" {' '.join(words(name))} "
    return any(f" {' '.join(words(phrase))} " in spaced for phrase in phrases("blood_pressure", "names"))


def is_identifier(name: str) -> bool:
    """Whether a heading names a person or a number that identifies one, which a record never keeps."""
    return meaning("columns", name) in ("patient", "birth") or bool(
        set(words(name)) & word_set("headings", "identifier")
    )
