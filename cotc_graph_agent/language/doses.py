"""An overdose that is told only as an amount: "she took two strips of her antidepressants"."""

import re

from cotc_graph_agent.language import person
from cotc_graph_agent.language.lexicon import lexicon
from cotc_graph_agent.language.mentions import Mention
from cotc_graph_agent.language.passage import Passage

_TOO_MANY, _A_STRENGTH = 10, 200  # tablets; from the second on, "400 ibuprofen" is in milligrams
_NAMED_WITHIN = 4  # tokens between the amount and what was taken
_PACK = r"(?:strip|packet|pack|box|bottle|tub|jar|sleeve|blister pack)"
_TAKEN = re.compile(
    r"\b(?:took|taken|swallowed|ingested|ate|eaten|drank|drunk|downed|necked|popped)"
    r"(?: (?:about|around|maybe|roughly|nearly|over|like|at least|up to|probably))? "
    rf"(?:(?P<count>{person.COUNT})\b(?! ?(?:{_PACK}|m[cgl]|milli|micro|unit|iu\b|g\b|%|min|hour|day|week|month|year))"
    rf"|(?:an?|the|my|his|her|half an?|half the|most of an?|most of the|{person.COUNT})"
    rf" (?:whole |entire |full )?{_PACK}(?:e?s)?"
    r"|(?:an? |two )?(?:hand|fist)fuls?|a (?:bunch|load|month['’]?s worth|week['’]?s worth)|loads|dozens|way too many)"
    r"(?![\w.,]\d|\w)",
    re.I,
)
_SPREAD_OUT = re.compile(
    r"[^.\n]{0,50}?\b(?:(?:over|in|during|for) (?:the |a |about )?(?:last |past |\w+ )?(?:days|week|month|year)"
    r"|(?:a|per|this|last) (?:week|month|year)|as prescribed|course|so far|with me|on holiday"
    r"|(?:back|them) to|to the (?:pharmacy|chemist|doctor))",
    re.I,
)


def overdose(passage: Passage) -> Mention | None:
    kb, finding = passage.kb, passage.kb.find("drug_overdose")
    if finding is None:
        return None
    named = (group[0] for group in passage.groups)  # whoever's they are: "20 of my mum's amitriptyline"
    drugs = {match.places[-1] for match in named if kb.finding(match.phrase.finding).kind == "drug"}
    for match in _TAKEN.finditer(passage.text):
        ordinary = match["count"] and not _TOO_MANY <= person.count(match["count"]) < _A_STRENGTH
        if ordinary or _SPREAD_OUT.match(passage.text, match.end()):
            continue
        amount = passage.places(*match.span())
        for place in range(amount.stop, min(amount.stop + _NAMED_WITHIN, len(passage.tokens))):
            token = passage.tokens[place]
            if token.segment != passage.tokens[amount[-1]].segment or token.term in lexicon().links:
                break
            if place in drugs or token.term in lexicon().grammar["pills"]:
                places = range(amount.start, place + 1)
                passage.used.update(places)
                return passage.mention(finding, amount.start, places, "number")
    return None
