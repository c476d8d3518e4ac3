"""A user's knowledge files and review sheets, within limits: as bytes, as text, and as a table."""

import csv
import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from cotc_graph_agent.errors import KnowledgeError

FILE_BYTES = 100_000_000
LINES = 2_000_000
LINE_CHARACTERS = 100_000
COLUMNS = 1_000
_TITLE_ROWS = 20
_LINE = re.compile(r"(?=.)[^\r\n]*\r?\n?", re.DOTALL)


def check_size(path: Path, size: int) -> None:
    if size > FILE_BYTES:
        raise KnowledgeError(f"{path.name} is over {FILE_BYTES // 1_000_000} MB; give a part of it")


def read_bytes(path: Path) -> bytes:
    content = bytearray()
    try:
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                content += chunk
                check_size(path, len(content))
    except OSError as error:
        raise KnowledgeError(f"cannot read {path}: {error.strerror}; check the path") from None
    if max(content.count(b"\n"), content.count(b"\r")) > LINES:
        raise KnowledgeError(f"{path.name} is over {LINES:,} lines; give a part of it")
    return bytes(content)


def read_text(path: Path) -> str:
    content = read_bytes(path)
    try:
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    if "\0" in text or not text.strip():
        raise KnowledgeError(f"{path.name} is empty or not text; save it as UTF-8 text, such as CSV")
    return text.rstrip("\x1a")


def lines_of(text: str, file: str) -> Iterator[str]:
    """Each with its end."""
    for number, line in enumerate(_LINE.finditer(text), 1):
        if line.end() - line.start() > LINE_CHARACTERS:
            raise KnowledgeError(f"{file}:{number}: the line is over {LINE_CHARACTERS:,} characters long; shorten it")
        yield line[0]


def _rows(text: str, separator: str, name: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines_of(text, name), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if len(row) > COLUMNS:
                raise KnowledgeError(f"{name}:{reader.line_num}: the row has over {COLUMNS:,} cells; mend it")
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise KnowledgeError(f"{name}:{reader.line_num}: {error}; mend the quotes") from None


def _header(text: str, name: str, required: Collection[str]) -> tuple[str, int, list[str]]:
    """Spreadsheets may put titles above it, and choose their own separator."""
    for number, line in enumerate(islice(lines_of(text, name), _TITLE_ROWS)):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            header = [cell.strip().lower() for cell in cells]
            if set(required) <= set(header):
                return separator, number + 1, header
    raise KnowledgeError(f"{name} has no header with the columns {' and '.join(f'`{n}`' for n in required)}; add one")


def read_table(path: Path, required: Collection[str]) -> tuple[list[str], Iterator[tuple[int, dict[str, str]]]]:
    """The header in lower case, and each row below it with its line."""
    text = read_text(path)
    separator, start, header = _header(text, path.name, required)
    if twice := [name for name in set(header) if name and header.count(name) > 1]:
        raise KnowledgeError(f"{path.name} has two columns headed {min(twice)[:40]!r}; rename or remove one")

    def rows() -> Iterator[tuple[int, dict[str, str]]]:
        for line, cells in _rows(text, separator, path.name):
            if line <= start or [cell.lower() for cell in cells] == header:
                continue
            if any(cells[len(header) :]):
                raise KnowledgeError(
                    f"{path.name}:{line}: the row has more cells than the header; "
                    "put quotes around any value that holds the separator"
                )
            yield line, dict(zip(header, cells + [""] * (len(header) - len(cells)), strict=False))

    return header, rows()
