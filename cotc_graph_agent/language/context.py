"""What the words around a finding say of it: denied, doubted, supposed, long past, or someone else's."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, zip_longest

from cotc_graph_agent.language.lexicon import Token, lexicon

DENIED, DOUBTED, SUPPOSED, PAST, REMOTE = "denied", "doubted", "supposed", "past", "remote"
RELATIVE, COMPANION, TRIGGER, RELIEF, RADIATION = "relative", "companion", "trigger", "relief", "radiation"
NOT_DONE, SPOKEN_FOR = "not done", "spoken for"  # the second: negated by a "not" that belongs to a phrase
HEALED = "healed"  # months ago: too long for an injury to be fresh
_PAST = re.compile(
    r"\b(?:past (?:medical |surgical )?(?:history|hx)|medical history)\b(?! of (?:the )?present)[^\n.]*"
    r"|\b(?:used to|in the past(?! (?:\d|few|couple|two|three|four|five|six|several|day|week|month|year|hour)))\b",
    re.I,
)
_REMOTE = re.compile(
    r"\b(?:(?:years?|yrs?|decades?) (?:ago|earlier|previously|back)|in (?:19|20)\d\d|last year|long ago"
    r"|as an? (?:child|kid|teenager|teen|toddler|student|boy|girl)|in (?:my|his|her) (?:teens|youth|childhood)"
    r"|when (?:i|s?he) was (?:\d\d?(?![\d.]\d| ?(?:week|month|wk|day|hour|min|kg|stone|feet|ft|m\b|k))"
    r"|little|younger|young|at school|a (?:child|kid|teenager|teen|boy|girl)))\b",
    re.I,
)
_MONTHS_AGO = re.compile(
    r"\b(?:[4-9]|[1-9]\d|four|five|six|seven|eight|nine|ten|eleven|several|many) months (?:ago|earlier|back)\b", re.I
)
_SECTION = re.compile(
    r"(?:^|(?<=[.;] ))[ \t]{0,8}(?:(?P<past>past (?:medical |surgical )?(?:history|hx)|pmhx?|psh)"
    r"|(?P<relative>family (?:history|hx)|fhx?)|(?P<not_done>(?:drug )?allergies)|[a-z][a-z /]{1,30}) ?:",
    re.I | re.M,
)
_OF_WHAT = {"of", "in", "for", "my", "his", "her", "the"}
_DURATIONS = {"for", "since", "today", "yesterday", "ago", "start", "began", "a", "the", "some", "mild", "slight"}


def _sections(text: str) -> Iterator[tuple[int, int, str]]:
    """What a heading such as "Family history:" covers: its line, or the list below it, up to the next heading."""
    headings = list(_SECTION.finditer(text))
    for heading, following in zip_longest(headings, headings[1:]):
        if heading.lastgroup:
            body = text[heading.end() : following.start() if following else len(text)]
            below = body.lstrip(" \t\r").startswith("\n")
            own = body.partition("\n\n" if below else "\n")[0]
            if heading.lastgroup == "not_done" or (not below and "\n" not in text[max(heading.start() - 1, 0) :][:1]):
                own = own.partition(". ")[0]  # within a paragraph, the story may go on
            yield heading.end(), heading.end() + len(own), heading.lastgroup.replace("_", " ")


class Context:
    """`taken` are tokens inside matched phrases: the "no" of "no appetite" does not deny that phrase."""

    def __init__(self, text: str, tokens: list[Token], taken: set[int]) -> None:
        self.tokens, self.taken, self.words = tokens, taken, lexicon()
        self.grammar = self.words.grammar
        self.marks: dict[int, set[str]] = defaultdict(set)
        self._starts = [token.start for token in tokens]
        for start, end, mark in _sections(text):
            self._mark(self.places(start, end), mark)
        past, remote, healed = ({m.start() for m in kind.finditer(text)} for kind in (_PAST, _REMOTE, _MONTHS_AGO))
        for _, members in groupby(range(len(tokens)), lambda place: tokens[place].sentence):
            sentence = list(members)
            span = range(sentence[0], sentence[-1] + 1)
            for place in span:
                if tokens[place].start in past:
                    self._mark(self._clause(place, span), PAST)
                if tokens[place].start in remote:
                    self._long_ago(place, span)
                if tokens[place].start in remote or tokens[place].start in healed:
                    self._mark(self._segment(place, span), HEALED)
                self._read(place, span)

    def places(self, start: int, end: int) -> range:
        """The tokens that overlap a span of the text."""
        first = bisect_left(self._starts, start)
        while first and self.tokens[first - 1].end > start:
            first -= 1
        return range(first, bisect_left(self._starts, end))

    def _long_ago(self, place: int, sentence: range) -> None:
        """ "A seizure ten years ago" is over; "it started ten years ago" is not."""
        segment = self._segment(place, sentence)
        if segment.start == sentence.start and segment.stop == place + 2 and place - segment.start <= 2:
            segment = range(segment.start, self._segment(min(segment.stop, sentence[-1]), sentence).stop)
        if not any(self.tokens[p].term in self.grammar["onsets"] for p in segment):
            self._mark(segment, PAST)
            self._mark(segment, REMOTE)

    def _mark(self, places: range, mark: str) -> None:
        for place in places:
            self.marks[place].add(mark)

    def _until(self, place: int, sentence: range, ends: frozenset[str] | set[str]) -> range:
        stop = min(sentence.stop, place + 80)
        return range(place + 1, next((p for p in range(place + 1, stop) if self.tokens[p].term in ends), stop))

    def _segment(self, place: int, sentence: range) -> range:
        near = range(max(place - 15, sentence.start), min(place + 15, sentence.stop))
        same = [p for p in near if self.tokens[p].segment == self.tokens[place].segment]
        return range(same[0], same[-1] + 1)

    def _clause(self, place: int, sentence: range) -> range:
        ends = self.grammar["turns"] | {"now", "presents", "today"}
        return range(self._segment(place, sentence).start, self._until(place, sentence, ends).stop)

    def _negation_scope(self, place: int, sentence: range) -> range:
        tokens, trigger = self.tokens, self.tokens[place]
        scope = self._until(place, sentence, self.grammar["turns"])
        content = [p for p in scope if tokens[p].term not in self.words.weightless]
        if not content or tokens[place + 1].term == ",":  # "No, I have a cough"
            return range(0)
        earlier = tokens[max(place - 8, sentence.start) : place]
        if trigger.word == "without" and any(t.term == "cannot" and t.segment == trigger.segment for t in earlier):
            return range(0)  # "cannot sit up without fainting"
        if trigger.word == "non":
            return range(place + 1, content[0] + 1)
        own = self._until(place, range(place, scope.stop), {"not", "denies"})
        last_or = max((p for p in own if tokens[p].term in ("or", "nor")), default=-1)
        narrow = tokens[content[0]].term in self.grammar["self_negated"]
        listing = trigger.term == "denies" or not narrow or (last_or > 0 and trigger.word == "no")
        if trigger.word == "never" and any(
            tokens[p].term == self.words.term("unprecedented")
            or (tokens[p - 1].word, tokens[p].word) == ("like", "this")
            for p in own
        ):
            return range(0)  # "never had pain this bad"
        if not listing and content[0] + 1 < scope.stop and tokens[content[0] + 1].term in _OF_WHAT:
            return range(place + 1, content[0] + 1)  # "no relief of the headache"
        for at in scope:
            term, following = tokens[at].term, tokens[at + 1].term if at + 1 < scope.stop else ""
            if term in ("not", "denies") or (term == ")" and trigger.segment == tokens[at - 1].segment):
                return range(place + 1, at)
            if at > content[0] and (
                tokens[at].word in self.words.new_statement
                or (term == "with" and at > last_or and trigger.word != "not")
            ):
                return range(place + 1, at)
            if term not in (",", "and") or following in ("or", "nor"):
                continue
            opens_clause = following in self.grammar["clause_openers"]
            if opens_clause or not listing or not self._list_goes_on(trigger, at, scope, last_or):
                return range(place + 1, at)
        return scope

    def _list_goes_on(self, trigger: Token, at: int, scope: range, last_or: int) -> bool:
        rest = [self.tokens[p] for p in range(at + 1, scope.stop)]
        next_negation = next((at + 1 + n for n, token in enumerate(rest) if token.term == "not"), scope.stop)
        if at < last_or < next_negation or trigger.term == "denies":
            return True
        item = [token.term for token in rest if token.segment == self.tokens[at].segment]
        plain = len(item) <= 3 and not _DURATIONS.intersection(item)
        # Someone who repeats "no" for each denial has not denied the items without one.
        return (
            plain
            and trigger.word in ("no", "without", "negative", "nil")
            and (next_negation == scope.stop or self.tokens[at].term == "and")
        )

    def _negates_backwards(self, place: int, sentence: range) -> bool:
        token = self.tokens[place]
        if token.term != "not" and token.term not in self.grammar["negates_after"]:
            return False
        rest = [self.tokens[p].term for p in range(place + 1, self._segment(place, sentence).stop)]
        if token.term == "not":  # "fever: no", "fever is not present"
            return (not rest and (self.tokens[place - 1].term == ":" or token.word == "no")) or rest[:1] in (
                ["present"],
                ["seen"],
                ["noted"],
                ["found"],
            )
        return all(t in self.words.weightless for t in rest) or rest[0] in ("on", "in", "at", "by")

    def _someone_else(self, place: int, sentence: range) -> None:
        tokens = self.tokens
        before = [token.term for token in tokens[max(place - 3, sentence.start) : place]]
        scope = self._until(place, sentence, {"i", "but", "patient"})
        if pronoun := {"her": "she", "his": "he"}.get(before[-1] if before else ""):  # "her mother has X and she has Y"
            back = (p for p in scope if tokens[p].term == pronoun and tokens[p - 1].term == "and")
            scope = range(scope.start, next(back, scope.stop))
        ahead = [tokens[p].term for p in scope][:4]
        if "by" in before or "accord" in before or "per" in before or self.grammar["witnessing"].intersection(ahead):
            return
        if "visit" in before and "who" not in ahead:  # "back from visiting family in Ghana"
            return
        mark = RELATIVE if tokens[place].term in self.grammar["relatives"] else COMPANION
        if "in" in before:  # "diabetes in her mother", "it runs in the family"
            self._mark(range(self._segment(place, sentence).start, place), mark)
        elif "with" not in before or "with" in ahead or "who" in ahead:
            self._mark(scope, mark)

    def _listed_triggers(self, first: int, sentence: range) -> None:
        """ "Worse sitting, bending or coughing"."""
        for place in range(first, min(first + 12, sentence.stop)):
            token = self.tokens[place]
            if not token.word.endswith("ing") and (place == first or token.term not in (",", "or", "and")):
                return
            if token.word == "worsening" or self.tokens[first - 1].word == "worsening":
                return
            self.marks[place].add(TRIGGER)

    def _read(self, place: int, sentence: range) -> None:
        token, grammar = self.tokens[place], self.grammar
        term = token.term
        if term == "radiat":
            self._mark(self._until(place, sentence, {",", "with", "wors", "better", "it", "is"}), RADIATION)
        elif (
            term in ("wors", "better")
            and place + 1 < sentence.stop
            and self.tokens[place + 1].term in ("with", "by", "on", "when", "after")
        ):
            ends = grammar["clause_openers"] - {"i", "he", "she"} | grammar["turns"] | {",", "wors", "better"}
            self._mark(self._until(place, sentence, ends), TRIGGER)
            if term == "better":
                self._mark(self._until(place, sentence, ends | {"and"}), RELIEF)
            self._listed_triggers(place + 2, sentence)
        elif term in ("wors", "better"):
            self._listed_triggers(place + 1, sentence)
        elif token.word in self.words.not_done:
            self._mark(self._segment(place, sentence), NOT_DONE)
            if place + 1 < sentence.stop and self.tokens[place + 1].term == "to":  # "allergic to this and that"
                self._mark(self._until(place, sentence, grammar["clause_openers"] | {"take", "on"}), NOT_DONE)
        if place in self.taken:
            if term == "not":  # "does not smoke or drink": the phrase has the "not", and the list shares it
                scope = self._negation_scope(place, sentence)
                for word in [p for p in scope if self.tokens[p].term not in self.words.weightless][:1]:
                    self.marks[word].add(SPOKEN_FOR)
                    if token.word == "no":  # the phrase may be the "no focal" of "no focal weakness"
                        self._mark(self._until(word, range(word, scope.stop), self.words.weightless), DENIED)
                first = next((p for p in scope if self.tokens[p].term in (",", "or", "nor")), scope.stop)
                if any(self.tokens[p].term in ("or", "nor") for p in scope):
                    self._mark(range(first, scope.stop), DENIED)
            return
        if term == "nor" and place + 1 < sentence.stop and self.tokens[place + 1].term in grammar["clause_openers"]:
            self._mark(range(place, self._segment(place, sentence).stop), DENIED)
        elif self._negates_backwards(place, sentence):
            self._mark(range(self._segment(place, sentence).start, place), DENIED)
        elif term in ("not", "denies"):
            self._mark(self._negation_scope(place, sentence), DENIED)
        elif token.word == "nothing":  # "nothing is swollen", but not "nothing helps the pain"
            rest = range(place + 1, self._segment(place, sentence).stop)
            said = next((self.tokens[p].term for p in rest if self.tokens[p].term not in self.words.small), "")
            self._mark(rest if said in grammar["needing_site"] else range(0), DENIED)
        elif term in grammar["negates_before"]:
            self._mark(range(place + 1, self._segment(place, sentence).stop), DENIED)
        elif term in grammar["doubts"]:
            self._mark(self._until(place, sentence, grammar["turns"] | {",", "and"}), DOUBTED)
        elif term in grammar["suppositions"] and self._supposes(place, sentence):
            self._mark(self._until(place, sentence, grammar["turns"] | {","}), SUPPOSED)
        elif term in grammar["past"]:
            self._mark(range(place, self._clause(place, sentence).stop), PAST)
        elif term in grammar["relatives"] or term in grammar["companions"]:
            self._someone_else(place, sentence)

    def _supposes(self, place: int, sentence: range) -> bool:
        """ "It hurts if I cough" and "as if" tell of the present; "come back if you get a fever" does not."""
        tokens = self.tokens
        near = tokens[place + 1 : min(place + 5, sentence.stop)]
        ahead = {token.word for token in near} | {token.term for token in near}
        if tokens[place].term != "if":
            return bool(ahead & {"of", "against", "getting", "get", "will"}) or tokens[place].word in (
                "prevent",
                "avoided",
            )
        before = {token.word for token in tokens[max(place - 8, sentence.start) : place]}
        advised = before & {"what", "return", "call", "back", "should", "seek", "advised", "told", "instructed"}
        return bool(advised or ahead & {"develop", "develops", "ever", "were", "you"}) and "as" not in before
