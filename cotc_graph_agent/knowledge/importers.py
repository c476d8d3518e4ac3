"""Knowledge bases in other formats: a CSV of edges, and the JSON of the paper's authors."""

import json
import math
import re
import unicodedata
from pathlib import Path

from cotc_graph_agent.errors import KnowledgeError
from cotc_graph_agent.knowledge.files import read_table, read_text
from cotc_graph_agent.knowledge.schema import Disease, Edge, Finding, Source

_COLUMNS = ("disease", "finding", "frequency", "phi", "prevalence", "question")
_LIMITS = {"frequency": (0, 1), "phi": (0.5, 1), "prevalence": (1e-300, math.inf)}
_JSON_CONTAINERS, _JSON_VALUES = 1_500_000, 5_000_000
_BLANKS = ("", "na", "n/a")  # as R and people write them
_PLAIN = str.maketrans("‘’“”–—", "''\"\"--")
_RANGES = {"frequency": "from 0 to 1", "phi": "from 0.5 to 1", "prevalence": "above 0"}


def _number(row: dict[str, str], name: str, where: str) -> float | None:
    cell = "".join(unicodedata.normalize("NFKC", row.get(name, "")).split())
    if cell.casefold() in _BLANKS:
        return None
    if name == "prevalence" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise KnowledgeError(f"{where}: prevalence {cell} may have decimals or thousands; write it without a comma")
    cell = cell.replace(",", ".")
    try:
        value = float(cell.removesuffix("%")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        value = math.nan
    low, high = _LIMITS[name]
    if not (low <= value <= high and math.isfinite(value)):
        raise KnowledgeError(f"{where}: {name} is {row[name]!r}; give a plain number {_RANGES[name]}")
    return value


def _spelling(name: str) -> str:
    """Equal for two ways of typing one name, which would otherwise split a disease in two."""
    return " ".join(unicodedata.normalize("NFKC", name).translate(_PLAIN).casefold().split())


def _add_listed(source: Source, finding_id: str, where: str, vocabulary: Source) -> Finding:
    """A finding named like a built-in one answers to that one's id too, but takes none of its hierarchy."""
    if finding_id in source.findings:
        return source.findings[finding_id]
    label = finding_id.replace("_", " ")
    finding = Finding(finding_id, label, "listed", ask=f"Do you have this: {label}?", say=[label], row=where)
    if twin := vocabulary.findings.get(vocabulary.aliases.get(label.lower().replace(" ", "_"), finding_id)):
        finding.label, finding.ask, finding.analyte = twin.label, twin.ask, twin.analyte
        source.aliases[twin.id] = finding_id
    source.findings[finding_id] = finding
    return finding


def read_edge_table(path: Path, vocabulary: Source) -> Source:
    header, rows = read_table(path, ("disease", "finding"))
    source, seen = Source(), set()
    source.notes = [
        f"the column {name!r} is not one of {', '.join(_COLUMNS)}" for name in header if name and name not in _COLUMNS
    ]
    rates: dict[str, float] = {}
    first_spellings: dict[str, str] = {}
    for line, row in rows:
        where, name, finding_id = f"{path.name}:{line}", row["disease"], row["finding"]
        if not name or not finding_id:
            raise KnowledgeError(f"{where}: a row needs a disease and a finding; mend it")
        name = first_spellings.setdefault(_spelling(name), name)
        if (name, finding_id) in seen:
            raise KnowledgeError(f"{where}: {name} and {finding_id} are joined twice; keep one row")
        seen.add((name, finding_id))
        disease = source.diseases.setdefault(name, Disease(name, name, provenance=path.name, row=where))
        disease.edges.append(
            Edge(finding_id, _number(row, "frequency", where), path.name, line, _number(row, "phi", where))
        )
        if (rate := _number(row, "prevalence", where)) and rates.setdefault(name, rate) != rate:
            raise KnowledgeError(f"{where}: {name} has two prevalences; keep one")
        finding = _add_listed(source, finding_id, where, vocabulary)
        if row.get("question"):
            finding.ask = row["question"]
            finding.label = finding.ask if finding.label == finding.say[0] else finding.label
    usual = sorted(rates.values())[len(rates) // 2] if rates else 1
    for name, disease in source.diseases.items():
        disease.rate = rates.get(name, usual)
    return source


def _name(entry: dict[str, object], key: str) -> str:
    if not isinstance(entry[key], str | int) or not str(entry[key]).strip():
        raise ValueError(f"a {key} is blank or not text")
    return str(entry[key])


def read_authors_json(path: Path, vocabulary: Source) -> Source:
    """Their symptom ids differ from disease to disease, so a symptom's name is its id."""
    source, text = Source(), read_text(path)
    if text.count("{") + text.count("[") > _JSON_CONTAINERS or text.count(",") > _JSON_VALUES:
        raise KnowledgeError(f"{path.name} has millions of parts; give a part of it")
    try:
        for place, entry in enumerate(json.loads(text)["疾病库"], 1):
            where = f"{path.name}:{place}"
            disease = Disease(_name(entry, "疾病ID"), _name(entry, "疾病名称"), provenance=path.name, row=where)
            disease.about = str(entry.get("疾病解释", ""))
            for name, specific in {_name(s, "symptom_name"): s.get("specificity") for s in entry["症状列表"]}.items():
                _add_listed(source, name, where, vocabulary)
                disease.edges.append(Edge(name, None, path.name, place, cardinal=bool(specific)))
            if source.diseases.setdefault(disease.id, disease) is not disease:
                source.notes.append(f"entry {place} repeats the id {disease.id}")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise KnowledgeError(
            f"{path.name} is not a whole COTCAgent knowledge base ({error}); it needs a 疾病库 list"
        ) from None
    return source
