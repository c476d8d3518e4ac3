"""What MiniLM adds to reading, on HPO's exact synonyms of the common layer's symptoms and signs.

Usage: python tools/bench_embeddings.py

`--kb common` does not load those synonyms, so they are outside wording. Only those in which the written phrases
find nothing are counted. A match is right when it is the term, or a broader or narrower form of it.
"""

from collections import Counter

from cotc_graph_agent import load_kb
from cotc_graph_agent.knowledge.hpo import hpo_files, read_terms
from cotc_graph_agent.language.minilm import load_minilm
from cotc_graph_agent.language.reader import Reader


def outcome(reader: Reader, text: str, finding: int) -> str:
    mentions = reader.read(text).mentions
    if not mentions:
        return "unread"
    kb, found = reader.kb, mentions[0]
    is_right = found.finding in kb.lineage(finding) or finding in kb.lineage(found.finding)
    return f"{'asked' if found.doubtful else 'accepted'}, {'right' if is_right else 'wrong'}"


def main() -> None:
    kb = load_kb("common")
    wanted, readers = (
        kb.of_kind("symptom", "sign"),
        {"trigrams": Reader(kb), "minilm": Reader(kb, load_minilm("minilm"))},
    )
    synonyms = [
        (text.lower(), finding)
        for term in read_terms(hpo_files()[0]).findings.values()
        if (finding := kb.find(term.id)) is not None and wanted[finding]
        for text in term.say
    ]
    missed = [pair for pair in synonyms if all(m.via == "similar" for m in readers["trigrams"].read(pair[0]).mentions)]
    print(f"{len(synonyms)} names and synonyms; the written phrases find nothing in {len(missed)}")
    for name, reader in readers.items():
        print(name, dict(sorted(Counter(outcome(reader, *pair) for pair in missed).items())))


if __name__ == "__main__":
    main()
