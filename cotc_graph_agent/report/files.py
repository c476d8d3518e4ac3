"""The files that a result can become, and writing them."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.graph.summary import Result
from cotc_graph_agent.report.fhir import fhir_bundle
from cotc_graph_agent.report.render import html_report, markdown_report, result_json


class Format(NamedTuple):
    media_type: str
    render: Callable[[Result], str]


FORMATS = {
    "report.html": Format("text/html", html_report),
    "report.md": Format("text/markdown", markdown_report),
    "result.json": Format("application/json", result_json),
    "fhir.json": Format("application/fhir+json", lambda result: result_json(fhir_bundle(result))),
}


def write(path: Path, name: str, result: Result) -> None:
    """A new file is readable by its owner alone: it holds patient data."""
    content = FORMATS[name].render(result).encode(errors="replace")
    try:
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another path") from None
