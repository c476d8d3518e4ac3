"""The findings that a passage's numbers state: measurements, quantities, and how long the complaint has lasted."""

from bisect import bisect_left
from collections.abc import Iterator

from cotc_graph_agent.language import person
from cotc_graph_agent.language.context import COMPANION, PAST, RELATIVE, SUPPOSED
from cotc_graph_agent.language.measurements import states
from cotc_graph_agent.language.mentions import Mention
from cotc_graph_agent.language.passage import PAST_WEIGHT, Passage
from cotc_graph_agent.language.quantities import overdoses, preceding_illnesses, quantities

_NEIGHBOURS = 12  # mentions either side


def measured_mentions(passage: Passage) -> Iterator[Mention]:
    reading = passage.reading
    for measurement in passage.measured:
        analyte, words = measurement.analyte, passage.text[measurement.start : measurement.end]
        marks = passage.marks[passage.places(measurement.start, measurement.end)[-1]]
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
            if (finding := passage.kb.find(key)) is not None:
                is_fever = analyte.key == "temperature" and status == "present"  # the one that can have a duration
                weight = PAST_WEIGHT if PAST in marks else 1.0
                yield Mention(
                    finding,
                    "present" if status == "present" else "absent",
                    measurement.start,
                    measurement.end,
                    "number",
                    weight,
                    places=tuple(passage.places(measurement.start, measurement.end)) if is_fever else (),
                )


def add_quantities(passage: Passage) -> None:
    """A number outweighs the loose phrases inside its words: "last period" alone does not make it late."""
    kb, mentions = passage.kb, passage.reading.mentions
    stated: dict[int, Mention] = {}
    text, drugs = passage.text, {m.start for m in mentions if kb.finding(m.finding).kind == "drug"}
    for key, start, end, present in (*quantities(text), *preceding_illnesses(text), *overdoses(text, drugs)):
        places, finding = passage.places(start, end), kb.find(key)
        if finding is not None and (mention := passage.mention(finding, places[0], places, "number")):
            mention.status = mention.status if present else "absent"
            stated |= dict.fromkeys(places, mention)
    passage.numeric.update(stated)
    passage.used.update(stated)
    mentions[:] = [mention for mention in mentions if not all(place in stated for place in mention.places)]
    mentions += {id(mention): mention for mention in stated.values()}.values()


def duration(passage: Passage) -> Mention | None:
    """The first stretch of time that is said of a symptom."""
    kb, tokens = passage.kb, passage.tokens
    named = [
        m for m in passage.reading.mentions if m.places and m.via != "cue" and kb.finding(m.finding).kind != "course"
    ]
    named.sort(key=lambda mention: mention.start)
    starts = [mention.start for mention in named]
    first_symptom = next((m.start for m in named if passage.is_symptom(m.finding)), len(passage.text))
    for start, end, band in person.durations(passage.text):
        places, finding = passage.places(start, end), kb.find(f"lasts_{band}")
        if (
            finding is None
            or passage.marks[places[0]] & {PAST, RELATIVE, COMPANION, SUPPOSED}
            or places[-1] in passage.numeric
        ):
            continue
        here, at = tokens[places[0]], bisect_left(starts, start)
        near = named[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]
        nearest = min(
            (m for m in near if tokens[m.places[0]].sentence == here.sentence),
            key=lambda m: (tokens[m.places[0]].segment != here.segment, min(abs(m.start - end), abs(m.end - start))),
            default=None,
        )
        if (
            nearest.status == "present" and passage.is_symptom(nearest.finding)
            if nearest
            else passage.topics or first_symptom < start
        ):
            passage.used.update(places)
            return Mention(finding, "present", start, end, "number")
    return None
