"""Many cases, in order, on one core or several."""

import multiprocessing
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.evaluation.cases import as_case, parse_line
from cotc_graph_agent.evaluation.simulated import Runner
from cotc_graph_agent.graph.agent import Agent

Result = dict[str, Any]
Line = tuple[int, str]
_CHUNK = 8


class Job:
    """Runs the lines of one file. `defaults` fill in the keys that a case leaves out."""

    def __init__(self, make_agent: Callable[[], Agent], folder: Path, defaults: dict[str, Any]) -> None:
        self._runner, self._folder, self._defaults = Runner(make_agent()), folder, defaults

    def run(self, line: Line) -> Result:
        value = None
        try:
            value = parse_line(line[1], line[0])
            return self._runner.run(as_case(self._defaults | value if isinstance(value, dict) else value), self._folder)
        except Exception as error:  # one case must not cost the others
            message = (
                str(error)
                if isinstance(error, InputError)
                else f"internal error ({type(error).__name__}); please report it"
            )
            return {"id": value.get("id") if isinstance(value, dict) else None, "error": message}


_jobs: list[Job] = []  # a worker process's one job


def _start_worker(*arguments: Any) -> None:
    _jobs.append(Job(*arguments))


def _run_chunk(lines: list[Line]) -> list[Result]:
    return [_jobs[0].run(line) for line in lines]


def run_batch(
    lines: Iterable[Line], make_agent: Callable[[], Agent], folder: Path, defaults: dict[str, Any], workers: int = 1
) -> Iterator[Result]:
    """`make_agent` must be picklable. Only a few chunks are in flight, so memory does not grow with the file."""
    job = Job(make_agent, folder, defaults)  # refuses bad settings, and fills the cache, before any worker starts
    if workers == 1:
        return map(job.run, lines)
    return _in_processes(lines, (make_agent, folder, defaults), workers)


def _in_processes(lines: Iterable[Line], arguments: tuple[Any, ...], workers: int) -> Iterator[Result]:
    remaining = iter(lines)
    flying: deque[Future[list[Result]]] = deque()
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, arguments) as pool:
        while chunk := list(islice(remaining, _CHUNK)):
            flying.append(pool.submit(_run_chunk, chunk))
            if len(flying) > 2 * workers:
                yield from flying.popleft().result()
        while flying:
            yield from flying.popleft().result()
