"""Disease stanzas, read into diseases and their edges."""

import difflib
import math
import re
from collections.abc import Iterator

from cotc_graph_agent.knowledge.schema import AGE_BANDS, DURATIONS, URGENCIES, Disease, Edge, Source
from cotc_graph_agent.knowledge.stanzas import Stanza
from cotc_graph_agent.knowledge.vocabulary import read_systems

REQUIRED = ("name", "findings")
OPTIONAL = (
    *("synonyms", "broader", "includes", "icd10", "xrefs", "system", "about", "urgency", "rate", "ages", "female"),
    *("lasts", "sudden", "episodic", "shares", "against", "tests", "checked", "provenance", "remove"),
)
_EDGE = re.compile(r"(\S+)\s+(\d+(?:\.\d+)?)\s*(!?)")
_LEAST_SHARE = 0.01  # no time course is impossible


def _resolve(key: str, line: int, stanza: Stanza, source: Source) -> str:
    if key in source.findings:
        return key
    if key not in source.aliases:
        close = difflib.get_close_matches(key, source.aliases, 3)
        hint = f"did you mean {', '.join(close)}?" if close else "look for it with `cotc kb search`"
        raise stanza.error_at(line, f"unknown finding {key!r}; {hint}")
    return source.aliases[key]


def _shares(stanza: Stanza, name: str) -> Iterator[tuple[int, str, float, bool]]:
    for line, item in stanza.located_items(name):
        match = _EDGE.fullmatch(item)
        if not match or float(match[2]) > 100:
            raise stanza.error_at(line, f"{item!r} should be a key and a percentage, such as `fever 80`")
        yield line, match[1], float(match[2]) / 100, bool(match[3])


def written_edges(stanza: Stanza, source: Source) -> Iterator[Edge]:
    for line, key, frequency, cardinal in _shares(stanza, "findings"):
        marked = re.fullmatch(r"(\w+)\.very_(high|low)\.(\w+)", key)
        for part in (key.rpartition(".")[0], ".".join(marked.groups())) if marked else (key,):
            yield Edge(_resolve(part, line, stanza, source), frequency, *stanza.locate(line), cardinal=cardinal)
    for line, key in stanza.located_items("against"):
        yield Edge(_resolve(key, line, stanza, source), None, *stanza.locate(line), against=True)


def _percent(stanza: Stanza, name: str) -> float:
    if not 0 <= stanza.number(name, 0) <= 100:
        raise stanza.error(f"`{name}` is a percentage from 0 to 100", name)
    return stanza.number(name, 0) / 100


def _course_edges(stanza: Stanza, source: Source) -> Iterator[Edge]:
    shares: list[tuple[str, str, float]] = []
    if "lasts" in stanza.fields:
        lasts = {key: share for _, key, share, _ in _shares(stanza, "lasts")}
        if set(lasts) - set(DURATIONS) or abs(sum(lasts.values()) - 1) > 0.02:
            raise stanza.error(f"`lasts` shares 100 among: {', '.join(DURATIONS)}", "lasts")
        shares += [("lasts", f"lasts_{duration}", lasts.get(duration, 0)) for duration in DURATIONS]
    if "sudden" in stanza.fields:
        sudden = _percent(stanza, "sudden")
        shares += [("sudden", "sudden_onset", sudden), ("sudden", "gradual_onset", 1 - sudden)]
    if "episodic" in stanza.fields:
        shares.append(("episodic", "episodic", _percent(stanza, "episodic")))
    for name, key, share in shares:
        yield Edge(source.aliases[key], max(share, _LEAST_SHARE), *stanza.locate(stanza.fields[name][0][0]))


def read_disease(stanza: Stanza, profiles: dict[str, Stanza], source: Source) -> Disease:
    stanza.expect(OPTIONAL, REQUIRED)
    edges: list[Edge] = []
    for name in stanza.keys("shares"):
        if name not in profiles:
            raise stanza.error(f"unknown profile {name!r}; use: {', '.join(profiles)}", "shares")
        edges += written_edges(profiles[name], source)
    edges.sort(key=lambda edge: edge.frequency or 0)  # later edges win: the likelier profile, then its own
    edges += [*_course_edges(stanza, source), *written_edges(stanza, source)]
    removed = {_resolve(key, line, stanza, source) for line, key in stanza.located_items("remove")}
    if not 0 < stanza.number("rate", 1) < math.inf:
        raise stanza.error("`rate` must be above 0", "rate")
    ages = stanza.numbers("ages", len(AGE_BANDS)) if "ages" in stanza.fields else []
    if ages and not (min(ages) >= 0 and 1e-9 <= max(ages) <= 1e9):  # they are kept as 32-bit floats
        raise stanza.error("`ages` needs no negative number, and one above 0, between 1e-9 and 1e9", "ages")
    return Disease(
        id=stanza.key,
        name=stanza.text("name"),
        synonyms=stanza.phrases("synonyms"),
        broader=stanza.phrases("broader"),
        includes=stanza.phrases("includes"),
        icd10=stanza.text("icd10") or None,
        xrefs=stanza.keys("xrefs"),
        systems=read_systems(stanza),
        about=stanza.text("about"),
        urgency=stanza.choice("urgency", URGENCIES) or None,
        rate=stanza.number("rate", 1),
        ages=ages,
        female=_percent(stanza, "female") if "female" in stanza.fields else None,
        tests=stanza.phrases("tests"),
        provenance=stanza.text("provenance"),
        checked=stanza.text("checked"),
        row=stanza.where(),
        edges=list({edge.finding: edge for edge in edges if edge.finding not in removed}.values()),
    )
