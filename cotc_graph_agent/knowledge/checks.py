"""What `cotc kb check` looks for, beyond what reading already refuses. Each problem starts with its file and line."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from cotc_graph_agent.errors import KnowledgeError
from cotc_graph_agent.knowledge.diseases import read_disease
from cotc_graph_agent.knowledge.hpo import current_ids, hpo_files
from cotc_graph_agent.knowledge.plausibility import Rules, lineage
from cotc_graph_agent.knowledge.schema import Disease, Source, name_key
from cotc_graph_agent.knowledge.sources import Stanzas
from cotc_graph_agent.knowledge.vocabulary import read_vocabulary

_COMPLETE = ("icd10", "system", "about", "urgency", "rate", "ages", "female", "lasts", "tests", "provenance")
_TOO_ALIKE = 0.97  # cosine of two diseases' frequencies


def shared(claims: Iterable[tuple[str, str, str]], what: str) -> Iterator[str]:
    """`claims` are (thing, owner, row); no thing may have two owners."""
    owners: dict[str, dict[str, str]] = defaultdict(dict)
    for thing, owner, row in claims:
        owners[thing].setdefault(owner, row)
    for thing, rows in owners.items():
        (first, first_row), *others = rows.items()
        for other, row in others:
            yield f"{row}: [{other}] {what} {thing!r} also belongs to [{first}] at {first_row}; keep it in one"


def _finding_problems(source: Source) -> Iterator[str]:
    terms = current_ids(hpo_files()[0])
    findings = list(source.findings.values())
    for finding in findings:
        at, above = f"{finding.row}: [{finding.key}]", lineage(source, finding.id)
        if finding.key and finding.id.startswith("HP:") and finding.id not in terms:
            yield f"{at} {finding.id} is not a current HPO term; correct or remove it"
        if any(finding.id in lineage(source, parent) for parent in finding.parents):
            yield f"{at} is its own ancestor; remove one `parents` link"
        if any(other in above for member in above for other in source.findings[member].excludes):
            yield f"{at} implies findings that exclude each other; remove one link"
        if finding.cues and not finding.parents:
            yield f"{at} has cues but nothing for them to describe; add `parents`"
    yield from shared(((name_key(f.label), f.key or f.id, f.row) for f in findings), "the label")


def _contradictions(disease: Disease, source: Source) -> Iterator[str]:
    has = {edge.finding: edge for edge in disease.edges if not edge.against}
    against = {edge.finding for edge in disease.edges if edge.against}
    for edge in has.values():
        at, finding = f"{edge.file}:{edge.line}: [{disease.id}]", source.findings[edge.finding]
        for member in (source.findings[member] for member in lineage(source, edge.finding)):
            if member.id in against:
                yield f"{at} has {finding.key}, yet {member.key} argues against it; remove one"
            if member.only and disease.female == (0 if member.only == "female" else 1):
                yield f"{at} {finding.key} is {member.only} only, and the disease never is; remove it"
        for other in finding.excludes:
            if other in has and other > edge.finding and (edge.frequency or 0) + (has[other].frequency or 0) > 1.25:
                yield f"{at} {finding.key} and {source.findings[other].key} exclude each other; lower one"


def _repeated_edges(stanzas: Stanzas) -> Iterator[str]:
    for stanza in stanzas.diseases.values():
        seen = set()
        for line, item in (*stanza.located_items("findings"), *stanza.located_items("against")):
            if (key := item.split()[0]) in seen and line > 0:  # an overlay's line is meant to replace another
                yield str(stanza.error_at(line, f"{key} is listed twice; keep one"))
            seen.add(key)


def _indistinguishable(source: Source) -> Iterator[str]:
    diseases, column = list(source.diseases.values()), {finding: n for n, finding in enumerate(source.findings)}
    profiles = np.zeros((len(diseases), len(column)), np.float32)
    for profile, disease in zip(profiles, diseases, strict=True):
        for edge in disease.edges:
            profile[column[edge.finding]] = -1 if edge.against else edge.frequency or 0.5
    profiles /= np.maximum(np.linalg.norm(profiles, axis=1, keepdims=True), 1e-9)
    for first, second in np.argwhere(np.triu(profiles @ profiles.T, 1) > _TOO_ALIKE):
        one, other = diseases[first], diseases[second]
        yield f"{other.row}: [{other.id}] cannot be told from [{one.id}] at {one.row}; part them, or merge them"


def source_problems(source: Source) -> Iterator[str]:
    import simple_icd_10_cm

    yield from _finding_problems(source)
    rules = Rules(source)
    for disease in source.diseases.values():
        if disease.icd10 and not simple_icd_10_cm.is_valid_item(disease.icd10):
            yield f"{disease.row}: [{disease.id}] {disease.icd10} is not an ICD-10-CM code; correct it"
        yield from _contradictions(disease, source)
        for edge in disease.edges:
            yield from (
                f"{edge.file}:{edge.line}: [{disease.id}] {problem}" for problem in rules.broken_by(disease, edge)
            )
    names = (
        (name_key(name), d.id, d.row)
        for d in source.diseases.values()
        for name in (d.name, *d.synonyms)
        if not name.isupper()
    )
    yield from shared(names, "the name")
    yield from shared(((xref, d.id, d.row) for d in source.diseases.values() for xref in d.xrefs), "the xref")
    yield from _indistinguishable(source)


def read_leniently(stanzas: Stanzas, *, complete: bool) -> tuple[Source, list[str]]:
    """Read every disease that can be read, so that one run shows every fault. `complete` demands all fields."""
    source, problems = read_vocabulary(stanzas.findings), list(_repeated_edges(stanzas))
    for key, stanza in stanzas.diseases.items():
        try:
            source.diseases[key] = read_disease(stanza, stanzas.profiles, source)
        except KnowledgeError as error:
            problems.append(str(error))
        if complete and stanza.file.startswith("diseases/"):
            problems += [
                str(stanza.error(f"add the missing field `{name}`")) for name in _COMPLETE if not stanza.text(name)
            ]
    return source, problems
