"""Wording questions and advice from the templates in `prompts/`."""

from collections.abc import Sequence
from functools import cache

from cotc_graph_agent.knowledge.stanzas import Stanza, read_stanzas
from cotc_graph_agent.language.model import AskModel, reworded
from cotc_graph_agent.language.reader import Reader
from cotc_graph_agent.resources import PROMPTS_DIR


@cache
def _templates() -> dict[str, Stanza]:
    return {stanza.key: stanza for stanza in read_stanzas(PROMPTS_DIR / "wording.txt")}


def wording(section: str, name: str, **values: str) -> str:
    return _templates()[section].text(name.replace("-", "_")).format(**values)


def grouped(questions: Sequence[str]) -> str:
    if len(questions) == 1:
        return questions[0]
    numbered = "\n".join(f"{number}. {question}" for number, question in enumerate(questions, 1))
    return f"{numbered}\n\n{wording('questions', 'group_hint')}"


def reason(favours: Sequence[str], against: Sequence[str]) -> str:
    name = "why_separates" if favours and against else "why_supports" if favours else "why_opposes"
    return wording("questions", name, favours=" or ".join(favours[:2]), against=" or ".join(against[:2]))


def safely_reworded(question: str, reader: Reader, ask_model: AskModel) -> str | None:
    """The model's wording, if our own reader finds in it just what it finds in the template."""

    def meaning(text: str) -> set[tuple[int, str]]:
        return {(mention.finding, mention.status) for mention in Reader(reader.kb).read(text).mentions}

    other = reworded(question, ask_model)
    return other if other and meaning(question) and meaning(other) == meaning(question) else None
