"""A batch on a Dask cluster. Records are read here and sent, so workers need none of this machine's patient files."""

import logging
import pickle
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from cotc_graph_agent.errors import BatchStopped, InputError
from cotc_graph_agent.evaluation.job import Job, Result, Task, in_order, workers_job

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 120  # for a cluster that is still starting
_CHUNKS_A_THREAD = 4
_building = threading.Lock()


@dataclass(frozen=True)
class _Parcel:
    """Dask logs a failed task's arguments, and must not log patients."""

    content: bytes = field(repr=False)


@lru_cache(maxsize=2)
def _job(orders: _Parcel) -> Job:
    plan, identity, _ = pickle.loads(orders.content)
    return workers_job(plan, identity)


def _run_chunk(orders: _Parcel, chunk: _Parcel) -> _Parcel | str:
    try:
        with _building:
            job = _job(orders)
    except InputError as error:
        return str(error)
    return _Parcel(pickle.dumps([job.run(task) for task in pickle.loads(chunk.content)]))


def _received(future: Any) -> list[Result]:
    answer = future.result()
    if isinstance(answer, str):
        raise InputError(f"a worker of the cluster cannot run this batch: {answer}")
    return list(pickle.loads(answer.content))


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask; in a clone of the project, run: pip install ".[dask]"') from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise InputError(f"no Dask scheduler answers at {address!r}; give its address, as tcp://HOST:8786") from None


def _check_installed(client: Any) -> None:
    """With a function of the standard library, since ours may be what is missing."""
    from importlib.metadata import version

    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise InputError("the cluster has no workers; start some with `dask worker ADDRESS`") from None
    for worker, found in client.run(version, "cotc-graph-agent", on_error="return").items():
        if isinstance(found, Exception):
            raise InputError(f"the worker {worker} lacks cotc-graph-agent; install the same release everywhere")


@contextmanager
def _without_logs() -> Iterator[None]:
    """On losing its scheduler, Dask's client logs pages of tracebacks where one line is enough."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(before)


def on_cluster(job: Job, tasks: Iterable[Task], address: str) -> Iterator[Result]:
    with _without_logs(), _connect(address) as client:
        from distributed import KilledWorker

        @lru_cache(maxsize=1)
        def most_in_flight(second: int) -> int:  # workers come and go
            return _CHUNKS_A_THREAD * max(sum(client.nthreads().values()), 1)

        def send(chunk: list[Task], **placement: Any) -> Any:
            content = pickle.dumps([job.plan.read(task) for task in chunk])
            return client.submit(_run_chunk, orders, _Parcel(content), pure=False, **placement)

        try:
            _check_installed(client)
            # The time makes workers read their knowledge base again. A task, unlike scattered data, outlives a worker.
            orders = client.submit(_Parcel, pickle.dumps((job.plan, job.identity, time.time())), pure=False)
            for check in [send([], workers=[worker], allow_other_workers=True) for worker in client.nthreads()]:
                _received(check)
            yield from in_order(tasks, send, _received, lambda: most_in_flight(int(time.monotonic())))
        except KilledWorker:
            raise BatchStopped("the cluster's workers keep dying, perhaps for want of memory") from None
        except (CancelledError, OSError):
            raise BatchStopped(f"the connection to the cluster at {address} was lost") from None
