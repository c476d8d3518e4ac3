"""Shared care around library fits."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_lock = threading.Lock()
_silence = ExitStack()
_fits_running = 0


@contextmanager
def quietly() -> Iterator[None]:
    """Routines judge their own fits and flag them, so a library's warnings would only be noise on the terminal.

    The filters are global: the first fit in swaps them and the last one out restores them, so no fit waits for another.
    """
    global _fits_running
    with _lock:
        if not _fits_running:
            _silence.enter_context(warnings.catch_warnings(action="ignore"))
        _fits_running += 1
    try:
        yield
    finally:
        with _lock:
            _fits_running -= 1
            if not _fits_running:
                _silence.close()
