"""Symptoms whose body part is named elsewhere, or not at all: "My knee hurts. It is swollen, too"."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from cotc_graph_agent.language.context import COMPANION, DENIED, PAST, RADIATION, RELATIVE, SUPPOSED, TRIGGER
from cotc_graph_agent.language.index import CUE, phrase_index
from cotc_graph_agent.language.lexicon import lexicon
from cotc_graph_agent.language.mentions import Mention
from cotc_graph_agent.language.passage import Passage
from cotc_graph_agent.language.qualifiers import hurts

_NEIGHBOURS = 4  # body parts either side
_PHRASE, _LIST = 4, 7  # tokens
_TOO_DEEP = {("pain", "skin"), ("tender", "skin")}  # a sore leg is not sore skin
_POINTING = {"my", "his", "her", "the", "lower", "upper", "low"}


@cache
def _by_word(stanza: str) -> dict[str, list[str]]:
    """A stanza turned around: for each listed word, the fields that list it."""
    words, fields = lexicon(), defaultdict(list)
    for name in words.lists[stanza].fields:
        for term in words.terms_of(stanza, name):
            fields[term].append(name)
    return dict(fields)


class Sites:
    def __init__(self, passage: Passage) -> None:
        self.passage, self.tokens, self.words = passage, passage.tokens, lexicon()
        self.owner = {place: m for m in passage.reading.mentions if m.via != "cue" for place in m.places}
        self.places = [place for place in range(len(self.tokens)) if self._is_site(place)]
        self.terms: dict[int, set[str]] = defaultdict(set)
        for token in self.tokens:
            self.terms[token.sentence].add(token.term.lower())

    def _is_site(self, place: int) -> bool:
        """A part of the patient's body that the story is about."""
        token, owner = self.tokens[place], self.owner.get(place)
        if token.term not in self.words.sites or (owner and not self.passage.is_symptom(owner.finding)):
            return False
        if self.passage.marks[place] & {RELATIVE, COMPANION, SUPPOSED, PAST, RADIATION, TRIGGER}:
            return False
        if token.term == "back":  # not "came back", nor "the back of the heel"
            return bool(owner or self.tokens[place - 1].word in _POINTING) and self._next(place) != "of"
        return True

    def _next(self, place: int) -> str:
        return self.tokens[place + 1].term if place + 1 < len(self.tokens) else "."

    def _stands_alone(self, place: int) -> bool:
        """ "No pain" is about the complaint. "No rest pain" says less."""
        plain = self.words.weightless | {"not", "denies"}
        return self.tokens[place - 1].term in plain and self._next(place) in plain

    def _candidates(self, place: int) -> list[int]:
        """The body parts that a word may be said of, the likeliest first."""
        tokens, marks, here = self.tokens, self.passage.marks, self.tokens[place]
        at = bisect_left(self.places, place)
        near = sorted(self.places[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS], key=lambda p: abs(p - place))
        if beside := [p for p in near if tokens[p].segment == here.segment and p not in self.owner]:
            return beside[:2]
        if placed := [p for p in near if place < p <= place + _PHRASE and tokens[p].segment == here.segment]:
            return placed[:1]  # "sore and swollen under the ribs"
        complaint = [p for p in self.places[:1] if DENIED not in marks[p] and p < place]
        if DENIED in marks[place]:  # a list of denials is about the complaint
            return complaint if self._stands_alone(place) else []
        near = [p for p in near if DENIED not in marks[p]]
        before = [p for p in near if p < place and here.sentence - tokens[p].sentence <= 1]
        after = [p for p in near if p > place and tokens[p].segment == here.segment + 1 and p not in self.owner]
        after = [p for p in after if tokens[p].sentence == here.sentence]
        own = [p for p in before if tokens[p].sentence == here.sentence and tokens[p].segment != here.segment]
        earlier = [p for p in before if p in self.owner and tokens[p].segment != here.segment]
        if here.term in self.words.grammar["pain_like"]:
            return [*own[:1], *after[:1]]
        later = [
            p for p in self.places[:1] if p in near and p not in self.owner and tokens[p].sentence <= here.sentence + 1
        ]
        return [*own[:1], *after[:1], *complaint, *earlier[:1], *later]

    def _finding(self, term: str, site: int, beside: bool) -> int | None:
        index, part = phrase_index(self.passage.kb), self.tokens[site].term
        parts = [part, *map(self.words.term, _by_word("wholes").get(part, ()))]
        pairs = [(term, whole) for whole in parts]
        if term in self.words.grammar["pain_like"]:  # a burning scalp is no burn of the skin
            pairs = pairs[:1] + [("pain", whole) for whole in parts if beside]
        elif term == "bleed":
            pairs = pairs[:1]
        found = (index.meaning(*pair) for pair in pairs if pair not in _TOO_DEEP or part == "skin")
        return next((f for f in found if f is not None and self.passage.is_symptom(f)), None)

    def placed_symptoms(self) -> Iterator[Mention]:
        passage, kb = self.passage, self.passage.kb
        mentions = passage.reading.mentions
        painful = any(hurts(kb, f) for f in (*passage.topics, *(m.finding for m in mentions if m.status == "present")))
        skin = kb.find("skin_lesion")
        of_lesion = {p for m in mentions if m.via == "cue" and skin in kb.lineage(m.finding) for p in m.places}
        for place, token in enumerate(self.tokens):
            if token.term not in self.words.grammar["needing_site"] or place in of_lesion or place in passage.numeric:
                continue
            owner, marks = self.owner.get(place), passage.marks[place]
            if (owner and (len(owner.places) > 1 or owner.status != "present")) or TRIGGER in marks:
                continue
            if token.term in ("hot", "tight", "burn", "red", "lock") and self._describes_a_thing(place):
                continue
            if token.word == "painful" and self._next(place) in self.words.grammar["needing_site"]:
                continue  # "a painful swelling" is a kind of swelling
            for site in self._candidates(place):
                beside = self.tokens[site].segment == token.segment
                if token.term == "pain" and painful and (not beside or site in passage.used or DENIED in marks):
                    break  # "the pain" is the one already named
                finding = self._finding(token.term, site, beside)
                if finding is None or (owner and finding == owner.finding):
                    continue
                if mention := passage.mention(finding, place, [place]):
                    passage.used.update([place, site] if beside else [place])
                    yield mention
                break

    def denied_troubles(self) -> Iterator[Mention | None]:
        """ "No change in vision or hearing" denies trouble with each, whatever word its finding has for trouble."""
        passage, index, troubles = self.passage, phrase_index(self.passage.kb), self.words.grammar["any_trouble"]
        denied = {p for p, token in enumerate(self.tokens) if token.term in troubles and DENIED in passage.marks[p]}
        for place, token in enumerate(self.tokens if denied else ()):
            if place in passage.used or DENIED not in passage.marks[place] or token.term in self.words.weightless:
                continue
            shared = [p for p in range(place - _LIST, place + _LIST) if p in denied]
            listed = self.tokens[place - 1].term in (",", "or", "nor") or self._next(place) in (",", "or", "nor")
            if listed and any(self._one_denial(place, p) for p in shared):
                found = (index.meaning(token.term, trouble) for trouble in sorted(troubles))
                if (finding := next((f for f in found if f is not None and passage.is_symptom(f)), None)) is not None:
                    passage.used.add(place)
                    yield passage.mention(finding, place, [place])

    def _one_denial(self, one: int, other: int) -> bool:
        return one != other and all(
            t.term not in ("not", ".", "\n") for t in self.tokens[min(one, other) : max(one, other)]
        )

    def _describes_a_thing(self, place: int) -> bool:
        """ "A hot bath", "tight shoes"."""
        grammar = self.words.grammar
        harmless = (self.words.weightless, self.words.sites, grammar["needing_site"], grammar["turns"])
        return any(all(t.term not in terms for terms in harmless) for t in self.tokens[place + 1 : place + 2])

    def skin_lesions(self) -> Iterator[Mention]:
        """A "patch" or "growth" is the skin's when it is placed or described, and nothing puts it inside the body."""
        passage, kb, inner = self.passage, self.passage.kb, self.words.grammar["inner_sites"]
        skin, names = kb.find("skin_lesion"), _by_word("on_the_skin")
        cues = [m for m in passage.matches if m.phrase.role == CUE and kb.qualifies[m.phrase.finding] == skin]
        described = {self.tokens[m.places[0]].sentence for m in cues if self.tokens[m.places[0]].term not in names}
        elsewhere = {self.tokens[p].term for p, m in self.owner.items() if skin not in kb.lineage(m.finding)}
        opening = self.terms[0] | self.terms[1]
        for place, token in enumerate(self.tokens):
            if token.term not in names or place in self.owner or token.term in elsewhere - {"skin"}:
                continue
            if token.word.endswith(("ed", "ing", "ful", "mass", "masses")) or DENIED in passage.marks[place]:
                continue
            if token.term == "growth" and self._next(place) == "of":
                continue
            if self.terms[token.sentence] & inner or (token.term in opening | {"skin"} and opening & inner):
                continue
            finding = kb.find(names[token.term][0])
            if (
                finding is not None
                and token.sentence in described
                and (found := passage.mention(finding, place, [place]))
            ):
                yield found
