"""How long the complaint has lasted, and what that says of qualifiers such as "chronic"."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from cotc_graph_agent.language import person
from cotc_graph_agent.language.context import COMPANION, PAST, RELATIVE, SUPPOSED
from cotc_graph_agent.language.lexicon import lexicon
from cotc_graph_agent.language.mentions import Mention
from cotc_graph_agent.language.passage import Passage

_NEIGHBOURS = 12  # mentions either side
_AROUND = 8  # tokens
_OPENING = 4  # sentences
_REPEATED = 0.6  # the weight of "chronic cough" beside "for months", which says much the same
_ACUTE, _CHRONIC = 14, 60  # days


class Stretch(NamedTuple):
    places: range
    days: float
    symptoms: list[Mention]  # what it is said of
    sure: bool
    flares: bool  # it dates a turn for the worse


def _stretches(passage: Passage) -> Iterator[Stretch]:
    kb, tokens, grammar = passage.kb, passage.tokens, lexicon().grammar
    named = [m for m in passage.reading.mentions if m.places and m.via != "cue"]
    named = sorted((m for m in named if kb.finding(m.finding).kind != "course"), key=lambda mention: mention.start)
    starts = [mention.start for mention in named]
    complaint = [m for m in named if m.status == "present" and passage.is_symptom(m.finding)][:1]
    for start, end, days in person.durations(passage.text, passage.reading.age):
        places = passage.places(start, end)
        if passage.marks[places[0]] & {PAST, RELATIVE, COMPANION, SUPPOSED} or places[-1] in passage.numeric:
            continue
        here, at = tokens[places[0]], bisect_left(starts, start)
        terms = {
            t.term for t in tokens[max(places[0] - _AROUND, 0) : places.stop + _AROUND] if t.segment == here.segment
        }
        window = named[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]
        near = [m for m in window if tokens[m.places[0]].sentence == here.sentence]
        near.sort(
            key=lambda m: (tokens[m.places[0]].segment != here.segment, min(abs(m.start - end), abs(m.end - start)))
        )
        symptoms = [m for m in near if m.status == "present" and passage.is_symptom(m.finding)]
        beside = bool(near) and any(tokens[place].segment == here.segment for place in near[0].places)
        of_symptom = bool(symptoms) and symptoms[0] is near[0]
        if terms & grammar["other_times"] and not (beside and of_symptom and "similar" not in terms):
            continue
        if of_symptom:
            sure = True
        elif not near or (not beside and terms & grammar["onsets"]):
            sure = bool(passage.topics or (complaint and complaint[0].start < start) or terms & grammar["onsets"])
        elif kb.finding(near[0].finding).kind == "exposure" and days < _CHRONIC and near[0].status == "present":
            sure = False  # "back pain after a fall two weeks ago" dates both, unless the text says more
        else:
            continue
        if any(m.start < start for m in symptoms):  # "a cold for a week, and fever" does not date the fever
            symptoms = [m for m in symptoms if m.start < start or tokens[m.places[0]].segment == here.segment]
        if sure or here.sentence < _OPENING:
            yield Stretch(places, days, symptoms or complaint, sure, "wors" in terms or "sudden" in terms)


def _lasting(passage: Passage, stretches: list[Stretch]) -> None:
    """A cough of three months is chronic, and a "persistent" one of twelve days is not."""
    kb, mentions, words = passage.kb, passage.reading.mentions, lexicon()
    own: dict[int, tuple[Mention, Stretch]] = {}
    for stretch in stretches:  # of several in a sentence, each symptom takes the nearest
        for symptom in stretch.symptoms:
            held = own.setdefault(id(symptom), (symptom, stretch))[1]
            at = symptom.places[0]
            if abs(stretch.places[0] - at) < abs(held.places[0] - at):
                own[id(symptom)] = symptom, stretch
    for key in words.lists["lasting"].fields:
        if (finding := kb.find(key)) is None:
            continue
        fitting = [(m, s) for m, s in own.values() if int(kb.qualifies[finding]) in kb.lineage(m.finding)]
        if not fitting:
            continue
        symptom, longest = max(fitting, key=lambda pair: pair[1].days)
        least = float(words.lists["lasting"].phrases(key)[0])
        if longest.days < least / 2:
            mentions[:] = [
                m
                for m in mentions
                if m.finding != finding
                or m.status != "present"
                or any(passage.tokens[place].term in words.grammar["long_standing"] for place in m.places)
            ]
        elif longest.days >= least and (
            stated := passage.mention(finding, symptom.places[0], longest.places, "number")
        ):
            stated.status, stated.weight = "present", stated.weight * _REPEATED
            mentions.append(stated)


def add_duration(passage: Passage) -> None:
    """The first stretch said of a symptom, unless a long illness has just taken a turn for the worse."""
    stretches = sorted(_stretches(passage), key=lambda stretch: not stretch.sure)
    if not stretches:
        return
    _lasting(passage, [stretch for stretch in stretches if stretch.sure])
    chosen = stretches[0]
    if chosen.days >= _CHRONIC:
        chosen = next((s for s in stretches if s.sure and s.flares and s.days < _ACUTE), chosen)
    passage.used.update(chosen.places)
    if (finding := passage.kb.find(f"lasts_{person.band(chosen.days)}")) is not None:
        start, end = passage.tokens[chosen.places[0]].start, passage.tokens[chosen.places[-1]].end
        passage.reading.mentions.append(Mention(finding, "present", start, end, "number"))
