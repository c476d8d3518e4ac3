"""The words that no written phrase covers: near matches, a model's picks, and what stays unread."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from cotc_graph_agent.language.context import COMPANION, RELATIVE, SUPPOSED
from cotc_graph_agent.language.index import phrase_index
from cotc_graph_agent.language.lexicon import lexicon
from cotc_graph_agent.language.model import AskModel, picked
from cotc_graph_agent.language.passage import Passage
from cotc_graph_agent.language.similar import similar_index

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

_SURE, _WORTH_ASKING = 0.86, 0.72  # similarities
_MOST_LEFTOVERS = 40
_AROUND = 6  # tokens
# Word lists that are not grammar alone.
_MEANINGFUL = (
    "inert",
    "located",
    "needing_site",
    "pain_like",
    "inner_sites",
    "other_times",
    "long_standing",
    "particles",
    "noises",
    "breathing",
)
_ROOT = 5  # letters


def _same_words(written: Sequence[str], phrase: Sequence[str]) -> bool:
    """Shared trigrams mislead, so each of the phrase's words must have its root in the text."""
    return {term[:_ROOT] for term in phrase} <= {term[:_ROOT] for term in written}


def _leftovers(passage: Passage) -> list[list[int]]:
    """The content words of each segment in which nothing was read."""
    words = lexicon()
    grammatical = words.weightless.union(*(terms for name, terms in words.grammar.items() if name not in _MEANINGFUL))
    grammatical -= words.sites
    segments = (list(places) for _, places in groupby(range(len(passage.tokens)), lambda p: passage.tokens[p].segment))
    unread = (
        [p for p in places if passage.tokens[p].term not in grammatical and passage.tokens[p].term.isalpha()]
        for places in segments
        if not passage.used.intersection(places)
    )
    return [places for places in unread if places and not passage.marks[places[0]] & {RELATIVE, COMPANION, SUPPOSED}]


def _worth_showing(passage: Passage, places: list[int]) -> bool:
    """Beside findings that were read, "four" and "kitchen porter" are noise. With none read, nothing is."""
    everyday = phrase_index(passage.kb).everyday
    tokens = (passage.tokens[place] for place in places)
    return not passage.reading.mentions or any(
        token.term not in everyday and (len(token.word) > 2 or not token.word.isascii()) for token in tokens
    )


def _whole(passage: Passage, places: list[int]) -> str:
    """The words with the rest of their segment, so that "no pus" is not shown as "pus"."""
    tokens, words = passage.tokens, lexicon()
    near = range(max(places[0] - _AROUND, 0), min(places[-1] + _AROUND + 1, len(tokens)))
    segment = (tokens[p] for p in near if tokens[p].segment == tokens[places[0]].segment)
    kept = [t for t in segment if t.term not in words.weightless and t.term not in words.grammar["turns"]]
    return passage.text[kept[0].start : kept[-1].end]


def read_leftovers(passage: Passage, embeddings: "Embeddings | None", ask_model: AskModel | None) -> None:
    leftovers = _leftovers(passage)
    texts = [passage.text[passage.tokens[places[0]].start : passage.tokens[places[-1]].end] for places in leftovers]
    if not leftovers:
        return
    terms = [[passage.tokens[place].term for place in places] for places in leftovers[:_MOST_LEFTOVERS]]
    candidates = similar_index(passage.kb, embeddings).candidates(texts[:_MOST_LEFTOVERS], terms)
    picks: dict[int, str] = {}
    if ask_model and any(candidates):
        offers = [
            {passage.kb.finding_ids[c.finding]: passage.kb.finding(c.finding).label for c in near}
            for near in candidates
        ]
        picks = picked(texts[:_MOST_LEFTOVERS], offers, ask_model)
    for place, places in enumerate(leftovers):
        near = candidates[place] if place < len(candidates) else []
        mention = None
        # By meaning, a lone "leg" is close to every phrase about legs, so a phrase may not say more than the words do.
        near = [c for c in near if (len(c.terms) <= len(places) if embeddings else _same_words(terms[place], c.terms))]
        if len(places) == 1:  # the phrases have turned this word down already: "shocked" is not "shock"
            near = [c for c in near if list(c.terms) != terms[place]]
        if place in picks:
            mention = passage.mention(passage.kb.finding_ids.index(picks[place]), places[0], places, "model")
        elif near and near[0].similarity >= _WORTH_ASKING:
            mention = passage.mention(near[0].finding, places[0], places, "similar")
            if mention and (near[0].similarity < _SURE or len(near[0].terms) > len(places)):
                mention.doubtful, mention.status = mention.status != "absent", "unknown"
        if mention and (mention.status != "unknown" or mention.doubtful):
            passage.reading.mentions.append(mention)
        if (not mention or mention.status == "unknown") and _worth_showing(passage, places):
            passage.reading.unread.append(_whole(passage, places))
