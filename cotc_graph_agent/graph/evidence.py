"""The ledger of evidence: adding to it, and turning it into what the scorers read."""

from collections.abc import Iterable, Iterator

from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.graph.state import Evidence, Skip, State
from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.language.mentions import Mention, Status
from cotc_graph_agent.language.reader import Reader
from cotc_graph_agent.scoring.scorers import is_problem
from cotc_graph_agent.scoring.types import Patient

_ONTOLOGY_WEIGHT = 0.5


def skip(item: str, reason: str) -> Skip:
    return Skip(item=item[:200], reason=reason, count=1)


def entry(kb: KnowledgeBase, finding: int, status: Status, source: str, **details: object) -> Evidence:
    described = kb.finding(finding)
    return {"id": described.id, "label": described.label, "status": status, "source": source, "weight": 1.0, **details}  # type: ignore[typeddict-item]


def from_mention(kb: KnowledgeBase, mention: Mention, text: str) -> Evidence:
    details = {"quote": text[mention.start : mention.end], "span": [mention.start, mention.end], "via": mention.via}
    # HPO's names were not written for reading prose, so a match on one alone is less sure.
    weight = mention.weight * (
        1 if kb.finding(mention.finding).key or kb.tabular or kb.rare.all() else _ONTOLOGY_WEIGHT
    )
    doubt = {"doubtful": True} if mention.doubtful else {}
    return entry(kb, mention.finding, mention.status, "text", weight=weight, **details, **doubt)


def in_own_terms(agent: Agent, items: Iterable[Evidence]) -> Iterator[Evidence]:
    """Built-in findings under an imported base's ids. Those that it lacks stay as they are, for the red flags."""
    kb, vocabulary = agent.kb, agent.vocabulary
    for item in items:
        number = vocabulary.find(item["id"])
        if kb.tabular and number is not None:
            for member in vocabulary.lineage(number) if item["status"] == "present" else [number]:
                if (twin := kb.find(vocabulary.finding_ids[member])) is not None:
                    yield {**item, "id": kb.finding_ids[twin], "label": kb.finding(twin).label}
        if not kb.tabular or kb.find(item["id"]) is None:
            yield item


def merged(kb: KnowledgeBase, ledger: list[Evidence], news: Iterable[Evidence]) -> list[Evidence]:
    """Later evidence replaces whatever it contradicts. A doubt replaces nothing."""
    entries = {item["id"]: item for item in ledger}
    for item in news:
        held, number = entries.get(item["id"]), kb.find(item["id"])
        if held and held["status"] != "unknown" and (item.get("doubtful") or (item["weight"] < held["weight"])):
            continue
        if number is not None and item["weight"] == 1 and item["status"] != "unknown":
            for other in list(entries.values()) if item["source"] != "given" else []:
                if _contradicts(kb, number, item["status"], other):
                    del entries[other["id"]]
        entries[item["id"]] = item
    return list(entries.values())


def _contradicts(kb: KnowledgeBase, number: int, status: Status, earlier: Evidence) -> bool:
    other = kb.find(earlier["id"])
    if other is None or other == number:
        return False
    if status == "absent":
        return earlier["status"] == "present" and earlier["weight"] == 1 and number in kb.lineage(other)
    if earlier["status"] == "absent":
        return other in kb.lineage(number)
    return earlier["id"].startswith("COTC:lasts_") and earlier["id"] in kb.finding(number).excludes


def given(agent: Agent, statuses: Iterable[tuple[str, Status]], source: str) -> tuple[list[Evidence], list[Skip]]:
    """Evidence from finding ids."""
    kb, items, skipped = agent.kb, dict[int, Evidence](), []
    for finding_id, status in statuses:
        number = kb.find(finding_id)
        number = kb.find(finding_id.strip().upper()) if number is None else number
        if number is None:
            skipped.append(skip(finding_id, "not a finding of this knowledge base; look it up with `cotc kb search`"))
        elif items.setdefault(number, entry(kb, number, status, source))["status"] != status:
            items[number]["status"] = "unknown"
            skipped.append(skip(finding_id, "given as both present and absent; keep one"))
    return list(items.values()), skipped


def record_evidence(agent: Agent, analysis: dict) -> tuple[list[Evidence], list[Skip]]:
    """The trend predicates as findings. A graded symptom is matched by its name."""
    kb = agent.vocabulary if agent.kb.tabular else agent.kb
    items, skipped = [], []
    for found in analysis["findings"]:
        name = found["key"].removeprefix("symptom:")
        if name == found["key"]:
            numbers = [number for number in [kb.find(name)] if number is not None]
        else:
            numbers = [m.finding for m in Reader(kb).read(name).mentions if m.status == "present"]
        if not numbers:
            skipped.append(skip(name, "has a trend, but is unknown to the knowledge base"))
        details = {"weight": found["weight"], "quote": found["detail"], "series": found["series"]}
        items += [entry(kb, number, found["status"], "record", **details) for number in numbers]
    return list(in_own_terms(agent, items)), skipped


def all_evidence(state: State) -> list[Evidence]:
    """Words win over the record, except that they cannot deny what it measured."""
    entries = {item["id"]: item for item in state.get("evidence", [])}
    for item in (state.get("analysis") or {}).get("evidence", []):
        held = entries.get(item["id"])
        if (
            not held
            or held["status"] == "unknown"
            or (item["status"] == "present" and held["status"] == "absent" and held["source"] != "answer")
        ):
            entries[item["id"]] = item
    return list(entries.values())


def patient_of(kb: KnowledgeBase, state: State) -> Patient:
    weights: dict[str, dict[int, float]] = {"present": {}, "absent": {}, "unknown": {}}
    complaint, came_unwell = None, False
    for item in all_evidence(state):
        if (number := kb.find(item["id"])) is None or item.get("doubtful"):
            continue
        weights[item["status"]][number] = item["weight"]
        came_unwell |= item["source"] == "given" and item["status"] == "present" and bool(kb.of_kind("symptom")[number])
        if complaint is None and item["source"] == "text" and item["status"] == "present" and item["weight"] == 1:
            complaint = number if is_problem(kb, number) and item.get("via") != "cue" else None
    asked = (kb.find(finding["id"]) for turn in state.get("dialogue", []) for finding in turn["findings"])
    closed = {number for number in asked if number is not None} | set(weights["unknown"])
    closed -= {*weights["present"], *weights["absent"]}
    person = state.get("age"), state.get("sex")
    return Patient(
        weights["present"], weights["absent"], frozenset(closed), complaint, *person, came_unwell=came_unwell
    )


def for_red_flags(agent: Agent, state: State) -> Patient:
    """The present findings in the built-in vocabulary, whichever base they came from."""
    kb, vocabulary = agent.kb, agent.vocabulary
    present: dict[int, float] = {}
    for item in all_evidence(state):
        if item["status"] != "present":
            continue
        number = kb.find(item["id"])
        ids = [item["id"]] if number is None else [kb.finding_ids[member] for member in kb.lineage(number)]
        twins = [twin for twin in map(vocabulary.find, ids) if twin is not None]
        if kb.tabular and number is not None and not twins:
            twins = _meant_by(agent, number)
        present |= {twin: max(item["weight"], present.get(twin, 0)) for twin in twins}
    return Patient(present, age=state.get("age"), sex=state.get("sex"))


def _meant_by(agent: Agent, finding: int) -> list[int]:
    def read() -> list[int]:
        mentions = Reader(agent.vocabulary).read(agent.kb.finding(finding).label).mentions
        return [mention.finding for mention in mentions if mention.status == "present"]

    return agent.kb.derived(("meaning", finding), read)
