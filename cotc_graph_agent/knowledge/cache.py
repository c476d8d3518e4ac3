"""Compiled arrays on disk, under a content hash. Nothing in them is a pickle."""

import hashlib
import json
import os
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

Arrays = dict[str, np.ndarray]
_KEPT = 24  # of each kind, so that editing a knowledge base does not fill the disk


def cache_folder() -> Path:
    return Path(os.environ.get("COTC_CACHE") or user_cache_path("cotc-graph-agent"))


def content_hash(paths: Iterable[Path], *labels: str) -> str:
    digest = hashlib.sha256("\0".join(labels).encode())
    for path in paths:
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def pack(value: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(value, separators=(",", ":")).encode(), np.uint8)


def unpack(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def _read(path: Path) -> Arrays | None:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            return dict(archive)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None  # missing or damaged: build it again


def _write(path: Path, arrays: Arrays, kind: str) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / path.name
        np.savez(draft, allow_pickle=False, **arrays)
        draft.replace(path)
    for old in sorted(path.parent.glob(f"{kind}-*.npz"), key=lambda file: file.stat().st_mtime)[:-_KEPT]:
        old.unlink(missing_ok=True)


def cached(kind: str, key: str, build: Callable[[], Arrays]) -> Arrays:
    path = cache_folder() / f"{kind}-{key[:32]}.npz"
    if arrays := _read(path):
        return arrays
    from filelock import FileLock

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.parent / f"{kind}.lock"):
            if not (arrays := _read(path)):  # another process may have built it meanwhile
                arrays = build()
                _write(path, arrays, kind)
    except OSError as error:
        message = f"cannot cache in {path.parent} ({error.strerror}); set COTC_CACHE to a writable folder"
        warnings.warn(message, stacklevel=2)
    return arrays or build()
