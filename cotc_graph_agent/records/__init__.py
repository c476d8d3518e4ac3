"""Readers of patient records. Every format gives the same `Record`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cotc_graph_agent.records.model import Condition, Point, Record, Series, Skipped

if TYPE_CHECKING:
    from cotc_graph_agent.records.load import list_patients, load_record, parse_record
    from cotc_graph_agent.records.mimic import Admission, mimic_admissions
    from cotc_graph_agent.records.native import as_record, merge_records

__all__ = [
    "Admission",
    "Condition",
    "Point",
    "Record",
    "Series",
    "Skipped",
    "as_record",
    "list_patients",
    "load_record",
    "merge_records",
    "mimic_admissions",
    "parse_record",
]

# Imported on first use, so that a consultation without a record does not wait for the readers.
_HOMES = {
    "Admission": "mimic",
    "as_record": "native",
    "list_patients": "load",
    "load_record": "load",
    "merge_records": "native",
    "mimic_admissions": "mimic",
    "parse_record": "load",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
