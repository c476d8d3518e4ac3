"""Telling formats apart by their content, and reading one or more sources into one record."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records.authors import DISEASE_LIBRARY, is_authors_patient, read_authors
from cotc_graph_agent.records.builder import Builder, Options
from cotc_graph_agent.records.documents import documents, is_json_lines, object_at
from cotc_graph_agent.records.fhir import read_fhir
from cotc_graph_agent.records.grid import object_grid, text_grid, workbook_grids
from cotc_graph_agent.records.hl7 import read_hl7
from cotc_graph_agent.records.mimic import is_mimic, mimic_patients, read_mimic
from cotc_graph_agent.records.model import Record
from cotc_graph_agent.records.native import read_native
from cotc_graph_agent.records.people import Roster
from cotc_graph_agent.records.source import Source
from cotc_graph_agent.records.table import read_table

PathLike = str | os.PathLike[str]
_UNREADABLE = {
    b"%PDF": "a PDF",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"PAR1": "a Parquet file",
    b"{\\rtf": "a word processor's file",
}
_FHIR_FILE = re.compile(r"[^.].*\.(?:nd)?jsonl?(?:\.gz)?", re.IGNORECASE)


class _Input(NamedTuple):
    """What is read as a unit: one file, MIMIC's folder, or the files of one FHIR export."""

    name: str
    content: Source | Path | list[Source]


@contextmanager
def naming(name: str) -> Iterator[None]:
    try:
        yield
    except RecordError as error:
        raise RecordError(f"{name}: {error}") from None


def _read_json(source: Source, builder: Builder, roster: Roster) -> None:
    whole = None if is_json_lines(source) else list(documents(source))

    def again() -> Iterator[Any]:
        return documents(source) if whole is None else iter(whole)

    first = object_at(next(again(), None))
    if "resourceType" in first:
        return read_fhir(again, builder, roster)
    if DISEASE_LIBRARY in first:
        raise RecordError("it is a knowledge base of diseases, not a patient's record; give a patient file")
    if not first or not all(isinstance(document, dict) for document in again()):
        raise RecordError("the JSON holds no record; give a record, FHIR resources, or a list of rows")
    if is_authors_patient(first):
        return read_authors(again(), builder, roster)
    if not any(isinstance(value, dict | list) for value in first.values()):
        headings = list(dict.fromkeys(chain.from_iterable(again())))
        return read_table([object_grid(again, headings)], builder, roster)
    if sum(1 for _ in again()) > 1:
        raise RecordError("it holds several JSON documents, perhaps of several people; give one record a file")
    return read_native(first, builder)


def _read_file(source: Source, builder: Builder, roster: Roster) -> None:
    for signature, kind in _UNREADABLE.items():
        if source.head.startswith(signature):
            raise RecordError(f"it is {kind}, which cannot be read; export the results as CSV or xlsx")
    if source.head.startswith(b"PK\x03\x04"):
        return read_table(workbook_grids(source), builder, roster)
    start = source.start()
    if not start:
        raise RecordError("it is empty; export it again")
    if re.match(r'\{|\[\s*(?:[\[\]{"]|$)|//|/\*', start):
        return _read_json(source, builder, roster)
    if re.search(r"(?:\A|[\r\n\x0b])(?:MSH|FHS|BHS)\W\W\W", start[:2000]):
        return read_hl7(source, builder, roster)
    if start.startswith("labevent_id,"):
        raise RecordError("MIMIC-IV's labevents gives tests only by number; pass the folder that holds it")
    if re.match(r"<(?:[?!]|html|table|[A-Z]\w+[ >])", start):
        raise RecordError("it is XML or HTML, which cannot be read; export the results as CSV, xlsx or FHIR JSON")
    return read_table([text_grid(source)], builder, roster)


def _export_documents(files: list[Source]) -> Iterator[Any]:
    for file in files:
        with naming(file.name):
            yield from documents(file)


def read_content(content: Source | Path | list[Source], builder: Builder, roster: Roster) -> None:
    if isinstance(content, Path):
        read_mimic(content, builder, roster)
    elif isinstance(content, list):
        read_fhir(lambda: _export_documents(content), builder, roster)
    else:
        _read_file(content, builder, roster)
    roster.check()


def _patients_first(file: Path) -> tuple[bool, str]:
    return "patient" not in file.name.casefold(), file.name


def open_input(source: PathLike) -> _Input:
    if not isinstance(source, str | os.PathLike):
        raise RecordError(f"expected a path, not a {type(source).__name__}; for content, use parse_record or as_record")
    try:
        path = Path(source).expanduser()
        if path.is_file():
            return _Input(path.name, Source.from_path(path))
        if not path.exists() or not str(source):
            raise RecordError(f"there is no file {str(source)[:200]!r}; check the path")
        if not path.is_dir():  # a pipe can be read only once
            return _Input(path.name, Source.from_pipe(path))
        if is_mimic(path):
            return _Input(path.name, path)
        files = [
            Source.from_path(file, None)
            for file in sorted(path.iterdir(), key=_patients_first)
            if _FHIR_FILE.fullmatch(file.name)
        ]
    except RecordError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or "not a usable path"
        raise RecordError(f"cannot read {str(source)[:200]!r} ({cause}); check the path") from None
    if not any(b"resourceType" in file.head for file in files):
        raise RecordError(f"the folder {source} holds neither MIMIC-IV's tables nor FHIR files; name the files in it")
    return _Input(path.name, files)


def _is_bulk_file(item: _Input) -> bool:
    source = item.content
    if not isinstance(source, Source):
        return False
    with naming(item.name):
        return b'"resourceType"' in source.head and (".ndjson" in source.name.casefold() or is_json_lines(source))


def _with_bulk_files_joined(inputs: list[_Input]) -> list[_Input]:
    """Patient.ndjson and Observation.ndjson refer to each other, so they are read together."""
    bulk = [item for item in inputs if _is_bulk_file(item)]
    if len(bulk) < 2:
        return inputs
    files = [item.content for item in bulk if isinstance(item.content, Source)]
    return [_Input("the FHIR export", files), *(item for item in inputs if item not in bulk)]


def read_inputs(inputs: list[_Input], options: Options) -> Record:
    builder = Builder(options)
    patients: set[str] = set()
    for number, (name, content) in enumerate(inputs, 1):
        roster, before = Roster(options.patient), builder.count
        with naming(name):
            read_content(content, builder, roster)
        patients.update([] if options.patient else roster.ids)
        if options.patient and not roster.ids:
            builder.skipped.remark(f"source {number}", "names no patient, so all of it is taken as the chosen one's")
        if builder.count == before:
            builder.skipped.remark(f"source {number}", "holds no results")
    if len(patients) > 1:
        builder.skipped.remark("sources", "they carry different patient ids, and are read as one person")
    with naming(", ".join(item.name for item in inputs)):
        return builder.build()


def checked_options(
    patient: str | int | None, date_order: str | None, units: Mapping[str, str] | None, decimal: str | None
) -> Options:
    return Options(None if patient is None else str(patient).strip() or None, date_order, decimal, units or {})


def load_record(
    source: PathLike,
    *more_sources: PathLike,
    patient: str | int | None = None,
    date_order: str | None = None,
    units: Mapping[str, str] | None = None,
    decimal: str | None = None,
) -> Record:
    """Read one person's record from files, or from a MIMIC-IV or bulk FHIR folder. Raises `RecordError`.

    `patient` chooses among several. `date_order` (`dmy`, `mdy`) and `decimal` (`point`, `comma`) settle what a file
    leaves open. `units` maps a test's name to its unit, for rows whose own is missing, unknown or impossible.
    """
    inputs = _with_bulk_files_joined([open_input(path) for path in (source, *more_sources)])
    return read_inputs(inputs, checked_options(patient, date_order, units, decimal))


def parse_record(
    content: bytes,
    *,
    name: str = "record",
    patient: str | int | None = None,
    date_order: str | None = None,
    units: Mapping[str, str] | None = None,
    decimal: str | None = None,
) -> Record:
    """Like `load_record`, for the bytes of one uploaded file. `name` is how errors refer to it."""
    if not isinstance(content, bytes | bytearray):
        raise RecordError(f"expected a file's bytes, not a {type(content).__name__}; encode text as UTF-8 first")
    return read_inputs(
        [_Input(name, Source.from_bytes(content, name))], checked_options(patient, date_order, units, decimal)
    )


def list_patients(source: PathLike) -> list[str]:
    """The ids that `patient` can take. Empty if the source names nobody."""
    name, content = open_input(source)
    roster = Roster(None, only_listing=True)
    with naming(name):
        if isinstance(content, Path):
            return mimic_patients(content)
        read_content(content, Builder(), roster)
    return list(roster.ids)
