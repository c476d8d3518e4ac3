"""One text, with its tokens, its matched phrases and what their context says of them."""

from collections.abc import Sequence

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.schema import RISK_KINDS
from cotc_graph_agent.language.context import (
    COMPANION,
    DENIED,
    DOUBTED,
    HEALED,
    NOT_DONE,
    PAST,
    RELATIVE,
    REMOTE,
    SUPPOSED,
    TRIGGER,
    Context,
)
from cotc_graph_agent.language.index import CUE, FAMILY, phrase_index
from cotc_graph_agent.language.lexicon import lexicon
from cotc_graph_agent.language.matching import Matcher, choose
from cotc_graph_agent.language.measurements import measurements
from cotc_graph_agent.language.mentions import Mention, Reading, Status
from cotc_graph_agent.language.references import resolve_references, tidied

PAST_WEIGHT = 0.4


class Passage:
    def __init__(self, kb: KnowledgeBase, text: str, topics: Sequence[int]) -> None:
        self.kb, self.text, self.topics = kb, tidied(text), topics
        index, grammar = phrase_index(kb), lexicon().grammar
        self.others = grammar["relatives"] | grammar["companions"]
        self.tokens = lexicon().tokenize(self.text, index.capitals, index.respell)
        resolve_references(self.tokens)
        self.matches = list(Matcher(self.tokens, index).candidates())
        self.measured = list(measurements(self.text))
        inside = {at for measurement in self.measured for at in range(measurement.start, measurement.end)}
        self.numeric = {
            place
            for place, token in enumerate(self.tokens)
            if token.start in inside and token.term not in ("fever", "febril")
        }
        self.used = set(self.numeric)
        self.groups = choose((m for m in self.matches if m.phrase.role not in (CUE, FAMILY)), self.used)
        negating = (m for m in self.matches if m.phrase.role == CUE and "not" in m.phrase.terms and len(m.places) > 2)
        self.context = Context(self.text, self.tokens, self.used | {place for m in negating for place in m.places})
        self.marks, self.places = self.context.marks, self.context.places
        self.reading = Reading()

    def is_symptom(self, finding: int) -> bool:
        return not self.kb.of_kind(*RISK_KINDS, "course")[finding]

    def names_another(self, places: Sequence[int]) -> bool:
        return any(self.tokens[place].term in self.others for place in places)

    def _is_recent(self, finding: int) -> bool:
        return any(
            "recent" in self.kb.finding(f).key or self.kb.finding(f).key == "pregnant" for f in self.kb.lineage(finding)
        )

    def mention(self, finding: int, head: int, places: Sequence[int], via: str = "phrase") -> Mention | None:
        """What these words say of the patient, if anything. `head` is the token whose context decides."""
        marks, kind = self.marks[head], self.kb.finding(finding).kind
        if self.kb.find("suicidal_thoughts") in self.kb.lineage(finding) and not marks & {PAST, DENIED}:
            # Whoever it is needs help, and "it would be easier if I were dead" is no mere supposition.
            advised = any(token.word == "you" for token in self.tokens[max(head - 4, 0) : head])
            marks = marks if advised or self.tokens[head].word == "suicide" else marks - {SUPPOSED, RELATIVE, COMPANION}
        if SUPPOSED in marks or (marks & {RELATIVE, COMPANION} and kind != "family" and not self.names_another(places)):
            return None
        if NOT_DONE in marks and kind in ("drug", "test", "lab") and not self._names_undone(places):
            return None
        if (REMOTE in marks and self._is_recent(finding)) or (PAST in marks and kind == "course"):
            return None
        if HEALED in marks and self.kb.find("recent_injury") in self.kb.lineage(finding):
            return None
        denied = DENIED in marks and not (kind == "drug" and TRIGGER in marks)  # "no better with aspirin"
        status: Status = "absent" if denied else "unknown" if DOUBTED in marks else "present"
        weight = PAST_WEIGHT if PAST in marks and kind not in RISK_KINDS else 1.0
        start, end = self.tokens[places[0]].start, self.tokens[places[-1]].end
        return Mention(finding, status, start, end, via, weight, status == "unknown", tuple(places))

    def _names_undone(self, places: Sequence[int]) -> bool:
        return any(self.tokens[place].word in lexicon().not_done for place in places)
