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


def diseases_named(kb: KnowledgeBase, name: str) -> list[int]:
    """The disease of that name, then the members of a family of that name.

    Failing those, a name with one more qualifier than ours ("recurrent gout") means ours.
    """
    index = kb.derived("names", lambda: _index(kb))
    variants = (name, re.sub(r"\(.*?\)", "", name), *re.findall(r"\((.*?)\)", name))
    for variant in variants:
        exact = [number for number in [kb.find_disease(variant.strip())] if number is not None]
        if found := exact + index.get(_words(variant), []):
            return list(dict.fromkeys(found))
    words = _words(variants[1])
    return list(dict.fromkeys(n for word in sorted(words) if len(words) > 1 for n in index.get(words - {word}, [])))
