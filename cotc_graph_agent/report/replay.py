"""Recomputing a saved result from its own inputs, and comparing the two."""

import json
import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel, ValidationError

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.graph.build import wire
from cotc_graph_agent.graph.intake import Facts
from cotc_graph_agent.graph.nodes import run_sandbox
from cotc_graph_agent.graph.result import RESULT_VERSION
from cotc_graph_agent.graph.state import Evidence, Skip, State, Turn
from cotc_graph_agent.graph.summary import Result
from cotc_graph_agent.records import Record, limits
from cotc_graph_agent.records.documents import check_nesting, json_values
from cotc_graph_agent.records.source import Source

COMPARED = ("urgency", "ranking", "also", "known", "alerts", "tests", "findings", "trends")


class _Inputs(BaseModel):
    story: list[str]
    record: Record | None
    person: Facts | None
    critical: list[str]
    outside: list[Evidence]


class _Base(BaseModel):
    name: str
    sha256: str


class _Saved(Facts):
    """What a replay reads. The rest of a result is only compared."""

    inputs: _Inputs
    findings: list[Evidence]
    dialogue: list[Turn]
    skipped: list[Skip]
    script: str | None
    settings: dict[str, Any]
    kb: _Base
    software: str


def _has_huge_integer(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_huge_integer, value.values() if isinstance(value, dict) else value))
    return isinstance(value, int) and value.bit_length() > 63


def read_result(path: Path) -> Result:
    remedy = "give what `cotc rank --json` or `cotc consult --json` printed, or one line of a batch's results"
    try:
        source = Source.from_path(path, limits.DOCUMENT_BYTES) if path.is_file() else Source.from_pipe(path)
        saved, *more = [*islice(json_values(source.text()), 2)] or [None]
        check_nesting(saved)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    except InputError as error:
        raise InputError(
            f"{path} is not one JSON object of a result ({str(error).partition(';')[0]}); {remedy}"
        ) from None
    if more:
        raise InputError(f"{path} is not one JSON object; {remedy}")
    if not isinstance(saved, dict) or not saved.keys() >= {"version", *COMPARED, "as_of", "age", "sex", "options"}:
        raise InputError(f"{path} is not a whole result; {remedy}")
    if saved["version"] != RESULT_VERSION:
        raise InputError(f"{path} is not in result format {RESULT_VERSION}; use the release that wrote it")
    if _has_huge_integer(saved | {"id": None}):
        raise InputError(f"{path} holds an impossibly large number; {remedy}")
    try:
        _Saved.model_validate_json(json.dumps(saved), strict=True)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"`{place}` is missing or damaged in {path}; {remedy}") from None
    return saved


def recomputed(agent: Agent, saved: Result) -> Result:
    """The saved script runs again on the saved record. The words' findings stand as they were read."""
    inputs = saved["inputs"]
    state: Any = {name: saved[name] for name in ("age", "sex", "options", "as_of", "dialogue")}
    state |= {
        "chart": inputs["record"],
        "plan": {"script": saved["script"]},
        "critical": inputs["critical"],
        "evidence": [item for item in [*saved["findings"], *inputs["outside"]] if item["source"] != "record"],
        "stop": "stopped",  # ask nothing more
    }
    if inputs["record"]:
        # Age and sex may have been learnt only after the trends were computed.
        earlier: State = state | {"plan": {"script": saved["script"] or ""}} | (inputs["person"] or {})
        state |= run_sandbox(agent, earlier)
    graph = wire(agent, InMemorySaver())
    config: Any = {"configurable": {"thread_id": "replay"}}
    graph.update_state(config, state, as_node="parse_answer")
    return graph.invoke(None, config)["result"]


def _differences(place: str, saved: Any, now: Any) -> Iterator[str]:
    if isinstance(saved, dict) and isinstance(now, dict):
        if saved.get("id") != now.get("id"):
            yield f"{place} was {saved.get('id')}, and is now {now.get('id')}"
            return
        for key in saved | now:
            yield from _differences(f"{place}.{key}", saved.get(key), now.get(key))
    elif isinstance(saved, list) and isinstance(now, list):
        if len(saved) != len(now):
            yield f"{place} had {len(saved)} entries, and now has {len(now)}"
        for number, pair in enumerate(zip(saved, now, strict=False)):
            yield from _differences(f"{place}[{number}]", *pair)
    elif saved != now:
        # Sums of 32-bit floats differ in their last digits between machines.
        numbers = isinstance(saved, int | float) and isinstance(now, int | float)
        if not (numbers and math.isclose(saved, now, rel_tol=1e-4, abs_tol=1e-5)):
            yield f"{place} was {repr(saved)[:120]}, and is now {repr(now)[:120]}"


def _comparable(value: Any) -> Any:
    """Findings and terms are sets: their order depends on when each was learnt."""
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    items = [_comparable(item) for item in value]
    if all(isinstance(item, dict) and "label" in item for item in items):
        items.sort(key=lambda item: [str(item.get(key)) for key in ("label", "id", "finding", "kind")])
    return items


def differences(saved: Result, now: Result) -> list[str]:
    return [line for key in COMPARED for line in _differences(key, _comparable(saved[key]), _comparable(now[key]))]
