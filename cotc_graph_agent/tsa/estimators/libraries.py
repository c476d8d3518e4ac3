"""Shared care around library fits."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_WARNING_FILTERS = threading.RLock()  # they are global, so only one thread may swap them at a time


@contextmanager
def quietly() -> Iterator[None]:
    """Routines judge their own fits and flag them, so a library's warnings would only be noise on the terminal."""
    with _WARNING_FILTERS, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
