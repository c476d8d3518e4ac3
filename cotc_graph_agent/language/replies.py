"""Reading a reply to a question: yes, no, not sure, a mix of them, or something else."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby, pairwise
from typing import NamedTuple

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.language.lexicon import Token, lexicon, split_words
from cotc_graph_agent.language.mentions import Mention, Status

_STATUSES: tuple[Status, ...] = ("present", "absent", "unknown")
_ORDINALS = ("first", "second", "third")
_PAUSES = {",", ";", ".", "!", "?", "\n", "/", "but"}
_ECHOES = {"not", "never", "none", "nothing", "sometimes", "often", "always", "definitely", "slightly", "occasionally"}
_VERBS = {"have", "has", "am", "is"}  # "it is in my chest" answers nothing
_AGE_OPENINGS = (("he", "is"), ("she", "is"))
_DRAWN_OUT = re.compile(r"y+e+s+|n+o+")
_NUMBERING = re.compile(r"(?<![\d.])([123])[.):](?!\d)")
_BOTH_PLACES = re.compile(r"(?<![\d,])([123]),(?=[123]\b)")
_SIGNS = str.maketrans("👍👎", "yn")


@cache
def _phrases(stanza: str, name: str) -> list[tuple[str, ...]]:
    return [tuple(token.word for token in split_words(text)) for text in lexicon().lists[stanza].phrases(name)]


def _plain_words(text: str) -> tuple[str, ...]:
    return tuple(token.word for token in split_words(text) if token.word[0].isalnum())


def _contains(words: tuple[str, ...], phrase: tuple[str, ...]) -> bool:
    return any(words[at : at + len(phrase)] == phrase for at, word in enumerate(words) if word == phrase[0])


def is_command(text: str, name: str) -> bool:
    """Whether the whole reply is "stop", or "why?"."""
    words = tuple(word for word in _plain_words(text) if (word,) not in _phrases("replies", "fillers"))
    return words in _phrases("replies", name) or (
        words[-1:] in (("that",), ("this",), ("me",)) and words[:-1] in _phrases("replies", name)
    )


def declined_requests(text: str) -> list[str]:
    words = _plain_words(text)
    has = set(words).issuperset
    return [
        name
        for name in lexicon().lists["declined"].fields
        if any(has(p) and _contains(words, p) for p in _phrases("declined", name))
    ]


@dataclass
class Reply:
    answers: dict[int, Status] = field(default_factory=dict)  # by place in the question
    rest: str = ""  # the text with the bare answers blanked out, to be read for findings
    for_all: Status | None = None
    in_order: list[Status] = field(default_factory=list)
    correction: bool = False
    only: bool = False  # "just the cough" denies the others


class _Piece(NamedTuple):
    kind: str  # the name of its list in words.kb, or "content"
    tokens: list[Token]

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(token.word for token in self.tokens)


@cache
def _kinds() -> dict[tuple[str, ...], str]:
    names = ("empty", "fillers", "everything", "others", "excepting", *_ORDINALS, *_STATUSES)  # the later wins
    return {phrase: name for name in names for phrase in _phrases("replies", name)} | {("last",): "last"}


def _parts(text: str) -> Iterator[list[_Piece]]:
    """The stretches between pauses, each cut into the longest known expressions."""
    tokens, kinds, longest = split_words(text), _kinds(), max(map(len, _kinds()))
    words = [("yes" if t.word[0] == "y" else "no") if _DRAWN_OUT.fullmatch(t.word) else t.word for t in tokens]
    part: list[_Piece] = []
    at = 0
    while at < len(words):
        size = next((n for n in range(min(longest, len(words) - at), 1, -1) if tuple(words[at : at + n]) in kinds), 1)
        kind = kinds.get(tuple(words[at : at + size]), "content" if words[at][0].isalnum() else "empty")
        if (
            kind == "excepting"
            and words[at] == "but"
            and not (part and part[-1].words[0] in ("all", "everything", "nothing", "none"))
        ):
            kind, size = "pause", 1
        if words[at].isdigit() and part and part[-1].words in _AGE_OPENINGS:  # "he is 3" names no third question
            kind = "content"
        if words[at] == "?" and part and part[-1].kind in _ORDINALS:  # "3: ?"
            kind = "unknown"
        if kind == "pause" or (words[at] in _PAUSES and kind == "empty"):
            yield part
            part = []
        else:
            part.append(_Piece(kind, tokens[at : at + size]))
        at += size
    yield part


class _Splitter:
    def __init__(self, text: str, asked: int) -> None:
        self.asked, self.reply, self.rest = asked, Reply(), list(text)
        self.waiting: list[int] = []  # places named before their answer: "1 and 2, no"

    def _blank(self, pieces: Sequence[_Piece], word: str = "") -> None:
        if pieces:
            start, end = pieces[0].tokens[0].start, pieces[-1].tokens[-1].end
            self.rest[start:end] = word.ljust(end - start)[: end - start]

    def _places(self, pieces: Sequence[_Piece]) -> list[int]:
        places = []
        for before, piece in pairwise([_Piece("", []), *pieces]):
            if piece.kind in _ORDINALS or piece.kind == "last":
                places.append(self.asked - 1 if piece.kind == "last" else _ORDINALS.index(piece.kind))
            elif piece.words == ("two",) and before.kind in ("first", "last"):
                places.append(1 if before.kind == "first" else self.asked - 2)
        return places

    def _bare(self, part: list[_Piece]) -> None:
        """Answers alone. "No I don't" and "no, not really" are one answer; "no, no" are two."""
        answers = self.reply.in_order
        for piece in part:
            hedge = self.asked == 1 and piece.words == ("not",) and answers == ["present"]  # "yes, but not much"
            if (status := _status(piece)) and not hedge:
                short = len(piece.words) == 1 and piece.words[0] not in _ECHOES
                if short or answers[-1:] != [status]:
                    answers.append(status)
        if any(piece.kind == "everything" for piece in part) and not any(map(_status, part)):
            answers.append("present")

    def _pointed(self, part: list[_Piece]) -> None:
        """Answers by place: "1 yes 2 no", "no to the first", "yes to the rest"."""
        pieces = [p for p in part if p.kind not in ("empty", "fillers")]
        runs = [list(run) for _, run in groupby(pieces, lambda piece: piece.kind in _STATUSES)]
        if not any(map(_status, pieces)):
            self.waiting += self._places(pieces)
            return
        for one, other in zip(runs[::2], runs[1::2], strict=False):
            answer, pointers = (one, other) if _status(one[0]) else (other, one)
            status = _status(answer[-1]) or "unknown"
            self.reply.answers |= dict.fromkeys(self._places(pointers), status)
            if pointers is one or not self._places(pointers):
                self.reply.answers |= dict.fromkeys(self.waiting, status if pointers is one else "present")
                self.waiting = []
            if any(piece.kind in ("others", "everything") for piece in pointers):
                self.reply.for_all = status

    def _excepted(self, part: list[_Piece]) -> bool:
        """ "All but the last", "none except the cough"."""
        at = next((n for n, piece in enumerate(part) if piece.kind == "excepting"), 0)
        kinds = {piece.kind for piece in part[:at]}
        if "content" in kinds or not kinds & {"everything", "absent", "present"}:
            return False
        denied = "absent" in kinds
        self.reply.for_all = "absent" if denied else "present"
        if any(piece.kind == "content" for piece in part[at:]):
            self._blank(part[: at + 1], "" if denied else "denies")  # the reader takes the named ones
        else:
            self.reply.answers |= dict.fromkeys(self._places(part[at:]), "present" if denied else "absent")
            self._blank(part)
        return True

    def _statement(self, part: list[_Piece]) -> None:
        """ "No fever" and "I have a cough" are for the reader; "yes at night" opens with an answer."""
        first, *later = [piece for piece in part if piece.kind != "fillers"]
        status = _status(first)
        if not status or not later:
            return
        opens = first.words in _phrases("replies", "opening")
        continues = later[0].words[:1] in _phrases("replies", "continuing") and first.words[-1] not in _VERBS
        if status == "unknown":
            self.reply.in_order += [status] * (self.asked == 1 and first.words not in (("pass",), ("next",)))
        elif opens or (continues and (status == "present" or first.words == ("no",))):
            self._bare([first])
            self._blank([first])

    def take(self, part: list[_Piece]) -> None:
        kinds = {piece.kind for piece in part if piece.words != ("two",)}
        several = self.asked > 1
        self.reply.only |= several and any(piece.words in (("only",), ("just",)) for piece in part)
        if several and self._excepted(part):
            return
        points = kinds & {*_ORDINALS, "last", "others"}
        if "content" in kinds or (points and not several):
            self._statement(part)
            return
        if points:
            self._pointed(part)
        else:
            self._bare(part)
        self._blank(part)


def _status(piece: _Piece) -> Status | None:
    return next((status for status in _STATUSES if status == piece.kind), None)


def split_reply(text: str, asked: int) -> Reply:
    text = _BOTH_PLACES.sub(r"\1 ", _NUMBERING.sub(r"\1 ", text)) if asked > 1 else text
    text = text.translate(_SIGNS)
    splitter = _Splitter(text, asked)
    for part in filter(None, _parts(text)):
        splitter.take(part)
    reply, words, rest = splitter.reply, _plain_words(text), "".join(splitter.rest)
    reply.answers |= dict.fromkeys(splitter.waiting, reply.in_order[-1] if reply.in_order else "present")
    reply.in_order = [] if splitter.waiting else reply.in_order
    reply.correction = any(words[: len(p)] == p for p in _phrases("replies", "correction"))
    if words[-1:] in (("yes",), ("no",)) and not reply.in_order:  # "fever no cough yes"
        rest = re.sub(r"(?i)(?<=\w )(yes|no) ", r"\1,", rest)
    reply.rest = rest if re.search(r"\w", rest) else ""
    return reply


def answers_to(kb: KnowledgeBase, asked: Sequence[int], reply: Reply, mentions: Sequence[Mention]) -> dict[int, Status]:
    """A status for each asked finding that the reply settles. Naming a finding outweighs a bare yes or no."""
    statuses = {asked[place]: status for place, status in reply.answers.items() if place < len(asked)}
    for finding in asked:
        for mention in mentions:
            narrower = mention.status == "present" and finding in kb.lineage(mention.finding)
            broader = mention.status == "absent" and mention.finding in kb.lineage(finding)
            if narrower or broader or (mention.finding == finding and mention.via != "similar"):
                statuses[finding] = mention.status
    open_findings = [finding for finding in asked if finding not in statuses]
    bare = reply.in_order
    if len(bare) == len(asked):
        statuses = dict(zip(asked, bare, strict=True)) | statuses
    elif len(asked) == 1 and bare:  # "yes... actually no"
        statuses.setdefault(asked[0], bare[-1])
    elif len(bare) == 1:
        if bare[0] != "present" or not statuses:  # "yes, the cough" is a yes to the cough alone
            statuses |= dict.fromkeys(open_findings, bare[0])
    elif not statuses and len(bare) < len(asked):
        statuses = dict(zip(asked, bare, strict=False))
    others = reply.for_all or ("absent" if reply.only and "present" in statuses.values() else None)
    return dict.fromkeys(open_findings, others) | statuses if others else statuses
