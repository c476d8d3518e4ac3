"""Past a limit, input is refused with its cause, in a process whose memory is capped."""

import gzip
import json
import re
import subprocess
import sys
import tracemalloc
from datetime import date, timedelta

import pytest

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records import limits, parse_record, table
from cotc_graph_agent.records.screening import Screen

CAPPED = """
import json, resource, sys
from pathlib import Path

import psutil
from cotc_graph_agent import InputError, load_kb, load_record
from cotc_graph_agent.evaluation.cases import as_case, case_lines, parse_line
from cotc_graph_agent.governance.sheets import read_sheet
from cotc_graph_agent.knowledge.importers import read_authors_json, read_edge_table
from cotc_graph_agent.knowledge.schema import Source
from cotc_graph_agent.knowledge.stanzas import read_stanzas
from cotc_graph_agent.records.screening import Screen
from cotc_graph_agent.report.replay import read_result
from cotc_graph_agent.tsa import load_cohort

readers = {
    "record": load_record, "screen": Screen, "cohort": load_cohort, "sheet": read_sheet, "result": read_result,
    "base": load_kb, "kb": read_stanzas,
    "edges": lambda path: read_edge_table(path, Source()),
    "authors": lambda path: read_authors_json(path, Source()),
    "cases": lambda path: [as_case(parse_line(line, number)) for number, line in case_lines(path)],
}
cap = psutil.Process().memory_info().vms + 300_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
refusals = {}
for path in Path(sys.argv[1]).iterdir():
    try:
        readers[path.name.partition("-")[0]](path)
    except (InputError, MemoryError) as error:
        refusals[path.name] = repr(error)
print(json.dumps(refusals))
"""
HUGE = None  # ten gigabytes that take no room on disk
EDGES, SHEET, COHORT = b"disease,finding\n", b"disease,finding,percent\n", b"patient,day,test,value\n"


def bomb(start, filling, megabytes):
    return gzip.compress(start) + gzip.compress(filling * (10**6 // len(filling))) * megabytes


TOO_MUCH = {
    "record-bomb": (lambda: bomb(b"date,sodium\n", b"2024-01-02,140\n", 1100), "unpacked|lines"),
    "record-json": (lambda: bomb(b'{"series": [', b"1,", 1100), "unpacked"),
    "record-results": (lambda: b"date,sodium\n" + b"2024-01-02,140\n" * 250_001, "250,000 results"),
    "record-nesting": (lambda: b'{"series": ' + b"[" * 100_000, "nested"),
    "screen-lines": (lambda: bomb(b"patient,date,sodium\n", b"a,2024-01-02,140\n", 90), "5,000,000 lines"),
    "cohort-lines": (lambda: bomb(COHORT, b"a,1,b,1\n", 17), "2,000,000 lines"),
    "cases-line": (lambda: bomb(b'{"text": "', b"a", 500), "characters long"),
    "cases-parts": (lambda: b'{"id": [' + b"[]," * 3_000_000 + b"0]}", "millions of parts"),
    "cases-nesting": (lambda: b'{"id": ' + b"[" * 60 + b"]" * 60 + b"}", "50 levels"),
    "cases-list": (lambda: json.dumps({"present": ["a"] * 20_001}).encode(), "20,000 entries"),
    "cases-options": (lambda: json.dumps({"options": ["a"] * 2_001}).encode(), "2,000 entries"),
    "base-size.csv": (HUGE, "100 MB"),
    "edges-size": (HUGE, "100 MB"),
    "edges-lines": (lambda: EDGES + b"a,b\n" * 2_000_000, "2,000,000 lines"),
    "edges-columns": (lambda: EDGES + b"a,b" + b"," * 1000, "1,000 cells"),
    "edges-line": (lambda: EDGES + b"a," * 5_000_000, "characters long"),
    "authors-parts": (lambda: b"[" + b"{}," * 2_000_000, "millions of parts"),
    "authors-nesting": (lambda: b"[" * 100_000, "recursion"),
    "kb-size": (HUGE, "100 MB"),
    "kb-line": (lambda: b"[a]\nsay: " + b"a" * 100_000, "characters long"),
    "sheet-size": (HUGE, "100 MB"),
    "sheet-rows": (lambda: SHEET + b"a,b,1\n" * 100_001, "100,000 rows"),
    "result-size": (lambda: bomb(b"{", b" ", 1100), "50 MB"),
    "result-nesting": (lambda: b"[" * 60 + b"]" * 60, "50 levels"),
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("needs Linux's RLIMIT_AS")
    folder = tmp_path_factory.mktemp("too_much")
    for name, (content, _) in TOO_MUCH.items():
        with (folder / name).open("wb") as file:
            file.truncate(10**10) if content is HUGE else file.write(content())
    run = subprocess.run([sys.executable, "-c", CAPPED, folder], capture_output=True, text=True)
    for path in folder.iterdir():
        path.unlink()
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


def test_each_limit_refuses_under_a_memory_cap(refusals):
    unmet = {
        name: refusals.get(name)
        for name, (_, words) in TOO_MUCH.items()
        if not re.search(words, refusals.get(name, ""))
    }
    assert unmet == {}


PADDING = " " * 200  # so that even the smaller file fills the readers' buffers
DAYS = [date(2000, 1, 1) + timedelta(n) for n in range(1001)]
TABLES = {
    "long": lambda days: "date,test,value\n" + "".join(f"{day},Sodium,140\n" for day in days),
    "grades": lambda days: "patient,date,headache\n" + "".join(f"a,{day:%d %b %Y},mild\n" for day in days),
    "objects": lambda days: json.dumps([{"date": str(day), "sodium": 140} for day in days]),
}


@pytest.mark.parametrize("shape", TABLES)
def test_too_many_results_are_counted_not_read(monkeypatch, shape):
    monkeypatch.setattr(limits, "RESULTS", 1000)
    assert len(parse_record(TABLES[shape](DAYS[:1000]).encode()).series[0].points) == 1000
    read, keep = [], table._Table.keep
    monkeypatch.setattr(table._Table, "keep", lambda *arguments: read.append(1) or keep(*arguments))
    with pytest.raises(RecordError, match="over 1,000 results"):
        parse_record(TABLES[shape](DAYS).encode())
    assert len(read) < 50


@pytest.mark.parametrize(
    "text",
    [
        "patient,date,sodium\n" + "".join(f"{patient},{day},140\n" for patient in "ab" for day in DAYS[:900]),
        "".join(f"MRN,{patient},\n" + TABLES["long"](DAYS[:900]) for patient in "ab"),
    ],
    ids=["column", "sections"],
)
def test_other_patients_results_do_not_count(monkeypatch, text):
    monkeypatch.setattr(limits, "RESULTS", 1000)
    assert len(parse_record(text.encode(), patient="a").series[0].points) == 900


def test_a_screen_does_not_hold_the_file(write):
    def peak(rows):
        path = write(
            "labs.csv", "patient,date,sodium\n" + "".join(f"{n % 50},2024-01-02,140{PADDING}\n" for n in range(rows))
        )
        tracemalloc.start()
        try:
            Screen(path).close()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(100)
    assert peak(4_000) < 1.5 * peak(1_000)
