"""A file or an upload as text: decompressed, decoded and bounded, and read a line at a time."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records import limits
from cotc_graph_agent.records.units import is_unit
from cotc_graph_agent.records.vocabulary import english, grade, meaning

_CHUNK = 1 << 16
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_LEGACY_ENCODINGS = ("cp1252", "gb18030", "cp1251", "cp850", "mac_roman", "cp932", "cp949", "big5")


@dataclass
class Source:
    name: str
    opener: Callable[[], IO[bytes]]
    limit: int | None  # bytes, once decompressed
    most_lines: int | None = None  # where fewer than usual

    @classmethod
    def from_path(cls, path: Path, limit: int | None = limits.STREAM_BYTES) -> "Source":
        return cls(path.name, lambda: path.open("rb"), limit)

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> "Source":
        return cls(name, lambda: io.BytesIO(content), limits.DOCUMENT_BYTES)

    @classmethod
    def from_pipe(cls, path: Path) -> "Source":
        with path.open("rb") as pipe:
            content = pipe.read(limits.DOCUMENT_BYTES + 1)
        return cls.from_bytes(content, path.name)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            with self.opener() as stream:
                is_gzip = stream.read(2) == b"\x1f\x8b"
                stream.seek(0)
                yield gzip.GzipFile(fileobj=stream) if is_gzip else stream
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise RecordError("the gzip data is cut short or damaged; download or export it again") from None
        except OSError as error:
            raise RecordError(f"cannot read it ({error.strerror}); check the path") from None

    def _chunks(self, limit: int | None) -> Iterator[bytes]:
        size = 0
        with self._open() as stream:
            while chunk := stream.read(_CHUNK):
                size += len(chunk)
                if limit and size > limit:
                    raise RecordError(f"it is over {limit // limits.MEGABYTE} MB unpacked; give a part of it")
                yield chunk

    @cached_property
    def head(self) -> bytes:
        with self._open() as stream:
            return bytes(stream.read(_CHUNK))

    def content(self) -> bytes:
        return b"".join(self._chunks(limits.DOCUMENT_BYTES))

    @cached_property
    def encoding(self) -> str:
        for mark, encoding in _MARKS:
            if self.head.startswith(mark):
                return encoding
        even, odd = self.head[0::2].count(0), self.head[1::2].count(0)
        if max(even, odd) > len(self.head) / 4 > 4 * min(even, odd):
            return "utf-16-be" if even > odd else "utf-16-le"
        if len(re.findall(rb"[\x00-\x08\x0e-\x19]", self.head)) > len(self.head) / 20:
            raise RecordError("it is binary, not text; give CSV, xlsx, JSON, FHIR or HL7 v2")
        decoder = codecs.getincrementaldecoder("utf-8")()
        for chunk in self._chunks(self.limit):
            try:
                decoder.decode(chunk)
            except UnicodeDecodeError:
                return _legacy_encoding(chunk)
        return "utf-8"

    def start(self) -> str:
        """Enough text to tell the format by."""
        text = self.head.decode(self.encoding, "replace").lstrip("\ufeff\x0b \t\r\n")
        return re.sub(r"\A```.*\s*", "", text)

    def text(self) -> str:
        text = self.content().decode(self.encoding, "replace").strip("\ufeff\x00\x1a \t\r\n")
        return re.sub(r"\A```.*", "", text).removesuffix("```")

    def lines(self) -> Iterator[str]:
        """Each line with its end, so that a last line without one can be seen to be cut."""
        if self.limit:  # a quick pass, so that a huge file is refused before any of it is parsed
            ends = sum(max(chunk.count(b"\n"), chunk.count(b"\r")) for chunk in self._chunks(self.limit))
            if ends > (most := self.most_lines or limits.LINES):
                raise RecordError(f"it is over {most:,} lines; give a part of it")
        encoding = self.encoding
        with self._open() as stream:
            reader = io.TextIOWrapper(stream, encoding, errors="replace")
            for number, line in enumerate(iter(lambda: reader.readline(limits.LINE_CHARACTERS), ""), 1):
                if len(line) == limits.LINE_CHARACTERS:
                    raise RecordError(f"line {number} is over {len(line):,} characters long; check the export")
                yield "\n" if line.startswith("```") else line.lstrip("\ufeff").replace("\0", "").replace("\x1a", "")


def _legacy_encoding(sample: bytes) -> str:
    """Statistics fail on a table whose only odd byte is a µ, so first see which encoding spells words that we know."""

    def known_words(encoding: str) -> int:
        cells = {cell.strip() for cell in re.split(r'[,;\t|"\r\n()^:]', sample.decode(encoding, "replace"))}
        odd = [cell for cell in cells if not cell.isascii() and "\ufffd" not in cell and len(cell) < 40]
        return sum(bool(is_unit(c) or meaning("columns", c) or english(c) != c or grade(c)) for c in odd)

    best = max(_LEGACY_ENCODINGS, key=known_words)
    if re.search(rb"[\x80-\xff]{4}", sample) and best == "cp1252":
        from charset_normalizer import from_bytes

        guess = from_bytes(sample).best()
        if guess and known_words(guess.encoding) >= known_words(best):
            return guess.encoding
    return best
