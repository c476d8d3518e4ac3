"""Near matches for words that no written phrase covers: FAISS proposes, and guards decide."""

import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.cache import Arrays, cached, content_hash, pack, unpack
from cotc_graph_agent.language.index import SAY, language_key, opposed, phrase_index, written_phrases
from cotc_graph_agent.language.lexicon import lexicon

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

_DIMENSIONS = 256
_CANDIDATES = 8


class Candidate(NamedTuple):
    finding: int
    similarity: float
    terms: tuple[str, ...]


def ngram_vectors(texts: Sequence[str]) -> np.ndarray:
    """Hashed character trigrams of each word, so that word order does not matter."""
    vectors = np.zeros((len(texts), _DIMENSIONS), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        for word in text.split():
            padded = f" {word} ".encode()
            for code in (zlib.crc32(padded[at : at + 3]) for at in range(len(padded) - 2)):
                vector[code % _DIMENSIONS] += 1 if code >> 31 else -1
    return vectors


def _unit(vectors: np.ndarray) -> np.ndarray:
    units = vectors.astype(np.float32)
    units /= np.maximum(np.sqrt(np.einsum("ij,ij->i", units, units)), 1e-9)[:, None]
    return units


def _wanted(kb: KnowledgeBase) -> np.ndarray:
    return kb.of_kind("symptom", "sign", "history", "listed") | (kb.of_kind("phenotype") & kb.askable)


def _build(kb: KnowledgeBase) -> Arrays:
    wanted = _wanted(kb)
    phrases = {
        " ".join(p.terms): p.finding for p in phrase_index(kb) if p.role == SAY and wanted[p.finding] and not p.exact
    }
    return {
        "phrases": pack(list(phrases)),
        "findings": np.array(list(phrases.values()), np.int32),
        "vectors": ngram_vectors(list(phrases)).astype(np.int8),
    }


def _embed(kb: KnowledgeBase, embeddings: "Embeddings") -> Arrays:
    """The same arrays from a model, which wants the phrases as written. Only one with a `fingerprint` is cached."""
    wanted = _wanted(kb)
    written = {text: finding for role, finding, text in written_phrases(kb) if role == SAY and wanted[finding]}

    def build() -> Arrays:
        return {"vectors": _unit(np.array(embeddings.embed_documents(list(written)))).astype(np.float16)}

    fingerprint = getattr(embeddings, "fingerprint", None)
    return (cached("embedded", content_hash([], fingerprint, *written), build) if fingerprint else build()) | {
        "phrases": pack([" ".join(_content_terms(text)) for text in written]),
        "findings": np.array(list(written.values()), np.int32),
    }


def _content_terms(text: str) -> list[str]:
    return [token.term for token in lexicon().tokenize(text) if token.term not in lexicon().weightless]


def compatible(written: Sequence[str], phrase: Sequence[str]) -> bool:
    """Similar spelling hides opposites and other body parts."""
    sites = lexicon().sites | {"not", "cannot"}
    return sites.intersection(written) == sites.intersection(phrase) and not any(
        opposed(a, b) for a in written for b in phrase
    )


class SimilarIndex:
    def __init__(self, kb: KnowledgeBase, embeddings: "Embeddings | None") -> None:
        import faiss

        arrays = _embed(kb, embeddings) if embeddings else cached("vectors", language_key(kb), lambda: _build(kb))
        self._phrases, self._findings, self._embeddings = unpack(arrays["phrases"]), arrays["findings"], embeddings
        self._index = faiss.IndexFlatIP(arrays["vectors"].shape[1])
        self._index.add(_unit(arrays["vectors"]))

    def candidates(self, texts: Sequence[str], terms: Sequence[Sequence[str]]) -> list[list[Candidate]]:
        import faiss

        faiss.omp_set_num_threads(1)  # a handful of queries: threads cost more than they save
        if self._embeddings:
            queries = np.array(self._embeddings.embed_documents(list(texts)))
        else:
            queries = ngram_vectors([" ".join(words) for words in terms])
        found = []
        for words, similarities, rows in zip(terms, *self._index.search(_unit(queries), _CANDIDATES), strict=True):
            near = (
                Candidate(int(self._findings[row]), float(similarity), tuple(self._phrases[row].split()))
                for similarity, row in zip(similarities, rows, strict=True)
                if row >= 0
            )
            found.append([candidate for candidate in near if compatible(words, candidate.terms)])
        return found


def similar_index(kb: KnowledgeBase, embeddings: "Embeddings | None" = None) -> SimilarIndex:
    return kb.derived(("similar", id(embeddings)), lambda: SimilarIndex(kb, embeddings))
