"""A case: its keys, and its way into the graph."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.graph.intake import Facts, refusal
from cotc_graph_agent.records import load_record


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

    def graph_input(self, folder: Path | None = None) -> dict[str, Any]:
        """A record may be a path only in a batch file, whose `folder` is given."""
        record = self.record
        if isinstance(record, str) and folder is not None:
            record = load_record(folder / record, patient=self.patient, date_order=self.date_order)
        facts = self.model_dump(include=set(Facts.model_fields), exclude_none=True)
        return facts | {"messages": [("user", self.text)] if self.text else [], "record": record}


def as_case(value: Any) -> Case:
    if not isinstance(value, dict):
        raise InputError('a case must be a JSON object, such as {"text": "..."}')
    try:
        return Case.model_validate(value)
    except ValidationError as error:
        raise refusal(error) from None


def parse_line(line: str, number: int) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        raise InputError(f"line {number} is not valid JSON; write one object a line") from None


def case_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, with its number."""
    try:
        with path.open("rb") as file:
            opening = file.read(4096)
        wide = opening[:2] in (b"\xff\xfe", b"\xfe\xff")
        if not opening.strip() or (b"\0" in opening and not wide):
            raise InputError(f"{path} is empty or not text; give a JSON Lines file, one case a line")
        with path.open(encoding="utf-16" if wide else "utf-8-sig") as text:
            yield from ((number, line) for number, line in enumerate(text, 1) if line.strip())
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
