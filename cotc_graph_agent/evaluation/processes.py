"""A batch on this machine's cores.

Each worker has a pipe of its own, so that the death of either end is seen at once. The standard pools share one, and
can then wait forever or leave orphans.
"""

import multiprocessing
import os
import queue
import signal
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from typing import Any

from cotc_graph_agent.errors import BatchStopped, InputError
from cotc_graph_agent.evaluation.job import Identity, Job, Plan, Result, Task, in_order, workers_job

_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_CHUNKS_A_WORKER = 4
_DEAD = "a worker process died, perhaps for want of memory; if it happens again, lower --workers"


def _listen(pipe: Connection, inbox: "queue.SimpleQueue[list[Task]]") -> None:
    try:
        while True:
            inbox.put(pipe.recv())
    finally:
        os._exit(0)  # the parent has finished or died, perhaps in the middle of a long case


def _work(pipe: Connection, plan: Plan, identity: Identity) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    inbox: queue.SimpleQueue[list[Task]] = queue.SimpleQueue()
    listener = threading.Thread(target=_listen, args=(pipe, inbox), daemon=True)
    listener.start()
    with suppress(OSError):
        try:
            job = workers_job(plan, identity)
        except InputError as error:
            pipe.send(str(error))
        else:
            while True:
                pipe.send([job.run(task) for task in inbox.get()])
    listener.join()


@contextmanager
def _inherited_by_workers() -> Iterator[None]:
    """One BLAS thread each, and no Ctrl-C while they import."""
    before = {name: os.environ.get(name) for name in _THREAD_COUNTS}
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))
    if os.name == "posix":
        resource_tracker.ensure_running()  # starting it would unblock the signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
        if os.name == "posix":
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])


class _Pool:
    def __init__(self) -> None:
        self._processes: list[Any] = []
        self._owed: dict[Any, deque[int]] = {}  # by pipe, the tickets of the chunks that its worker holds
        self._done: dict[int, list[Result]] = {}
        self._tickets = count()

    def start_worker(self, job: Job) -> None:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        self._owed[ours] = deque()
        with theirs:
            process = context.Process(target=_work, args=(theirs, job.plan, job.identity), daemon=True)
            process.start()
        self._processes.append(process)

    def _collect(self, timeout: float | None) -> None:
        ready: list[Any] = wait(list(self._owed), timeout)
        for pipe in ready:
            answer = pipe.recv()
            if isinstance(answer, str):
                raise InputError(f"a worker cannot run this batch: {answer}")
            self._done[self._owed[pipe].popleft()] = answer

    def send(self, chunk: list[Task]) -> int:
        try:
            self._collect(0)
            idlest = min(self._owed, key=lambda pipe: len(self._owed[pipe]))
            idlest.send(chunk)
        except (EOFError, OSError):
            raise BatchStopped(_DEAD) from None
        self._owed[idlest].append(ticket := next(self._tickets))
        return ticket

    def receive(self, ticket: int) -> list[Result]:
        try:
            while ticket not in self._done:
                self._collect(None)
        except (EOFError, OSError):
            raise BatchStopped(_DEAD) from None
        return self._done.pop(ticket)

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.join()
        for pipe in self._owed:
            pipe.close()


def in_processes(job: Job, tasks: Iterable[Task], workers: int) -> Iterator[Result]:
    pool = _Pool()
    try:
        with _inherited_by_workers():
            for _ in range(workers):
                pool.start_worker(job)
        yield from in_order(tasks, pool.send, pool.receive, lambda: _CHUNKS_A_WORKER * workers)
    finally:
        pool.close()
