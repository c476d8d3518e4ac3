"""The syntax of `.kb` files: `[key]` opens a stanza of `field: value` lines, which continue when indented."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cotc_graph_agent.errors import KnowledgeError
from cotc_graph_agent.knowledge.files import lines_of, read_bytes

_HEADER = re.compile(r"\[([^\[\]\s]+)\]")
_FIELD = re.compile(r"([a-z][a-z0-9_]*):(.*)")


@dataclass
class Stanza:
    key: str
    file: str
    line: int
    fields: dict[str, list[tuple[int, str]]] = field(default_factory=dict)
    borrowed: list[tuple[str, int]] = field(default_factory=list)  # lines of other files, numbered -1, -2, ...

    def locate(self, line: int) -> tuple[str, int]:
        return (self.file, line) if line > 0 else self.borrowed[-line - 1]

    def where(self, name: str = "") -> str:
        return "{}:{}".format(*self.locate(self.fields[name][0][0] if name in self.fields else self.line))

    def amend(self, other: "Stanza", additive: Collection[str]) -> None:
        """Take over `other`'s fields, keeping where each line came from. `additive` ones extend ours."""
        for name, lines in other.fields.items():
            kept = self.fields.get(name, []) if name in additive else []
            for line, part in lines:
                self.borrowed.append(other.locate(line))
                kept.append((-len(self.borrowed), part))
            self.fields[name] = kept

    def error_at(self, line: int, message: str) -> KnowledgeError:
        return KnowledgeError("{}:{}: [{}] {}".format(*self.locate(line), self.key, message))

    def error(self, message: str, name: str = "") -> KnowledgeError:
        return KnowledgeError(f"{self.where(name)}: [{self.key}] {message}")

    def text(self, name: str, default: str = "") -> str:
        return " ".join(part for _, part in self.fields.get(name, []) if part) or default

    def located_items(self, name: str, separator: str = ",") -> Iterator[tuple[int, str]]:
        """Each item of a list with its line. A line's end also ends an item."""
        for line, part in self.fields.get(name, []):
            yield from ((line, item.strip()) for item in part.split(separator) if item.strip())

    def keys(self, name: str) -> list[str]:
        return [item for _, item in self.located_items(name)]

    def phrases(self, name: str) -> list[str]:
        return [item for _, item in self.located_items(name, ";")]

    def numbers(self, name: str, count: int) -> list[float]:
        try:
            numbers = [float(word) for word in self.text(name).split()]
        except ValueError:
            numbers = []
        if len(numbers) != count or any(number != number for number in numbers):
            raise self.error(f"`{name}` needs {count} number(s), not {self.text(name)!r}", name)
        return numbers

    def number(self, name: str, default: float) -> float:
        return self.numbers(name, 1)[0] if name in self.fields else default

    def choice(self, name: str, choices: Collection[str], default: str = "") -> str:
        if name in self.fields and self.text(name) not in choices:
            raise self.error(f"`{name}` is {self.text(name)!r}; use one of: {', '.join(choices)}", name)
        return self.text(name, default)

    def expect(self, allowed: Collection[str], required: Collection[str] = ()) -> None:
        for name in self.fields:
            if name not in allowed and name not in required:
                raise self.error(f"unknown field `{name}`; use: {', '.join([*required, *allowed])}", name)
        for name in required:
            if not self.text(name):
                raise self.error(f"add the missing field `{name}`")


def parse_stanzas(text: str, file: str) -> list[Stanza]:
    stanzas: list[Stanza] = []
    open_field: list[tuple[int, str]] | None = None
    for number, raw in enumerate(lines_of(text, file), 1):
        line = raw.strip()
        if not line or line.startswith("#"):
            continue
        if raw[0].isspace() and open_field is not None:
            open_field.append((number, line))
        elif header := _HEADER.fullmatch(line):
            stanzas.append(Stanza(header[1], file, number))
            open_field = None
        elif stanzas and (pair := _FIELD.fullmatch(line)):
            if pair[1] in stanzas[-1].fields:
                raise KnowledgeError(f"{file}:{number}: `{pair[1]}` is given twice; join the two lines")
            open_field = stanzas[-1].fields[pair[1]] = [(number, pair[2].strip())]
        else:
            raise KnowledgeError(f"{file}:{number}: expected `[key]`, `field: value` or an indented continuation")
    return stanzas


def read_stanzas(path: Path, name: str | None = None) -> list[Stanza]:
    """`name` is how errors and the audit trail refer to the file."""
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise KnowledgeError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    return parse_stanzas(text, name or path.name)
