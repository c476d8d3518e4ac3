"""Deleting what has expired, whether or not anyone visits."""

import os
import threading
import time
import weakref

from cotc_graph_agent.server import limits
from cotc_graph_agent.server.guards import log_failure
from cotc_graph_agent.storage.store import Store


def _sweep(reference: "weakref.ref[Store]", seconds: float) -> None:
    while store := reference():
        try:
            store.sweep(limits.CHAT_COPIES)
        except Exception as error:  # the database may be back by the next round
            log_failure(error)
        del store
        time.sleep(seconds)


class Sweeper:
    """A thread and not a lifespan, which a mounted app never gets. It ends when the store is dropped."""

    def __init__(self, store: Store, expiry_seconds: float) -> None:
        self._arguments = weakref.ref(store), min(limits.SWEEP_SECONDS, max(expiry_seconds / 2, 0.1))
        self._process: int | None = None

    async def __call__(self) -> None:
        self.start()

    def start(self) -> None:
        """Once a process: a worker forked after the routes were added has no thread of ours."""
        if self._process != os.getpid():
            self._process = os.getpid()
            threading.Thread(target=_sweep, args=self._arguments, name="cotc-sweeper", daemon=True).start()
