"""A disease's entry as JSON."""

from typing import Any

from cotc_graph_agent.knowledge.base import KnowledgeBase


def describe(kb: KnowledgeBase, disease: int) -> dict[str, Any]:
    entry = kb.disease(disease)
    names = {
        "synonyms": list(entry.synonyms),
        "broader": list(entry.broader),
        "icd10": entry.icd10,
        "xrefs": list(entry.xrefs),
    }
    return {"id": entry.id, "name": entry.name, **names}


def disease_report(kb: KnowledgeBase, disease: int) -> dict[str, Any]:
    """A disease's whole entry."""
    entry, edges = kb.disease(disease), kb.disease_edges[disease].tolist()
    findings = [
        {
            "id": kb.finding_ids[kb.edge_finding[edge]],
            "label": kb.finding(int(kb.edge_finding[edge])).label,
            "frequency": round(float(kb.edge_frequency[edge]), 4),
            "cardinal": bool(kb.edge_cardinal[edge]),
            "against": bool(kb.edge_against[edge]),
            "row": kb.edge_row(edge),
        }
        for edge in sorted(edges, key=lambda edge: (not kb.edge_cardinal[edge], -kb.edge_frequency[edge]))
    ]
    facts = {name: getattr(entry, name) for name in ("about", "urgency", "tests", "provenance", "checked", "row")}
    return describe(kb, disease) | facts | {"findings": findings}
