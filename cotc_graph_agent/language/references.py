"""Mending a text before it is matched: wrapped lines, minus signs, and an "it" that stands for a symptom."""

import re

from cotc_graph_agent.language.lexicon import Token, lexicon

_WRAPPED = re.compile(r"(?<=[^\n]{60}[^\n.!?:;])\n(?=[a-z(]|\d+[^.)\d]|\d+\.\d)")
_MINUS_VE = re.compile(r"(?<!\w)-ve\b")
_WITHOUT = re.compile(r"\bw/o\b")
_AHEAD = 9  # tokens
_MOST_SENTENCES = 2


def tidied(text: str) -> str:
    """Joins the lines of a hard-wrapped paragraph, and spells out minus signs. Every character keeps its place."""
    text = _WITHOUT.sub("no ", _MINUS_VE.sub("neg", _WRAPPED.sub(" ", text)))
    return text.replace(" (-)", ": no")


def _places_something(tokens: list[Token], place: int) -> bool:
    words = lexicon()
    ahead = [token for token in tokens[place + 1 : place + _AHEAD] if token.segment == tokens[place].segment]
    for at, token in enumerate(ahead):
        if token.term in words.grammar["placing"] or tokens[place].word in words.locating:
            rest = [token.term for token in ahead[at:]]
            return not words.sites.isdisjoint(rest) and words.grammar["located"].isdisjoint(rest)
        if token.term not in words.small and token.term not in words.grammar["modifiers"]:
            break
    return False


def resolve_references(tokens: list[Token]) -> None:
    """In "I have a pain. It is in the left knee", "it" becomes the pain. So does "located"."""
    words = lexicon()
    latest: Token | None = None
    for place, token in enumerate(tokens):
        if token.term in words.grammar["located"]:
            latest = token
        elif (
            latest
            and (token.word == "it" or token.word in words.locating)
            and token.sentence - latest.sentence <= _MOST_SENTENCES
            and _places_something(tokens, place)
        ):
            token.term, token.stems = latest.term, latest.stems
