"""Who the patient is: the writer, or someone they speak for."""

from itertools import pairwise

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.language import person
from cotc_graph_agent.language.context import COMPANION, DENIED, PAST, RELATIVE, SUPPOSED
from cotc_graph_agent.language.lexicon import lexicon
from cotc_graph_agent.language.mentions import Mention
from cotc_graph_agent.language.passage import Passage

_WRITER, _ANOTHER = ("i", "me", "my"), ("he", "she", "him", "his", "her")
_REACH = 12  # tokens


def _befalls(kb: KnowledgeBase, finding: int) -> bool:
    """ "My son drank bleach" and "my wife is pregnant and bleeding" are complaints, though no symptom is matched."""
    return bool(kb.of_kind("drug", "exposure")[finding]) or kb.find("pregnant") in kb.lineage(finding)


def _speaks_for_another(passage: Passage) -> bool:
    """ "My son has a fever": the text opens with someone else, and the writer has no symptom of their own."""
    tokens, marks = passage.tokens, passage.marks
    symptoms = [group[0].head for group in passage.groups if passage.is_symptom(group[0].phrase.finding)]
    symptoms = symptoms or [group[0].head for group in passage.groups if _befalls(passage.kb, group[0].phrase.finding)]
    if passage.topics or not symptoms:
        return False
    opening = tokens[: min(symptoms)]
    words = {token.word for token in opening}
    if words & {"family", "died"} or not any(token.term in passage.others for token in opening):
        return False
    theirs = {head for head in symptoms if marks[head] & {RELATIVE, COMPANION}}
    named = passage.text[tokens[0].start : tokens[0].end].endswith(("'s", "’s")) or tokens[0].term in passage.others
    if words & {"my", "our"}:
        introduced = bool(theirs) or any(token.word in _ANOTHER for token in tokens)
    else:
        introduced = named and min(symptoms) in theirs
    own = {
        token.sentence
        for token, following in pairwise(tokens)
        if (token.word == "i" and following.term in lexicon().grammar["own_verbs"])
        or (token.word == "my" and following.term in lexicon().sites)
    }
    return introduced and not any(
        tokens[head].sentence in own and head not in theirs and not _follows_another(passage, head) for head in symptoms
    )


def _follows_another(passage: Passage, head: int) -> bool:
    """ "I got home and he was wheezing", "she cannot grip my hand": the last person named is not the writer."""
    sentence = passage.tokens[head].sentence
    before = (t.word for t in reversed(passage.tokens[max(head - _REACH, 0) : head]) if t.sentence == sentence)
    return next((word for word in before if word in _WRITER or word in _ANOTHER), "i") in _ANOTHER


def _adopt_subject(passage: Passage) -> None:
    """The first person spoken of is the patient. Their own relatives ("his father") stay relatives."""
    adopted = False
    for place, token in enumerate(passage.tokens):
        if token.term in passage.others:
            adopted = (
                not {"his", "her"}.intersection(t.word for t in passage.tokens[max(place - 2, 0) : place])
                and token.word != "family"
            )
        if adopted:
            passage.marks[place] -= {RELATIVE, COMPANION}


def sick_contact(passage: Passage) -> Mention | None:
    """ "My husband has the flu" is no finding of his, but an exposure of the patient's."""
    finding, catching = passage.kb.find("sick_contact"), lexicon().grammar["catching"]
    for place, token in enumerate(passage.tokens):
        marks = passage.marks[place] if token.term in catching else set()
        if finding is not None and marks & {RELATIVE, COMPANION} and not marks & {DENIED, PAST, SUPPOSED}:
            passage.used.add(place)
            return Mention(finding, "present", token.start, token.end, places=(place,))
    return None


def read_person(passage: Passage, age: float | None, sex: str | None) -> None:
    proxy = _speaks_for_another(passage)
    if proxy:
        _adopt_subject(passage)
    for start, end, years in person.stated_ages(passage.text):
        places = passage.places(start, end)
        passage.used.update(places)
        if passage.reading.age is None and not any(passage.marks[p] & {RELATIVE, COMPANION} for p in places):
            passage.reading.age = years
            if age is None and person.is_rough_age(words := passage.text[start:end]):
                passage.reading.unread.append(f"{words} (taken as {years:g} years old)")
    passage.reading.age = age if passage.reading.age is None else passage.reading.age
    passage.reading.sex = sex or person.stated_sex(passage.text, proxy=proxy)
