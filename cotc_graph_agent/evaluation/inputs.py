"""What a batch runs: a file of cases, or every patient of a lab file."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.evaluation.cases import as_case, case_lines, parse_line
from cotc_graph_agent.evaluation.job import Task, failure
from cotc_graph_agent.records.mimic import is_mimic
from cotc_graph_agent.records.source import Source

_RECORD_KEYS = {"resourcetype", "patient_info", "date", "value"}  # no case has one of these


class Work(NamedTuple):
    size: int
    tasks_after: Callable[[int], Iterator[Task]]  # leaves out that many


def holds_cases(path: Path) -> bool:
    if path.is_dir():
        return False
    is_named_so = ".jsonl" in path.name.casefold()
    try:
        start = Source.from_path(path).start() if path.is_file() else ""
    except InputError:  # a workbook, or something that its reader will refuse
        return is_named_so
    if not start.startswith(("{", "[")):
        return is_named_so or not start
    with suppress(ValueError, RecursionError):
        first, _ = json.JSONDecoder().raw_decode(start.lstrip("[ \t\r\n"))
        return not (isinstance(first, dict) and _RECORD_KEYS & set(map(str.casefold, first)))
    return is_named_so or not re.search('"(?:resourceType|patient_info)"', start)


def cases_in(path: Path) -> Work:
    """Counting them also refuses a file that is past a limit, before any work is done."""
    return Work(sum(1 for _ in case_lines(path)), lambda done: islice(case_lines(path), done, None))


@contextmanager
def patients_in(path: Path, stated: dict[str, Any], units: dict[str, str], decimal: str | None) -> Iterator[Work]:
    from cotc_graph_agent.records.screening import Screen

    if "patient" in stated:
        raise InputError("a batch screens every patient of a lab file; drop --patient, or use `cotc rank`")
    with closing(Screen(path, date_order=stated.get("date_order"), units=units, decimal=decimal)) as screen:

        def task(patient: str) -> Task:
            try:
                return as_case(stated | {"id": patient, "record": screen.record(patient)})
            except Exception as error:  # one patient must not cost the others
                return failure(patient, error)

        yield Work(len(screen.patients), lambda done: map(task, islice(screen.patients, done, None)))


def stamp(path: Path) -> str:
    """The size and time of a file, or of each that may be read in a folder."""
    try:
        patterns = ("*.csv*", "hosp/*.csv*") if path.is_dir() and is_mimic(path) else ("*json*",)
        files = sorted(file for pattern in patterns for file in path.glob(pattern)) if path.is_dir() else [path]
        return repr([(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files])
    except (OSError, ValueError):
        return "unreadable"


def _named_records(path: Path) -> Iterator[str]:
    for number, line in case_lines(path):
        if re.search(r'"record"\s*:\s*"', line):
            with suppress(InputError):
                if isinstance(case := parse_line(line, number), dict) and isinstance(case.get("record"), str):
                    yield case["record"]


def fingerprint(path: Path, *conditions: object) -> str:
    """It changes with the input, with any record that a case names, and with the conditions."""
    digest = hashlib.sha256(ascii(conditions).encode())
    if path.is_dir():
        digest.update(ascii(stamp(path)).encode())
        return digest.hexdigest()
    with path.open("rb") as file:
        digest.update(hashlib.file_digest(file, "sha256").digest())
    for record in dict.fromkeys(_named_records(path)) if holds_cases(path) else ():
        digest.update(ascii(stamp(path.parent / record)).encode())
    return digest.hexdigest()
