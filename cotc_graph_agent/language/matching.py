"""Finding written phrases in a text, in any word order and with a few words between."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from cotc_graph_agent.language.index import CUE, ONTOLOGY, Phrase, PhraseIndex
from cotc_graph_agent.language.lexicon import Token, lexicon

_REACH = 11  # tokens either side of a phrase's rarest term
_OUTWARDS = sorted(range(-_REACH, _REACH + 1), key=abs)
_MOST_COST = 2.3
_WORD_FOR_WORD = 0.005  # settles a tie with a loose phrase of the same terms
_MOST_ONTOLOGY_COST = 0.3  # HPO's names were not written for loose matching


@dataclass(slots=True)
class Match:
    phrase: Phrase
    places: tuple[int, ...]  # sorted token numbers
    cost: float
    strained: bool  # it reaches across a conjunction or a "not", so it may only pick up leftover words
    negated: int = 0  # its word that has a "non" of its own, as in "nontender"
    head: int = -1  # the token whose context decides its status

    @property
    def merit(self) -> float:
        return (
            len(self.places)
            - 0.9 * self.cost
            - 0.05 * ("not" in self.phrase.terms)
            - 0.1 * (self.phrase.role == ONTOLOGY)
        )


class Matcher:
    def __init__(self, tokens: list[Token], index: PhraseIndex) -> None:
        self.tokens, self.index, self.words = tokens, index, lexicon()
        self.grammar = self.words.grammar
        self._content: dict[int, list[int]] = defaultdict(list)
        self._terms: dict[int, set[str]] = defaultdict(set)
        for place, token in enumerate(tokens):
            self._terms[token.sentence].add(token.term)
            if token.term not in self.words.weightless and token.term not in self.grammar["modifiers"]:
                self._content[token.segment].append(place)

    def _nearby(self, anchor: int) -> dict[str, list[int]]:
        tokens, centre = self.tokens, self.tokens[anchor]
        outwards = (p for step in _OUTWARDS if 0 <= (p := anchor + step) < len(tokens))
        window = [p for p in outwards if tokens[p].sentence == centre.sentence]
        nearby = defaultdict(list)
        for place in sorted(window, key=lambda p: tokens[p].segment != centre.segment):
            nearby[tokens[place].term].append(place)
        return nearby

    def _exact(self, phrase: Phrase, anchor: int) -> Match | None:
        """Word for word, but for padding: "feel very weak"."""
        if self.tokens[anchor].stems not in phrase.exact:
            return None
        at = phrase.exact.index(self.tokens[anchor].stems)
        skipped = self.grammar["padding"].difference(phrase.exact)
        before = [t.stems for t in self.tokens[max(anchor - at - 3, 0) : anchor] if t.term not in skipped]
        after = [t.stems for t in self.tokens[anchor : anchor + len(phrase.exact) - at + 3] if t.term not in skipped]
        found = (*before[max(len(before) - at, 0) :], *after[: len(phrase.exact) - at])
        return Match(phrase, (anchor,), -0.1 * (len(found) - 1), False) if found == phrase.exact else None

    def _shares_words(self, places: list[int]) -> bool:
        """Whether this is a list that shares words, as in "abdominal pain or tenderness"."""
        tokens, first = self.tokens, places[0]
        later = [tokens[p].term for p in range(first + 1, places[-1]) if p not in places]
        if tokens[first].term in self.words.sites and tokens[first + 1].word in ("is", "are", "was", "were"):
            others = self.words.sites | self.grammar["persons"]  # "the belly is swollen and very tender"
            if others.isdisjoint(later) and not any(t.term in others for t in tokens[places[-1] + 1 : places[-1] + 2]):
                return True
        if self._opens_a_clause(range(first + 1, places[-1])):
            return False
        if first and tokens[first - 1].word in ("a", "an") and later[:1] == [","] and len(later) <= 2:
            stacked = tokens[first].word.endswith(("ing", "ed")) and self.words.weightless.isdisjoint(later[1:])
            if stacked:  # "a bulging, red eardrum"
                return True
        if tokens[first].word == "worst" and first + 1 not in places and tokens[first + 1].term != "pain":
            return False  # "the worst cold ever, with a headache"
        modifiers = self.grammar["modifiers"]
        alone = tokens[places[1]].segment != tokens[first].segment
        if alone and tokens[first].term in modifiers and not (modifiers | {"a", "an"}).isdisjoint(later):
            return False  # "severe nausea and a mild headache"
        last = places[-1]
        if tokens[last].term in modifiers and any(p > last for p in self._content[tokens[last].segment]):
            return False  # "a cough, and chronic back pain"
        segments = {self.tokens[place].segment for place in places}
        crowded = sum(any(p not in places and self.tokens[p].term != "not" for p in self._content[s]) for s in segments)
        between = set(range(min(segments), max(segments))) - segments
        return crowded <= 1 and all(len(self._content[segment]) <= 1 for segment in between)

    def _opens_a_clause(self, between: range) -> bool:
        """ "No fever, and my legs are strong" holds no strong fever."""
        words = [self.tokens[place].word for place in between]
        after = words[words.index("and") + 1 :] if "and" in words else []
        subject = after[:1] in (["i"], ["he"], ["she"])
        return subject or (
            after[:1] in (["my"], ["his"], ["her"]) and not {"is", "are", "was", "were"}.isdisjoint(after)
        )

    def _own_negation_fits(self, phrase: Phrase, places: list[int]) -> bool:
        """A phrase's own "no" must sit on its word: "no appetite", but not "no appetite change"."""
        tokens = self.tokens
        negation = next(place for place in places if tokens[place].term == "not")
        after = next((p for p in range(negation + 1, len(tokens)) if tokens[p].term not in self.words.small), None)
        following = tokens[places[-1] + 1].term if places[-1] + 1 < len(tokens) else ""
        if phrase.terms[-1] == "not":  # "seeing things that are not there"
            goes_on = after is not None and tokens[after].term not in self.words.weightless
            return negation == places[-1] and not goes_on
        if after is None or after not in places or following in self.grammar["troubles"]:
            return False
        # "Pain without tenderness" is not "no pain or tenderness".
        at = phrase.terms.index("not")
        if phrase.words[at] == "non" and tokens[after].term != phrase.terms[at + 1]:
            return False
        leading = {tokens[place].term for place in places if place < negation}
        if tokens[places[0]].segment != tokens[negation].segment and leading != set(phrase.terms[:at]):
            return False
        return tokens[after].term in phrase.terms[at + 1 :] and (
            len(phrase.terms) == at + 2 or leading >= set(phrase.terms[:at])
        )

    def _stands_alone(self, phrase: Phrase, place: int) -> bool:
        token, occasions = self.tokens[place], self.grammar["occasions"]
        if token.term == "wors" and any(t.term in occasions for t in self.tokens[place + 1 : place + 2]):
            return False
        if token.term == "wors" and any(t.term in ("make", "made") for t in self.tokens[max(place - 3, 0) : place]):
            return False
        if token.word in self.words.noises:
            return any(t.term in self.grammar["breathing"] for t in self.tokens[max(place - 20, 0) : place + 20])
        if token.term == "back" and any(t.word == "of" for t in self.tokens[place + 1 : place + 2]):
            return False
        if token.term in self.grammar["time_units"] and any(
            t.word == "old" for t in self.tokens[place + 1 : place + 2]
        ):
            return False
        if phrase.role == CUE and phrase.linked and place > 1:  # "while sitting" is not "sitting on my chest"
            return any(t.term in occasions for t in self.tokens[max(place - 5, 0) : place])
        if phrase.role == ONTOLOGY:  # among so many names, a shared stem is mostly chance
            return token.word.removesuffix("s") == phrase.words[0].removesuffix("s") or token.word.endswith("ies")
        if phrase.role != CUE and len(phrase.exact) < 2 and phrase.words[0] in self.words.list_items:
            beside = {self.tokens[p].term for p in self._content[token.segment][:6] if p != place}
            return token.word == phrase.words[0] and beside <= self.grammar["clause_openers"] | {"not", "denies"}
        loose = token.word in self.words.inert or (token.term == "high" and phrase.role == CUE)
        return not loose or token.word == phrase.words[0] or len(phrase.exact) > 1

    def _is_another_back(self, match: Match) -> bool:
        """Neither "the pain is back" nor "the back of my knee" is the back."""
        place = next(place for place in match.places if self.tokens[place].word == "back")
        after = [token.word for token in self.tokens[place + 1 : place + 2]]
        returned = place > 0 and self.tokens[place - 1].word in ("is", "are", "was") and place == match.places[-1]
        alone = self.words.sites.intersection(match.phrase.terms) == {"back"} and "pain" in match.phrase.terms
        return alone and (returned or after == ["of"])

    def _as_written(self, match: Match) -> bool:
        """Stems and equivalents carry too far for a phrase of one word, or of bland words alone."""
        phrase, words = match.phrase, [self.tokens[place].word for place in match.places]
        if len(phrase.terms) == 1:
            return self._stands_alone(phrase, match.places[0])
        first, following = self.tokens[match.places[0]], self.tokens[match.places[0] + 1]
        if first.term == "wors" and following.term in self.grammar["occasions"] and phrase.terms[0] != "wors":
            return phrase.role == CUE  # "worse on breathing" is not "breathing is worse"
        if "back" in words and self._is_another_back(match):
            return False
        if phrase.role != CUE and self.grammar["bland"].issuperset(phrase.terms):
            return sorted(map(self.words.stem, words)) == sorted(map(self.words.stem, phrase.words))
        return True

    def _gap_cost(self, phrase: Phrase, places: list[int]) -> tuple[float, bool] | None:
        cost, negated = 0.0, False
        for place in range(places[0] + 1, places[-1]):
            term = self.tokens[place].term
            if place in places:
                continue
            turns = term in self.grammar["turns"] and self.tokens[place].segment != self.tokens[place - 1].segment
            if turns or term in self.grammar["barriers"]:
                return None
            if term == "not":
                if self.tokens[place].word not in ("not", "non"):
                    return None
                negated = True
            elif term in self.words.links:
                cost += 0 if phrase.linked else 0.7
            elif term in self.words.weightless:
                cost += 0.02
            else:
                cost += 0.2 if term in self.grammar["modifiers"] else 0.5 if term[0].isdigit() else 1
        return cost, negated

    def _loose(self, phrase: Phrase, nearby: dict[str, list[int]]) -> Match | None:
        chosen: list[int] = []
        for term in phrase.terms:
            free = [place for place in nearby.get(term, ()) if place not in chosen]
            if not free:
                return None
            chosen.append(free[0])
        places = sorted(chosen)
        if len(places) == 2 and places != chosen and not self.grammar["particles"].isdisjoint(phrase.terms):
            return None
        gaps = self._gap_cost(phrase, places)
        if gaps is None or ("not" in phrase.terms and not self._own_negation_fits(phrase, places)):
            return None
        cost, negated = gaps
        cost += 0.1 * (places != chosen)
        if phrase.linked and not any(t.term in self.words.weightless for t in self.tokens[places[0] : places[-1]]):
            cost += 0.3
        crosses = self.tokens[places[0]].segment != self.tokens[places[-1]].segment
        if cost > (_MOST_ONTOLOGY_COST if phrase.role == ONTOLOGY else _MOST_COST + crosses):
            return None
        if crosses and (phrase.role == ONTOLOGY or phrase.linked or not self._shares_words(places)):
            return None
        own = next((p for p in places if p and self.tokens[p - 1].word == "non" and p - 1 not in places), 0)
        return Match(phrase, tuple(places), cost, crosses or negated, own)

    def candidates(self) -> Iterator[Match]:
        for anchor, token in enumerate(self.tokens):
            nearby, in_sentence = None, self._terms[token.sentence].issuperset
            for phrase in self.index.under(token.term):
                if not in_sentence(phrase.terms):
                    continue
                if phrase.exact:
                    match = self._exact(phrase, anchor)
                    if match and len(phrase.terms) > 1:
                        nearby = nearby or self._nearby(anchor)
                        if match := self._loose(phrase, nearby):
                            match.cost -= _WORD_FOR_WORD
                elif len(phrase.terms) == 1:
                    match = Match(phrase, (anchor,), 0, False)
                else:
                    nearby = nearby or self._nearby(anchor)
                    match = self._loose(phrase, nearby)
                if match and self._as_written(match):
                    match.cost += 0.01 * sum(self.tokens[place].word not in phrase.words for place in match.places)
                    yield match


def choose(matches: Iterable[Match], used: set[int]) -> list[list[Match]]:
    """The best matches first, each bringing a word not yet `used`. Equal ones on the same words come as a group."""
    groups: dict[tuple[int, ...], list[Match]] = {}
    sites = lexicon().sites  # in "the knee is swollen, red and hot", each word is first offered to the knee
    for match in sorted(
        matches,
        key=lambda m: (
            m.phrase.role == ONTOLOGY,
            m.strained,
            m.strained and sites.isdisjoint(m.phrase.terms),
            -m.merit,
        ),
    ):
        if match.places in groups:
            match.head = groups[match.places][0].head
            groups[match.places].append(match)
        elif fresh := [place for place in match.places if place not in used]:
            if match.phrase.role == ONTOLOGY and len(fresh) == 1 < len(match.places):
                continue  # one of ours already says nearly all of it
            match.head = match.negated or (fresh[-1] if match.strained else match.places[0])
            groups[match.places] = [match]
            used.update(match.places)
    return list(groups.values())
