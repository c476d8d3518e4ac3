"""The findings that a passage's numbers state: measurements and quantities."""

from collections.abc import Iterator

from cotc_graph_agent.language.context import COMPANION, PAST, RELATIVE, SUPPOSED
from cotc_graph_agent.language.measurements import states
from cotc_graph_agent.language.mentions import Mention
from cotc_graph_agent.language.passage import PAST_WEIGHT, Passage
from cotc_graph_agent.language.quantities import preceding_illnesses, quantities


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
    text = passage.text
    for key, start, end, present in (*quantities(text), *preceding_illnesses(text)):
        places, finding = passage.places(start, end), kb.find(key)
        if finding is not None and (mention := passage.mention(finding, places[0], places, "number")):
            mention.status = mention.status if present else "absent"
            stated |= dict.fromkeys(places, mention)
    passage.numeric.update(stated)
    passage.used.update(stated)
    mentions[:] = [mention for mention in mentions if not all(place in stated for place in mention.places)]
    mentions += {id(mention): mention for mention in stated.values()}.values()
