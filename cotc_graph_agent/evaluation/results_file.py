"""The file of a batch's results, which a run that was cut short can take up again.

Until the run ends, a journal lies beside it: the run's fingerprint, then a checksum a result. A line is kept only if
the journal vouches for it, so a cut line, an edit and another run's file are all run again.
"""

import json
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from cotc_graph_agent.errors import InputError


def _checksum(line: bytes) -> bytes:
    return b"%08x\n" % zlib.crc32(line)


def _lock(journal: IO[bytes], path: Path) -> None:
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another batch is writing {path}; wait for it, or name another file") from None
        except OSError:
            pass  # some network file systems have no locks


class ResultsFile:
    """Without a `fingerprint`, or on a pipe or a device, it only writes."""

    def __init__(self, path: Path, fingerprint: str | None = None) -> None:
        self.path, self._fingerprint = path, fingerprint
        self.count = self.errors = 0
        self.held_another_run = False
        self._journal: IO[bytes] | None = None
        self._files = ExitStack()

    @property
    def can_resume(self) -> bool:
        return self._journal is not None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error.strerror}; mend that, or name another file") from None

    def __enter__(self) -> "ResultsFile":
        with self._writing(), ExitStack() as files:
            self._file = files.enter_context(self.path.open("ab"))  # nothing is lost until there is a result to write
            self._end = 0 if self.path.is_file() else None
            if self._fingerprint and self.path.is_file():
                self._journal_path = Path(f"{self.path.resolve()}.resume")
                with suppress(OSError):  # in a folder that takes no new files, the batch cannot resume
                    self._journal = files.enter_context(self._journal_path.open("a+b"))
            if self._journal:
                _lock(self._journal, self.path)
                self._take_up(self._journal)
            self._files = files.pop_all()
        return self

    def _take_up(self, journal: IO[bytes]) -> None:
        self._heading = f"cotc batch 1 {self._fingerprint}\n".encode()
        journal.seek(0)
        if (heading := journal.readline(len(self._heading))) != self._heading:
            self.held_another_run = bool(heading)
            return
        with self.path.open("rb") as results:
            for checksum, line in zip(journal, results, strict=False):
                if checksum != _checksum(line):
                    break
                self.count += 1
                self.errors += "error" in json.loads(line)
                self._end = results.tell()

    def _drop_the_rest(self) -> None:
        if self._end is not None:
            self._file.truncate(self._end)
            self._end = None
            if self._journal:
                self._journal.truncate(self.count and len(self._heading) + self.count * len(_checksum(b"")))
                self._journal.seek(0, os.SEEK_END)
                self._journal.write(b"" if self.count else self._heading)

    def write(self, result: dict[str, Any]) -> None:
        line = json.dumps(result).encode() + b"\n"
        with self._writing():
            self._drop_the_rest()
            if self._journal:
                self._journal.write(_checksum(line))
                self._journal.flush()
            self._file.write(line)
            self._file.flush()
        self.count += 1
        self.errors += "error" in result

    def __exit__(self, failure: object, *_: object) -> None:
        with self._writing(), self._files:
            if failure is None:
                self._drop_the_rest()
            is_spent = self._journal and (failure is None or not os.fstat(self._journal.fileno()).st_size)
        if is_spent:
            self._journal_path.unlink(missing_ok=True)
