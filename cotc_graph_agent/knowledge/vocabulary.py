"""Finding stanzas and the analyte table, joined into one vocabulary."""

import re

from cotc_graph_agent.knowledge.analytes import load_analytes
from cotc_graph_agent.knowledge.lab_states import lab_states
from cotc_graph_agent.knowledge.schema import SYSTEMS, WRITTEN_KINDS, Finding, Source
from cotc_graph_agent.knowledge.stanzas import Stanza

REQUIRED = ("label", "kind", "system", "base")
OPTIONAL = ("hpo", "parents", "ask", "say", "cues", "normal", "excludes", "only", "ages", "measured", "icd10")


def read_systems(stanza: Stanza) -> list[str]:
    for system in stanza.keys("system"):
        if system not in SYSTEMS:
            raise stanza.error(f"unknown system {system!r}; use: {', '.join(SYSTEMS)}", "system")
    return stanza.keys("system")


def _base(stanza: Stanza) -> float:
    base = stanza.number("base", 0)
    if not 0 < base < 100:
        raise stanza.error("`base` is a percentage above 0 and below 100", "base")
    return base / 100


def _id(stanza: Stanza) -> str:
    if "hpo" in stanza.fields and not re.fullmatch(r"HP:\d{7}", stanza.text("hpo")):
        raise stanza.error("`hpo` is one id, such as HP:0001945", "hpo")
    return stanza.text("hpo", f"COTC:{stanza.key}")


def _finding(stanza: Stanza) -> Finding:
    stanza.expect(OPTIONAL, REQUIRED)
    return Finding(
        id=_id(stanza),
        key=stanza.key,
        label=stanza.text("label"),
        kind=stanza.choice("kind", WRITTEN_KINDS),
        parents=stanza.keys("parents"),
        systems=read_systems(stanza),
        base=_base(stanza),
        ask=stanza.text("ask"),
        say=stanza.phrases("say"),
        cues=stanza.phrases("cues"),
        normal=stanza.phrases("normal"),
        excludes=stanza.keys("excludes"),
        only=stanza.choice("only", ("female", "male")),
        ages=stanza.numbers("ages", 2) if "ages" in stanza.fields else [],
        icd10=stanza.keys("icd10"),
        row=stanza.where(),
    )


def _name_state(state: Finding, stanza: Stanza) -> None:
    stanza.expect((*OPTIONAL, *REQUIRED))
    state.id, state.label, state.row = _id(stanza), stanza.text("label", state.label), stanza.where()
    state.base = _base(stanza) if "base" in stanza.fields else state.base
    state.say += stanza.phrases("say")
    state.normal += stanza.phrases("normal")
    state.parents += stanza.keys("parents")


def read_vocabulary(stanzas: dict[str, Stanza]) -> Source:
    same_as = {state: key for key, stanza in stanzas.items() for state in stanza.keys("measured")}
    bases = {key: _base(s) for key, s in stanzas.items() if "base" in s.fields}
    bases |= {state: bases[key] for state, key in same_as.items() if key in bases}
    by_key = {state.key: state for analyte in load_analytes().values() for state in lab_states(analyte, bases)}
    for key, stanza in stanzas.items():
        if key in by_key:
            _name_state(by_key[key], stanza)
        else:
            by_key[key] = _finding(stanza)
    for name, key in same_as.items():
        if name not in by_key:
            raise stanzas[key].error(f"{name!r} is not a lab state; see the analyte table", "measured")
        state, finding = by_key.pop(name), by_key[key]
        finding.parents += state.parents
        finding.say += state.say
        finding.normal += state.normal
        finding.analyte = state.analyte

    source = Source()
    for key, finding in by_key.items():
        if finding.id in source.findings:
            raise stanzas[key].error(f"{finding.id} is already {source.findings[finding.id].row}; merge them", "hpo")
        source.findings[finding.id] = finding
        source.aliases |= dict.fromkeys((key, f"COTC:{key}"), finding.id)
    source.aliases |= {name: source.aliases[key] for name, key in same_as.items()}
    for finding in source.findings.values():
        for name, keys in (("parents", finding.parents), ("excludes", finding.excludes)):
            for key in keys:
                if key not in source.aliases:
                    raise stanzas[finding.key].error(f"unknown finding {key!r}; define it or correct it", name)
            keys[:] = dict.fromkeys(source.aliases[key] for key in keys)
    for finding in source.findings.values():
        if finding.kind == "lab" and finding.parents:
            finding.analyte = finding.analyte or source.findings[finding.parents[0]].analyte
        for other in (source.findings[excluded] for excluded in finding.excludes):
            if finding.id not in other.excludes:
                other.excludes.append(finding.id)
    return source
