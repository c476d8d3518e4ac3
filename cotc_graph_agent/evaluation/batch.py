"""Many cases, in order: in this process, on this machine's cores, or on a cluster."""

import time
from collections.abc import Generator, Iterable

from cotc_graph_agent.evaluation.job import Job, Result, Task

_TRIAL_SECONDS = 0.5  # of work here, to learn how long a case takes
_SECONDS_A_WORKER = 4  # of work left; starting one takes about half as long


def _usable_cores() -> int:
    from joblib import cpu_count  # it heeds a container's quota, and the process's affinity

    return int(cpu_count())


def run_batch(
    job: Job, tasks: Iterable[Task], count: int, workers: int | None = None, scheduler: str | None = None
) -> Generator[Result, None, None]:
    """Without `workers`, it starts as many as the cores allow and the work repays. Closing it stops them."""
    if scheduler:
        from cotc_graph_agent.evaluation.cluster import on_cluster

        yield from on_cluster(job, tasks, scheduler)
        return
    remaining, spent, slowest, done = iter(tasks), 0.0, 0.0, 0
    while workers is None and (task := next(remaining, None)) is not None:
        start = time.perf_counter()
        result = job.run(task)
        seconds = time.perf_counter() - start
        yield result
        spent, slowest, done = spent + seconds, max(slowest, seconds), done + 1
        if spent - slowest >= _TRIAL_SECONDS:  # the slowest case paid for the imports
            repaid = int((count - done) * (spent - slowest) / (done - 1) / _SECONDS_A_WORKER)
            workers = min(_usable_cores(), repaid) if repaid > 1 else None
    if (workers := min(workers or 1, count - done)) > 1:
        from cotc_graph_agent.evaluation.processes import in_processes

        yield from in_processes(job, remaining, workers)
    else:
        yield from map(job.run, remaining)
