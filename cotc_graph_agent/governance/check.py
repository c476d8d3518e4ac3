"""Every check on a knowledge base, including those that need the text reader."""

from collections.abc import Iterator
from pathlib import Path

from cotc_graph_agent.knowledge.checks import read_leniently, shared, source_problems
from cotc_graph_agent.knowledge.load import BUILT_IN, is_own_format, load_kb, read_source
from cotc_graph_agent.knowledge.red_flags import red_flags
from cotc_graph_agent.knowledge.schema import Source
from cotc_graph_agent.knowledge.sources import gather
from cotc_graph_agent.language.lexicon import split_words


def _shared_phrases(source: Source) -> Iterator[str]:
    claims = (
        (
            " ".join(sorted(token.term if phrase.isupper() else token.word for token in split_words(phrase)))
            + " (of a relative)" * (f.kind == "family"),
            f.key or f.id,
            f.row,
        )
        for f in source.findings.values()
        for phrase in f.say
    )
    return shared(claims, "the phrase")


def check(name: str, overlay: Path | None = None) -> list[str]:
    """The problems of the written layer. HPO's own entries are not ours to judge."""
    if name in BUILT_IN or is_own_format(Path(name)):
        own = [] if name in BUILT_IN else [Path(name)]
        stanzas = gather(common=not own, extra=own + ([overlay] if overlay else []))
        source, problems = read_leniently(stanzas, complete=not own)
    else:
        source, problems = read_source(name, overlay), []
    if name in BUILT_IN and not problems:
        red_flags(load_kb("common", overlay=overlay))  # refuses a dangling id
    return [*problems, *source_problems(source), *_shared_phrases(source)]
