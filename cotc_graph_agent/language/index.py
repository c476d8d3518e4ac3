"""Every written phrase of a knowledge base, filed under its rarest term."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from heapq import nlargest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.cache import Arrays, cached, content_hash, pack, unpack
from cotc_graph_agent.language.lexicon import lexicon, split_words
from cotc_graph_agent.resources import KB_DIR

SAY, CUE, NORMAL, FAMILY, ONTOLOGY = "say", "cue", "normal", "family", "ontology"
_COMMONEST, _EVERYDAY = 1500, 6000  # of our words; of English words


class Phrase(NamedTuple):
    role: str
    finding: int
    terms: tuple[str, ...]
    exact: tuple[str, ...]  # its stems in order, if it is quoted or has one term that says too little: "the runs"
    linked: bool  # it holds a word such as "with" or "when"
    words: tuple[str, ...]  # as written: they decide between phrases with the same terms


def written_phrases(kb: KnowledgeBase) -> Iterator[tuple[str, int, str]]:
    for number in range(len(kb.finding_ids)):
        finding = kb.finding(number)
        role = FAMILY if finding.kind == "family" else SAY if finding.key or finding.kind == "listed" else ONTOLOGY
        label = [finding.label] if role == SAY and finding.kind != "course" else []
        yield from ((role, number, text) for text in dict.fromkeys([*finding.say, *label]))
        yield from ((CUE, number, text) for text in finding.cues)
        yield from ((NORMAL, number, text) for text in finding.normal)


def _hash(word: str) -> int:
    return zlib.crc32(word.encode())


def _phrase(role: str, finding: int, text: str, capitals: set[str]) -> Phrase | None:
    words = lexicon()
    tokens = words.tokenize(text.lower() if role == ONTOLOGY else text, capitals)
    content = [token for token in tokens if token.term not in words.weightless]
    terms = tuple(token.term for token in content)
    if role == ONTOLOGY and ("denies" in terms or (len(terms) == 1 and terms[0] in words.grammar["everyday"])):
        return None
    if text.startswith('"') and terms:
        stems = tuple(token.stems for token in tokens)
        return Phrase(role, finding, terms, stems, False, tuple(token.word for token in content))
    # Cues are loose, unless their one term is as empty as the "coming" of "felt it coming".
    loose = role == CUE and not set(terms) <= words.grammar["framing"] - words.grammar["time_units"]
    if len(set(terms)) == 1 and not loose and (len(tokens) > 1 or terms[0] in words.grammar["vague"]):
        if role == ONTOLOGY and terms[0] in words.grammar["vague"]:
            return None
        return Phrase(role, finding, terms[:1], tuple(token.stems for token in tokens), False, (content[0].word,))
    linked = any(token.term in words.links for token in tokens)
    return Phrase(role, finding, terms, (), linked, tuple(token.word for token in content)) if terms else None


def _build(kb: KnowledgeBase) -> Arrays:
    from spellchecker import SpellChecker

    words, english = lexicon(), SpellChecker().word_frequency.dictionary
    written = list(written_phrases(kb))
    own = [text for role, _, text in written if role != ONTOLOGY]
    capitals = {word for text in own for word in re.findall(r"\b[A-Z]{2,5}\b", text) if word.lower() in english}
    capitals -= {"NO", "OR", "AND", "BP"}
    phrases = {phrase for role, number, text in written if (phrase := _phrase(role, number, text, capitals))}
    counts = Counter(term for phrase in phrases for term in phrase.terms)
    filed = defaultdict(list)
    for role, number, terms, exact, linked, as_written in sorted(phrases):
        lists = "|".join(map(" ".join, (terms, exact, as_written)))
        filed[min(terms, key=counts.__getitem__)].append(f"{role}|{number}|{linked:d}|{lists}")
    spellings = Counter(token.word for text in own for token in split_words(text) if token.word.isalpha())
    spellings.update(
        word for name in words.lists["same"].fields for word in words.lists["same"].phrases(name) if word.isalpha()
    )
    known = {*english, *spellings, *(token.word for _, _, text in written for token in split_words(text))}
    everyday = {words.term(word) for word in nlargest(_EVERYDAY, english, english.__getitem__)}
    findings = (kb.finding(number) for number in range(len(kb.finding_ids)))
    labels = (finding.label for finding in findings if finding.key and finding.kind in ("symptom", "sign"))
    named = Counter(token.term for label in labels for token in words.tokenize(label))
    clinical = {term for term, times in named.items() if times > 3} | words.sites | words.grammar["needing_site"]
    return {
        "phrases": pack({term: "\t".join(entries) for term, entries in filed.items()}),
        "capitals": pack(sorted(capitals)),
        "spellings": pack([word for word, _ in spellings.most_common() if len(word) > 3]),
        "everyday": pack(sorted(everyday - clinical)),
        "plain": pack(sorted(everyday | words.sites)),
        "known": np.unique(np.array([_hash(word) for word in known], np.uint32)),
    }


def language_key(kb: KnowledgeBase) -> str:
    """Changes with the base, the word lists, and the code that compiles either."""
    package = Path(__file__).parents[1]
    code = sorted([*package.glob("language/*.py"), *package.glob("knowledge/*.py")])
    return kb.derived("language key", lambda: content_hash([KB_DIR / "words.kb", *code], kb.sha256))


class PhraseIndex:
    def __init__(self, kb: KnowledgeBase) -> None:
        self._arrays = cached("phrases", language_key(kb), lambda: _build(kb))
        self._filed: dict[str, str] = unpack(self._arrays["phrases"])
        self.capitals = frozenset(unpack(self._arrays["capitals"]))
        self.under = lru_cache(20_000)(self._under)
        self.respell = lru_cache(20_000)(self._respell)

    def _under(self, term: str) -> list[Phrase]:
        entries = (entry.split("|") for entry in self._filed[term].split("\t")) if term in self._filed else ()
        return [
            Phrase(role, int(number), tuple(terms.split()), tuple(exact.split()), linked == "1", tuple(words.split()))
            for role, number, linked, terms, exact, words in entries
        ]

    def __iter__(self) -> Iterator[Phrase]:
        return (phrase for term in self._filed for phrase in self._under(term))

    def meaning(self, *terms: str) -> int | None:
        """The finding that has a phrase of just these terms."""
        phrases = (phrase for term in terms for phrase in self.under(term))
        fitting = [p for p in phrases if p.role == SAY and not p.linked and sorted(p.terms) == sorted(terms)]
        return min(fitting, key=lambda p: p.words != p.terms).finding if fitting else None

    @cached_property
    def everyday(self) -> frozenset[str]:
        """Common English terms that say nothing clinical by themselves."""
        return frozenset(unpack(self._arrays["everyday"]))

    @cached_property
    def plain(self) -> frozenset[str]:
        """Common English terms, clinical or not."""
        return frozenset(unpack(self._arrays["plain"]))

    @cached_property
    def _spellings(self) -> list[str]:
        return unpack(self._arrays["spellings"])

    @cached_property
    def _common(self) -> frozenset[str]:
        return frozenset(self._spellings[:_COMMONEST]) | {"is", "his", "her", "was", "has", "can", "and", "the"}

    def _is_known(self, word: str) -> bool:
        known = self._arrays["known"]
        return bool(known[min(int(known.searchsorted(np.uint32(_hash(word)))), len(known) - 1)] == _hash(word))

    def _respell(self, word: str) -> str:
        """Mend a word that is neither English nor ours, when one of ours is a slip away."""
        if len(word) < 5 or not word.isalpha() or self._is_known(word):
            return word
        if word.endswith(("ing", "ed")) and lexicon().stem(word) in self._filed:  # "stenting" is not "stunting"
            return word
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        near = process.extract(word, self._spellings, scorer=OSA.distance, score_cutoff=1 + (len(word) > 9))
        near = [(other, slips, rank) for other, slips, rank in near if other[0] == word[0] and not opposed(word, other)]
        best = [other for other, slips, _ in near if slips == near[0][1]]
        if not best:  # two of our words run together
            halves = ((word[:at], word[at:]) for at in range(2, min(len(word) - 3, 16)))
            return next((" ".join(pair) for pair in halves if self._common.issuperset(pair)), word)
        return word if any(opposed(best[0], other) for other in best) else best[0]


@cache
def _opposites() -> tuple[list[list[str]], set[frozenset[str]]]:
    words = lexicon()
    prefixes, pairs = (
        [pair.split() for pair in words.lists["opposites"].phrases(name)] for name in ("prefixes", "words")
    )
    return prefixes + [pair[::-1] for pair in prefixes], {frozenset(map(words.term, pair)) for pair in pairs}


def opposed(one: str, other: str) -> bool:
    """Whether two terms are opposites, such as hyper- and hypo-."""
    prefixes, pairs = _opposites()
    return frozenset((one, other)) in pairs or any(one.startswith(a) and other.startswith(b) for a, b in prefixes)


def phrase_index(kb: KnowledgeBase) -> PhraseIndex:
    return kb.derived("phrases", lambda: PhraseIndex(kb))
