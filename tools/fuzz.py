"""Mutates small valid inputs, and reports any that give neither a result nor an `InputError`.

python tools/fuzz.py [TARGET...] [--seconds 10] [--seed 0] [--out FOLDER]
"""

import argparse
import gzip
import io
import json
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import fuzz_seeds as seeds
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from cotc_graph_agent import InputError, Settings, load_record
from cotc_graph_agent.evaluation.cases import as_case, case_lines, parse_line
from cotc_graph_agent.evaluation.inputs import holds_cases
from cotc_graph_agent.evaluation.judging import gold_of, judge
from cotc_graph_agent.evaluation.simulated import Runner
from cotc_graph_agent.governance.review import joined, overlay_text, tally
from cotc_graph_agent.governance.sheets import read_sheet
from cotc_graph_agent.graph.agent import Agent, resolve_settings
from cotc_graph_agent.graph.build import wire
from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.compile import compile_source
from cotc_graph_agent.knowledge.importers import read_authors_json, read_edge_table
from cotc_graph_agent.knowledge.load import built_in, read_source
from cotc_graph_agent.knowledge.schema import Source
from cotc_graph_agent.knowledge.sources import Stanzas
from cotc_graph_agent.language.reader import Reader
from cotc_graph_agent.language.replies import split_reply
from cotc_graph_agent.records.screening import Screen
from cotc_graph_agent.report.replay import differences, read_result, recomputed
from cotc_graph_agent.tsa import load_cohort

SLOW_SECONDS = 5
_TOKEN = re.compile(rb"[\w.\x80-\xff]+|.", re.DOTALL)


def _places(value: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        inner = f"{path}.{key if isinstance(value, dict) else ''}"
        yield inner, value, key
        yield from _places(value[key], inner)


def _mutated_json(content: bytes, rng: random.Random) -> bytes:
    """One part is replaced, dropped or repeated. Each kind of part has the same chance, however often it occurs."""
    document = json.loads(content)
    places = list(_places(document))
    rng.shuffle(places)
    holder, key = rng.choice(list({path: (holder, key) for path, holder, key in places}.values()))
    if (chance := rng.random()) < 0.1:
        del holder[key]
    elif chance < 0.2 and isinstance(holder, list):
        holder.append(holder[key])
    else:
        alike: list[Any] = seeds.WORDS if isinstance(holder[key], str) else seeds.NUMBERS
        holder[key] = rng.choice(alike if chance < 0.7 else seeds.VALUES)
    return json.dumps(document).encode()


def _mutated_tokens(content: bytes, rng: random.Random) -> bytes:
    parts = content.splitlines(keepends=True) if rng.random() < 0.15 else _TOKEN.findall(content)
    parts = parts or [b""]
    if (numbers := [place for place, part in enumerate(parts) if part[:1].isdigit()]) and rng.random() < 0.35:
        parts[rng.choice(numbers)] = str(rng.choice(seeds.NUMBERS)).encode()
        return b"".join(parts)
    here, other = rng.randrange(len(parts)), rng.choice(parts)
    word = rng.choice(seeds.WORDS).encode(errors="surrogatepass")
    parts[here] = rng.choice([b"", other, word, word, word, parts[here] + word, parts[here] * 2, rng.randbytes(1)])
    return b"".join(parts[: here + 1] if rng.random() < 0.03 else parts)


def _mutated_workbook(content: bytes, rng: random.Random) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(packed, "w") as new:
        chosen = rng.choice([name for name in old.namelist() if re.search("sheet|workbook|Strings", name)])
        for name in old.namelist():
            new.writestr(name, _mutated_tokens(old.read(name), rng) if name == chosen else old.read(name))
    return packed.getvalue()


def mutated(content: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice((1, 1, 1, 1, 2, 3, 6))):
        try:
            if content.startswith(b"PK") and rng.random() < 0.9:
                content = _mutated_workbook(content, rng)
            elif content.startswith(b"{") and rng.random() < 0.8:
                content = _mutated_json(content, rng)
            else:
                content = _mutated_tokens(content, rng)
        except Exception:  # an earlier mutation broke its structure
            content = _mutated_tokens(content, rng)
    return gzip.compress(content, mtime=0)[: rng.choice((None, -3))] if rng.random() < 0.02 else content


@cache
def _agent() -> Agent:
    return Agent(built_in("common"), Settings(questions=3))


@cache
def _graph() -> Any:
    return wire(_agent(), InMemorySaver())


def _ranked(request: dict[str, Any], agent: Agent | None = None) -> str:
    return json.dumps(wire(agent or _agent(), False).invoke(request)["result"], allow_nan=False)


def _outcome(read: Callable[[], Any]) -> Any:
    try:
        return read().model_dump_json()
    except InputError:
        return None


def _record(path: Path) -> None:
    load_record(path).model_dump_json()


def _screen(path: Path) -> None:
    holds_cases(path)
    with closing(Screen(path)) as screen:
        for patient in screen.patients:
            together = _outcome(lambda: screen.record(patient))  # noqa: B023
            alone = _outcome(lambda: load_record(path, patient=patient))  # noqa: B023
            assert together == alone, "a screen differs from reading one patient"


def _mimic(path: Path) -> None:
    folder = path.with_name("mimic")
    folder.mkdir(exist_ok=True)
    for name, table in zip(seeds.MIMIC, path.read_bytes().split(b"\n\n"), strict=False):
        (folder / name).write_bytes(table + b"\n")
    _screen(folder)


def _cases(path: Path) -> None:
    holds_cases(path)
    for number, line in case_lines(path):
        value = parse_line(line, number)
        result = Runner(_agent()).run(as_case(value), path.parent)
        json.dumps(result | {"id": None}, allow_nan=False)
        judge(_agent().kb, gold_of(value), result)


def _own_format(path: Path) -> Source:
    """With only the few built-in findings that the seed names, which is many times quicker."""
    stanzas = Stanzas(*deepcopy(_few_stanzas()))
    stanzas.add(path)
    return stanzas.read()


@cache
def _few_stanzas() -> tuple[Any, Any]:
    every = Stanzas().findings
    return {key: one for key, one in every.items() if key in seeds.KB_FINDINGS or one.text("kind") == "course"}, {}


def _knowledge(path: Path) -> None:
    importer = {".csv": read_edge_table, ".json": read_authors_json}.get(path.suffix)
    source = importer(path, _written()) if importer else _own_format(path)
    kb = KnowledgeBase(compile_source(source), name="fuzz", sha256="0" * 64)
    for scorer in ("clinical", "paper"):
        agent = Agent(kb, resolve_settings({"scorer": scorer}))
        _ranked({"messages": [], "age": 40, "present": [kb.finding_ids[kb.edge_finding[0]]]}, agent)


def _sheet(path: Path) -> None:
    overlay_text(tally(joined([read_sheet(path)])), _written())


@cache
def _written() -> Any:
    return read_source("common")


def _replay(path: Path) -> None:
    saved = read_result(path)
    differences(saved, recomputed(Agent(_agent().kb, resolve_settings(saved["settings"])), saved))


def _text(path: Path) -> None:
    text = path.read_bytes().decode(errors="surrogateescape")
    assert all(0 <= m.start < m.end <= len(text) for m in Reader(_agent().kb).read(text).mentions), "a span is outside"
    for asked in range(4):
        split_reply(text, asked)


def _conversation(path: Path) -> None:
    opening, *replies = path.read_bytes().decode(errors="surrogateescape").split("\n")
    config = {"configurable": {"thread_id": "fuzz"}}
    try:
        state = _graph().invoke({"messages": [("user", opening)]}, config)
        for reply in replies:
            paused = state.get("__interrupt__") and reply
            state = _graph().invoke(Command(resume=reply) if paused else {"messages": [("user", reply)]}, config)
    finally:
        _graph().checkpointer.delete_thread("fuzz")


class Target(NamedTuple):
    file: str
    seeds: Callable[[], list[str] | list[bytes]]
    run: Callable[[Path], object]


def _saved_result() -> list[str]:
    return [json.dumps(Runner(_agent()).run(as_case(json.loads(seeds.CASES[0]))))]


TARGETS = {
    "table": Target("labs.csv", lambda: seeds.TABLES, _record),
    "workbook": Target("labs.xlsx", lambda: [seeds.workbook()], _record),
    "trends": Target(
        "labs.json", lambda: seeds.JSON_RECORDS[:1], lambda path: _ranked({"messages": [], "record": load_record(path)})
    ),
    "json": Target("labs.json", lambda: seeds.JSON_RECORDS, _record),
    "hl7": Target("labs.hl7", lambda: [seeds.HL7], _record),
    "mimic": Target("tables", lambda: ["\n\n".join(seeds.MIMIC.values())], _mimic),
    "screen": Target("labs", lambda: seeds.MANY, _screen),
    "cohort": Target("cohort.csv", lambda: seeds.MANY[:1], load_cohort),
    "cases": Target("cases.jsonl", lambda: seeds.CASES, _cases),
    "edges": Target("kb.csv", lambda: [seeds.EDGES], _knowledge),
    "kb": Target("mine.kb", lambda: [seeds.KB], _knowledge),
    "authors-kb": Target("kb.json", lambda: [seeds.AUTHORS_KB], _knowledge),
    "sheet": Target("sheet.csv", lambda: [seeds.SHEET], _sheet),
    "replay": Target("result.json", _saved_result, _replay),
    "text": Target("text.txt", lambda: seeds.TEXTS, _text),
    "conversation": Target("text.txt", lambda: seeds.TEXTS, _conversation),
}


def trials(name: str, seed: int, folder: Path) -> Iterator[tuple[str, bytes]]:
    """Without end: `result`, `refused` or how it crashed, and the input. The seeds come first, unchanged."""
    target, rng = TARGETS[name], random.Random(seed)
    valid = [text.encode() if isinstance(text, str) else text for text in target.seeds()]
    waiting, path = valid.copy(), folder / target.file
    while True:
        is_seed = bool(waiting)
        content = waiting.pop() if waiting else mutated(rng.choice(valid), rng)
        path.write_bytes(content)
        start = time.process_time()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", RuntimeWarning)  # an overflow is a wrong result in the making
                target.run(path)
            outcome = "result"
        except InputError as error:
            outcome = f"a seed was refused: {error}" if is_seed else "refused"
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            frame = ([frame for frame in frames if "cotc_graph_agent" in frame.filename] or frames)[-1]
            outcome = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
        yield "slow" if time.process_time() - start > SLOW_SECONDS and not is_seed else outcome, content


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"Default: all of {', '.join(TARGETS)}.")
    parser.add_argument("--seconds", type=float, default=10, help="Of CPU time, for each target.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="Keep the shortest input of each crash in this folder.")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"no target {min(unknown)!r}; use: {', '.join(TARGETS)}")
    crashed = False
    for name in arguments.targets or TARGETS:
        counts, shortest, start = Counter[str](), dict[str, bytes](), time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            for outcome, content in trials(name, arguments.seed, Path(folder)):
                counts[outcome] += 1
                shortest[outcome] = min(shortest.get(outcome, content), content, key=len)
                if time.process_time() - start > arguments.seconds:
                    break
        print(f"{name}: {counts.total()} inputs, {counts.pop('result', 0)} read, {counts.pop('refused', 0)} refused")
        for number, (outcome, count) in enumerate(counts.items(), 1):
            crashed = True
            print(f"  {number}. {count} times: {outcome}")
            if arguments.out:
                arguments.out.mkdir(parents=True, exist_ok=True)
                (arguments.out / f"{name}-{number}-{TARGETS[name].file}").write_bytes(shortest[outcome])
    sys.exit(crashed)


if __name__ == "__main__":
    main()
