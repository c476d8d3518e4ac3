"""A case: its keys, and its way into the graph."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.graph.intake import Facts, refusal
from cotc_graph_agent.records import limits


class Hidden(BaseModel):
    """What a simulated patient knows."""

    model_config = ConfigDict(extra="forbid")

    text: str = ""
    present: list[str] = []


class Case(Facts):
    model_config = ConfigDict(extra="forbid")

    id: Any = None
    text: str | None = None
    record: Any = None
    patient: str | int | None = None
    date_order: str | None = None
    hidden: Hidden | None = None
    gold: Any = Field(None, exclude=True, repr=False)  # accepted here, and read only by the scoring

    def with_record_read(self, folder: Path) -> "Case":
        """The same case with its record's content in place of a path."""
        if not isinstance(self.record, str):
            return self
        from cotc_graph_agent.records import load_record

        record = load_record(folder / self.record, patient=self.patient, date_order=self.date_order)
        return self.model_copy(update={"record": record})

    def graph_input(self, folder: Path | None = None) -> dict[str, Any]:
        """A record may be a path only in a batch file, whose `folder` is given."""
        record = self.record if folder is None else self.with_record_read(folder).record
        facts = self.model_dump(include=set(Facts.model_fields), exclude_none=True)
        return facts | {"messages": [("user", self.text)] if self.text else [], "record": record}


def as_case(value: Any) -> Case:
    if not isinstance(value, dict):
        raise InputError('a case must be a JSON object, such as {"text": "..."}')
    try:
        case = Case.model_validate(value)
    except ValidationError as error:
        raise refusal(error) from None
    lists = (case.present, case.absent, case.hidden and case.hidden.present)
    if any(len(items or ()) > limits.CASE_FINDINGS for items in lists):
        raise InputError(f"a list of findings has over {limits.CASE_FINDINGS:,} entries; shorten it")
    if len(case.options or ()) > limits.CASE_OPTIONS:
        raise InputError(f"`options` has over {limits.CASE_OPTIONS:,} entries; shorten it")
    return case


def parse_line(line: str, number: int) -> Any:
    from cotc_graph_agent.records.documents import check_nesting, json_values

    try:
        value, *more = json_values(line, number)
        check_nesting(value)
    except InputError as error:
        raise InputError(f"line {number} is not a valid case: {error}") from None
    if more:
        raise InputError(f"line {number} holds several JSON values; write one object a line")
    return value


def case_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, with its number."""
    from cotc_graph_agent.records.source import Source

    source = Source.from_path(path)
    try:
        if path.exists() and not path.is_file():
            raise InputError("it is a folder or a pipe; give a JSON Lines file, one case a line")
        if not source.start().strip():
            raise InputError("it is empty; give a JSON Lines file, one case a line")
        if re.match(r"\[\s*(?:\{|\]\s*$)|\{[ \t\r]*\n", source.start()):
            raise InputError("it is one JSON list, or its cases span lines; write one object a line (`jq -c` does)")
        yield from ((number, line) for number, line in enumerate(source.lines(), 1) if line.strip())
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
