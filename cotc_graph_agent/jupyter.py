"""A result as a notebook shows it."""

from dataclasses import dataclass
from html import escape
from typing import Any

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.graph.summary import Result, summary
from cotc_graph_agent.report.render import html_report


@dataclass(frozen=True, repr=False)
class Shown:
    result: Result

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles and the notebook's apart.
        return (
            f'<iframe title="Consultation report" sandbox srcdoc="{escape(html_report(self.result))}" '
            'style="width: 100%; height: 1100px; border: 1px solid #dce3e7; background: white"></iframe>'
        )

    def __repr__(self) -> str:
        return summary(self.result)


def show(result: dict[str, Any]) -> Shown:
    """As a cell's last line, the report with its plots; in a terminal, the summary. Takes a result or a final state."""
    found = result.get("result", result) if isinstance(result, dict) else None
    if not found or "inputs" not in found:
        raise InputError("there is no result to show; finish the consultation, or reply 'stop', and pass its state")
    return Shown(found)
