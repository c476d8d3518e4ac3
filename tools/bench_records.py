"""How reading and screening grow with ten times the rows, and how soon too long a table is refused.

python tools/bench_records.py [--rows 10000]
"""

import argparse
import json
import multiprocessing
import random
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records import limits, load_record
from cotc_graph_agent.records.screening import Screen

_TESTS = {"Sodium": 140, "Potassium": 4.2, "Chloride": 102, "Bicarbonate": 24}
_ROWS_A_PATIENT = 40


def _write(path: Path, rows: int, patients: int = 1) -> Path:
    rng = random.Random(0)
    with path.open("w") as file:
        file.write("patient,date,test,value,unit\n")
        for row in range(rows):
            test, usual = rng.choice([*_TESTS.items()])
            when = datetime(2000, 1, 1) + timedelta(minutes=7 * row)
            file.write(f"p{rng.randrange(patients)},{when},{test},{usual * rng.gauss(1, 0.03):.1f},mmol/L\n")
    return path


def _read(path: Path) -> None:
    load_record(path)


def _screen(path: Path) -> None:
    with closing(Screen(path)) as screen:
        for patient in screen.patients:
            screen.record(patient)


def _refuse(path: Path) -> None:
    try:
        load_record(path)
    except RecordError:
        return
    raise AssertionError("it was not refused")


def _measured(work: Callable[[Path], None], path: Path) -> dict[str, float]:
    _read(_write(path.with_name("warm.csv"), 10))
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    work(path)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {"cpu_seconds": round(seconds, 2), "peak_mb": round(peak / 1024), "added_mb": round((peak - before) / 1024)}


def _medians(work: Callable[[Path], None], *paths: Path) -> list[dict[str, float]]:
    """Each run has a new process, and the files take turns, so that a busy spell slows them alike."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        rounds = [[pool.submit(_measured, work, path).result() for path in paths] for _ in range(5)]
    return [{key: median(run[key] for run in runs) for key in runs[0]} for runs in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="The smaller size.")
    smaller = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "labs.csv"
        for name, work in (("one person", _read), ("screen, shuffled", _screen)):
            files = (
                _write(path.with_stem(str(rows)), rows, rows // _ROWS_A_PATIENT if work is _screen else 1)
                for rows in (smaller, 10 * smaller)
            )
            small, large = _medians(work, *files)
            ratios = {key: round(large[key] / small[key], 1) for key in small if small[key]}
            print(name, json.dumps({smaller: small, 10 * smaller: large, "ratio": ratios}))
        print("refusal", json.dumps(_medians(_refuse, _write(path, limits.RESULTS + 1))[0]))


if __name__ == "__main__":
    main()
