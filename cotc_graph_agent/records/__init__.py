"""Readers of patient records. Every format gives the same `Record`."""

from cotc_graph_agent.records.load import list_patients, load_record, parse_record
from cotc_graph_agent.records.mimic import Admission, mimic_admissions
from cotc_graph_agent.records.model import Condition, Point, Record, Series, Skipped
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
