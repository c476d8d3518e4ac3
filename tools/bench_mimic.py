"""From an admission's labs alone, how well does the ranking find four conditions that were billed?

Usage: python tools/bench_mimic.py MIMIC_IV_FOLDER
"""

import random
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from cotc_graph_agent import Record, Settings, create_graph
from cotc_graph_agent.records import mimic_admissions


class Condition(NamedTuple):
    icd10: tuple[str, ...]
    icd9: tuple[str, ...]
    analyte: str  # the one test that a clinician would look at


CONDITIONS = {
    "acute kidney injury": Condition(("N17",), ("584",), "creatinine"),
    "chronic kidney disease": Condition(("N18",), ("585",), "creatinine"),
    "diabetes": Condition(("E10", "E11"), ("250",), "glucose"),
    "liver disease": Condition(
        ("K70", "K72", "K74"), ("570", "5710", "5711", "5712", "5713", "5715", "5716", "5722", "5728"), "bilirubin"
    ),
}
SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "last": lambda values: values[-1],
    "first": lambda values: values[0],
    "mean": lambda values: float(np.mean(values)),
    "min": min,
    "max": max,
}


def billed(folder: Path) -> dict[str, set[str]]:
    table = pd.read_csv(next(folder.glob("diagnoses_icd.csv*")), dtype=str)
    found = defaultdict(set)
    for admission, code, version in zip(table["hadm_id"], table["icd_code"], table["icd_version"], strict=True):
        for name, condition in CONDITIONS.items():
            if code.startswith(condition.icd10 if version == "10" else condition.icd9):
                found[admission].add(name)
    return found


def shuffled(record: Record, generator: random.Random) -> Record:
    """The same values at the same times, in another order."""
    record = record.model_copy(deep=True)
    for series in record.series:
        times = [point.time for point in series.points]
        generator.shuffle(series.points)
        for point, time in zip(series.points, times, strict=True):
            point.time = time
    return record


def agent_scores(records: list[Record]) -> np.ndarray:
    graph, rows = create_graph(settings=Settings(top=50)), []
    for record in records:
        result = graph.invoke({"record": record})["result"]
        entries = [(entry["icd10"] or "", entry["probability"]) for entry in result["ranking"] + result["also"]]
        rows.append(
            [max((p for code, p in entries if code.startswith(c.icd10)), default=0) for c in CONDITIONS.values()]
        )
    return np.array(rows)


def summary_scores(records: list[Record], summary: Callable[[list[float]], float]) -> np.ndarray:
    """An analyte that was never measured ranks lowest."""
    series = [{s.key: [point.value for point in s.points] for s in record.series} for record in records]
    return np.array([[summary(one.get(c.analyte, [0])) for c in CONDITIONS.values()] for one in series])


def aucs(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.array([roc_auc_score(truth[:, n], scores[:, n]) for n in range(len(CONDITIONS))])


def main(folder: Path) -> None:
    admissions, labels = list(mimic_admissions(folder)), billed(folder)
    records, patients = [a.record for a in admissions], np.array([a.subject_id for a in admissions])
    truth = np.array([[name in labels[a.hadm_id] for name in CONDITIONS] for a in admissions])
    summaries = np.array([summary_scores(records, summary) for summary in SUMMARIES.values()])
    best = np.array([aucs(truth, scores) for scores in summaries]).argmax(axis=0)
    generator = random.Random(0)
    methods = {
        "agent": agent_scores(records),
        "agent, time shuffled": agent_scores([shuffled(record, generator) for record in records]),
        "last value of one analyte": summaries[0],
        "its best summary, in hindsight": np.column_stack([summaries[row, :, n] for n, row in enumerate(best)]),
    }
    groups = [np.flatnonzero(patients == patient) for patient in np.unique(patients)]
    draws = [
        np.concatenate([groups[n] for n in picks])
        for picks in np.random.default_rng(0).integers(len(groups), size=(300, len(groups)))
    ]
    draws = [places for places in draws if truth[places].any(axis=0).all()]
    print(f"{len(records)} admissions of {len(groups)} patients; billed: {truth.sum(axis=0).tolist()}")
    print(
        f"\n| AUC (95% interval by patient) | {' | '.join(CONDITIONS)} | mean |\n|---|{'---|' * (len(CONDITIONS) + 1)}"
    )
    for name, scores in methods.items():
        table = np.array([aucs(truth[places], scores[places]) for places in (np.arange(len(records)), *draws)])
        table = np.column_stack([table, table.mean(axis=1)])
        cells = (
            f"{value:.3f} ({low:.2f}–{high:.2f})"
            for value, low, high in zip(table[0], *np.percentile(table[1:], [2.5, 97.5], axis=0), strict=True)
        )
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
