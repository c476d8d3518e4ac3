"""A whole evaluation: results in, figures and misses out."""

from collections.abc import Iterable
from typing import Any

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.evaluation import metrics
from cotc_graph_agent.evaluation.cases import parse_line
from cotc_graph_agent.evaluation.job import Line, Result
from cotc_graph_agent.evaluation.judging import Gold, gold_of, judge
from cotc_graph_agent.evaluation.misses import explain_miss, is_miss
from cotc_graph_agent.graph.agent import Agent


def read_golds(lines: Iterable[Line]) -> list[Gold]:
    golds = []
    for number, line in lines:
        try:
            case = parse_line(line, number)
        except InputError:
            case = None  # the run counts it as an error
        golds.append(gold_of(case))
    if all(gold == Gold() for gold in golds):
        raise InputError("no case has a `gold` to score against; add one, or use `cotc batch`")
    return golds


def figures_of(agent: Agent, golds: list[Gold], results: Iterable[Result]) -> dict[str, dict[str, float]]:
    return metrics.figures([judge(agent.kb, gold, result) for gold, result in zip(golds, results, strict=True)])


def evaluate(agent: Agent, golds: list[Gold], results: Iterable[Result]) -> dict[str, Any]:
    verdicts, misses, generated = [], [], 0
    for gold, result in zip(golds, results, strict=True):
        verdicts.append(judge(agent.kb, gold, result))
        generated += str(result["id"]).startswith("drawn-from-kb")
        if is_miss(verdicts[-1]):
            misses.append(explain_miss(agent, verdicts[-1], result))
    rounds = metrics.by_round(verdicts)
    return {
        "cases": len(verdicts),
        "errors": sum(verdict.failed for verdict in verdicts),
        "drawn_from_our_knowledge_base": generated,
        "figures": metrics.figures(verdicts),
        "by_round": rounds if len(rounds) > 1 else [],
        "reliability": metrics.reliability(verdicts),
        "misses": misses,
        "kb": {"name": agent.kb.name, "sha256": agent.kb.sha256},
        "settings": agent.settings.model_dump(),
    }
