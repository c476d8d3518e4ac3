"""Splitting text into tokens, and bringing each word to the term that phrases are matched on."""

import re
import threading
import unicodedata
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from Stemmer import Stemmer

from cotc_graph_agent.knowledge.stanzas import read_stanzas
from cotc_graph_agent.resources import KB_DIR

_PIECE = re.compile(
    r"[\u3400-\u9fff]|\d+(?:[.,/]\d+)*|[^\W\d_\u3400-\u9fff]+\d*(?:['’][a-zA-Z]{1,2}\b)?|[.!?;\n,:()/&。，]"
)
_SEAM = re.compile(r"(?:(?<=[A-Za-z][a-z]{3})|(?<=[A-Z]{3}))(?=[A-Z][a-z]{2})")
_SCORE = re.compile(r"([1-9]|10)(?:/10| out of (?:10|ten))(?!\S)")
_SENTENCE_ENDS = set(".!?;\n。")
_PAUSES = set(",()/&，")
_SHORTENED = {"dr", "mr", "mrs", "ms", "vs", "approx", "e", "g", "h"}  # a full stop after these ends nothing
_CONTRACTED = {"m": "am", "ve": "have", "re": "are", "ll": "will", "d": "had"}
_BARE_NEGATIVE = re.compile(r"(do|does|did|is|was|are|were|have|has|had|could|would|ca|wo)n['’]?t|(can)not")
_BRITISH = re.compile(
    r"(?<=[hn])ae(?=m)|(?<=[cpkm])ae(?=[cdm])|^oe(?=[ds])|(?<=[hn])oe(?=a)|(?<=f)oe(?=t)|(?<=n)ae(?=[sc])|(?<=r)ae(?=[smn])"
)
_OUR = re.compile(r"(?<=\w{3})our(?=s?$|ed$|less$|ation$)|(?<=^od)our")
_ISE = re.compile(r"(?<=\w{3}[ln])is(?=ed$|ation$)")


@dataclass(slots=True)
class Token:
    term: str
    word: str  # as written, in lower case and respelled
    start: int
    end: int
    sentence: int = 0
    segment: int = 0  # pauses and conjunctions divide a sentence into segments
    stems: str = ""  # before equivalents were put in


def _pieces(text: str) -> Iterator[tuple[str, int, int]]:
    """Pasted notes lose their line breaks, as in "ObesityAsthma": those are put back."""
    for match in _PIECE.finditer(text):
        start = match.start()
        if len(match[0]) > 7 and not match[0][1:].islower():
            for seam in _SEAM.finditer(text, start, match.end()):
                yield text[start : seam.start()], start, seam.start()
                yield "\n", seam.start(), seam.start()
                start = seam.start()
        yield text[start : match.end()], start, match.end()


def split_words(text: str) -> list[Token]:
    """Words and punctuation, with contractions spelled out. `term` holds the original case."""
    tokens = []
    for written, start, end in _pieces(text):
        word = (
            written.lower() if written.isascii() else unicodedata.normalize("NFKC", written).lower().replace("’", "'")
        )
        if word[-1] != "t" and "'" not in word and word[:2] not in ("im", "no"):  # most words, quickly
            tokens.append(Token(written, word, start, end))
            continue
        if negative := _BARE_NEGATIVE.fullmatch(word):
            verb = negative[1] or negative[2]
            parts = [{"ca": "can", "wo": "will"}.get(verb, verb), "not"]
        elif "'" in word:
            head, _, tail = word.partition("'")
            is_verb = tail == "s" and head in ("it", "that", "he", "she", "there", "what")
            parts = [head, "is"] if is_verb else [head, _CONTRACTED[tail]] if tail in _CONTRACTED else [head]
        elif word.startswith("non") and len(word) > 7:
            parts = ["non", word[3:]]
        else:
            parts = ["i", "am"] if word == "im" else [word]
        tokens += [Token(written if parts == [word] else part, part, start, end) for part in parts]
    return tokens


def _score(words: list[Token], at: int) -> tuple[int, str] | None:
    """A score out of ten: how many words it takes, and the word that it stands for."""
    score = _SCORE.match(" ".join(word.word for word in words[at : at + 4]))
    if not score:
        return None
    return score[0].count(" ") + 1, "severe" if int(score[1]) >= 7 else "mild" if int(score[1]) <= 3 else "moderate"


class Lexicon:
    def __init__(self) -> None:
        self.lists = {stanza.key: stanza for stanza in read_stanzas(KB_DIR / "words.kb")}
        self._literal = set(self.lists["literal"].phrases("words"))
        self._stemmer, self._lock = Stemmer("english", 0), threading.Lock()  # the stemmer keeps state
        self.stem = lru_cache(50_000)(self._stem)
        self._same: dict[tuple[str, ...], list[str]] = {}
        for name in self.lists["same"].fields:
            for phrase in self.lists["same"].phrases(name):
                stems = tuple(self.stem(token.word) for token in split_words(phrase))
                self._same[stems] = ["cannot"] if name == "cannot" else [self.stem(part) for part in name.split("_")]
        self._longest = {stems[0]: len(stems) for stems in sorted(self._same, key=len)}
        self.grammar = {name: self.terms_of("grammar", name) for name in self.lists["grammar"].fields}
        self.inert, self.new_statement, self.locating, self.not_done, self.list_items = (  # as written, not as terms
            frozenset(self.lists["grammar"].phrases(name))
            for name in ("inert", "new_statement", "locating", "not_done", "list_items")
        )
        self.noises = frozenset(self.lists["grammar"].phrases("noises"))
        self.small, self.links, self.joins = (self.grammar[name] for name in ("small", "links", "joins"))
        self.sites = self.terms_of("sites", "words")
        self.weightless = self.small | self.links | self.joins | _PAUSES | _SENTENCE_ENDS | {":"}

    def _stem(self, word: str) -> str:
        word = _BRITISH.sub("e", word)
        word = _ISE.sub("iz", _OUR.sub("or", word))
        if word in self._literal or not word.isalpha() or word.endswith("itis"):  # prostatitis is not the prostate
            return word
        with self._lock:
            return self._stemmer.stemWord(word)

    def term(self, word: str) -> str:
        stem = self.stem(word.lower())
        return self._same.get((stem,), [stem])[0]

    def terms_of(self, stanza: str, name: str) -> frozenset[str]:
        return frozenset(map(self.term, self.lists[stanza].phrases(name)))

    def tokenize(
        self, text: str, capitals: Collection[str] = (), respell: Callable[[str], str] | None = None
    ) -> list[Token]:
        """`capitals` are abbreviations that are ordinary words in lower case, such as AIDS."""
        words = split_words(text)
        shouted = len(words) > 3 and text.isupper()
        if respell:
            words = [
                Token(word.term, part, word.start, word.end)
                for word in words
                for part in (respell(word.word).split(" ") if shouted or not word.term.isupper() else [word.word])
            ]
        stems = [word.term if word.term in capitals and not shouted else self.stem(word.word) for word in words]
        tokens: list[Token] = []
        at = sentence = segment = 0
        negated = False
        while at < len(words):
            first, length, terms = words[at], 1, [stems[at]]
            for size in range(min(self._longest.get(stems[at], 0), len(words) - at), 0, -1):
                if same := self._same.get(tuple(stems[at : at + size])):
                    length, terms = size, same
                    break
            if first.word[0].isdigit() and (score := _score(words, at)):
                length, terms = score[0], [self.stem(score[1])]
            if first.word == "." and tokens and tokens[-1].word in _SHORTENED and tokens[-1].end == first.start:
                terms = []
            ends = bool(terms) and first.word in _SENTENCE_ENDS
            turns = stems[at] in self.grammar["turns"] and (negated or stems[at] not in self.grammar["soft_turns"])
            divides = ends or turns or first.word in _PAUSES or stems[at] in self.joins
            segment += divides
            negated = (negated or "not" in terms) and not (ends or turns)
            tokens += [
                Token(
                    term,
                    first.word,
                    first.start,
                    words[at + length - 1].end,
                    sentence,
                    segment,
                    "_".join(stems[at : at + length]),
                )
                for term in terms
            ]
            sentence += ends
            at += length
        return tokens


@cache
def lexicon() -> Lexicon:
    return Lexicon()
