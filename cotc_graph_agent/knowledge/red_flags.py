"""Red flags: combinations of findings that set the urgency, whatever the ranking says."""

import re
from dataclasses import dataclass

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.stanzas import Stanza, read_stanzas
from cotc_graph_agent.resources import KB_DIR


@dataclass(frozen=True)
class RedFlag:
    key: str
    when: tuple[frozenset[int], ...]  # one finding of each set
    unless: frozenset[int]
    ask_if: frozenset[int]
    screened: int  # the finding to ask about then
    ages: tuple[float, ...]
    urgency: str
    reason: str
    advice: str
    row: str


def _red_flag(stanza: Stanza, kb: KnowledgeBase) -> RedFlag:
    stanza.expect(("unless", "ask_if", "ages", "advice"), ("when", "urgency", "reason"))

    def numbers(keys: list[str], name: str) -> frozenset[int]:
        found = {key.strip(): kb.find(key.strip()) for key in keys}
        if unknown := [key for key, number in found.items() if number is None]:
            raise stanza.error(f"unknown finding {unknown[0]!r}; look for it with `cotc kb search`", name)
        return frozenset(number for number in found.values() if number is not None)

    return RedFlag(
        key=stanza.key,
        when=tuple(numbers(group.split("|"), "when") for group in stanza.text("when").split("&")),
        unless=numbers(stanza.keys("unless"), "unless"),
        ask_if=numbers(stanza.keys("ask_if"), "ask_if"),
        screened=min(numbers([re.split("[|&]", stanza.text("when"))[0]], "when")),
        ages=tuple(stanza.numbers("ages", 2)) if "ages" in stanza.fields else (),
        urgency=stanza.choice("urgency", ("emergency", "urgent", "routine")),
        reason=stanza.text("reason"),
        advice=stanza.text("advice"),
        row=stanza.where(),
    )


def red_flags(kb: KnowledgeBase) -> list[RedFlag]:
    """`kb` must hold the built-in vocabulary."""
    return kb.derived("red flags", lambda: [_red_flag(s, kb) for s in read_stanzas(KB_DIR / "red_flags.kb")])
