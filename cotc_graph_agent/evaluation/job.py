"""One case of a batch, and what any process needs to run it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import cotc_graph_agent
from cotc_graph_agent.errors import InputError
from cotc_graph_agent.evaluation.cases import Case, as_case, parse_line
from cotc_graph_agent.evaluation.simulated import Runner
from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.knowledge.cache import content_hash
from cotc_graph_agent.resources import KB_DIR

if TYPE_CHECKING:
    from cotc_graph_agent.tsa import Cohort

Result = dict[str, Any]
Line = tuple[int, str]
Task = Line | Case | Result  # a result is the error of a case that could not be read
Ticket = TypeVar("Ticket")
_CHUNK = 4


class Identity(NamedTuple):
    """Results are mixed only where this is the same."""

    release: str
    knowledge: str


def failure(case_id: Any, error: Exception) -> Result:
    if isinstance(error, InputError):
        return {"id": case_id, "error": str(error)}
    return {
        "id": case_id,
        "error": f"internal error ({type(error).__name__}); please report it",
    }


@dataclass(frozen=True)
class Plan:
    """It is pickled for workers. `defaults` fill in the keys that a case leaves out."""

    make_agent: Callable[[], Agent]
    folder: Path
    defaults: dict[str, Any]
    cohort: "Cohort | None" = None  # as content, since it is patients' results too

    def read(self, task: Task) -> Case | Result:
        """After this, the task needs no file."""
        if not isinstance(task, tuple):
            return task
        value = None
        try:
            value = parse_line(task[1], task[0])
            return as_case(self.defaults | value if isinstance(value, dict) else value).with_record_read(self.folder)
        except Exception as error:  # one case must not cost the others
            return failure(value.get("id") if isinstance(value, dict) else None, error)


class Job:
    def __init__(self, plan: Plan) -> None:
        agent = plan.make_agent()
        self.plan, self.agent = plan, replace(agent, cohort=plan.cohort) if plan.cohort else agent
        self._runner = Runner(self.agent)

    @cached_property
    def identity(self) -> Identity:
        rules = content_hash(sorted(KB_DIR.rglob("*.kb")))  # red flags and words are outside the base's own hash
        return Identity(cotc_graph_agent.__version__, sha256((self.agent.kb.sha256 + rules).encode()).hexdigest())

    def run(self, task: Task) -> Result:
        case = self.plan.read(task)
        if not isinstance(case, Case):
            return case
        try:
            return self._runner.run(case)
        except Exception as error:
            return failure(case.id, error)


def workers_job(plan: Plan, expected: Identity) -> Job:
    """Refuses to work where results would differ from those of the process that asked."""
    if (release := cotc_graph_agent.__version__) != expected.release:
        raise InputError(f"it has release {release}, not {expected.release}; install the same release everywhere")
    job = Job(plan)
    if job.identity != expected:
        raise InputError("its knowledge base differs from this one; give every worker the same files")
    return job


def in_order(
    tasks: Iterable[Task],
    send: Callable[[list[Task]], Ticket],
    receive: Callable[[Ticket], list[Result]],
    most_in_flight: Callable[[], int],
) -> Iterator[Result]:
    """Only a few chunks are in flight, so memory does not grow with the batch."""
    remaining, flying = iter(tasks), deque[Ticket]()
    while chunk := list(islice(remaining, _CHUNK)):
        flying.append(send(chunk))
        while len(flying) >= most_in_flight():
            yield from receive(flying.popleft())
    while flying:
        yield from receive(flying.popleft())
