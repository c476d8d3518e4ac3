import pytest
from langchain_core.embeddings import Embeddings

from cotc_graph_agent import InputError, create_graph

TABLE = "disease,finding,frequency\nA,glimmer,0.9\nB,rumble deep,0.9\n"
MEANINGS = {"glimmer": [1, 0, 0], "twinkle": [1, 0, 0], "rumble deep": [0, 1, 0], "growl": [0, 1, 0]}


class Thesaurus(Embeddings):
    def __init__(self, fingerprint):
        self.fingerprint, self.seen = fingerprint, []

    def embed_documents(self, texts):
        self.seen += texts
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        return MEANINGS.get(text.lower(), [0, 0, 1])


def read(table, text, embeddings):
    result = create_graph(kb=table, embeddings=embeddings).invoke({"messages": text})["result"]
    return [item["id"] for item in result["findings"]]


def test_the_index_is_cached_by_the_models_fingerprint(write, own_cache):
    table = write("kb.csv", TABLE)
    models = [Thesaurus(name) for name in ("one", "one", "two", None, None)]
    assert [read(table, "twinkle", model) for model in models] == [["glimmer"]] * 5
    assert [len(model.seen) > 1 for model in models] == [True, False, True, True, True]


def test_a_match_may_not_say_more_than_the_words(write):
    assert read(write("kb.csv", TABLE), "growl", Thesaurus(None)) == []


def test_bad_embeddings_are_refused_with_the_remedy(cotc, monkeypatch):
    with pytest.raises(InputError, match="give 'minilm'"):
        create_graph(kb="common", embeddings=3)
    command = ("rank", "--text", "cough", "--kb", "common", "--embeddings")
    assert "give minilm, or a folder" in cotc(*command, "mini")[2]
    monkeypatch.setattr("cotc_graph_agent.language.minilm.find_spec", lambda name: None)
    code, _, err = cotc(*command, "minilm")
    assert (code, ".[embeddings]" in err) == (2, True)
