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


def search_entries(kb: KnowledgeBase, words: str, count: int) -> list[dict[str, str]]:
    from rapidfuzz import fuzz, process, utils

    diseases, findings = map(kb.disease, range(len(kb.disease_ids))), map(kb.finding, range(len(kb.finding_ids)))
    entries = [
        ("disease", d.id, "", d.name, d.layer == "common", [d.name, *d.synonyms, *d.broader, *d.includes, *d.xrefs])
        for d in diseases
    ]
    entries += [("finding", f.id, f.key, f.label, bool(f.key), [f.label, f.id, f.key, *f.say]) for f in findings]
    names = [(number, name) for number, entry in enumerate(entries) for name in entry[-1]]
    best: dict[int, float] = {}
    for name, score, place in process.extract(
        words,
        [name for _, name in names],
        scorer=fuzz.token_set_ratio,
        processor=utils.default_process,
        score_cutoff=80,
        limit=None,
    ):
        number = names[place][0]
        closeness = (
            score + fuzz.token_sort_ratio(words, name, processor=utils.default_process) + 20 * entries[number][4]
        )
        best[number] = max(best.get(number, 0), closeness)
    hits = sorted(best, key=lambda number: -best[number])[:count]
    return [dict(zip(("type", "id", "key", "name"), entries[number][:4], strict=True)) for number in hits]
