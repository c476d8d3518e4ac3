"""One result against its case's `gold`: the only place that reads it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError, field_validator

from cotc_graph_agent.graph.intake import refusal
from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.entries import describe
from cotc_graph_agent.knowledge.schema import name_key

Entry = Mapping[str, Any]


class Gold(BaseModel):
    names: list[str] = []
    ids: list[str] = []
    urgency: list[str] = []  # any of these is right
    findings: dict[str, str] = {}

    @field_validator("names", "ids", "urgency", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value or []

    @property
    def label(self) -> str | None:
        return next(iter([*self.names, *self.ids]), None)

    def is_met_by(self, entry: Entry, *, broader: bool = True) -> bool:
        if self.ids:
            return bool({entry["id"], *entry["xrefs"]} & set(self.ids))
        names = [entry["name"], *entry["synonyms"], *(entry["broader"] if broader else [])]
        return bool(set(map(name_key, names)) & set(map(name_key, self.names)))

    def rank_in(self, ranking: Sequence[Entry], *, broader: bool = True) -> int | None:
        return next((place for place, entry in enumerate(ranking, 1) if self.is_met_by(entry, broader=broader)), None)

    def diseases(self, kb: KnowledgeBase) -> list[int]:
        """Every disease of the base that would count as right."""

        def index() -> dict[str, list[int]]:
            found: dict[str, list[int]] = {}
            for number, d in enumerate(map(kb.disease, range(len(kb.disease_ids)))):
                for key in {d.id, *d.xrefs, *(f"={name_key(name)}" for name in (d.name, *d.synonyms, *d.broader))}:
                    found.setdefault(key, []).append(number)
            return found

        keys = self.ids or [f"={name_key(name)}" for name in self.names]
        return sorted({number for key in keys for number in kb.derived("all names", index).get(key, [])})


def gold_of(case: Any) -> Gold:
    try:
        return Gold.model_validate((case.get("gold") if isinstance(case, dict) else None) or {})
    except ValidationError as error:
        raise refusal(error) from None


@dataclass
class Verdict:
    gold: Gold
    failed: bool
    covered: bool
    rank: int | None
    strict_rank: int | None  # without `broader`
    leader: Entry | None
    questions: int
    right_by_round: list[bool]  # before any question, and then after each
    urgency: str | None
    statuses: dict[str, str | None]  # of the gold findings, as read


def judge(kb: KnowledgeBase, gold: Gold, result: Entry) -> Verdict:
    ranking = result.get("ranking", [])
    numbers = kb.derived("disease numbers", lambda: {disease: number for number, disease in enumerate(kb.disease_ids)})
    earlier = [
        [describe(kb, numbers[d["id"]]) for d in turn["leaders"][:1]]
        for turn in result.get("dialogue", [])
        if turn["findings"]
    ]
    read = {finding["id"]: finding["status"] for finding in result.get("findings", [])}
    return Verdict(
        gold=gold,
        failed="error" in result,
        covered=bool(gold.diseases(kb)),
        rank=gold.rank_in(ranking),
        strict_rank=gold.rank_in(ranking, broader=False),
        leader={key: value for key, value in ranking[0].items() if key != "evidence"} if ranking else None,
        questions=result.get("questions", 0),
        right_by_round=[gold.rank_in(leaders[:1]) == 1 for leaders in (*earlier, ranking)],
        urgency=result.get("urgency"),
        statuses={finding: read.get(finding) for finding in gold.findings},
    )
