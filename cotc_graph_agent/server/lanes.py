"""Where requests do their work. Slow kinds queue apart from quick ones, so that they cannot take every thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from typing import TypeVar

T = TypeVar("T")
LONG_TEXT = 5_000  # characters
LARGE_RECORD = 2_000  # results; past this, even a later turn is slow
# The rules hold Python's lock, so more threads only take turns. A model is waited for, and needs many.
_THREADS, _THREADS_WITH_A_MODEL = 4, 32


class Lanes:
    def __init__(self, *, with_model: bool) -> None:
        threads = _THREADS_WITH_A_MODEL if with_model else _THREADS
        self._quick, self._slow = ThreadPoolExecutor(threads, "cotc"), ThreadPoolExecutor(threads, "cotc-slow")

    async def run(self, work: Callable[[], T], *, slow: bool = False) -> T:
        # In a fresh context the graph inherits no config from the client, and streams none of its state back.
        return await asyncio.wrap_future((self._slow if slow else self._quick).submit(Context().run, work))
