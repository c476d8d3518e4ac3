"""From a text to findings: written phrases, numbers, qualifiers, and near matches for the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.language.context import RELATIVE, TRIGGER
from cotc_graph_agent.language.doses import overdose
from cotc_graph_agent.language.duration import add_duration
from cotc_graph_agent.language.index import CUE, FAMILY, NORMAL, ONTOLOGY, phrase_index
from cotc_graph_agent.language.leftovers import read_leftovers
from cotc_graph_agent.language.lexicon import lexicon
from cotc_graph_agent.language.matching import Match, choose
from cotc_graph_agent.language.mentions import Mention, Reading
from cotc_graph_agent.language.model import AskModel
from cotc_graph_agent.language.numbers import add_quantities, measured_mentions
from cotc_graph_agent.language.passage import Passage
from cotc_graph_agent.language.qualifiers import Binder, hurts
from cotc_graph_agent.language.sites import Sites
from cotc_graph_agent.language.subject import read_person, sick_contact

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

_PAIN = "HP:0012531"
_PLAIN_WEIGHT = 0.9  # so that HPO's "cutting" and "nail biting" raise no red flag
_CHILDHOOD, _ADULTHOOD = 8, 18  # years


@dataclass(frozen=True)
class Reader:
    kb: KnowledgeBase
    embeddings: "Embeddings | None" = None
    ask_model: AskModel | None = None

    def read(
        self, text: str, *, age: float | None = None, sex: str | None = None, topics: Sequence[int] = ()
    ) -> Reading:
        """`topics` are the present findings of earlier turns, the most salient first."""
        passage = Passage(self.kb, text, topics)
        reading = passage.reading
        read_person(passage, age, sex)
        reading.mentions += filter(None, _phrase_mentions(passage))
        reading.mentions += filter(None, [overdose(passage)])
        add_quantities(passage)
        reading.mentions += filter(None, list(_siteless_in_pregnancy(passage)))
        _add_described(passage)
        reading.mentions += measured_mentions(passage)
        add_duration(passage)
        reading.mentions += filter(None, [_unbearable_pain(passage), _siteless_pain(passage), sick_contact(passage)])
        read_leftovers(passage, self.embeddings, self.ask_model)
        reading.mentions = [m for m in reading.mentions if not _someone_elses(self.kb, m.finding, reading.age)]
        reading.mentions = _reconciled(self.kb, sorted(reading.mentions, key=lambda mention: mention.start))
        return reading


def _is_trigger(passage: Passage, match: Match) -> bool:
    """The cough of "worse on coughing" is no symptom."""
    if len(match.places) > 1 or passage.kb.finding(match.phrase.finding).kind not in ("symptom", "sign"):
        return False
    before = [token.word for token in passage.tokens[max(match.head - 2, 0) : match.head]]
    return (
        TRIGGER in passage.marks[match.head]
        or before == ["when", "i"]
        or (before[-1:] in (["on"], ["when"]) and passage.tokens[match.head].word.endswith("ing"))
    )


def _narrower_terms(passage: Passage, group: list[Match]) -> Iterator[Mention | None]:
    """Our histories and tests are broad classes. A member named by its HPO name, "hiatal hernia", is kept too."""
    kb, best = passage.kb, group[0]
    if best.phrase.role != ONTOLOGY and kb.finding(best.phrase.finding).kind in ("history", "test"):
        known = kb.related[best.phrase.finding].tolist()
        named = (m for m in group if m.phrase.role == ONTOLOGY and m.cost <= 0 and m.phrase.finding not in known)
        yield from (passage.mention(m.phrase.finding, m.head, m.places) for m in islice(named, 1))


def _unbearable_pain(passage: Passage) -> Mention | None:
    """It is a warning even when its site was not understood."""
    finding, tokens = passage.kb.find("pain_unbearable"), passage.tokens
    places = (p for p, token in enumerate(tokens) if token.term in lexicon().grammar["unbearable"])
    painful = {token.sentence for token in tokens if token.term == "pain"}
    loose = next((p for p in places if p not in passage.used and tokens[p].sentence in painful), None)
    return None if finding is None or loose is None else passage.mention(finding, loose, [loose])


def _siteless_pain(passage: Passage) -> Mention | None:
    """ "The pain" means a pain already named. Failing one, it has no site, or in early pregnancy the pelvis."""
    kb, present = passage.kb, {m.finding for m in passage.reading.mentions if m.status == "present"}
    early = not present.isdisjoint(map(kb.find, ("pregnant_early", "pregnancy_test_positive")))
    finding = kb.find("pelvic_pain" if early else _PAIN)
    if finding is None or any(hurts(kb, f) for f in (*passage.topics, *(m.finding for m in passage.reading.mentions))):
        return None
    loose = (p for p, token in enumerate(passage.tokens) if token.word == "pain" and p not in passage.used)
    return next((passage.mention(finding, place, [place]) for place in loose), None)


def _siteless_in_pregnancy(passage: Passage) -> Iterator[Mention | None]:
    """ "I am pregnant and bleeding" needs no site."""
    kb, meanings = passage.kb, lexicon().lists["in_pregnancy"]
    present = (*passage.topics, *(m.finding for m in passage.reading.mentions if m.status == "present"))
    if all({kb.find("pregnant"), kb.find("postpartum")}.isdisjoint(kb.lineage(finding)) for finding in present):
        return
    named = {word: kb.find(key) for key in meanings.fields for word in meanings.phrases(key)}
    for place, token in enumerate(passage.tokens):
        if place not in passage.used and (finding := named.get(token.word)) is not None:
            passage.used.add(place)
            yield passage.mention(finding, place, [place])


def _phrase_mentions(passage: Passage) -> Iterator[Mention | None]:
    normal = {
        (place, m.phrase.finding) for g in passage.groups if g[0].phrase.role == NORMAL for m in g for place in m.places
    }
    for group in passage.groups:
        best = group[0]
        if best.phrase.role == NORMAL:
            for match in group:
                mention = passage.mention(match.phrase.finding, match.head, match.places)
                if match.phrase.role == NORMAL and mention and mention.status == "present":
                    mention.status = "absent"
                    yield mention
        elif not _is_trigger(passage, best) and not any((p, best.phrase.finding) in normal for p in best.places):
            equals = [m.phrase.finding for m in group if m.phrase.role == best.phrase.role and m.merit == best.merit]
            mention = passage.mention(max(equals, key=passage.kb.base.__getitem__), best.head, best.places)
            if (
                mention
                and best.phrase.role == ONTOLOGY
                and phrase_index(passage.kb).plain.issuperset(best.phrase.terms)
            ):
                mention.weight *= _PLAIN_WEIGHT
            yield mention
            yield from _narrower_terms(passage, group)
    of_relatives = (
        m
        for m in passage.matches
        if m.phrase.role == FAMILY and (RELATIVE in passage.marks[m.places[-1]] or passage.names_another(m.places))
    )
    for group in choose(of_relatives, set()):
        passage.used.update(group[0].places)
        yield passage.mention(group[0].phrase.finding, group[0].places[-1], group[0].places)


def _add_described(passage: Passage) -> None:
    """Qualifiers first: only a word that describes no symptom is a symptom of its own, with qualifiers in turn."""
    mentions = passage.reading.mentions
    lesions = list(Sites(passage).skin_lesions())
    mentions += lesions
    passage.used.update(place for lesion in lesions for place in lesion.places)
    _add_qualifiers(passage, passage.numeric)
    if placed := list(Sites(passage).placed_symptoms()):
        spent = {place for mention in mentions if mention.via == "cue" for place in mention.places}
        mentions += placed
        _add_qualifiers(passage, passage.numeric | spent)
    mentions += filter(None, list(Sites(passage).denied_troubles()))


def _painless(passage: Passage, spent: set[int]) -> Iterator[Match]:
    """A bare "no pain" or "it does not hurt" is the cue "painless"."""
    tokens, words = passage.tokens, lexicon()
    for place, token in enumerate(tokens[1:-1], 1):
        bare = token.term == "pain" and tokens[place - 1].term == "not" and tokens[place + 1].term in ",.;\n"
        if bare and place not in passage.used and place not in spent:
            for phrase in phrase_index(passage.kb).under(words.term("painless")):
                if phrase.role == CUE and len(phrase.terms) == 1:
                    yield Match(phrase._replace(terms=("not", "pain")), (place - 1, place), 0, False)


def _add_qualifiers(passage: Passage, spent: set[int]) -> None:
    mentions = passage.reading.mentions
    cues = [m for m in passage.matches if m.phrase.role == CUE and spent.isdisjoint(m.places)]
    measured = {passage.places(m.start, m.end).stop + 1 for m in passage.measured if m.analyte.key != "temperature"}
    cues = [cue for cue in cues if cue.places[0] not in measured]  # "saturation 95% at rest" describes no symptom
    cues += _painless(passage, spent)
    bound = list(Binder(passage.kb, passage.context, mentions, passage.topics).qualifiers(cues))
    narrowed = {id(subject) for _, subject in bound if subject.status == "absent"}
    mentions[:] = [m for m in mentions if id(m) not in narrowed]  # "no severe headache" leaves a mild one open
    for qualifier, _ in bound:
        mentions.append(qualifier)
        passage.used.update(qualifier.places)


def _someone_elses(kb: KnowledgeBase, finding: int, age: float | None) -> bool:
    """In a small child's story, the pregnancy is the mother's. In an adult's, the colic is the baby's."""
    if age is None:
        return False
    bands = (member.ages for member in map(kb.finding, kb.lineage(finding)) if member.ages)
    return any(age < _CHILDHOOD <= youngest or oldest <= _ADULTHOOD < age for youngest, oldest in bands)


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
