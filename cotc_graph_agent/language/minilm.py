"""all-MiniLM-L6-v2 sentence embeddings through ONNX Runtime, with no PyTorch. Texts stay on this machine."""

import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from langchain_core.embeddings import Embeddings

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.knowledge.cache import content_hash

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_FILES = ("onnx/model.onnx", "tokenizer.json")
_LAYOUT = f"a folder with {' and '.join(_FILES)}"
_MOST_TOKENS = 128
_BATCH = 64
_WORTH_A_NOTICE = 1000  # texts


class MiniLM(Embeddings):
    def __init__(self, network: Path, vocabulary: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # idle threads leave the cores free
        self._session = onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(str(vocabulary)).compile()
        self.fingerprint = content_hash([network, vocabulary])  # names the cached index

    def _token_ids(self, text: str) -> list[int]:
        encoding = self._tokenizer.encode(text)
        ids = [token for token, real in zip(encoding.ids, encoding.attention_mask, strict=True) if real]
        return ids[:-1][: _MOST_TOKENS - 1] + ids[-1:]

    def _mean_pooled(self, ids: np.ndarray) -> np.ndarray:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors = self._session.run(None, inputs)[0].mean(axis=1)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        if len(texts) > _WORTH_A_NOTICE:
            print(f"Indexing {len(texts):,} phrases with MiniLM (first run only)", file=sys.stderr)
        encoded = [self._token_ids(text) for text in texts]
        vectors: dict[int, list[float]] = {}
        for length in set(map(len, encoded)):  # texts of one length need no padding
            places = [place for place, ids in enumerate(encoded) if len(ids) == length]
            for start in range(0, len(places), _BATCH):
                batch = places[start : start + _BATCH]
                pooled = self._mean_pooled(np.array([encoded[place] for place in batch], np.int64))
                vectors.update(zip(batch, pooled.tolist(), strict=True))
        return [vectors[place] for place in range(len(texts))]

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]


def _from_hub(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    held = try_to_load_from_cache(_REPOSITORY, name)  # once it is here, the hub is not asked again
    try:
        return Path(held if isinstance(held, str) else hf_hub_download(_REPOSITORY, name))
    except Exception as error:  # the hub's client has many kinds
        raise InputError(
            f"cannot download {_REPOSITORY} ({type(error).__name__}); connect, or give {_LAYOUT}"
        ) from None


@cache
def load_minilm(source: str | Path) -> MiniLM:
    """`minilm` fetches the model from Hugging Face once. Anything else is a folder with the same files."""
    if source != "minilm" and not all((Path(source) / name).is_file() for name in _FILES):
        raise InputError(f"no embeddings at {str(source)!r}; give minilm, or {_LAYOUT}")
    if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        raise InputError('MiniLM needs the embeddings extra; run pip install ".[embeddings]" in the clone')
    files = [_from_hub(name) if source == "minilm" else Path(source) / name for name in _FILES]
    try:
        return MiniLM(*files)
    except Exception as error:  # neither library has a common base class for a damaged file
        raise InputError(
            f"cannot load {files[0]} or its tokenizer ({type(error).__name__}); fetch them again"
        ) from None
