"""The paper's ablations, each as a change to the agent or to the cases."""

import json
import math
import random
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.evaluation.cases import as_case, parse_line
from cotc_graph_agent.evaluation.job import Line, Result
from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.graph.summary import notable_trends
from cotc_graph_agent.graph.trends import trend_report
from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.compile import compile_source
from cotc_graph_agent.knowledge.entries import describe
from cotc_graph_agent.knowledge.schema import Source
from cotc_graph_agent.records import as_record
from cotc_graph_agent.resources import prompt

_ANSWER_LINE = re.compile(r"^\W*\d[.)]\s*\**(?P<name>[^:\n*]+?)\**\s*:\s*\**p\s*=\s*(?P<p>[01](?:\.\d+)?|\.\d+)", re.M)


@dataclass(frozen=True)
class Variant:
    """Calling it makes the changed agent. It can be pickled, for worker processes."""

    make_agent: Callable[[], Agent]
    read_source: Callable[[], Source]
    settings: dict[str, Any] = field(default_factory=dict)
    edges: float = 1.0
    records: bool = True

    def __call__(self) -> Agent:
        agent = self.make_agent()
        agent = replace(agent, settings=agent.settings.changed(**self.settings))
        if self.edges == 1:
            return agent
        source, generator = self.read_source(), random.Random(0)
        for disease in source.diseases.values():
            disease.edges = generator.sample(disease.edges, math.ceil(self.edges * len(disease.edges)))
        # The vocabulary is whole, so the hash still finds its phrase index.
        return replace(agent, kb=KnowledgeBase(compile_source(source), name=agent.kb.name, sha256=agent.kb.sha256))

    def lines(self, lines: Iterable[Line]) -> Iterator[Line]:
        for number, line in lines:
            try:
                yield number, line if self.records else json.dumps(json.loads(line) | {"record": None})
            except (ValueError, TypeError, RecursionError):
                yield number, line  # the run itself reports it


def variants(full: Variant) -> dict[str, Variant]:
    return {
        "no TSA": replace(full, records=False),
        "no questions": replace(full, settings={"questions": 0}),
        **{f"{share:.0%} of edges": replace(full, edges=share) for share in (0.25, 0.5, 0.75)},
        "clinical scorer": replace(full, settings={"scorer": "clinical"}),
        "paper scorer": replace(full, settings={"scorer": "paper"}),
        "paper scorer, γ 0.005, no gate": replace(full, settings={"scorer": "paper", "gamma": 0.005, "gate": -1e9}),
    }


def _context(agent: Agent, request: dict[str, Any], *, narratives: bool) -> dict[str, Any]:
    """Days are counted from the first result, so that no date leaves the machine."""
    context: dict[str, Any] = {key: request[key] for key in ("age", "sex", "options") if key in request}
    context["history"] = " ".join(text for _, text in request["messages"])
    for status in ("present", "absent"):
        context[status] = [
            agent.kb.finding(n).label for f in request.get(status, []) if (n := agent.kb.find(f)) is not None
        ]
    if request["record"] is not None:
        known = [series for series in as_record(request["record"]).series if series.known]
        start = min((series.points[0].time for series in known), default=None)
        context["labs"] = {
            f"{s.label} ({s.unit}) by day": [((p.time - (start or p.time)).days, p.value) for p in s.points]
            for s in known
        }
        if narratives:
            report = trend_report(replace(agent, model=None), {"record": request["record"]}, "")
            trends = [trend for trend in report["trends"] if trend["series"] in {series.key for series in known}]
            context["trends"] = [
                re.sub(r"\d{4}-\d\d-\d\d", "[date]", text) for text in notable_trends(trends, report["findings"])
            ]
    return {key: value for key, value in context.items() if value}


def model_alone(agent: Agent, lines: Iterable[Line], folder: Path, *, narratives: bool) -> Iterator[Result]:
    """Appendix F.2: one prompt, three lines of answer, and a malformed answer counts as an error."""
    assert agent.model is not None
    for number, line in lines:
        try:
            case = as_case(parse_line(line, number))
            context = json.dumps(_context(agent, case.graph_input(folder), narratives=narratives), ensure_ascii=False)
            reply = agent.model.invoke(
                [("system", prompt("baseline_system")), ("user", prompt("baseline_task").format(case=context))]
            )
        except Exception as error:
            yield {"id": None, "error": str(error) if isinstance(error, InputError) else type(error).__name__}
            continue
        ranking = []
        for match in list(_ANSWER_LINE.finditer(reply.text))[:3]:
            name, known = match["name"].strip(), agent.kb.find_disease(match["name"].strip())
            entry = (
                describe(agent.kb, known)
                if known is not None
                else {"id": name, "name": name, "synonyms": [], "broader": [], "xrefs": []}
            )
            ranking.append(entry | {"probability": min(float(match["p"]), 1)})
        yield {"id": case.id, "ranking": ranking} if ranking else {"id": case.id, "error": "malformed answer"}
