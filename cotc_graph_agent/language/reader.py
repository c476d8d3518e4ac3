"""From a text to findings: numbers first, then written phrases, their qualifiers, and near matches for the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.schema import RISK_KINDS
from cotc_graph_agent.language import person
from cotc_graph_agent.language.context import COMPANION, DENIED, DOUBTED, PAST, RELATIVE, SUPPOSED, TRIGGER, Context
from cotc_graph_agent.language.index import CUE, FAMILY, NORMAL, phrase_index
from cotc_graph_agent.language.lexicon import lexicon
from cotc_graph_agent.language.matching import Match, Matcher, choose
from cotc_graph_agent.language.measurements import measurements, states
from cotc_graph_agent.language.mentions import Mention, Reading, Status
from cotc_graph_agent.language.model import AskModel, picked
from cotc_graph_agent.language.qualifiers import Binder
from cotc_graph_agent.language.similar import similar_index

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

_PAST_WEIGHT = 0.4
_SURE, _WORTH_ASKING = 0.86, 0.72  # similarities
_MOST_LEFTOVERS = 40


@dataclass(frozen=True)
class Reader:
    kb: KnowledgeBase
    embeddings: "Embeddings | None" = None
    ask_model: AskModel | None = None

    def read(
        self, text: str, *, age: float | None = None, sex: str | None = None, topics: Sequence[int] = ()
    ) -> Reading:
        """`topics` are the present findings of earlier turns, the most salient first."""
        return _Pass(self, text, topics).run(age, sex)


class _Pass:
    def __init__(self, reader: Reader, text: str, topics: Sequence[int]) -> None:
        self.reader, self.kb, self.text, self.topics = reader, reader.kb, text, topics
        index = phrase_index(self.kb)
        self.tokens = lexicon().tokenize(text, index.capitals, index.respell)
        self.matches = list(Matcher(self.tokens, index).candidates())
        self.measured = list(measurements(text))
        self._token_at = {at: place for place, token in enumerate(self.tokens) for at in range(token.start, token.end)}
        self.used = {
            place
            for m in self.measured
            for place in self._places(m.start, m.end)
            if self.tokens[place].term not in ("fever", "febril")
        }
        self._numeric = set(self.used)
        self.groups = choose((m for m in self.matches if m.phrase.role not in (CUE, FAMILY)), self.used)
        negating = (m for m in self.matches if m.phrase.role == CUE and "not" in m.phrase.terms and len(m.places) > 2)
        self.context = Context(text, self.tokens, self.used | {place for m in negating for place in m.places})
        self.reading = Reading()

    def _places(self, start: int, end: int) -> list[int]:
        return sorted({self._token_at[at] for at in range(start, end) if at in self._token_at})

    def _is_symptom(self, finding: int) -> bool:
        return not self.kb.of_kind(*RISK_KINDS, "course")[finding]

    def _speaks_for_another(self) -> bool:
        """ "My son has a fever": the text opens with someone else, and the writer has no symptom of their own."""
        marks = self.context.marks
        symptoms = [g[0].head for g in self.groups if self._is_symptom(g[0].phrase.finding)]
        if self.topics or not symptoms:
            return False
        opening = [token.word for token in self.tokens[: min(symptoms)]]
        if "family" in opening or "died" in opening or not {"my", "our"}.intersection(opening):
            return False
        others = lexicon().grammar["relatives"] | lexicon().grammar["companions"]
        if not any(token.term in others for token in self.tokens[: min(symptoms)]):
            return False
        own = {
            t.sentence
            for p, t in enumerate(self.tokens[:-1])
            if t.word == "i" and self.tokens[p + 1].word in ("have", "feel", "also", "got")
        }
        return not any(
            self.tokens[head].sentence in own and not marks[head] & {RELATIVE, COMPANION} for head in symptoms
        )

    def _adopt_subject(self) -> None:
        """The first person spoken of is the patient. Their own relatives ("his father") stay relatives."""
        adopted = False
        for place, token in enumerate(self.tokens):
            if token.term in lexicon().grammar["relatives"] | lexicon().grammar["companions"]:
                adopted = (
                    not {"his", "her"}.intersection(t.word for t in self.tokens[max(place - 2, 0) : place])
                    and token.word != "family"
                )
            if adopted:
                self.context.marks[place] -= {RELATIVE, COMPANION}

    def _mention(self, finding: int, head: int, places: Sequence[int], via: str = "phrase") -> Mention | None:
        marks, kind = self.context.marks[head], self.kb.finding(finding).kind
        if marks & {SUPPOSED} or (
            marks & {RELATIVE, COMPANION} and kind != "family" and not self._names_another(places)
        ):
            return None
        status: Status = "absent" if DENIED in marks else "unknown" if DOUBTED in marks else "present"
        weight = _PAST_WEIGHT if PAST in marks and kind not in RISK_KINDS else 1.0
        start, end = self.tokens[places[0]].start, self.tokens[places[-1]].end
        return Mention(finding, status, start, end, via, weight, status == "unknown", tuple(places))

    def _names_another(self, places: Sequence[int]) -> bool:
        grammar = lexicon().grammar
        return any(
            self.tokens[p].term in grammar["relatives"] or self.tokens[p].term in grammar["companions"] for p in places
        )

    def _is_trigger(self, match: Match) -> bool:
        """The cough of "worse on coughing" is no symptom."""
        if len(match.places) > 1 or self.kb.finding(match.phrase.finding).kind not in ("symptom", "sign"):
            return False
        before = [token.word for token in self.tokens[max(match.head - 2, 0) : match.head]]
        return (
            TRIGGER in self.context.marks[match.head]
            or before == ["when", "i"]
            or (before[-1:] in (["on"], ["when"]) and self.tokens[match.head].word.endswith("ing"))
        )

    def _phrase_mentions(self) -> Iterator[Mention | None]:
        for group in self.groups:
            best = group[0]
            if best.phrase.role == NORMAL:
                for match in group:
                    mention = self._mention(match.phrase.finding, match.head, match.places)
                    if match.phrase.role == NORMAL and mention and mention.status == "present":
                        mention.status = "absent"
                        yield mention
            elif not self._is_trigger(best):
                equals = [
                    m.phrase.finding for m in group if m.phrase.role == best.phrase.role and m.merit == best.merit
                ]
                yield self._mention(max(equals, key=self.kb.base.__getitem__), best.head, best.places)
        of_relatives = (
            m
            for m in self.matches
            if m.phrase.role == FAMILY
            and (RELATIVE in self.context.marks[m.places[-1]] or self._names_another(m.places))
        )
        for group in choose(of_relatives, set()):
            self.used.update(group[0].places)
            yield self._mention(group[0].phrase.finding, group[0].places[-1], group[0].places)

    def _measured_mentions(self) -> Iterator[Mention]:
        reading = self.reading
        for measurement in self.measured:
            analyte, words = measurement.analyte, self.text[measurement.start : measurement.end]
            marks = self.context.marks[self._places(measurement.start, measurement.end)[-1]]
            if marks & {SUPPOSED, RELATIVE, COMPANION}:
                continue
            meanings = [states(analyte, value, reading.age, reading.sex) for value in measurement.values]
            if not meanings or len({frozenset(k.replace("very_", "") + v for k, v in m.items()) for m in meanings}) > 1:
                reading.unread.append(f"{words} (give its unit, such as {analyte.unit})")
                continue
            low, high = analyte.critical
            if PAST not in marks and all(not low <= value <= high for value in measurement.values):
                reading.critical.append(f'"{words}" is a critical value.')
            for key, status in min(meanings, key=lambda meaning: any("very_" in key for key in meaning)).items():
                if (finding := self.kb.find(key)) is not None:
                    weight = _PAST_WEIGHT if PAST in marks else 1.0
                    yield Mention(
                        finding,
                        "present" if status == "present" else "absent",
                        measurement.start,
                        measurement.end,
                        "number",
                        weight,
                    )

    def _duration(self) -> Mention | None:
        """The first stretch of time that is said of a symptom."""
        for start, end, band in person.durations(self.text):
            places, finding = self._places(start, end), self.kb.find(f"lasts_{band}")
            if finding is None or self.context.marks[places[0]] & {PAST, RELATIVE, COMPANION, SUPPOSED}:
                continue
            here = self.tokens[places[0]]
            beside = [
                m
                for m in self.reading.mentions
                if m.places
                and self.tokens[m.places[0]].sentence == here.sentence
                and m.via != "cue"
                and self.kb.finding(m.finding).kind != "course"
            ]
            nearest = min(
                beside,
                key=lambda m: (
                    self.tokens[m.places[0]].segment != here.segment,
                    min(abs(m.start - end), abs(m.end - start)),
                ),
                default=None,
            )
            earlier = self.topics or any(m.start < start and self._is_symptom(m.finding) for m in self.reading.mentions)
            if (nearest and nearest.status == "present" and self._is_symptom(nearest.finding)) or (
                not nearest and earlier
            ):
                self.used.update(places)
                return Mention(finding, "present", start, end, "number")
        return None

    def _add_qualifiers(self) -> None:
        mentions = self.reading.mentions
        cues = [m for m in self.matches if m.phrase.role == CUE and not self._numeric.intersection(m.places)]
        for qualifier, subject in list(Binder(self.kb, self.context, mentions, self.topics).qualifiers(cues)):
            if subject.status == "absent" and subject in mentions:
                mentions.remove(subject)  # "no severe headache" leaves a mild one open
            mentions.append(qualifier)
            self.used.update(qualifier.places)

    def _leftovers(self) -> list[list[int]]:
        """The content words of each segment in which nothing was read."""
        words = lexicon()
        grammatical = words.weightless.union(*words.grammar.values(), words.terms_of("grammar", "framing"))
        segments = (list(places) for _, places in groupby(range(len(self.tokens)), lambda p: self.tokens[p].segment))
        unread = (
            [p for p in places if self.tokens[p].term not in grammatical and self.tokens[p].term.isalpha()]
            for places in segments
            if not self.used.intersection(places)
        )
        return [
            places
            for places in unread
            if places and not self.context.marks[places[0]] & {RELATIVE, COMPANION, SUPPOSED}
        ]

    def _read_leftovers(self) -> None:
        leftovers = self._leftovers()
        texts = [self.text[self.tokens[places[0]].start : self.tokens[places[-1]].end] for places in leftovers]
        if not leftovers:
            return
        terms = [[self.tokens[place].term for place in places] for places in leftovers[:_MOST_LEFTOVERS]]
        candidates = similar_index(self.kb, self.reader.embeddings).candidates(texts[:_MOST_LEFTOVERS], terms)
        picks: dict[int, str] = {}
        if self.reader.ask_model and any(candidates):
            offers = [
                {self.kb.finding_ids[c.finding]: self.kb.finding(c.finding).label for c in near} for near in candidates
            ]
            picks = picked(texts[:_MOST_LEFTOVERS], offers, self.reader.ask_model)
        for place, (places, text) in enumerate(zip(leftovers, texts, strict=True)):
            near = candidates[place] if place < len(candidates) else []
            mention = None
            if place in picks:
                mention = self._mention(self.kb.finding_ids.index(picks[place]), places[0], places, "model")
            elif near and near[0].similarity >= _WORTH_ASKING:
                mention = self._mention(near[0].finding, places[0], places, "similar")
                if mention and (near[0].similarity < _SURE or len(near[0].terms) > len(places)):
                    mention.doubtful, mention.status = mention.status != "absent", "unknown"
            if mention and (mention.status != "unknown" or mention.doubtful):
                self.reading.mentions.append(mention)
            if not mention or mention.status == "unknown":
                self.reading.unread.append(text)

    def _read_person(self, age: float | None, sex: str | None) -> None:
        proxy = self._speaks_for_another()
        if proxy:
            self._adopt_subject()
        for start, end, years in person.stated_ages(self.text):
            places = self._places(start, end)
            self.used.update(places)
            if self.reading.age is None and not any(self.context.marks[p] & {RELATIVE, COMPANION} for p in places):
                self.reading.age = years
        self.reading.age = age if self.reading.age is None else self.reading.age
        self.reading.sex = sex or person.stated_sex(self.text, proxy=proxy)

    def run(self, age: float | None, sex: str | None) -> Reading:
        self._read_person(age, sex)
        mentions = self.reading.mentions
        mentions += filter(None, self._phrase_mentions())
        self._add_qualifiers()
        mentions += self._measured_mentions()
        mentions += filter(None, [self._duration()])
        self._read_leftovers()
        self.reading.mentions = _reconciled(self.kb, sorted(mentions, key=lambda mention: mention.start))
        return self.reading


def _reconciled(kb: KnowledgeBase, mentions: list[Mention]) -> list[Mention]:
    """One mention a finding. Within one text, having it at some time outweighs lacking it at another."""
    rank = {"present": 2, "absent": 1, "unknown": 0}
    best: dict[int, Mention] = {}
    for mention in mentions:
        held = best.setdefault(mention.finding, mention)
        if (mention.weight, rank[mention.status]) > (held.weight, rank[held.status]) and mention.status != "unknown":
            best[mention.finding] = mention
    implied = {f for m in best.values() if m.status == "present" for f in kb.lineage(m.finding)}
    return [
        mention
        for mention in best.values()
        if mention.status == "present" or mention.finding not in implied or mention.weight < 1
    ]
