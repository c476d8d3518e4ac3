"""Reading a reply to a question: yes, no, not sure, a mix of them, or something else."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.language.lexicon import Token, lexicon, split_words
from cotc_graph_agent.language.mentions import Mention, Status

_STATUSES: tuple[Status, ...] = ("present", "absent", "unknown")
_ORDINALS = {"first": 0, "1": 0, "second": 1, "2": 1, "third": 2, "3": 2, "last": -1}
_REST = {"rest", "others", "other", "otherwise", "else", "remaining"}
_PARTS = {",", ";", ".", "!", "?", "\n", "/", "but", "and"}
_AROUND_ORDINALS = {
    "to",
    "the",
    "for",
    "on",
    "one",
    "ones",
    "two",
    "number",
    "question",
    "only",
    "just",
    "is",
    ":",
    ")",
    "everything",
    "of",
    "them",
}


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
        words[-1:] in (("that",), ("this",), ("please",)) and words[:-1] in _phrases("replies", name)
    )


def declined_requests(text: str) -> list[str]:
    words = _plain_words(text)
    return [
        name
        for name in lexicon().lists["declined"].fields
        if any(_contains(words, p) for p in _phrases("declined", name))
    ]


@dataclass
class Reply:
    answers: dict[int, Status] = field(default_factory=dict)  # by place in the question
    rest: str = ""  # the text with the bare answers blanked out, to be read for findings
    for_all: Status | None = None
    in_order: list[Status] = field(default_factory=list)
    correction: bool = False


def _leading_answer(words: tuple[str, ...]) -> tuple[Status, int] | None:
    found = [(len(p), status) for status in _STATUSES for p in _phrases("replies", status) if words[: len(p)] == p]
    return (max(found)[1], max(found)[0]) if found else None


def _parts(text: str) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in split_words(text):
        numbered = token.word in ("1", "2", "3") and len(parts[-1]) > 1 and parts[-1][0].word in ("1", "2", "3")
        if token.word in _PARTS or numbered:
            parts.append([token] if numbered else [])
        elif parts[-1] or (token.word,) not in _phrases("replies", "fillers"):
            parts[-1].append(token)
    return [part for part in parts if part]


def _bare_answers(words: tuple[str, ...]) -> tuple[list[Status], int]:
    """The answers that a part opens with, as in "yes no no", and how many words they take."""
    answers: list[Status] = []
    taken = 0
    while found := _leading_answer(words[taken:]):
        if not (answers and words[taken] in ("i", "it", "not") and found[0] == answers[-1]):  # "no I don't" is one
            answers.append(found[0])
        taken += found[1]
    return answers, taken


def split_reply(text: str, asked: int) -> Reply:
    reply, rest = Reply(), list(text)
    words_of_all = _plain_words(text)
    reply.correction = any(words_of_all[: len(p)] == p for p in _phrases("replies", "correction"))
    waiting: list[int] = []
    latest: Status | None = None
    for part in _parts(text):
        words = tuple(token.word for token in part)
        places = [
            _ORDINALS[word] % max(asked, 1) if word == "last" else _ORDINALS[word]
            for word in words
            if word in _ORDINALS
        ]
        places += [1] * ("first" in words and "two" in words)
        core = tuple(w for w in words if w not in _ORDINALS and w not in _AROUND_ORDINALS and w not in _REST)
        pointed, taken = _bare_answers(("no",) if core == ("not",) else core)
        if asked > 1 and (places or _REST.intersection(words)) and taken == len(core):
            blank = part
            if "only" in words or "just" in words:
                pointed, reply.for_all = pointed or ["present"], "absent"
            waiting += places
            if pointed:
                latest = pointed[0]
                reply.answers |= dict.fromkeys(waiting, latest)
                reply.for_all, waiting = reply.for_all if places else latest, []
        else:
            answers, taken = _bare_answers(words)
            if taken < len(words):  # "no fever" and "I have a cough" are statements; "yes at night" is an answer
                opens = words[0] in ("yes", "yeah", "yep", "nope", "nah") or words[:2] in (
                    ("no", "i"),
                    ("no", "it"),
                    ("no", "not"),
                    ("no", "just"),
                    ("no", "only"),
                    ("no", "thanks"),
                )
                answers, taken = (_bare_answers(words[:1])[0], 1) if opens else ([], 0)
            echo = (
                reply.in_order
                and answers == reply.in_order[-1:]
                and words[0] in ("i", "it", "not", "a", "sometimes", "never")
            )
            reply.in_order += [] if echo else answers
            blank = part[:taken]
        for token in blank:
            rest[token.start : token.end] = " " * (token.end - token.start)
    reply.answers |= dict.fromkeys(waiting, latest or "present")
    reply.rest = "".join(rest)
    reply.rest = reply.rest if re.search(r"\w", reply.rest) else ""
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
    return dict.fromkeys(open_findings, reply.for_all) | statuses if reply.for_all else statuses
