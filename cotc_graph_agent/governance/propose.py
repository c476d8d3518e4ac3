"""A model suggests edges from a user's text. The rules filter them, and none enters the base without review."""

import json

from pydantic import BaseModel, Field

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.governance.sheets import Row
from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.plausibility import Rules
from cotc_graph_agent.knowledge.schema import Edge, Source
from cotc_graph_agent.language.model import ModelCaller
from cotc_graph_agent.language.reader import Reader
from cotc_graph_agent.resources import prompt

_PASSAGE = 6000  # characters a request


class Suggestion(BaseModel):
    disease: str = Field(description="The disease's name.")
    finding: str = Field(description="One symptom, sign, risk factor or lab state, in a few words.")
    percent: float = Field(description="How many in 100 people with the disease have it.")
    quote: str = Field(description="The exact words of the text that say so.")


class Suggestions(BaseModel):
    """Edges between diseases and findings."""

    edges: list[Suggestion]


def _passages(text: str) -> list[str]:
    passages = [""]
    for paragraph in text.splitlines(keepends=True):
        if passages[-1] and len(passages[-1]) + len(paragraph) > _PASSAGE:
            passages.append("")
        passages[-1] += paragraph
    return passages


def _judged(suggestion: Suggestion, passage: str, kb: KnowledgeBase, source: Source, rules: Rules) -> Row:
    row = {
        "disease": suggestion.disease,
        "finding": suggestion.finding,
        "percent": f"{suggestion.percent:g}",
        "basis": suggestion.quote,
    }
    disease = kb.find_disease(suggestion.disease)
    read = [m.finding for m in Reader(kb).read(suggestion.finding).mentions if m.status == "present"]
    finding = kb.find(suggestion.finding)
    finding = max(read, key=lambda number: len(kb.lineage(number)), default=None) if finding is None else finding
    if disease is None or finding is None:
        return row | {"rules": f"unknown {'disease' if disease is None else 'finding'}"}
    entry = source.diseases[kb.disease_ids[disease]]
    edge = Edge(kb.finding_ids[finding], suggestion.percent / 100, "", 0)
    faults = list(rules.broken_by(entry, edge))
    faults += ["the percentage is not between 0 and 100"] * (not 0 < suggestion.percent <= 100)
    faults += ["the quote is not in the text"] * (
        not suggestion.quote.strip() or " ".join(suggestion.quote.split()) not in " ".join(passage.split())
    )
    faults += ["the base already joins them"] * any(known.finding == edge.finding for known in entry.edges)
    described = kb.finding(finding)
    return row | {
        "disease": entry.id,
        "finding": described.key or described.id,
        "label": described.label,
        "rules": "; ".join(faults) or "passed",
    }


def propose(text: str, kb: KnowledgeBase, source: Source, caller: ModelCaller) -> tuple[list[Row], list[Row]]:
    """The suggestions that pass the rules, and those that do not."""
    rules, rows = Rules(source), dict[tuple[str, str, str], Row]()
    for passage in _passages(text):
        answer = caller(prompt("propose_edges").format(text=json.dumps(passage, ensure_ascii=False)), Suggestions)
        if answer is None:
            raise InputError(f"{caller.failures[-1]}; nothing was written")
        for row in (_judged(suggestion, passage, kb, source, rules) for suggestion in answer.edges):
            rows.setdefault((row["disease"], row["finding"], row["rules"]), row)
    return [row for row in rows.values() if row["rules"] == "passed"], [
        row for row in rows.values() if row["rules"] != "passed"
    ]
