"""`make test-embeddings`: the real MiniLM, which is downloaded once."""

import json

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from cotc_graph_agent import InputError
from cotc_graph_agent.language.minilm import load_minilm

TABLE = "disease,finding,frequency\nA,automobile sickness,0.9\nB,ringing telephone,0.9\n"


def test_vectors_follow_meaning_and_do_not_depend_on_their_batch():
    model, texts = load_minilm("minilm"), ["high blood pressure", "hypertension", "itchy scalp", "word " * 2000, ""]
    vectors = np.array(model.embed_documents(texts))
    assert vectors[0] @ vectors[1] > 0.7 > 0.3 > vectors[0] @ vectors[2]
    assert np.allclose(vectors, [model.embed_query(text) for text in texts], atol=1e-5)


def test_the_flag_reads_words_that_trigrams_miss(cotc, write, own_cache):
    command = ("rank", "--kb", write("kb.csv", TABLE), "--text", "a phone that rings", "--json")
    found = [json.loads(cotc(*command, *flag)[1])["findings"] for flag in ((), ("--embeddings", "minilm"))]
    assert [[item["id"] for item in one if item.get("via") == "similar"] for one in found] == [
        [],
        ["ringing telephone"],
    ]


def test_a_folder_serves_in_place_of_the_hub_and_a_damaged_one_is_refused(tmp_path):
    (tmp_path / "onnx").mkdir()
    network, vocabulary = (hf_hub_download("Xenova/all-MiniLM-L6-v2", n) for n in ("onnx/model.onnx", "tokenizer.json"))
    (tmp_path / "tokenizer.json").symlink_to(vocabulary)
    (tmp_path / "onnx/model.onnx").write_text("half a download")
    with pytest.raises(InputError, match="fetch them again"):
        load_minilm(tmp_path)
    (tmp_path / "onnx/model.onnx").unlink()
    (tmp_path / "onnx/model.onnx").symlink_to(network)
    assert load_minilm(tmp_path).fingerprint == load_minilm("minilm").fingerprint
