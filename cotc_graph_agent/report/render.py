"""A result as HTML or Markdown. The templates escape every value, so users' text stays text."""

import hashlib
import json
import re
from base64 import b64encode
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from cotc_graph_agent.graph.summary import STOPS, Result, percent, plain, support
from cotc_graph_agent.report.plots import plots, unplotted

_URGENCIES = {
    "emergency": "Emergency",
    "urgent": "Urgent",
    "routine": "Routine",
    "self-care": "Self-care",
    None: "Urgency not assessed",
}
_KINDS = {
    "absent": "absent",
    "against": "speaks against it",
    "missing": "not reported",
    "related": "related",
    "unexplained": "not explained by it",
}
_FLAGS = {
    "uncertain": "No explanation has reached the threshold of confidence.",
    "low-coverage": "Too little of this matches the knowledge base for a ranking.",
    "as-of-long-past": "The results are over a year old, so they may not describe the present.",
    "model-fallback": "The language model failed at least once, and rules were used instead.",
    "kb-changed": "The knowledge base changed during the consultation, which was then assessed again.",
}
_LEAST_SHOWN = 0.05  # smaller terms are summed, where space is short


def _sides(entry: dict[str, Any]) -> dict[str, Any]:
    """A disease's terms for and against, largest first. With the rest, they add up to its energy."""
    terms = sorted(entry["evidence"], key=lambda term: -abs(term["value"]))
    rest = [term["value"] for term in terms if abs(term["value"]) < _LEAST_SHOWN]
    return {
        "for": [term for term in terms if term["value"] >= _LEAST_SHOWN],
        "against": [term for term in terms if term["value"] <= -_LEAST_SHOWN],
        "rest": {"count": len(rest), "value": sum(rest)},
    }


def result_json(result: Result) -> str:
    return json.dumps(result, indent=2) + "\n"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _person(result: Result) -> str:
    age = "Age not given" if result["age"] is None else f"Age {result['age']:.3g}"
    dated = [f"results as of {result['as_of'][:10]}"] if result["as_of"] else []
    return " · ".join([age, result["sex"] or "sex not given", *dated])


def _notes(result: Result) -> list[str]:
    return [
        *(_FLAGS.get(flag, f"Flagged: {flag}.") for flag in result["flags"]),
        *(f"Not understood: “{words}”" for words in result["unread"]),
        *(f"{s['item']}: {s['reason']}" + f" (×{s['count']})" * (s["count"] > 1) for s in result["skipped"]),
    ]


def _provenance(result: Result) -> dict[str, str]:
    kb, record = result["kb"], result["inputs"]["record"]
    return {
        "Software": f"cotc-graph-agent {result['software']}, result format {result['version']}",
        "Knowledge base": f"{kb['name']}, SHA-256 {kb['sha256']}",
        **({"Human Phenotype Ontology": kb["hpo"]} if "hpo" in kb else {}),
        **({"Record, as read": f"SHA-256 {digest(record)}"} if record else {}),
        "Result": f"SHA-256 {digest(result)}",
        "Settings": ", ".join(f"{name}={value}" for name, value in result["settings"].items() if value is not None),
    }


def _code_block(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}python\n{text.rstrip()}\n{fence}"


class _Markdown(str):
    """Text that is Markdown already."""


@cache
def templates(markdown: bool = False) -> Environment:
    environment = Environment(
        loader=PackageLoader("cotc_graph_agent.report"),
        autoescape=not markdown,
        finalize=(lambda value: value if isinstance(value, _Markdown) else plain(value)) if markdown else None,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "support": support,
        "sides": _sides,
        "signed": lambda value: f"{value:+.2f}".replace("-", "−"),
        "markdown": _Markdown,
        "code_block": lambda text: _Markdown(_code_block(text)),
        "data_url": lambda svg: _Markdown(f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"),
    }
    environment.globals |= {"person": _person, "provenance": _provenance, "plots": plots, "unplotted": unplotted}
    environment.globals |= {"URGENCIES": _URGENCIES, "KINDS": _KINDS}
    environment.globals |= {"notes": _notes, "STOPS": STOPS}
    return environment


def html_report(result: Result) -> str:
    return templates().get_template("report.html").render(result=result)


def markdown_report(result: Result) -> str:
    return templates(markdown=True).get_template("report.md").render(result=result)
