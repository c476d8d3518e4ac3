"""The flags that write a result to files."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from cotc_graph_agent.errors import InputError

_REPORTS = {".html": "report.html", ".htm": "report.html", ".md": "report.md", ".markdown": "report.md"}


@dataclass(frozen=True)
class Exports:
    report: Annotated[Path | None, Option(metavar="FILE", help="Write a report for a clinician: .html or .md.")] = None
    fhir: Annotated[Path | None, Option(metavar="FILE", help="Write the result as a FHIR R4 bundle.")] = None

    def _targets(self) -> list[tuple[Path, str]]:
        if self.report and self.report.suffix.lower() not in _REPORTS:
            raise InputError(f"--report cannot tell the format of {self.report.name!r}; end the name in .html or .md")
        targets = [(self.report, _REPORTS[self.report.suffix.lower()])] if self.report else []
        return targets + ([(self.fhir, "fhir.json")] if self.fhir else [])

    def check(self, inputs: list[Path] | None) -> None:
        """Before any work, so that nobody answers questions for a file that cannot be written."""
        taken = [path.resolve() for path in inputs or []]
        for path, _ in self._targets():
            if path.resolve() in taken:
                raise InputError(f"writing {path} would overwrite another file of this command; choose another name")
            if (
                path.is_dir()
                or not path.parent.is_dir()
                or not os.access(path if path.exists() else path.parent, os.W_OK)
            ):
                raise InputError(f"cannot write {path}; name a file in a folder that exists and can be written to")
            taken.append(path.resolve())

    def write(self, result: dict[str, Any]) -> None:
        for path, name in self._targets():
            from cotc_graph_agent.report.files import write

            write(path, name, result)
            print(f"Wrote {path}", file=sys.stderr)
