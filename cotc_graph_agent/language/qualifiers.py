"""Binding a qualifier ("tearing", "after meals") to the symptom that it describes, even sentences later."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.language.context import (
    COMPANION,
    DENIED,
    DOUBTED,
    RADIATION,
    RELATIVE,
    RELIEF,
    REMOTE,
    SPOKEN_FOR,
    SUPPOSED,
    Context,
)
from cotc_graph_agent.language.lexicon import lexicon
from cotc_graph_agent.language.matching import Match, choose
from cotc_graph_agent.language.mentions import Mention

_NEIGHBOURS = 10  # mentions either side
_MOST_SENTENCES, _TELLING = 3, 5  # a cue of several words reaches the complaint from further
_TIE = 1.1  # after "back and hip pain", "the pain" is both
_FRAGMENT = 9  # words


def hurts(kb: KnowledgeBase, finding: int) -> bool:
    """Whether a finding is a kind of pain."""
    labels = (kb.finding(f).label.lower() for f in kb.lineage(finding))
    return kb.derived(("hurts", finding), lambda: any(re.search(r"pain(?!less)|ache|sore ", text) for text in labels))


def _described_as(kb: KnowledgeBase, finding: int) -> frozenset[int]:
    """The findings whose cues may be said of this one: its ancestors, and those described alike."""

    def groups() -> dict[int, set[int | None]]:
        stanza = lexicon().lists["described_alike"]
        return {f: set(map(kb.find, stanza.phrases(key))) for key in stanza.fields if (f := kb.find(key)) is not None}

    def findings() -> frozenset[int]:
        alike, lineage = kb.derived("described alike", groups), kb.lineage(finding)
        return frozenset([*lineage, *(model for model, members in alike.items() if not members.isdisjoint(lineage))])

    return kb.derived(("described as", finding), findings)


class Binder:
    def __init__(self, kb: KnowledgeBase, context: Context, mentions: list[Mention], topics: Sequence[int]) -> None:
        """`topics` are findings of earlier turns, the most salient first."""
        self.kb, self.context, self.tokens = kb, context, context.tokens
        self.mentions = sorted(
            (m for m in mentions if m.places and kb.finding(m.finding).kind != "course"), key=lambda m: m.places[0]
        )
        self._firsts = [mention.places[0] for mention in self.mentions]
        self._owner = {place: mention for mention in self.mentions for place in mention.places}
        self._complaint = next((m for m in self.mentions if m.status == "present" and self._is_symptom(m)), None)
        self._topics = [Mention(finding, "present", 0, 0) for finding in topics]
        self._kinds = {m.finding: _described_as(kb, m.finding) for m in (*self.mentions, *self._topics)}
        self._describable = frozenset().union(*self._kinds.values())
        self._terms: dict[int, set[str]] = defaultdict(set)
        for token in self.tokens:
            self._terms[token.sentence].add(token.term)
        self._pain = {
            token.sentence
            for place, token in enumerate(self.tokens)
            if token.term == "pain" and place not in self._owner
        }

    def _is_symptom(self, mention: Mention) -> bool:
        return bool(self.kb.of_kind("symptom", "sign", "phenotype")[mention.finding])

    def _hurts(self, mention: Mention) -> bool:
        return hurts(self.kb, mention.finding)

    def _refers_back(self, sentence: int, mention: Mention) -> bool:
        """ "It is sharp" and "Worse at night" describe what went before; "He eats at night" does not."""
        terms, grammar = self._terms[sentence], self.context.grammar
        named = any(self.tokens[place].term in terms for place in mention.places)
        own_subject = grammar["persons"] | {"is", "are", "was", "were"}
        referring = terms & grammar["referring"]
        if referring == {"pain"} and not self._hurts(mention):
            return False
        return named or bool(referring) or (len(terms) <= _FRAGMENT and not terms & own_subject)

    def _describes_next(self, cue: Match) -> bool:
        """The "chronic" of "chronic arthritis" belongs to the arthritis, wherever the cough is."""
        after, described = self._owner.get(cue.places[-1] + 1), int(self.kb.qualifies[cue.phrase.finding])
        return len(cue.places) == 1 and after is not None and described not in self._kinds[after.finding]

    def _may_describe(self, cue: Match, mention: Mention) -> bool:
        described = int(self.kb.qualifies[cue.phrase.finding])
        if described in self.kb.lineage(mention.finding):
            return True
        # A borrowed cue asserts its own parent, so both must be present, and the cue's words not the symptom's own.
        borrowed = mention.status == "present" and self.context.words.sites.isdisjoint(cue.phrase.terms)
        return borrowed and DENIED not in self.context.marks[cue.head] and set(cue.places).isdisjoint(mention.places)

    def _distance(self, cue: Match, mention: Mention) -> float | None:
        here = self.tokens[cue.head]
        pain_bonus = -12 * (here.sentence in self._pain and self._hurts(mention))
        if not mention.places:
            return 60 + pain_bonus + self._topics.index(mention)
        place = min(mention.places, key=lambda p: abs(p - cue.head))
        there, apart = self.tokens[place], abs(place - cue.head)
        if there.segment == here.segment:
            return apart
        if self._describes_next(cue):
            return None
        if mention.status != "present":
            return None
        if there.sentence == here.sentence:
            ahead = self.tokens[cue.head : min(place, cue.head + 30)]
            if any(a.term == "and" and b.term in self.context.grammar["persons"] for a, b in pairwise(ahead)):
                return None  # "it is getting worse, and she has a cough"
            return 15 + pain_bonus + min(apart, 20) / 2 + 4 * (place > cue.head and apart > 6)
        telling = mention is self._complaint and len(cue.places) > 1 and here.sentence - there.sentence <= _TELLING
        telling = telling and self.context.words.sites.isdisjoint(cue.phrase.terms)  # a site may be anything's
        if place > cue.head or not (telling or self._refers_back(here.sentence, mention)):
            return None
        if mention is self._complaint:
            return 40 + pain_bonus + min(here.sentence - there.sentence, 2)
        return (
            40 + pain_bonus + here.sentence - there.sentence + apart / 100
            if here.sentence - there.sentence <= _MOST_SENTENCES
            else None
        )

    def _names_a_sound_part(self, cue: Match) -> bool:
        """ "Arms and legs are strong"."""
        words, last = self.context.words, cue.places[-1]
        if self.tokens[last].term not in words.sites:
            return False
        passed = words.small | words.sites | words.joins
        said = next((token.term for token in self.tokens[last + 1 : last + 6] if token.term not in passed), "")
        return said in words.grammar["sound"]

    def _bind(self, cue: Match) -> tuple[float, Mention] | None:
        marks, described = self.context.marks[cue.head], int(self.kb.qualifies[cue.phrase.finding])
        if described not in self._describable:
            return None
        if marks & {RELATIVE, COMPANION, SUPPOSED, REMOTE}:
            return None
        if self._names_a_sound_part(cue):
            return None
        if RELIEF in marks and "better" not in cue.phrase.terms:  # "relieved by rest" is not "at rest"
            return None
        timed = not self.context.grammar["time_units"].isdisjoint(cue.phrase.terms)
        at = bisect_left(self._firsts, cue.head)
        near = self.mentions[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]
        options = [
            (distance, mention)
            for mention in (*near, *filter(None, [self._complaint]), *self._topics)
            if described in self._kinds[mention.finding]
            and self._may_describe(cue, mention)
            and (distance := self._distance(cue, mention)) is not None
        ]
        if not options:
            return None
        distance, subject = min(options, key=lambda option: option[0])
        if RADIATION in marks and "radiat" not in cue.phrase.terms and self._hurts(subject):
            return None  # where a pain spreads to is not where it is
        segment = self.tokens[cue.head].segment
        beside = any(self.tokens[place].segment == segment for place in subject.places)
        for other in near:
            if other is subject or described in self._kinds[other.finding]:
                continue
            if set(other.places) <= set(cue.places):
                if not beside and self._is_symptom(other) and other.places == cue.places and self._listed(cue):
                    return None
            elif set(other.places) >= set(cue.places):
                return None  # the words belong to another finding
            elif (timed or self._is_symptom(other)) and self._claims(other, cue, distance if beside else None):
                return None
        asked_about = any(subject is topic for topic in self._topics[:3])
        return (distance, subject) if beside or asked_about or self._is_symptom(subject) or distance < 30 else None

    def _listed(self, cue: Match) -> bool:
        """A word that is a symptom by itself stays one, unless the sentence refers back: "it is itchy"."""
        before = self.tokens[max(cue.head - 4, 0) : cue.head]
        return not any(token.word in ("it", "they", "which") or token.term in ("wors", "better") for token in before)

    def _claims(self, other: Mention, cue: Match, distance: float | None) -> bool:
        """Whether the cue more likely describes this nearer symptom: "chest pain, and severe nausea"."""
        apart = [
            abs(place - cue.head)
            for place in other.places
            if self.tokens[place].segment == self.tokens[cue.head].segment
        ]
        return bool(apart) and (distance is None or min(apart) < min(distance, 2))

    def qualifiers(self, cues: list[Match]) -> Iterator[tuple[Mention, Mention]]:
        """Each qualifier, with the mention that it describes."""
        bound = {id(cue): found for cue in cues if (found := self._bind(self._headed(cue)))}
        usable = sorted((cue for cue in cues if id(cue) in bound), key=lambda cue: bound[id(cue)][0])
        for group in choose(usable, set()):
            nearest = min(bound[id(cue)][0] for cue in group)
            for cue in group:
                distance, subject = bound[id(cue)]
                marks = self.context.marks[cue.head]
                if distance > nearest + _TIE * (nearest >= 40) or DOUBTED in marks or subject.status == "unknown":
                    continue
                denied = subject.status == "absent" or (
                    bool(marks & {DENIED, SPOKEN_FOR}) and "not" not in cue.phrase.terms
                )
                start, end = self.tokens[cue.places[0]].start, self.tokens[cue.places[-1]].end
                yield (
                    Mention(
                        cue.phrase.finding,
                        "absent" if denied else "present",
                        start,
                        end,
                        "cue",
                        subject.weight,
                        places=cue.places,
                    ),
                    subject,
                )

    @staticmethod
    def _headed(cue: Match) -> Match:
        cue.head = cue.places[0]
        return cue
