"""Tidying text, and the word lists in `kb/records/`."""

import html
import re
import unicodedata
from contextlib import suppress
from functools import cache, lru_cache

from cotc_graph_agent.knowledge.stanzas import Stanza, read_stanzas
from cotc_graph_agent.resources import KB_DIR

_SUPERSCRIPT = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_MARKUP = re.compile(r"\x1b\[[0-9;]*m|</?(?:b|i|u|p|em|br|span|strong)\s*/?>", re.IGNORECASE)
_PUNCTUATION = str.maketrans(
    dict.fromkeys("‐‑‒–—−", "-") | dict.fromkeys("‘’′´", "'") | dict.fromkeys("“”″", '"') | {"º": "°", "×": "x"}
)
_WORD = re.compile(r"[^\W_]+|[%#/]|\+\+")


def clean(text: str) -> str:
    """The same text without what typing, copying and exporting add to it."""
    if not text.isascii():
        with suppress(UnicodeError):  # UTF-8 that was once opened as Windows text: "Âµmol/L"
            text = text.encode("cp1252").decode("utf-8")
        # NFKC alone would turn 10⁹ into 109.
        text = unicodedata.normalize("NFKC", _SUPERSCRIPT.sub(r"^\g<0>", text).translate(_PUNCTUATION))
    if "&" in text and ";" in text:
        text = html.unescape(text)
    if "<" in text or "\x1b" in text:
        text = _MARKUP.sub("", text)
    if not text.isprintable():
        text = "".join(character for character in text if character.isprintable() or character.isspace())
    return " ".join(text.split())


@lru_cache(maxsize=8192)
def words(text: str) -> tuple[str, ...]:
    """Lower-case words without accents or British digraphs. Signs that change a test's meaning count as words."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return tuple(_WORD.findall(letters.replace("ae", "e").replace("oe", "e")))


def squash(text: str) -> str:
    """One spelling for "Test Name", "test_name" and "testName"."""
    return "".join(word for word in words(text) if word != "/")


@cache
def _stanzas(file: str) -> dict[str, Stanza]:
    return {stanza.key: stanza for stanza in read_stanzas(KB_DIR / "records" / f"{file}.kb")}


@cache
def phrases(stanza: str, field: str) -> tuple[str, ...]:
    return tuple(_stanzas("words")[stanza].phrases(field))


@cache
def word_set(stanza: str, field: str) -> frozenset[str]:
    return frozenset(map(squash, phrases(stanza, field)))


def fields(stanza: str) -> list[str]:
    return list(_stanzas("words")[stanza].fields)


@cache
def _fields_by_phrase(stanza: str) -> dict[str, str]:
    return {phrase: field for field in reversed(fields(stanza)) for phrase in word_set(stanza, field)}


def meaning(stanza: str, text: str) -> str:
    """The first field of the stanza that lists this text, or ""."""
    return _fields_by_phrase(stanza).get(squash(text), "")


@cache
def _grades() -> dict[str, float]:
    grades = _stanzas("grades").values()
    return {squash(phrase): stanza.number("grade", 0) for stanza in grades for phrase in stanza.phrases("say")}


def grade(text: str) -> float | None:
    return _grades().get(squash(text))


@cache
def _translations(*stanzas: str) -> dict[str, str]:
    pairs = (pair.split(" = ") for name in stanzas for pair in _stanzas("chinese")[name].phrases("names"))
    return dict(pairs)


def english(name: str) -> str:
    """A Chinese name in English, or the name unchanged."""
    if name.isascii():
        return name
    names = _translations("symptoms", "tests")
    for state, translated in _translations("states").items():
        if name.endswith(state) and name.removesuffix(state) in names:
            return f"{names[name.removesuffix(state)]} ({translated})"
    return names.get(name, name)


@lru_cache(maxsize=4096)
def specimen_in(text: str) -> str:
    """The specimen that the text names. "Blood" yields to any other, as in "urine blood"."""
    spaced = f" {' '.join(words(text))} "
    named = [
        specimen
        for specimen in fields("specimens")
        if any(f" {' '.join(words(phrase))} " in spaced for phrase in phrases("specimens", specimen))
    ]
    return next((specimen for specimen in named if specimen != "blood"), "blood" if named else "")


def specimen_of_group(title: str) -> str:
    """The specimen of every test under a title. "Blood and urine tests" settles nothing."""
    return "" if "blood" in words(title) and specimen_in(title) != "blood" else specimen_in(title)
