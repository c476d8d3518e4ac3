"""An auditable LangGraph agent for preventive consultation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cotc_graph_agent.errors import InputError
    from cotc_graph_agent.graph.build import create_graph
    from cotc_graph_agent.jupyter import show
    from cotc_graph_agent.knowledge.load import load_kb
    from cotc_graph_agent.records import Record, load_record
    from cotc_graph_agent.settings import Settings
    from cotc_graph_agent.tools import create_tools

__all__ = ["InputError", "Record", "Settings", "create_graph", "create_tools", "load_kb", "load_record", "show"]
__version__ = "0.1.0"

# Imported on first use, so that `cotc --help` does not wait for LangGraph.
_HOMES = {
    "InputError": "errors",
    "Record": "records",
    "Settings": "settings",
    "create_graph": "graph.build",
    "create_tools": "tools",
    "load_kb": "knowledge.load",
    "load_record": "records",
    "show": "jupyter",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
