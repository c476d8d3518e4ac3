"""From diseases and findings to the sparse arrays that scoring reads."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from cotc_graph_agent.errors import KnowledgeError
from cotc_graph_agent.knowledge.cache import Arrays, pack
from cotc_graph_agent.knowledge.schema import (
    AGE_BANDS,
    DEFAULT_PHI,
    KINDS,
    SYSTEMS,
    URGENCIES,
    Disease,
    Edge,
    Finding,
    Source,
)

_NEIGHBOURS = 20
_RARE_SHARE = 0.05  # how much less often patients at large show an HPO term than rare diseases do


def _starts(lengths: Iterable[int]) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(list(lengths), dtype=np.int64)]).astype(np.int64)


def _ragged(name: str, lists: Sequence[Sequence[int]]) -> Arrays:
    return {f"{name}_starts": _starts(map(len, lists)), name: np.fromiter(chain.from_iterable(lists), np.int32)}


def _documents(name: str, entries: Sequence[Finding] | Sequence[Disease]) -> Arrays:
    """Each entry is its own JSON document, so that loading decodes none of them."""
    packed = [pack({k: v for k, v in vars(e).items() if k != "edges" and v not in ("", [])}) for e in entries]
    return {f"{name}_starts": _starts(map(len, packed)), name: np.concatenate(packed)}


def _lineages(parents: list[list[int]]) -> list[list[int]]:
    """Each finding, and then its ancestors, nearest first."""
    lineages = []
    for finding in range(len(parents)):
        lineage = [finding]
        for member in lineage:
            lineage += [parent for parent in parents[member] if parent not in lineage]
        lineages.append(lineage)
    return lineages


def _mask(systems: list[str]) -> int:
    return sum(1 << SYSTEMS.index(system) for system in set(systems))


def _frequency(edge: Edge) -> float:
    """The inverse of `_phi` where only φ is given."""
    return edge.frequency if edge.frequency is not None else max(2 * (edge.phi or DEFAULT_PHI) - 1, 0.05)


def _phi(edge: Edge) -> float:
    return edge.phi or (DEFAULT_PHI if edge.frequency is None else 0.5 + edge.frequency / 2)


def _edge_arrays(diseases: list[Disease], edges: list[Edge], index: dict[str, int], files: list[str]) -> Arrays:
    finding = np.array([index[edge.finding] for edge in edges], np.int32)
    file_index = {file: number for number, file in enumerate(files)}
    return {
        "edge_starts": _starts(len(disease.edges) for disease in diseases),
        "edge_disease": np.repeat(np.arange(len(diseases), dtype=np.int32), [len(d.edges) for d in diseases]),
        "edge_finding": finding,
        "edge_frequency": np.array([0 if edge.against else _frequency(edge) for edge in edges], np.float32),
        "edge_phi": np.array([_phi(edge) for edge in edges]),
        "edge_cardinal": np.array([edge.cardinal for edge in edges], bool),
        "edge_against": np.array([edge.against for edge in edges], bool),
        "edge_file": np.array([file_index[edge.file] for edge in edges], np.int32),
        "edge_line": np.array([edge.line for edge in edges], np.int32),
        "finding_edges": np.argsort(finding, kind="stable").astype(np.int32),
        "finding_edges_starts": _starts(np.bincount(finding, minlength=len(index))),
    }


def _closure(arrays: Arrays, reached: list[list[int]], findings: int) -> Arrays:
    """For each disease and each finding that its edges imply, the most frequent such edge."""
    edge = np.repeat(np.arange(len(reached), dtype=np.int32), [len(lineage) for lineage in reached])
    finding = np.fromiter(chain.from_iterable(reached), np.int32)
    disease = arrays["edge_disease"][edge]
    indirect = finding != arrays["edge_finding"][edge]
    order = np.lexsort((indirect, -arrays["edge_frequency"][edge], finding, disease))
    _, first = np.unique(disease[order].astype(np.int64) * findings + finding[order], return_index=True)
    edge, finding, disease = edge[order][first], finding[order][first], disease[order][first]
    return {
        "row_starts": _starts(np.bincount(disease, minlength=len(arrays["edge_starts"]) - 1)),
        "row_finding": finding,
        "row_edge": edge,
        "column_starts": _starts(np.bincount(finding, minlength=findings)),
        "column_edge": edge[np.argsort(finding, kind="stable")],
    }


def _bases(arrays: Arrays, findings: list[Finding], implied: list[list[int]], related: list[list[int]]) -> np.ndarray:
    """How common each finding is. Where none is written, its mean frequency over the diseases."""
    rare, edge = arrays["rare"], arrays["row_edge"]
    disease = arrays["edge_disease"][edge]
    if rare.any():  # HPO's frequencies are too uneven to average, so count the diseases
        counts = np.bincount(arrays["row_finding"], rare[disease], len(findings))
        mean = (counts + 1) / rare.sum() / 2 * (1 if rare.all() else _RARE_SHARE)
    else:
        shares = arrays["rate"][disease] / arrays["rate"].sum() * arrays["edge_frequency"][edge]
        mean = np.bincount(arrays["row_finding"], shares, len(findings))
    derived = np.array([finding.base is None for finding in findings])
    base = np.where(derived, mean, [finding.base or 0 for finding in findings])
    for finding, rate in enumerate(base.copy()):  # no finding is commoner than what it implies
        above = [a for a in related[finding] if derived[a]] + ([] if derived[finding] else implied[finding])
        base[above] = np.maximum(base[above], rate)
    return base.clip(1e-7, 0.95)


def _neighbours(arrays: Arrays) -> np.ndarray:
    """For each written disease, those with the most similar complaints."""
    written = np.flatnonzero(~arrays["rare"])
    edge = arrays["row_edge"]
    finding, disease = arrays["row_finding"], arrays["edge_disease"][edge]
    kept = ~arrays["rare"][disease] & np.isin(
        arrays["kind"][finding], [KINDS.index(k) for k in ("symptom", "sign", "lab")]
    )
    if len(written) < 10 * _NEIGHBOURS or not kept.any():
        return np.empty((0, _NEIGHBOURS), np.int32)
    columns, counts = np.unique(finding[kept], return_inverse=True, return_counts=True)[1:]
    profiles = np.zeros((len(written), len(counts)), np.float32)
    profiles[disease[kept], columns] = (
        arrays["edge_frequency"][edge[kept]] * np.log(len(written) / counts)[columns] ** 0.5
    )
    profiles /= np.maximum(np.linalg.norm(profiles, axis=1, keepdims=True), 1e-9)
    blocks = (profiles[start : start + 1000] @ profiles.T for start in range(0, len(written), 1000))
    nearest = (np.argsort(-block, axis=1, kind="stable")[:, 1 : _NEIGHBOURS + 1] for block in blocks)
    return np.vstack([rows.astype(np.int32) for rows in nearest])  # each is a copy, so its block is freed


def compile_source(source: Source) -> Arrays:
    findings, diseases = list(source.findings.values()), list(source.diseases.values())
    edges = [edge for disease in diseases for edge in disease.edges]
    if not edges:
        raise KnowledgeError("the knowledge base joins no disease to a finding; add at least one")
    index = {finding.id: number for number, finding in enumerate(findings)}
    implied = _lineages([[index[parent] for parent in finding.parents] for finding in findings])
    related = _lineages([list({index[p]: 0 for p in (*finding.parents, *finding.kin)}) for finding in findings])
    files = sorted({edge.file for edge in edges})
    arrays = {
        "meta": pack(
            {
                "findings": list(index),
                "diseases": list(source.diseases),
                "aliases": source.aliases,
                "codes": [[code, n] for n, finding in enumerate(findings) for code in finding.icd10],
                "files": files,
                "versions": source.versions,
                "notes": source.notes,
            }
        ),
        **_documents("findings", findings),
        **_documents("diseases", diseases),
        **_ragged("implied", implied),
        **_ragged("related", related),
        **_edge_arrays(diseases, edges, index, files),
        "kind": np.array([KINDS.index(finding.kind) for finding in findings], np.int8),
        "askable": np.array([bool(finding.ask) for finding in findings]),
        "qualifies": np.array([index[f.parents[0]] if f.cues and f.parents else -1 for f in findings], np.int32),
        "finding_systems": np.array([_mask(finding.systems) for finding in findings], np.int32),
        "rare": np.array([disease.layer == "rare" for disease in diseases]),
        "family": np.unique(
            [(d.broader or [d.name])[0].lower() if d.layer == "rare" else f":{d.id}" for d in diseases],
            return_inverse=True,
        )[1],
        "rate": np.array([disease.rate for disease in diseases], float),
        "ages": np.array([disease.ages or [1] * len(AGE_BANDS) for disease in diseases], np.float32),
        "female": np.array([0.5 if disease.female is None else disease.female for disease in diseases]),
        "urgency": np.array([URGENCIES.index(d.urgency) if d.urgency else -1 for d in diseases], np.int8),
    }
    reached = []
    for disease in diseases:
        for edge in disease.edges:
            lineage = (related if edge.ontology else implied)[index[edge.finding]]
            if edge.ontology and disease.layer == "common":  # HPO's detail must not rewrite the written entry
                lineage = [member for member in lineage if findings[member].kind == "phenotype"]
            reached.append([] if edge.against else lineage)
    arrays |= _closure(arrays, reached, len(findings))
    arrays["base"] = _bases(arrays, findings, implied, related)
    arrays["neighbours"] = _neighbours(arrays)
    return arrays
