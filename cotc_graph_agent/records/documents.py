"""JSON and JSON Lines, and safe ways into values whose shape a file may get wrong."""

import json
import re
from collections.abc import Iterator
from typing import Any

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records import limits
from cotc_graph_agent.records.source import Source
from cotc_graph_agent.records.vocabulary import clean

Json = dict[str, Any]


def _unique_keys(pairs: list[tuple[str, Any]]) -> Json:
    found = dict(pairs)
    if len(found) < len(pairs):
        for key, value in pairs:
            if found[key] != value:
                raise RecordError(f"the key {key[:40]!r} appears twice in one object; remove one")
    return found


def json_values(text: str, first_line: int = 1) -> Iterator[Any]:
    """Each JSON value in the text."""
    if text.count("{") + text.count("[") > limits.JSON_CONTAINERS or text.count(",") > limits.JSON_VALUES:
        raise RecordError("the JSON has millions of parts; give a shorter period, or export it as NDJSON")
    decoder = json.JSONDecoder(object_pairs_hook=_unique_keys, strict=False)
    visible = re.compile(r"\S")
    position = 0
    while start := visible.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            where = f"line {first_line + error.lineno - 1}, column {error.colno}"
            cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
            problem = "is cut short" if cut else "is not valid (a comment, a stray comma or a wrong quote?)"
            raise RecordError(f"the JSON {problem} at {where}; correct it or export it again") from None
        except RecursionError:
            raise RecordError("the JSON is nested too deeply to be a record; check the export") from None
        except RecordError:
            raise
        except ValueError:
            raise RecordError("the JSON holds a number with thousands of digits; correct it") from None
        yield value


def is_json_lines(source: Source) -> bool:
    first, _, rest = source.start().partition("\n")
    if len(first) > 60_000:  # the sample ended within the first line
        return ".ndjson" in source.name.casefold() or ".jsonl" in source.name.casefold()
    return first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip().startswith("{")


def documents(source: Source) -> Iterator[Any]:
    """The file's top-level values, with a top-level list opened up."""
    if is_json_lines(source):
        for number, line in enumerate(source.lines(), 1):
            yield from json_values(line, number)
    else:
        for value in json_values(source.text()):
            yield from value if isinstance(value, list) else [value]


def check_depth(depth: int) -> None:
    if depth > limits.NESTING:
        raise RecordError(f"it is nested over {limits.NESTING} levels deep; check the export")


def check_nesting(value: Any) -> None:
    """For a value that is kept whole, since copying or printing it recurses."""
    level, depth = [value], 0
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        check_depth(depth)
        level = [inner for item in level for inner in (item.values() if isinstance(item, dict) else item)]


def object_at(value: Any, *path: str) -> Json:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def objects_at(value: Json, key: str) -> list[Json]:
    found = value.get(key)
    return [item for item in (found if isinstance(found, list) else [found]) if isinstance(item, dict)]


def text_at(value: Any, *path: str) -> str:
    return as_text(object_at(value, *path[:-1]).get(path[-1]))


def as_text(value: Any) -> str:
    """A typed value as a cell's text. A float gets an exponent, so that 1.025 is never taken for 1,025."""
    if isinstance(value, float):
        if value.is_integer() and abs(value) < 1e15:
            return str(int(value))
        return f"{value!r}e0" if re.fullmatch(r"-?\d+\.\d+", repr(value)) else repr(value)
    if isinstance(value, int) and value.bit_length() > 1000:
        return "inf"
    return "" if value is None or isinstance(value, dict | list) else clean(str(value)[: limits.CELL_CHARACTERS])
