"""From a diagnosis as someone wrote it to the diseases that it can mean."""

import re
from collections import defaultdict

import numpy as np

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.schema import name_key

_GENERIC = set(name_key("disease disorder syndrome infection acute primary idiopathic of the due to").split())


def _words(name: str) -> frozenset[str]:
    return frozenset(name_key(name).split()) - _GENERIC


def _index(kb: KnowledgeBase) -> dict[frozenset[str], list[int]]:
    index = defaultdict(list)
    for number in np.flatnonzero(~kb.rare).tolist():
        disease = kb.disease(number)
        for words in set(map(_words, (disease.name, *disease.synonyms, *disease.broader, *disease.includes))):
            index[words].append(number)
    return dict(index)


def _spellings(name: str) -> list[str]:
    """ "Flu (influenza)" also goes by each of its parts."""
    return [part.strip() for part in (name, re.sub(r"\(.*?\)", "", name), *re.findall(r"\((.*?)\)", name))]


def is_named(kb: KnowledgeBase, disease: int, name: str) -> bool:
    """Whether this is a name of that very disease. What is in brackets must be one too, or an abbreviation."""
    whole, bare, *asides = _spellings(name)
    parts = [bare, *(aside for aside in asides if not aside.isupper())]
    return kb.find_disease(whole) == disease or all(kb.find_disease(part) == disease for part in parts)


def diseases_named(kb: KnowledgeBase, name: str) -> list[int]:
    """The disease of that name, with the members of a family of that name.

    Failing those, the disease that includes it, or whose name has one qualifier less ("gout" for "recurrent gout").
    """
    index = kb.derived("names", lambda: _index(kb))
    for spelling in _spellings(name):
        near = index.get(_words(spelling), [])
        family = [number for number in near if name_key(spelling) in map(name_key, kb.disease(number).broader)]
        exact = [number for number in [kb.find_disease(spelling)] if number is not None]
        if found := exact + family or near:
            return list(dict.fromkeys(found))
    words = _words(_spellings(name)[1])
    return list(dict.fromkeys(n for word in sorted(words) if len(words) > 1 for n in index.get(words - {word}, [])))
